//! Chooses the engine for a workspace.

use furrow_engine::Binary;
use furrow_shared::engine::refuse_implicit_change;
use furrow_shared::workspace::Workspace;
use furrow_tools::{EngineProgram, Releases};
use tokio::task::block_in_place;

use crate::{Halt, Result, Worker};

impl Worker {
    /// The one that the `engine` setting names, else this worker's own. A cached one comes with its claim on the disk.
    pub(crate) async fn engine(&self, workspace: Option<&Workspace>) -> Result<(Binary, Option<EngineProgram>)> {
        let mut cached = None;
        let own = block_in_place(|| furrow_engine::locate(&self.work_root));
        let binary = match (own, workspace.and_then(|workspace| workspace.settings.engine.as_ref())) {
            (own, None) => own?,
            (Ok(own), Some(choice)) if choice.is(&own.identity) => own,
            (_, Some(choice)) => {
                let program = self.cache().engine(&choice.name, &choice.version, &Releases::from_environment()).await?;
                let binary = block_in_place(|| Binary::at(cached.insert(program).path.clone(), &self.work_root))?;
                if !choice.is(&binary.identity) {
                    let found = binary.identity;
                    return Err(Halt::failed(format!(
                        "the release of {choice} holds {found}; check FURROW_ENGINE_MIRROR, then `furrow cache push --engine {choice}`"
                    )));
                }
                binary
            }
        };
        workspace.map(|workspace| refuse_implicit_change(workspace, &binary.identity)).transpose()?;
        Ok((binary, cached))
    }
}
