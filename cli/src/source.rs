//! A source named on the command line, rendered here and published to the home.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use furrow_api::{StagedRelease, WorkspaceView, op};
use furrow_ledger::Ledger;
use furrow_render::{Overlay, Overrides, Rendered, Repository, parse_var};
use furrow_shared::model::{ARCHIVE_FILE, Folder, ReleaseName, WorkspaceName};
use furrow_shared::refusal::Refusal;
use tokio::task::block_in_place;

use crate::home::Home;
use crate::options::with_long_flags;
use crate::terminal::warn;

#[derive(clap::Args, Default, PartialEq)]
pub struct RenderOptions {
    /// Where the engine runs, inside the source
    #[arg(long, value_name = "D")]
    directory: Option<String>,
    /// The branch, tag or commit of a git URL
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Set a variable. It is kept in the release, and sealed if the variable is sensitive
    #[arg(long, value_name = "K=V")]
    var: Vec<String>,
    /// Read variables from a file
    #[arg(long, value_name = "F")]
    var_file: Vec<PathBuf>,
    /// Lay a directory or an archive over the engine's directory
    #[arg(long, value_name = "PATH")]
    overlay: Vec<PathBuf>,
}

fn caller_variables() -> impl Iterator<Item = (String, String)> {
    let texts =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    texts.filter(|(name, _)| name.starts_with("TF_VAR_"))
}

impl RenderOptions {
    /// `stored` has the git credentials of the workspace. A stack's are only for its own functions to read.
    pub async fn render(
        &self,
        source: &Path,
        zip: &Path,
        stored: Option<(&Ledger, &WorkspaceName)>,
    ) -> Result<Rendered> {
        let overrides = Overrides {
            directory: self.directory.clone(),
            var_files: self.var_file.clone(),
            // Not left to clap, which would quote a mistyped secret back.
            variables: self.var.iter().map(|text| parse_var(text)).collect::<Result<_, _>>()?,
            overlays: self.overlay.iter().cloned().map(Overlay::Path).collect(),
            environment: caller_variables().collect(),
            ..Overrides::default()
        };
        let is_url = |text: &&str| !source.exists() && text.split('/').next().is_some_and(|first| first.contains(':'));
        let Some(url) = source.to_str().filter(is_url) else {
            ensure!(self.reference.is_none(), "--ref is for a git URL, and this source is a path");
            return Ok(block_in_place(|| furrow_render::render(source, &overrides, zip))?);
        };
        ensure!(self.reference.as_deref() != Some(""), "--ref is empty; leave it out for the default branch");
        let repository = Repository {
            url,
            reference: self.reference.as_deref(),
            stored,
            environment: std::env::vars_os().collect(),
        };
        let scratch = tempfile::tempdir()?;
        Ok(repository.render(overrides, scratch.path(), zip).await?)
    }

    /// The release, and where its source lies. With no source there is neither.
    pub async fn publish(
        &self,
        home: &Home,
        source: Option<&Path>,
        workspace: &WorkspaceName,
    ) -> Result<(Option<ReleaseName>, Option<Folder>)> {
        let Some(source) = source else {
            ensure!(
                *self == Self::default(),
                "a release keeps the variables and files that it has; to change them, name a source"
            );
            if caller_variables().next().is_some() {
                warn("a release keeps the variables that it has, so it does not get your TF_VAR_*");
            }
            return Ok((None, None));
        };
        let scratch = tempfile::tempdir()?;
        let zip = scratch.path().join(ARCHIVE_FILE);
        let stored = if let Home::Embedded(home) = home { Some((&home.ledger, workspace)) } else { None };
        let rendered = self.render(source, &zip, stored).await?;
        self.warn(&rendered);
        self.require_selected_workspace(home, source, workspace).await?;
        let Rendered { contents, sealed, folder, undeclared, .. } = rendered;
        if let Some(why) = undeclared {
            bail!(Refusal::invalid(why));
        }
        let sealed_sha256 = sealed.as_ref().map(|sealed| sealed.sha256.clone());
        let StagedRelease { release, upload, upload_sealed } =
            home.call(op::StageRelease { workspace: workspace.clone(), contents, sealed_sha256 }).await?;
        if let Some((link, sealed)) = upload_sealed.zip(sealed) {
            home.upload(&link, &sealed.path).await?;
        }
        if let Some(link) = upload {
            home.upload(&link, &zip).await?;
            home.call(op::PublishRelease { workspace: workspace.clone(), release: release.clone() }).await?;
        }
        Ok((Some(release), folder.and_then(|names| names.parse().ok())))
    }

    /// The bare engine would use the workspace that the checkout has selected, and that may be another environment.
    async fn require_selected_workspace(&self, home: &Home, source: &Path, name: &WorkspaceName) -> Result<()> {
        let file = source.join(self.directory.as_deref().unwrap_or(".")).join(".terraform/environment");
        let selected = std::fs::read_to_string(file).unwrap_or_default().trim().to_owned();
        if matches!(&*selected, "" | "default") {
            return Ok(());
        }
        let is_settled =
            |found: WorkspaceView| found.settings.engine_workspace.is_some() || found.base_release.is_some();
        ensure!(
            home.workspace(name).await.is_ok_and(is_settled),
            "this checkout has the engine's workspace `{selected}` selected, and `{name}` does not say which it stands for; run `furrow workspace set -w {name} engine_workspace={selected}`, or name `default`"
        );
        Ok(())
    }

    pub fn warn(&self, rendered: &Rendered) {
        rendered.warnings.iter().for_each(warn);
        // The engine takes both in the order given, which clap does not keep.
        let arguments = with_long_flags(std::env::args_os()).map(|argument| argument.to_string_lossy().into_owned());
        let flags = Vec::from_iter(
            arguments.flat_map(|argument| Vec::from_iter(argument.split('=').take(2).map(str::to_owned))),
        );
        for name in &rendered.shadowed {
            let mut later = flags.windows(2).skip_while(|pair| pair[0] != "--var" || pair[1] != *name);
            if later.any(|pair| pair[0] == "--var-file") {
                warn(format!(
                    "--var sets `{name}`, and wins. The bare engine would let a later --var-file win; put --var last"
                ));
            }
        }
    }
}
