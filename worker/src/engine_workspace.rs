//! Makes `terraform.workspace` read the `engine_workspace` setting.
//!
//! The engine does that by itself with the source's own backend. The loopback backend has no workspaces, so under a
//! managed state the name is written into the run's copy of the configuration.

use std::path::PathBuf;

use furrow_shared::hcl::{reads_workspace, with_workspace};
use furrow_shared::settings::StateHome;

use crate::{Halt, Result, Workbench};

impl Workbench<'_> {
    /// Call it before `init`, which may read the name, and again for the modules that `init` has found.
    pub(crate) fn settle_engine_workspace(&self) -> Result<()> {
        let (workspace, directory) = (&self.session.tenure.workspace, &self.engine.directory);
        let read = |path: PathBuf| Result::Ok((path.to_string_lossy().into_owned(), fs_err::read(&path)?, path));
        let files = || directory.configuration_files().into_iter().map(read);
        match workspace.settings.engine_workspace.as_deref() {
            // One that has a base release was applied as `default`, and goes on so.
            None if workspace.base_release.is_none() => files().try_for_each(|file| {
                let (name, bytes, path) = file?;
                if !reads_workspace(&name, &bytes) {
                    return Ok(());
                }
                let shown = path.strip_prefix(directory.configuration()).unwrap_or(&path).display();
                Err(Halt::failed(format!(
                    "{shown} reads `terraform.workspace`, and `{0}` does not say what that is. Name the workspace that the engine had, which may be `default`: `furrow workspace set -w {0} engine_workspace=NAME`",
                    workspace.name
                )))
            }),
            Some(chosen) if chosen != "default" && self.home == StateHome::Managed => files().try_for_each(|file| {
                let (name, bytes, path) = file?;
                Ok(with_workspace(&name, &bytes, chosen).map_or(Ok(()), |text| directory.replace_file(&path, &text))?)
            }),
            _ => Ok(()),
        }
    }
}
