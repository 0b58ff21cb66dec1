//! What a Terragrunt unit needs from around it. Terragrunt is never run here, because even reading a unit runs its
//! commands.

mod trace;
mod value;
mod wildcards;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use furrow_shared::model::DeclaredBackend;
use furrow_shared::specs::terragrunt::{CACHE, ROOT_MARK, UNIT_FILE};

use self::trace::{Trace, absolute, trace};
use self::value::ANY;
use self::wildcards::{expand, node};
use crate::configuration::{self, Configuration, has_configuration};
use crate::error::Result;
use crate::paths;
use crate::source::Source;
use crate::tree::{Node, Resolved};
use crate::warnings::Warnings;

/// What can be told of a unit without running Terragrunt.
#[derive(Debug, Default)]
pub struct Survey {
    /// As Terragrunt will spell them: each is a unit's directory, or its file.
    pub dependencies: Vec<PathBuf>,
    /// It may have hooks, arguments or mocks that Terragrunt's calls of the engine do not show.
    pub has_unseen_settings: bool,
    pub names_role: bool,
    /// The dependencies that may get mocks in a file that is read, and not included.
    pub hidden_mocks: BTreeSet<String>,
}

pub fn survey(directory: &Path) -> Survey {
    survey_within(directory, None)
}

fn survey_within(directory: &Path, fence: Option<&str>) -> Survey {
    let Ok(source) = Source::open(directory, None, false, &crate::Files::default().within(fence), None) else {
        return Survey { has_unseen_settings: true, ..Survey::default() };
    };
    let found = trace(&source, &source.root);
    Survey {
        dependencies: found.dependencies.iter().filter(|path| !path.contains(ANY)).map(PathBuf::from).collect(),
        has_unseen_settings: found.has_unseen_settings || found.is_partial,
        names_role: found.names_role,
        hidden_mocks: found.hidden_mocks,
    }
}

/// The absolute, canonical directories that a unit's `dependency` and `dependencies` blocks name, its includes' too.
/// One that does not exist, or whose path only Terragrunt can compute, is left out.
pub fn dependencies(directory: &Path, fence: Option<&str>) -> Vec<PathBuf> {
    let named = survey_within(directory, fence).dependencies.into_iter();
    let folders = named.filter_map(|path| if path.is_file() { path.parent()? } else { &path }.canonicalize().ok());
    BTreeSet::from_iter(folders).into_iter().collect()
}

pub(crate) struct Unit {
    /// What `terraform.source` may name, if it is local.
    pub modules: Vec<Resolved>,
    /// Everything else that is to be packed.
    pub reads: Vec<Resolved>,
    backend: Option<DeclaredBackend>,
    /// Not all of the variables that the engine will find are declared in the unit and in `modules`.
    is_partial: bool,
}

impl Unit {
    pub(crate) fn read(source: &Source, directory: &str, warnings: &mut Warnings) -> Result<Option<Self>> {
        if source.follow_to_file(directory, UNIT_FILE)?.is_none() {
            return Ok(None);
        }
        let (found, unit) = (trace(source, directory), format!("/{directory}"));
        let follow = |path: &String| {
            source.follow(directory, &paths::relative(directory, path.trim_start_matches('/'))).ok().flatten()
        };
        let mut modules = Vec::new();
        for address in found.sources.iter().filter(|address| is_local(address)) {
            let address = address.trim_start_matches("file://").split('?').next().unwrap_or_default();
            for path in expand(source, &absolute(&unit, address)) {
                let Some(module) = follow(&path) else { continue };
                let is_meant = !address.contains(ANY) || has_configuration(source, &module.path)?;
                if is_meant && matches!(node(source, &path), Some(Node::Folder)) {
                    modules.push(module);
                }
            }
        }
        if found.is_partial {
            warnings.add(format!(
                "furrow cannot follow an `include` of `{}`, so the run may lack files; give the whole repository as \
                 the source, and name the unit with --directory",
                source.show(&paths::join(directory, UNIT_FILE))
            ));
        }
        if found.files.iter().any(|path| path.starts_with(ANY)) {
            warnings.add(
                "the unit reads a file whose folder only Terragrunt can compute, so the run may lack it; name it with \
                 `mark_as_read`"
                    .to_owned(),
            );
        }
        let existing = |paths: &BTreeSet<String>| Vec::from_iter(paths.iter().flat_map(|path| expand(source, path)));
        let mut reads = Vec::from_iter(existing(&found.configurations).iter().filter_map(follow));
        reads.retain(|file| matches!(source.tree.node(&file.path), Ok(Some(Node::File(_)))));
        // The release starts at the repository's root, so that each path from there stays what it is.
        let units = Vec::from_iter(existing(&found.dependencies).iter().filter_map(follow));
        let tops = reads.iter().chain(&modules).chain(&units).map(|found| found.top.as_str());
        let top = tops.fold(source.boundary.as_str(), paths::common).to_owned();
        let passed = passed_paths(&found, &unit, &format!("/{top}"));
        let (read, passed) = (existing(&found.files), existing(&passed));
        for (path, is_read) in read.iter().map(|path| (path, true)).chain(passed.iter().map(|path| (path, false))) {
            let Some(file) = follow(path) else { continue };
            let is_inside = paths::below(&top, &file.top).is_some();
            let holds = |others: &[Resolved]| others.iter().any(|it| paths::below(&file.path, &it.path).is_some());
            match node(source, path) {
                Some(Node::Folder) if paths::below(&file.path, directory).is_some() => {}
                // The way to a module or to another unit, of which no more is needed.
                Some(Node::Folder) if !is_read && (holds(&modules) || holds(&units)) => {}
                _ if is_inside => reads.push(file),
                _ if is_read => warnings.add(format!(
                    "the unit reads `{}`, which is not packed because it lies outside the git checkout; move it in",
                    paths::relative(directory, &file.path)
                )),
                _ => {}
            }
        }
        let links = units.into_iter().flat_map(|unit| unit.links).collect();
        reads.push(Resolved { path: directory.to_owned(), links, top });
        let is_foreign =
            found.sources.iter().any(|address| !is_local(address)) || modules.len() != found.sources.len().min(1);
        let is_partial = found.is_partial || found.generates_variables || is_foreign;
        let backend =
            found.backend.map_or_else(|| cached_state(source, directory, &found.sources), |it| Ok(Some(it)))?;
        Ok(Some(Self { modules, reads, backend, is_partial }))
    }

