//! Tells the source of another workspace by its backend block, before its plan can destroy this one's resources.

use furrow_engine::{Directory, Scratch};
use furrow_shared::declarations::{is_configuration_file, state};

use crate::{Files, Halt, Result, Session, Workbench};

fn place(directory: &Directory) -> Result<Option<String>> {
    Ok(state::backend(&directory.files(is_configuration_file)?))
}

impl Workbench<'_> {
    /// Where the source says that its state is. Call it before `init`, which adds furrow's own block.
    pub async fn require_same_backend(&self) -> Result<Option<String>> {
        let (session, tenure) = (self.session, &self.session.tenure);
        let Some(named) = place(&self.engine.directory)? else { return Ok(None) };
        if tenure.run.release != tenure.workspace.base_release
            && let Some(earlier) = session.earlier_backend().await?.filter(|earlier| *earlier != named)
        {
            let (name, quoted) = (&tenure.workspace.name, named.replace('\'', r"'\''"));
            let why = format!(
                "this source names the backend `{named}`, and `{name}` was deployed from one that names `{earlier}`. Check the directory; if it is right, run: furrow workspace set -w {name} 'backend={quoted}'"
            );
            if !tenure.run.mode.only_looks() {
                return Err(Halt::failed(why));
            }
            session.warn(why);
        }
        Ok(Some(named))
    }
}

impl Session<'_> {
    async fn earlier_backend(&self) -> Result<Option<String>> {
        let workspace = &self.tenure.workspace;
        let (None, Some(base)) = (&workspace.settings.backend, &workspace.base_release) else {
            return Ok(workspace.settings.backend.clone());
        };
        let base = self.ledger().release(workspace, base).await?;
        if base.contents.backend.is_none() {
            return Ok(None);
        }
        place(&self.unpack(Files::Release(&base), Scratch::new(&self.worker.work_root)?.path()).await?)
    }
}
