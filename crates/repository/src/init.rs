//! Writes a first project file from what a repository holds.

mod atlantis;
mod backend;
mod draft;
mod environments;
mod survey;

use std::io::Write;
use std::path::{Path, PathBuf};

use furrow_source::{Files, PARAMETER_FILES, paths};

use crate::error::{Error, Result};
use crate::listing::{ProjectFile, absolute, locate};
use crate::modules::Modules;
use crate::project::Project;

pub struct Written {
    pub file: PathBuf,
    pub project: Project,
    /// What could not be translated, and what was assumed.
    pub notes: Vec<String>,
}

/// Overwrites nothing, and writes only a file that reads back.
pub fn init(directory: &Path) -> Result<Written> {
    let (root, files, [name, _]) = (locate(directory)?, Files::default(), PARAMETER_FILES);
    let present = PARAMETER_FILES.map(|name| absolute(&root).join(name)).into_iter().find(|file| file.exists());
    if let Some(file) = present.or(ProjectFile::nearest(directory)?.map(|it| absolute(&it.root).join(it.name))) {
        return Err(Error::invalid(format!("{} exists already; edit it, or move it away first", file.display())));
    }
    let (modules, mut notes) = (&mut Modules::new(&files), Vec::new());
    let mut drafts = atlantis::read(&root, modules, &mut notes)?;
    if drafts.is_empty() {
        drafts = survey::find(&root, modules, &mut notes);
        for draft in drafts.extract_if(.., |draft| paths::relative(&root, &draft.folder).contains('{')) {
            notes.push(format!(
                "{}: left out, because braces make a pattern; rename it",
                paths::relative(&root, &draft.folder)
            ));
        }
    }
    drafts.iter_mut().for_each(|draft| backend::take_hosted_name(modules, draft));
    if drafts.is_empty() {
        let advice = "run `furrow init` at the top of the repository, or write furrow.yaml yourself";
        return Err(Error::invalid(format!("there is no root configuration or Terragrunt unit here; {advice}")));
    }
    drafts.iter().for_each(|draft| backend::note_gaps(&root, modules, draft, &mut notes));
    let bytes = draft::project_file(&root, &drafts).into_bytes();
    let project = Project::read(ProjectFile { root, name, bytes })
        .map_err(|error| Error::invalid(format!("nothing was written, because the file would be refused: {error}")))?;
    let file = project.root.join(name);
    fs_err::File::create_new(&file)?.write_all(&project.file.bytes)?;
    let mut seen = std::collections::BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    Ok(Written { file, project, notes })
}
