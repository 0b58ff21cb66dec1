//! Makes `terraform.workspace` read the `engine_workspace` setting.
//!
//! The engine does that by itself with the source's own backend. The loopback backend has no workspaces, so under a
//! managed state the name is written into the run's copy of the configuration.

use std::path::PathBuf;

use furrow_shared::formats::hcl::{reads_workspace, with_workspace};
use furrow_shared::model::StateHome;
use furrow_shared::specs::declarations::File;
use furrow_shared::specs::declarations::paths::{Mention, Piece, Reader};

use crate::{JobError, Result, Workbench};

impl Workbench<'_> {
    pub(crate) fn settle_engine_workspace(&self) -> Result<()> {
        let (workspace, directory) = (&self.session.lease.workspace, &self.engine.directory);
        let read =
            |path: PathBuf| std::io::Result::Ok((path.to_string_lossy().into_owned(), fs_err::read(&path)?, path));
        let files = || directory.configuration_files().into_iter().map(read);
        match workspace.settings.engine_workspace.as_deref() {
            // One that has a base release was applied as `default`, and goes on so.
            None if workspace.base_release.is_none() => files().try_for_each(|file| {
                let (name, bytes, path) = file?;
                if !reads_workspace(&name, &bytes) {
                    return Ok(());
                }
                let shown = path.strip_prefix(directory.configuration()).unwrap_or(&path).display();
                Err(JobError::failed(format!(
                    "{shown} reads `terraform.workspace`, and `{0}` does not say what that is. Name the workspace that the engine had, which may be `default`: `furrow workspace set -w {0} engine_workspace=NAME`",
                    workspace.name
                )))
            }),
            Some(chosen) if chosen != "default" && self.home == StateHome::Managed => files().try_for_each(|file| {
                let (name, bytes, path) = file?;
                let Some(text) = with_workspace(&name, &bytes, chosen) else { return Ok(()) };
                let base = path.file_name().unwrap_or_default().to_string_lossy();
                if files().flatten().any(|(name, bytes, _)| may_read(&File::read(&name, &bytes), &base)) {
                    self.session.warn(format!(
                        "the run's copy of {base} has the workspace's name in place of `terraform.workspace`, so what reads that file finds other text than with the bare engine; move the expression to a file that nothing reads"
                    ));
                }
                Ok(directory.replace_file(&path, &text)?)
            }),
            _ => Ok(()),
        }
    }
}

/// Whether a configuration file reads the file of this name as data, or all of the folder that it is in.
fn may_read(file: &File, name: &str) -> bool {
    let is_here = |path: &[Piece]| match path {
        [Piece::Text(text)] => text == ".",
        _ => matches!(path, [Piece::Module | Piece::Root]),
    };
    file.mentions.iter().any(|mention| match mention {
        Mention::Read(path, Reader::Listing(pattern)) => {
            is_here(path) && matches!(&pattern[..], [Piece::Text(text)] if !text.contains('.') || text.ends_with(".tf"))
        }
        Mention::Read(path, Reader::Argument { takes_folder: true }) => is_here(path),
        Mention::Read(path, _) => matches!(path.last(), Some(Piece::Text(text)) if text.ends_with(name)),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_of_the_rewritten_file_is_noticed() {
        let reads =
            |call: &str| may_read(&File::read("a.tf", format!("locals {{ a = {call} }}").as_bytes()), "main.tf");
        assert!(reads(r#"filemd5("${path.module}/main.tf")"#) && reads(r#"fileset(".", "**")"#));
        assert!(!reads(r#"filemd5("other.tf")"#) && !reads(r#"fileset(".", "*.json")"#));
    }
}
