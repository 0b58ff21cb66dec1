//! From an object in the uploads bucket to a release and its run.

use std::path::Path;

use furrow_ledger::{Error, Ledger};
use furrow_shared::limits::{ARCHIVE_BYTES, DOCUMENT_BYTES};
use furrow_shared::model::{ARCHIVE_FILE, Notice, Release, RenderResult, Site, Upload};
use furrow_shared::rules::Intent;
use furrow_shared::specs::request::{Request, Source};
use furrow_store::{Bucket, Download, StoreError};
use tokio::task::block_in_place;
use tracing::Instrument;

use crate::{Overlay, Overrides, RenderError, Rendered, Repository, RepositoryError};

type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Renderer<'a> {
    pub ledger: &'a Ledger,
    pub site: Site,
    pub creates_workspaces: bool,
}

enum Stop {
    /// The upload's fault, which a second try would only repeat.
    Input {
        message: String,
        is_unsupported: bool,
    },
    Passing(Error),
}

impl Stop {
    fn input(message: impl ToString) -> Self {
        Self::Input { message: message.to_string(), is_unsupported: false }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => Self::input(refusal),
            other => Self::Passing(other),
        }
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Passing(error.into())
    }
}

impl From<RenderError> for Stop {
    fn from(error: RenderError) -> Self {
        if error.is_local_fault() {
            return StoreError::unavailable("render", error).into();
        }
        Self::Input { message: error.to_string(), is_unsupported: error.is_unsupported() }
    }
}

