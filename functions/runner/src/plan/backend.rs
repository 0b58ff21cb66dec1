//! Refuses a source whose state is not this workspace's, before its plan can destroy or double the resources.

use furrow_engine::Directory;
use furrow_shared::model::{DeclaredBackend, Release, Workspace};
use furrow_shared::specs::declarations::{is_configuration_file, state};
use furrow_worker::{Files, JobError, Result, Session, Workbench};

fn place(directory: &Directory) -> Result<Option<String>> {
    Ok(state::backend(&directory.files(is_configuration_file)?))
}

/// Planning such a source against an empty state would propose a second copy of everything.
pub fn require_chosen_state(workspace: &Workspace, release: &Release) -> Result<()> {
    let (None, Some(DeclaredBackend { kind, file })) = (workspace.settings.state, &release.contents.backend) else {
        return Ok(());
    };
    let name = &workspace.name;
    Err(JobError::failed(match kind.as_str() {
        "local" => format!(
            "the source keeps a local state (see {file}). Bring it in with `furrow state push -w {name} FILE`, \
             or start from nothing with `furrow workspace set -w {name} state=managed`"
        ),
        _ => format!(
            "the source declares a `{kind}` backend in {file}. Keep it with `furrow workspace set -w {name} state=own`, \
             move its state here with `furrow state migrate -w {name} --to managed SOURCE`, \
             or start from nothing with `furrow workspace set -w {name} state=managed`"
        ),
    }))
}

/// Where the source says that its state is. `init` adds furrow's own block.
pub async fn require_same_backend(bench: &mut Workbench<'_>) -> Result<Option<String>> {
    let (session, lease) = (bench.session, &bench.session.lease);
    let Some(named) = place(&bench.engine.directory)? else { return Ok(None) };
    if lease.run.release != lease.workspace.base_release
        && let Some(earlier) = earlier_backend(session).await?.filter(|earlier| *earlier != named)
    {
        let (name, quoted) = (&lease.workspace.name, named.replace('\'', r"'\''"));
        let why = format!(
            "this source names the backend `{named}`, and `{name}` was deployed from one that names `{earlier}`. Check the directory; if it is right, run: furrow workspace set -w {name} 'backend={quoted}'"
        );
        if !lease.run.mode.only_looks() {
            return Err(JobError::failed(why));
        }
        session.warn(why);
    }
    Ok(Some(named))
}

async fn earlier_backend(session: &Session<'_>) -> Result<Option<String>> {
    let workspace = &session.lease.workspace;
    let (None, Some(base)) = (&workspace.settings.backend, &workspace.base_release) else {
        return Ok(workspace.settings.backend.clone());
    };
    let base = session.lease.port.release(base).await?;
    if base.contents.backend.is_none() {
        return Ok(None);
    }
    place(&session.unpack(Files::Release(&base)).await?)
}
