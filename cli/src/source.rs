//! A source named on the command line, rendered here and published to the home.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use furrow_api::{StagedRelease, WorkspaceView, op};
use furrow_ledger::Ledger;
use furrow_render::{Overlay, Overrides, Rendered, Repository, parse_var};
use furrow_repository::{Member, Project};
use furrow_shared::model::{ARCHIVE_FILE, Folder, Provenance, ReleaseName, WorkspaceName};
use furrow_shared::refusal::Refusal;
use tokio::task::block_in_place;

use crate::home::Home;
use crate::options::with_long_flags;
use crate::terminal::warn;
use crate::{members, project};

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

/// A source as a run names it.
#[derive(Default)]
pub struct Published {
    pub release: Option<ReleaseName>,
    /// Where its source lies.
    pub folder: Option<Folder>,
    pub provenance: Option<Provenance>,
    /// It shows that it has kept a state somewhere else.
    pub has_backend: bool,
}

impl RenderOptions {
    fn overrides(&self) -> Result<Overrides> {
        Ok(Overrides {
            directory: self.directory.clone(),
            var_files: self.var_file.clone(),
            // Not left to clap, which would quote a mistyped secret back.
            variables: self.var.iter().map(|text| parse_var(text)).collect::<Result<_, _>>()?,
            overlays: self.overlay.iter().cloned().map(Overlay::Path).collect(),
            environment: caller_variables().collect(),
            ..Overrides::default()
        })
    }

    /// Where the engine would run, if the source is a directory.
    pub fn configuration(&self, source: &Path) -> PathBuf {
        source.join(self.directory.as_deref().unwrap_or("."))
    }

    pub fn render_member(&self, project: &Project, member: &Member, zip: &Path) -> Result<Rendered> {
        ensure!(self.reference.is_none(), "--ref is for a git URL, and this source is a path");
        let overrides = Overrides { directory: None, ..self.overrides()? };
        block_in_place(|| project.render(member, overrides, zip)).with_context(|| format!("`{}`", member.name))
    }

    /// `stored` has the git credentials of the workspace. A stack's are only for its own functions to read.
    pub async fn render(
        &self,
        source: &Path,
        zip: &Path,
        stored: Option<(&Ledger, &WorkspaceName)>,
    ) -> Result<Rendered> {
        let overrides = self.overrides()?;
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

    /// With no source there is no release.
    pub async fn publish(&self, home: &Home, source: Option<&Path>, workspace: &WorkspaceName) -> Result<Published> {
        let Some(source) = source else {
            ensure!(
                *self == Self::default(),
                "a release keeps the variables and files that it has; to change them, name a source"
            );
            if caller_variables().next().is_some() {
                warn("a release keeps the variables that it has, so it does not get your TF_VAR_*");
            }
            return Ok(Published::default());
        };
        if let Some(project) = project::listing(Some(&self.configuration(source)), workspace)? {
            return self.publish_alone(home, &project, workspace).await;
        }
        let scratch = tempfile::tempdir()?;
        let zip = scratch.path().join(ARCHIVE_FILE);
        let stored = if let Home::Embedded(home) = home { Some((&home.ledger, workspace)) } else { None };
        let rendered = self.render(source, &zip, stored).await?;
        self.warn(&rendered);
        self.require_selected_workspace(home, source, workspace).await?;
        let provenance = source.is_dir().then(|| furrow_repository::provenance(&self.configuration(source)));
        let provenance = provenance.filter(|found| *found != Provenance::default());
        Ok(Published { provenance, ..upload(home, workspace, rendered, &zip).await? })
    }

    /// For a workspace that `project` lists, and that is in no rollout.
    pub async fn publish_alone(&self, home: &Home, project: &Project, name: &WorkspaceName) -> Result<Published> {
        let member = project.members.get(name).with_context(|| format!("furrow.yaml does not list `{name}`"))?;
        members::require_upstreams(home, project, &[member]).await?;
        members::settle_backend(home, member, members::find(home, name).await?.as_ref()).await?;
        self.publish_member(home, project, member, &project.provenance()).await
    }

    pub async fn publish_member(
        &self,
        home: &Home,
        project: &Project,
        member: &Member,
        from: &Provenance,
    ) -> Result<Published> {
        let scratch = tempfile::tempdir()?;
        let zip = scratch.path().join(ARCHIVE_FILE);
        let mut rendered = self.render_member(project, member, &zip)?;
        rendered.warnings.iter_mut().for_each(|text| text.insert_str(0, &format!("`{}`: ", member.name)));
        self.warn(&rendered);
        let provenance = Some(Provenance { directory: Some(member.directory.clone()), ..from.clone() });
        Ok(Published { provenance, ..upload(home, &member.name, rendered, &zip).await? })
    }

    /// The bare engine would use the workspace that the checkout has selected, and that may be another environment.
    async fn require_selected_workspace(&self, home: &Home, source: &Path, name: &WorkspaceName) -> Result<()> {
        let file = self.configuration(source).join(".terraform/environment");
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

async fn upload(home: &Home, workspace: &WorkspaceName, rendered: Rendered, zip: &Path) -> Result<Published> {
    let Rendered { contents, sealed, folder, undeclared, .. } = rendered;
    if let Some(why) = undeclared {
        bail!(Refusal::invalid(why));
    }
    let (sealed_sha256, has_backend) =
        (sealed.as_ref().map(|sealed| sealed.sha256.clone()), contents.backend.is_some());
    let StagedRelease { release, upload, upload_sealed } =
        home.call(op::StageRelease { workspace: workspace.clone(), contents, sealed_sha256 }).await?;
    if let Some((link, sealed)) = upload_sealed.zip(sealed) {
        home.upload(&link, &sealed.path).await?;
    }
    if let Some(link) = upload {
        home.upload(&link, zip).await?;
        home.call(op::PublishRelease { workspace: workspace.clone(), release: release.clone() }).await?;
    }
    let folder = folder.and_then(|names| names.parse().ok());
    Ok(Published { release: Some(release), folder, provenance: None, has_backend })
}