impl Renderer<'_> {
    /// Bad input ends as a result and a failed run. An error means that the event should come again.
    pub async fn handle(&self, notice: &Notice) -> Result<()> {
        let upload = match notice.upload() {
            Ok(Some(upload)) => upload,
            Ok(None) => return Ok(()),
            Err(refusal) => return self.ledger.inbox().reject_upload(notice, &refusal.message).await,
        };
        let name = &upload.workspace;
        if !self.creates_workspaces && self.ledger.workspaces().find(name).await?.is_none() {
            let why = format!(
                "there is no workspace `{name}`, and uploads may not create one; `furrow workspace set -w {name}` does"
            );
            self.report(&upload, &RenderResult::Failed { message: &why }).await?;
            return self.ledger.inbox().reject_upload(notice, &why).await;
        }
        let span = tracing::info_span!("upload", workspace = %name, release = %upload.release);
        let (message, is_unsupported) = match self.release(notice, &upload).instrument(span.clone()).await {
            Ok(()) => return Ok(()),
            Err(Stop::Input { message, is_unsupported }) => (message, is_unsupported),
            Err(Stop::Passing(error)) => {
                // The next try replaces this result. The first error is the one worth returning.
                if let Err(second) = self.report(&upload, &RenderResult::Failed { message: &error.to_string() }).await {
                    tracing::error!(%second, "could not write the result either");
                }
                return Err(error);
            }
        };
        span.in_scope(|| tracing::warn!("{message}"));
        let result = if is_unsupported {
            RenderResult::NotSupported { message: &message }
        } else {
            RenderResult::Failed { message: &message }
        };
        self.report(&upload, &result).await?;
        self.ledger.inbox().fail_upload(notice, &upload, &message).await.map(drop)
    }

    async fn report(&self, upload: &Upload, result: &RenderResult<'_>) -> Result<()> {
        self.ledger.releases().report_failed_render(&upload.workspace, &upload.release, result, &self.site).await
    }

    /// The stages of a render. Each takes what the one before it has made.
    async fn release(&self, notice: &Notice, upload: &Upload) -> Result<(), Stop> {
        let scratch = tempfile::tempdir().map_err(|error| StoreError::unavailable("make a scratch folder", error))?;
        let zip = scratch.path().join(ARCHIVE_FILE);
        let (rendered, intent) = self.render(notice, upload, scratch.path(), &zip).await?;
        let release = self.store(upload, &rendered, &zip).await?;
        Ok(self.submit(notice, &release, rendered, intent).await?)
    }

    async fn store(&self, upload: &Upload, rendered: &Rendered, zip: &Path) -> Result<Release, Stop> {
        if let Some(why) = &rendered.undeclared {
            return Err(Stop::input(why));
        }
        let files = (zip, rendered.sealed.as_ref().map(|sealed| (&*sealed.path, &*sealed.sha256)));
        let names = (&upload.workspace, Some(&upload.release));
        Ok(self.ledger.releases().add(names, rendered.contents.clone(), files, &self.site).await?)
    }

    async fn submit(&self, notice: &Notice, release: &Release, rendered: Rendered, intent: Intent) -> Result<()> {
        let warning = (!rendered.warnings.is_empty()).then(|| rendered.warnings.join("\n"));
        let intent = Intent { folder: rendered.folder.and_then(|names| names.parse().ok()), warning, ..intent };
        let run = self.ledger.inbox().submit_upload(notice, &release.workspace, &release.name, intent).await?;
        tracing::info!(%run, "rendered");
        Ok(())
    }

    async fn render(
        &self,
        notice: &Notice,
        upload: &Upload,
        scratch: &Path,
        zip: &Path,
    ) -> Result<(Rendered, Intent), Stop> {
        let (file, limit) = (scratch.join("upload"), if upload.is_request { DOCUMENT_BYTES } else { ARCHIVE_BYTES });
        self.download(&notice.key, notice.version.as_deref(), limit, &file).await?;
        if !upload.is_request {
            return Ok((block_in_place(|| crate::render(&file, &Overrides::default(), zip))?, Intent::default()));
        }
        let bytes = fs_err::read(&file).map_err(|error| StoreError::unavailable("read the request", error))?;
        let request = Request::parse(&bytes).map_err(|error| Stop::Input {
            message: format!("cannot read the request: {error}"),
            is_unsupported: error.is_unsupported(),
        })?;
        let intent = Intent { mode: request.mode, options: request.options.clone(), ..Intent::default() };
        Ok((self.render_request(request, upload, scratch, zip).await?, intent))
    }

    async fn render_request(
        &self,
        request: Request,
        upload: &Upload,
        scratch: &Path,
        zip: &Path,
    ) -> Result<Rendered, Stop> {
        let mut overrides = Overrides { parameters: request.parameters, ..Overrides::default() };
        if let Some(key) = &request.overlay_archive {
            let file = scratch.join("overlay");
            self.download(key, None, ARCHIVE_BYTES, &file).await?;
            overrides.overlays.push(Overlay::Path(file));
        }
        overrides.overlays.extend((!request.overlay.is_empty()).then_some(Overlay::Texts(request.overlay)));
        match &request.source {
            Source::Archive { key } => {
                let file = scratch.join("source");
                self.download(key, None, ARCHIVE_BYTES, &file).await?;
                Ok(block_in_place(|| crate::render(&file, &overrides, zip))?)
            }
            Source::Git { url, reference } => {
                let repository = Repository {
                    url,
                    reference: reference.as_deref(),
                    stored: Some((self.ledger, &upload.workspace)),
                    environment: furrow_shared::environment::isolated(std::env::vars_os(), scratch),
                };
                repository.render(overrides, scratch, zip).await.map_err(|error| match error {
                    RepositoryError::Render(error) => error.into(),
                    RepositoryError::Home(error) => error.into(),
                    RepositoryError::Git(error) => Stop::input(error),
                })
            }
        }
    }

    async fn download(&self, key: &str, version: Option<&str>, limit: u64, to: &Path) -> Result<(), Stop> {
        // One byte over the limit is enough for its reader to refuse it.
        let what = Download { bucket: Bucket::Uploads, key, version, at_most: limit + 1 };
        match self.ledger.objects().download(what, to).await? {
            true => Ok(()),
            false => Err(Stop::input(format!("the uploads bucket has no `{key}`; upload it, and then this again"))),
        }
    }
}