    /// The folder whose copy the engine will work in.
    pub(crate) fn module(&self) -> Option<&str> {
        self.modules.first().map(|module| module.path.as_str())
    }

    /// Terragrunt lays the unit over its module, so the unit declares all that the module does.
    pub(crate) fn complete(&self, directory: &str, configurations: &mut BTreeMap<String, Configuration>) {
        let Some(mut own) = configurations.remove(directory) else { return };
        for module in self.modules.iter().filter_map(|module| configurations.get(&module.path)) {
            own.variables = module.variables.clone().into_iter().chain(own.variables).collect();
            own.backend = own.backend.or_else(|| module.backend.clone());
            own.is_partial |= module.is_partial;
        }
        own.backend = self.backend.clone().or(own.backend);
        own.is_partial |= self.is_partial;
        configurations.insert(directory.to_owned(), own);
    }
}

/// The file that tells a runner where the repository starts, unless the release starts there.
pub(crate) fn root_mark(source: &Source, top: &str) -> Option<(String, Vec<u8>)> {
    (source.is_in_checkout && top != source.boundary).then(|| (paths::join(&source.boundary, ROOT_MARK), Vec::new()))
}

/// An address such as `github.com/org/repo` passes too, and is then not found.
fn is_local(address: &str) -> bool {
    let first = address.split('/').next().unwrap_or_default();
    address.starts_with("file://") || matches!(first, "" | "." | "..") || !first.contains(['.', ':', '@', '\0'])
}

/// What looks like a path in an input, an argument or a generated file.
fn passed_paths(found: &Trace, unit: &str, top: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    // Every path of the machine would look like one of the source.
    for text in found.passed.iter().filter(|_| top != "/") {
        let inner = text.match_indices(top).take(100).map(|(at, _)| {
            let rest = text[at + top.len()..].split(|next: char| next.is_whitespace() || "\"',;".contains(next)).next();
            format!("{top}{}", rest.unwrap_or_default())
        });
        let whole = text.trim_start_matches("-var-file=").trim_start_matches("-backend-config=");
        let is_path = (whole.starts_with("../") || whole.starts_with(top)) && !whole.contains('\n');
        all.extend(inner.chain(is_path.then(|| whole.to_owned())).map(|path| absolute(unit, &path)));
    }
    // A name that is wholly unknown would bring all of its folder.
    all.retain(|path| !path.ends_with(&format!("/{ANY}")));
    all
}

/// With no backend, Terragrunt leaves the state in its cache.
fn cached_state(source: &Source, directory: &str, addresses: &[String]) -> Result<Option<DeclaredBackend>> {
    let address = addresses.first().and_then(|address| address.split('?').next()).unwrap_or_default();
    let inner = address.rsplit("://").next().and_then(|rest| rest.split_once("//")).map_or("", |(_, inner)| inner);
    for folder in expand(source, &paths::clean(&format!("/{directory}/{CACHE}/{ANY}/{ANY}/{inner}"))) {
        let folder = folder.trim_start_matches('/');
        if let Some(state) = configuration::local_state(source, folder)? {
            let file = paths::relative(directory, &paths::join(folder, &state.file));
            return Ok(Some(DeclaredBackend { file, ..state }));
        }
    }
    Ok(None)
}
