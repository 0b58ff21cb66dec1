//! Gathers the layers of variables, and makes the files that the engine will read them from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read};
use std::path::Path;

use furrow_shared::model::VARIABLES_FILE;
use furrow_shared::specs::parameters::Parameters;
use furrow_shared::specs::variables::{self, Given, LARGEST_FILE, Layer, Types, VariableFile};
use furrow_shared::text;

use crate::error::{Fault, Result};
use crate::exclusions::{Verdict, is_litter};
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::Node;
use crate::warnings::Warnings;
use crate::{Overrides, configuration, disk, paths};

/// From the lowest to the highest.
#[derive(Default)]
pub(crate) struct Layers {
    layers: Vec<Layer>,
    /// One for each layer.
    origins: Vec<Origin>,
    /// The names that both a `--var` and a `--var-file` set.
    pub shadowed: Vec<String>,
}

#[derive(Default)]
struct Origin {
    /// A variable file's name as it was typed.
    typed: String,
    /// Where the source's tree has the file that gave the values, and the links that led to it.
    trail: Vec<String>,
    is_sealed: bool,
}

impl Layers {
    pub(crate) fn read(
        source: &Source,
        directory: &str,
        parameters: &Parameters,
        overrides: &Overrides,
    ) -> Result<Self> {
        let path = paths::join(directory, VARIABLES_FILE);
        if source.tree.node(&path)?.is_some() {
            let shown = source.show(&path);
            return Err(Fault::input(format!(
                "`{shown}` is in the source already, but furrow generates it; rename it"
            )));
        }
        let mut all = Self::default();
        all.add_parameters(source, directory, parameters, crate::parameters::trail(source, directory)?)?;
        all.add_parameters(source, directory, &overrides.parameters, Vec::new())?;
        let mut in_files = BTreeSet::new();
        for path in &overrides.var_files {
            let (file, trail) = users_file(source, directory, path)?;
            in_files.extend(file.names().map(str::to_owned));
            all.add(Layer::File(file), Origin { typed: path.to_string_lossy().into_owned(), trail, is_sealed: false });
        }
        let given = Given::from_pairs(&overrides.variables).map_err(Fault::input)?;
        all.shadowed = given.names().filter(|name| in_files.contains(*name)).map(str::to_owned).collect();
        all.add(Layer::Given(given), Origin::default());
        for (name, expression) in &overrides.sealed_variables {
            // No value may end its own assignment and begin another.
            let file = VariableFile::parse("the run's variables", format!("{name} = {expression}\n").as_bytes()).ok();
            let file = file.filter(|file| file.names().eq([name.as_str()])).ok_or_else(|| {
                let name = text::shorten(name, 100);
                Fault::input(format!(
                    "the variable {name:?} needs a name, and one HCL value; put text in double quotes"
                ))
            })?;
            all.add(Layer::File(file), Origin { is_sealed: true, ..Origin::default() });
        }
        Ok(all)
    }

    fn add(&mut self, layer: Layer, origin: Origin) {
        self.layers.push(layer);
        self.origins.push(origin);
    }

    /// Parameters come with an upload, so they name only files in the source. `trail` leads to their own file.
    fn add_parameters(
        &mut self,
        source: &Source,
        directory: &str,
        parameters: &Parameters,
        trail: Vec<String>,
    ) -> Result<()> {
        let mut listed = BTreeSet::new();
        for typed in &parameters.var_files {
            if !listed.insert(source.locate(directory, typed)?.0) {
                return Err(Fault::input(format!("`var_files` lists `{typed}` twice; remove one")));
            }
            let bytes = source.document(directory, typed, LARGEST_FILE)?.ok_or_else(|| {
                Fault::input(format!(
                    "`{typed}` in `var_files` is not a file; give it from the configuration directory"
                ))
            })?;
            let file = VariableFile::parse(typed, &bytes).map_err(|error| Fault::in_file(typed, error))?;
            let trail = source.trail(directory, typed)?;
            self.add(Layer::File(file), Origin { typed: typed.clone(), trail, is_sealed: false });
        }
        self.add(Layer::Given(parameters.variables.clone()), Origin { trail, ..Origin::default() });
        Ok(())
    }

    /// Each layer, with the paths of the file that it came from and of the links to that.
    pub(crate) fn with_trails(&self) -> impl Iterator<Item = (&Layer, &[String])> {
        self.layers.iter().zip(self.origins.iter().map(|origin| origin.trail.as_slice()))
    }

    /// The generated file, less the hidden names and all that came from the files at the `private` paths.
    pub(crate) fn open_text(
        &self,
        types: &Types,
        is_hidden: impl Fn(&str) -> bool,
        private: &BTreeSet<&str>,
    ) -> String {
        let is_sealed = |index: usize| {
            let origin = &self.origins[index];
            origin.is_sealed || origin.trail.iter().any(|path| private.contains(path.as_str()))
        };
        variables::merge_without(&self.layers, types, is_hidden, is_sealed)
    }

