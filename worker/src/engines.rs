//! Chooses the engine for a workspace.

use furrow_engine::Binary;
use furrow_shared::engine::refuse_implicit_change;
use furrow_shared::workspace::Workspace;
use tokio::task::block_in_place;

use crate::{Halt, Result, Worker};

impl Worker {
    /// The one that the `engine` setting names, else this worker's own.
    pub(crate) async fn engine(&self, workspace: Option<&Workspace>) -> Result<Binary> {
        let own = block_in_place(|| furrow_engine::locate(&self.work_root));
        let binary = match (own, workspace.and_then(|workspace| workspace.settings.engine.as_ref())) {
            (own, None) => own?,
            (Ok(own), Some(choice)) if choice.is(&own.identity) => own,
            (_, Some(choice)) => return Err(Halt::failed(format!("this worker does not have {choice}"))),
        };
        workspace.map(|workspace| refuse_implicit_change(workspace, &binary.identity)).transpose()?;
        Ok(binary)
    }
}
