//! From an object in the uploads bucket to a release and its run.

use std::path::Path;

use furrow_runs::{Error, Ledger, Result, layout};
use furrow_shared::limits::ARCHIVE_BYTES;
use furrow_shared::manifest::{RenderResult, Site};
use furrow_shared::release::{ARCHIVE_FILE, Contents};
use furrow_shared::upload::{Notice, Upload};
use furrow_store::{Bucket, Download, StoreError};
use tracing::Instrument;

use crate::{Overrides, RenderError};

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
            Err(refusal) => return self.ledger.reject_upload(notice, &refusal.message).await,
        };
        let name = &upload.workspace;
        if !self.creates_workspaces && self.ledger.find_workspace(name).await?.is_none() {
            let why = format!(
                "there is no workspace `{name}`, and uploads may not create one; `furrow workspace set -w {name}` does"
            );
            self.report(&upload, &RenderResult::Failed { message: &why }).await?;
            return self.ledger.reject_upload(notice, &why).await;
        }
        let span = tracing::info_span!("upload", workspace = %name, release = %upload.release);
        let (message, is_unsupported) = match self.release(notice, &upload).instrument(span).await {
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
        tracing::warn!(workspace = %name, release = %upload.release, "{message}");
        let result = if is_unsupported {
            RenderResult::NotSupported { message: &message }
        } else {
            RenderResult::Failed { message: &message }
        };
        self.report(&upload, &result).await?;
        self.ledger.fail_upload(notice, &upload, &message).await.map(drop)
    }

    async fn report(&self, upload: &Upload, result: &RenderResult<'_>) -> Result<()> {
        self.ledger.report_failed_render(&upload.workspace, &upload.release, result, &self.site).await
    }

    async fn release(&self, notice: &Notice, upload: &Upload) -> std::result::Result<(), Stop> {
        let scratch = tempfile::tempdir().map_err(|error| StoreError::unavailable("make a scratch folder", error))?;
        let zip = scratch.path().join(ARCHIVE_FILE);
        let contents = self.render(notice, scratch.path(), &zip).await?;
        let release = self.ledger.claim_release(&upload.workspace, &upload.release, &contents).await?;
        if !release.published {
            let key = layout::artifact(&upload.workspace, &upload.release, ARCHIVE_FILE);
            self.ledger.objects().upload(Bucket::Artifacts, &key, &zip).await?;
            self.ledger.publish_release(&release, &self.site).await?;
        }
        let run = self.ledger.submit_upload(notice, upload).await?;
        tracing::info!(%run, "rendered");
        Ok(())
    }

    async fn render(&self, notice: &Notice, scratch: &Path, zip: &Path) -> std::result::Result<Contents, Stop> {
        let archive = scratch.join("upload");
        // One byte over the limit is enough for the renderer to refuse it.
        let what = Download {
            bucket: Bucket::Uploads,
            key: &notice.key,
            version: notice.version.as_deref(),
            at_most: ARCHIVE_BYTES + 1,
        };
        if !self.ledger.objects().download(what, &archive).await? {
            return Err(Stop::input("the upload was deleted before it could be rendered; upload it again"));
        }
        Ok(tokio::task::block_in_place(|| crate::render(&archive, &Overrides::default(), zip))?)
    }
}
