//! Gives a unit what it would find around it in a checkout, for as long as Terragrunt runs.

use std::path::{Path, PathBuf};

use furrow_engine::Directory;
use furrow_shared::specs::terragrunt::{ROOT_MARK, UNIT_FILE};

use crate::Result;

/// Terragrunt prefers this to a unit's own file, which other units can then still read by its name.
const STUB_FILE: &str = "terragrunt.hcl.json";
/// With this, Terragrunt asks its engine for a unit's outputs at once. It fetches no module, runs no hook, and does not
/// go on to that unit's own dependencies.
const STUB: &str = r#"{"remote_state": {"backend": "local", "config": {}}}"#;
const STUB_IN_HCL: &str = "remote_state {\n  backend = \"local\"\n  config  = {}\n}\n";

/// Removes what it has added when it is dropped.
pub(super) struct Surroundings<'a> {
    directory: &'a Directory,
    added: Vec<PathBuf>,
}

impl<'a> Surroundings<'a> {
    /// Makes an empty repository, because `get_repo_root` asks git.
    pub(super) fn new(directory: &'a Directory) -> Result<Self> {
        let marked = directory.folders_upwards().find(|folder| folder.join(ROOT_MARK).exists());
        let root = marked.or(directory.folders_upwards().last()).unwrap_or_else(|| directory.configuration());
        let git = root.join(".git");
        directory.replace_file(&git.join("HEAD"), b"ref: refs/heads/main\n")?;
        ["objects", "refs"].into_iter().try_for_each(|name| fs_err::create_dir_all(git.join(name)))?;
        Ok(Self { directory, added: vec![git] })
    }

    /// `named` is the directory of a unit that this one depends on, or its file.
    pub(super) fn stub(&mut self, named: &Path) -> Result<()> {
        let Some(unit) = unit_at(self.directory, &named.to_string_lossy()) else { return Ok(()) };
        let mut files = vec![(unit.join(STUB_FILE), STUB)];
        files.extend((is_file(named) && !named.exists()).then(|| (named.to_owned(), STUB_IN_HCL)));
        for (file, text) in files.into_iter().filter(|_| unit != self.directory.configuration()) {
            self.directory.replace_file(&file, text.as_bytes())?;
            self.added.push(file);
        }
        Ok(())
    }
}

impl Drop for Surroundings<'_> {
    fn drop(&mut self) {
        for path in &self.added {
            let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path));
        }
    }
}

fn is_file(named: &Path) -> bool {
    named.ends_with(UNIT_FILE) || named.is_file()
}

/// The directory that a `config_path` means, if that is in the run's.
pub(super) fn unit_at(directory: &Directory, named: &str) -> Option<PathBuf> {
    let path = directory.resolve(named)?;
    let path = if is_file(&path) { path.parent()?.to_owned() } else { path };
    Some(path.canonicalize().unwrap_or(path))
}