    /// By path, the generated file and the automatic ones that had to be saved again.
    pub(crate) fn files(
        &self,
        source: &Source,
        selection: &Selection,
        directory: &str,
        types: &Types,
        warnings: &mut Warnings,
    ) -> Result<BTreeMap<String, String>> {
        let mut taken = BTreeSet::new();
        for (layer, Origin { typed, .. }) in self.layers.iter().zip(&self.origins).rev() {
            match layer {
                Layer::Given(given) => taken.extend(given.names()),
                Layer::File(file) => {
                    warn_of_line_ends(typed, &file.windows_heredocs, &taken, warnings);
                    if let Some(line) = file.stray_key {
                        warnings.add(format!(
                            "{typed}: line {line}: no variable can have that key as its name, so it is left out"
                        ));
                    }
                    taken.extend(file.names());
                }
            }
        }
        let mut files = clean_automatic_files(source, selection, directory, &taken, warnings)?;
        files.insert(paths::join(directory, VARIABLES_FILE), variables::merge(&self.layers, types));
        Ok(files)
    }
}

/// Whether a variable may be given a path that leads upwards. `generated` has the files that rendering makes.
pub(crate) fn may_climb(source: &Source, directory: &str, generated: &BTreeMap<String, Vec<u8>>) -> bool {
    let names = source.tree.names(directory).unwrap_or_default();
    let automatic = names.iter().filter(|name| variables::is_automatic_file(name));
    let mut automatic = automatic.filter_map(|name| source.document(directory, name, LARGEST_FILE).ok()?);
    generated.get(&paths::join(directory, VARIABLES_FILE)).is_some_and(|bytes| configuration::may_climb(bytes, &[]))
        || automatic.any(|bytes| configuration::may_climb(&bytes, &[]))
}

/// `taken` holds the names that a higher layer sets.
fn warn_of_line_ends(file: &str, names: &[String], taken: &BTreeSet<&str>, warnings: &mut Warnings) {
    for name in names.iter().filter(|name| !taken.contains(name.as_str())) {
        warnings.add(format!(
            "{file}: furrow drops the carriage returns from the heredoc of `{name}`, where the engine alone would keep \
             them; save the file with Unix line ends, or write `\\r\\n` in a quoted text"
        ));
    }
}

/// A `--var-file`: from the current directory, or else from the configuration directory. Also returns its trail.
fn users_file(source: &Source, directory: &str, path: &Path) -> Result<(VariableFile, Vec<String>)> {
    let typed = path.to_string_lossy();
    let read = |path: &Path| {
        let mut bytes = Vec::new();
        match std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some((bytes, if source.is_directory { disk::trail(path) } else { Vec::new() }))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Fault::in_file(&typed, error)),
        }
    };
    let is_overlaid = source.follow(directory, &typed)?.is_some_and(|found| source.overlaid.contains(&found.path));
    let found = match read(path)? {
        None if path.is_absolute() => None,
        None if source.has_surroundings() && !is_overlaid => read(&Path::new("/").join(directory).join(path))?,
        None => source.document(directory, &typed, LARGEST_FILE)?.zip(Some(source.trail(directory, &typed)?)),
        found => found,
    };
    let (bytes, trail) = found.ok_or_else(|| {
        Fault::input(format!("no variable file `{typed}`, from the current directory or the configuration directory"))
    })?;
    // The name alone, so that the release does not depend on where the checkout lies.
    let label = path.file_name().unwrap_or_default().to_string_lossy();
    Ok((VariableFile::parse(&label, &bytes).map_err(|error| Fault::in_file(&typed, error))?, trail))
}

/// The files that the engine loads by itself, saved again as plain UTF-8 with Unix line ends, by path.
/// It refuses UTF-16, and a byte-order mark in JSON.
fn clean_automatic_files(
    source: &Source,
    selection: &Selection,
    directory: &str,
    taken: &BTreeSet<&str>,
    warnings: &mut Warnings,
) -> Result<BTreeMap<String, String>> {
    let mut cleaned = BTreeMap::new();
    for name in source.tree.names(directory)?.iter().filter(|name| variables::is_automatic_file(name)) {
        let path = paths::join(directory, name);
        if let Some(Node::File(file)) = selection.nodes.get(&path)
            && file.size <= LARGEST_FILE
        {
            let bytes = source.read(&path, *file)?;
            let Ok(saved) = text::decode(&bytes) else { continue };
            warn_of_line_ends(&source.show(&path), &variables::windows_heredocs(&saved), taken, warnings);
            let clean = Some(saved.replace("\r\n", "\n")).filter(|text| text.as_bytes() != bytes);
            cleaned.extend(clean.map(|text| (path, text)));
        } else if !is_litter(name) && source.judge(&path, false) != Verdict::Kept {
            // It changes nothing if higher layers set all that it does, as when `var_files` lists it.
            let bytes = source.document(directory, name, LARGEST_FILE).ok().flatten();
            let file = bytes.and_then(|bytes| VariableFile::parse(name, &bytes).ok());
            if file.is_none_or(|file| file.names().any(|name| !taken.contains(name))) {
                warnings.add_ignored(source, &path);
            }
        }
    }
    Ok(cleaned)
}
