//! Gathers the layers of variables, and makes the files that the engine will read them from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read};
use std::path::Path;

use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::parameters::Parameters;
use furrow_shared::release::VARIABLES_FILE;
use furrow_shared::text;
use furrow_shared::variables::{self, Given, Layer, VariableFile};

use crate::error::{Fault, Result};
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::Node;
use crate::{Overrides, paths};

pub(crate) fn generate(
    source: &Source,
    directory: &str,
    parameters: &Parameters,
    overrides: &Overrides,
    strings: &BTreeSet<String>,
) -> Result<String> {
    let path = paths::join(directory, VARIABLES_FILE);
    if source.tree.node(&path)?.is_some() {
        let shown = source.show(&path);
        return Err(Fault::input(format!("`{shown}` is in the source already, but furrow generates it; rename it")));
    }
    let mut layers = layers_of(source, directory, parameters)?;
    layers.extend(layers_of(source, directory, &overrides.parameters)?);
    for path in &overrides.var_files {
        layers.push(Layer::File(users_file(source, directory, path)?));
    }
    layers.push(Layer::Given(Given::from_pairs(&overrides.variables).map_err(Fault::input)?));
    Ok(variables::merge(&layers, strings))
}

/// Parameters come with an upload, so they name only files in the source.
fn layers_of(source: &Source, directory: &str, parameters: &Parameters) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    let mut listed = BTreeSet::new();
    for typed in &parameters.var_files {
        if !listed.insert(source.locate(directory, typed)?.0) {
            return Err(Fault::input(format!("`var_files` lists `{typed}` twice; remove one")));
        }
        let bytes = source.document(directory, typed)?.ok_or_else(|| {
            Fault::input(format!("`{typed}` in `var_files` is not a file; give it from the configuration directory"))
        })?;
        layers.push(Layer::File(VariableFile::parse(typed, &bytes).map_err(|error| Fault::in_file(typed, error))?));
    }
    layers.push(Layer::Given(parameters.variables.clone()));
    Ok(layers)
}

/// A `--var-file`: from the current directory, or else from the configuration directory.
fn users_file(source: &Source, directory: &str, path: &Path) -> Result<VariableFile> {
    let typed = path.to_string_lossy();
    let read = |path: &Path| {
        let mut bytes = Vec::new();
        match std::fs::File::open(path).and_then(|file| file.take(DOCUMENT_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Fault::in_file(&typed, error)),
        }
    };
    let is_overlaid = source.follow(directory, &typed)?.is_some_and(|found| source.overlaid.contains(&found.path));
    let bytes = match read(path)? {
        None if path.is_absolute() => None,
        None if source.is_directory && !source.is_checkout && !is_overlaid => {
            read(&Path::new("/").join(directory).join(path))?
        }
        None => source.document(directory, &typed)?,
        found => found,
    };
    let bytes = bytes.ok_or_else(|| {
        Fault::input(format!("no variable file `{typed}`, from the current directory or the configuration directory"))
    })?;
    // The name alone, so that the release does not depend on where the checkout lies.
    let label = path.file_name().unwrap_or_default().to_string_lossy();
    VariableFile::parse(&label, &bytes).map_err(|error| Fault::in_file(&typed, error))
}

/// The files that the engine loads by itself, saved again as plain UTF-8 with Unix line ends, by path.
/// It refuses UTF-16, and a byte-order mark in JSON.
pub(crate) fn clean_automatic_files(
    source: &Source,
    selection: &Selection,
    directory: &str,
) -> Result<BTreeMap<String, String>> {
    let mut cleaned = BTreeMap::new();
    for name in source.tree.names(directory)? {
        let path = paths::join(directory, &name);
        if let Some(Node::File(file)) = selection.nodes.get(&path)
            && variables::is_automatic_file(&name)
            && file.size <= DOCUMENT_BYTES
        {
            let bytes = source.read(&path, *file)?;
            let clean = text::decode(&bytes).map(|text| text.replace("\r\n", "\n"));
            cleaned.extend(clean.ok().filter(|text| text.as_bytes() != bytes).map(|text| (path, text)));
        }
    }
    Ok(cleaned)
}
