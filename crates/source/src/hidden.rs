//! Finds the variables that are declared `sensitive` or `ephemeral`, and the packed files that give them values.
//!
//! Every packed configuration counts, since another environment's secrets are as private as this one's.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use furrow_shared::specs::declarations::hidden::{MARKS, variable_blocks};
use furrow_shared::specs::declarations::{is_configuration_file, is_override};
use furrow_shared::specs::parameters::Parameters;
use furrow_shared::specs::terragrunt::Block;
use furrow_shared::specs::variables::VariableFile;
use furrow_shared::text;

use crate::configuration::LARGEST_READ;
use crate::error::Result;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::File;
use crate::variables::Layers;
use crate::{parameters, paths};

pub(crate) struct Hidden<'a> {
    names: BTreeSet<String>,
    /// Those that an override file hides, whose default may be in another file.
    overridden: BTreeSet<String>,
    /// Otherwise any variable may be hidden.
    pub is_known: bool,
    configurations: Vec<Named<'a>>,
}

impl<'a> Hidden<'a> {
    pub(crate) fn read(source: &Source, selection: &'a Selection, is_known: bool) -> Result<Self> {
        let kind = |name: &str| is_configuration_file(name).then(|| (name.ends_with(".json"), is_override(name)));
        let configurations = named(source, selection, kind)?;
        let mut hidden = Self { names: BTreeSet::new(), overridden: BTreeSet::new(), is_known, configurations };
        for file in &hidden.configurations {
            let Some(bytes) = file.read(source)?.filter(|bytes| may_spell(bytes, &MARKS)) else { continue };
            let blocks = variable_blocks(file.name, &bytes);
            hidden.is_known &= blocks.is_some();
            for block in blocks.into_iter().flatten().filter(|block| block.is_hidden) {
                hidden.overridden.extend(is_override(file.name).then(|| block.name.clone()));
                hidden.names.insert(block.name);
            }
        }
        Ok(hidden)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        !self.is_known || self.names.contains(name)
    }

    fn is_empty(&self) -> bool {
        self.is_known && self.names.is_empty()
    }

    /// By path, the configuration files that may give a hidden variable a default. Each has a copy with `null` in
    /// place of those, unless it is too large or too broken to be sure of them.
    pub(crate) fn files_with_defaults(&self, source: &Source) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        let mut found = BTreeMap::new();
        for file in self.configurations.iter().filter(|file| !self.is_empty() || file.is_too_large()) {
            let copy = match file.read(source)? {
                Some(bytes) if !may_spell(&bytes, &["default"]) => continue,
                Some(bytes) => match self.defaults(file.name, &bytes) {
                    Some(spans) if spans.is_empty() => continue,
                    spans => spans.map(|spans| blank(&bytes, spans)),
                },
                None => None,
            };
            // Links can make one file two kinds of configuration, and neither copy is then blank enough.
            found.entry(file.path.clone()).and_modify(|earlier| *earlier = None).or_insert(copy);
        }
        Ok(found)
    }

    fn defaults(&self, name: &str, bytes: &[u8]) -> Option<Vec<Range<usize>>> {
        let hidden_elsewhere = if is_override(name) { &self.names } else { &self.overridden };
        let blocks = variable_blocks(name, bytes)?.into_iter();
        let hidden = blocks.filter(|block| block.is_hidden || hidden_elsewhere.contains(&block.name));
        Some(hidden.flat_map(|block| block.defaults).collect())
    }
}

/// The paths of the variable files and `furrow.yaml` files that set a hidden variable, or cannot be read.
pub(crate) fn files_with_values(
    source: &Source,
    selection: &Selection,
    layers: &Layers,
    hidden: &Hidden,
) -> Result<Vec<String>> {
    if hidden.is_empty() {
        return Ok(Vec::new());
    }
    // A file that the run is given may have any name.
    let given = layers.with_trails().filter(|(layer, _)| layer.names().iter().any(|name| hidden.contains(name)));
    let mut found = Vec::from_iter(given.flat_map(|(_, trail)| trail).cloned());
    let endings = [".tfvars", ".tfvars.json"];
    let is_parameters = |name: &str| parameters::NAMES.contains(&name);
    let kind = |name: &str| endings.into_iter().find(|end| name.ends_with(end)).or(is_parameters(name).then_some(""));
    for file in named(source, selection, kind)? {
        let is_harmless = file.read(source)?.is_some_and(|bytes| {
            if is_parameters(file.name) {
                Parameters::parse(&bytes).is_ok_and(|read| !read.variables.names().any(|name| hidden.contains(name)))
            } else {
                VariableFile::parse(file.name, &bytes).is_ok_and(|read| !read.names().any(|name| hidden.contains(name)))
            }
        });
        if !is_harmless {
            found.push(file.path);
        }
    }
    for file in named(source, selection, |name| name.ends_with(".hcl").then_some(()))? {
        let spells_out = |bytes: Vec<u8>| Block::parse(&bytes).spells_out(|name| hidden.names.contains(name));
        found.extend(file.read(source)?.is_some_and(spells_out).then_some(file.path));
    }
    // The engine takes no value from a comment, an editor's backup or a test, but a reader would.
    let is_relative =
        |name: &str| [".tfvars", ".tftest.", ".tofutest."].iter().any(|part| name.to_lowercase().contains(part));
    for file in named(source, selection, |name| is_relative(name).then_some(()))? {
        let is_harmless = file.read(source)?.is_some_and(|bytes| {
            let text = text_of(&bytes);
            let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            !words.any(|word| !word.is_empty() && hidden.contains(word))
        });
        found.extend((!is_harmless).then_some(file.path));
    }
    Ok(found)
}

pub(crate) fn text_of(bytes: &[u8]) -> String {
    text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}

/// A file, and the name that it is read under: its own, or a link's.
struct Named<'a> {
    name: &'a str,
    path: String,
    file: File,
}

impl Named<'_> {
    fn is_too_large(&self) -> bool {
        self.file.size > LARGEST_READ
    }

    fn read(&self, source: &Source) -> Result<Option<Vec<u8>>> {
        (!self.is_too_large()).then(|| source.read(&self.path, self.file)).transpose()
    }
}

/// The files that a packed name of some `kind` stands for. Each comes once for a kind, however many links lead to it.
fn named<'a, K: Ord>(
    source: &Source,
    selection: &'a Selection,
    kind: impl Fn(&str) -> Option<K>,
) -> Result<Vec<Named<'a>>> {
    let mut files = BTreeMap::new();
    for (path, node) in &selection.nodes {
        let name = paths::split(path).1;
        let Some(kind) = kind(name) else { continue };
        if let Some((path, file)) = source.file_behind(path, node)? {
            files.insert((path.clone(), kind), Named { name, path, file });
        }
    }
    Ok(files.into_values().collect())
}

/// Spares most files from being parsed. JSON may spell any letter as an escape.
fn may_spell(bytes: &[u8], words: &[&str]) -> bool {
    let text = text_of(bytes);
    words.iter().any(|word| text.contains(word)) || text.contains("\\u00")
}

fn blank(bytes: &[u8], mut spans: Vec<Range<usize>>) -> Vec<u8> {
    spans.sort_by_key(|span| span.start);
    let (mut copy, mut copied) = (Vec::new(), 0);
    for span in spans {
        copy.extend(bytes.get(copied..span.start).unwrap_or_default());
        copy.extend(b"null");
        copied = span.end;
    }
    copy.extend(bytes.get(copied..).unwrap_or_default());
    copy
}
