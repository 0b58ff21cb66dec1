//! Finds the configuration directory and the `furrow.yaml` that governs it.

use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::specs::parameters::Parameters;

use crate::error::{Fault, Result};
use crate::paths;
use crate::source::Source;
use crate::tree::Node;

pub const NAMES: [&str; 2] = ["furrow.yaml", "furrow.yml"];

/// `typed` beats the directory that a file in the source's root names.
pub(crate) fn directory(source: &Source, typed: Option<&str>) -> Result<String> {
    let files = if typed.is_some() { Vec::new() } else { files_in(source, &source.root)? };
    let typed = typed.or(files.first().and_then(|(_, parameters)| parameters.directory.as_deref())).unwrap_or(".");
    let (folder, Some(Node::Folder)) = source.locate(&source.root, typed)? else {
        return Err(Fault::input(format!(
            "the directory `{typed}` is not in the source; give it from the source's root"
        )));
    };
    if paths::below(&source.root, &folder).is_none() {
        return Err(Fault::input(format!("the directory `{typed}` leaves the source; use a source that holds it")));
    }
    Ok(folder)
}

/// The file lies in the source's root or in the configuration directory.
pub(crate) fn read(source: &Source, directory: &str) -> Result<Parameters> {
    let mut files = files_in(source, &source.root)?;
    if directory != source.root {
        files.extend(files_in(source, directory)?);
    }
    if let [(one, _), (other, _), ..] = files.as_slice() {
        return Err(Fault::input(format!("both {one} and {other} give parameters; keep one")));
    }
    Ok(files.pop().map(|(_, parameters)| parameters).unwrap_or_default())
}

/// Where the file that [`read`] takes lies, with the links that lead to it.
pub(crate) fn trail(source: &Source, directory: &str) -> Result<Vec<String>> {
    let mut trail = Vec::new();
    for folder in [&source.root, directory] {
        for name in names_in(source, folder) {
            trail.extend(source.trail(folder, name)?);
        }
    }
    Ok(trail)
}

fn names_in(source: &Source, folder: &str) -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().filter(move |name| source.project_file != Some(paths::join(folder, name)))
}

fn files_in(source: &Source, folder: &str) -> Result<Vec<(String, Parameters)>> {
    let mut files = Vec::new();
    for name in names_in(source, folder) {
        let Some(bytes) = source.document(folder, name, DOCUMENT_BYTES)? else { continue };
        let shown = source.show(&paths::join(folder, name));
        match Parameters::parse(&bytes) {
            Ok(parameters) => files.push((shown, parameters)),
            Err(error) if error.is_unsupported() => return Err(Fault::in_file(&shown, error).unsupported()),
            Err(error) => return Err(Fault::in_file(&shown, error)),
        }
    }
    Ok(files)
}
