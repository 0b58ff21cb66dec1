//! Tells the environments of a root configuration from its variable files, backend settings and local states.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::specs::variables::{VariableFile, is_automatic_file};
use furrow_source::{Files, paths};

use super::backend;
use super::draft::{Draft, GENERIC, is_among};
use crate::listing::holds_configuration;
use crate::modules::Modules;
use crate::trace::{STATE_FILE, WORKSPACE_STATES};

/// Words in a file's name that name no environment.
const NEUTRAL: &str = "tfbackend hcl conf json auto s3 gcs azurerm common shared global globals base default defaults \
    secret secrets";
const USUAL: &str = "dev development test qa uat stage staging preprod prod production sandbox";
const SAMPLES: &str = "example sample template";

/// A variable file or a backend's settings.
struct Found {
    path: String,
    is_backend: bool,
    /// Without one it is for every environment.
    label: Option<String>,
    /// The variables that it sets, of those that the configuration declares.
    names: BTreeSet<String>,
}

pub(super) struct Environments<'a> {
    root: &'a str,
    used: BTreeSet<String>,
    /// By folder, the names there that may be of use. A folder above may hold a thousand configurations.
    candidates: BTreeMap<String, Vec<String>>,
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '-', '_'])
}

/// Whether it holds a backend's settings or else variables, if it is either.
fn is_backend(path: &str) -> Option<bool> {
    let (folder, name) = paths::split(path);
    let says_so = words(name).chain([paths::split(folder).1]).any(|word| is_among("backend backends", word));
    match name.trim_end_matches(".json").rsplit('.').next()? {
        _ if words(name).any(|word| is_among(SAMPLES, word)) => None,
        "tfbackend" => Some(true),
        "hcl" | "conf" | "config" if says_so => Some(true),
        "tfvars" => Some(says_so),
        _ => None,
    }
}

/// From its own name, or else from that of a folder below the one that was searched.
fn label(within: &str) -> Option<String> {
    within.rsplit('/').find_map(|name| {
        let is_telling = |word: &&str| !is_among(GENERIC, word) && !is_among(NEUTRAL, word);
        let pieces =
            name.split_inclusive(['.', '-', '_']).filter(|piece| is_telling(&piece.trim_end_matches(['.', '-', '_'])));
        Some(String::from_iter(pieces).trim_matches(['.', '-', '_']).to_owned()).filter(|label| !label.is_empty())
    })
}

/// Paths from `folder`. Its subfolders count too, unless they are configurations of their own.
fn search(files: &Files, folder: &str, levels: usize) -> Vec<String> {
    let mut found = Vec::new();
    for name in files.list(folder).into_iter().filter(|name| !name.starts_with('.')) {
        if is_backend(&paths::join(folder, &name)).is_some() {
            found.push(name);
        } else if levels > 0
            && let Some(inner) = files.folder(folder, &name)
            && !holds_configuration(files, &inner)
            && !files
                .list(&inner)
                .iter()
                .filter_map(|it| files.folder(&inner, it))
                .any(|it| holds_configuration(files, &it))
        {
            found.extend(search(files, &inner, levels - 1).iter().map(|path| paths::join(&name, path)));
        }
    }
    found
}

impl<'a> Environments<'a> {
    pub(super) fn new(root: &'a str) -> Self {
        Self { root, used: BTreeSet::new(), candidates: BTreeMap::new() }
    }

    pub(super) fn has_missed(&self, path: &str) -> bool {
        is_backend(path).is_some() && !is_automatic_file(paths::split(path).1) && !self.used.contains(path)
    }

    /// Those of the folders above come first, so that the nearer ones win.
    fn files(&mut self, folder: &str, modules: &mut Modules) -> Vec<Found> {
        let (files, module) = (modules.files, modules.get(folder));
        let above = std::iter::successors(Some(folder), |at| (at.len() > self.root.len()).then(|| paths::split(at).0));
        let mut all = Vec::new();
        for at in Vec::from_iter(above).into_iter().rev() {
            // Another configuration's files are its own.
            if at != folder && modules.get(at).names.iter().any(|name| furrow_source::is_plannable(name)) {
                continue;
            }
            let names = self
                .candidates
                .entry(at.to_owned())
                .or_insert_with(|| search(files, at, if at == folder { 2 } else { 0 }));
            for within in names.iter().filter(|name| at != folder || name.contains('/') || !is_automatic_file(name)) {
                let path = paths::join(at, within);
                let is_backend = is_backend(&path) == Some(true);
                let file = files.read("", &path).and_then(|bytes| VariableFile::parse(within, &bytes).ok());
                let declared =
                    file.iter().flat_map(VariableFile::names).filter(|it| module.wiring.variables.contains_key(*it));
                let names = BTreeSet::from_iter(declared.map(str::to_owned));
                if if is_backend { module.wiring.backend.is_some() } else { !names.is_empty() } {
                    all.push(Found { label: label(within), path, is_backend, names });
                }
            }
        }
        all
    }

    pub(super) fn of(&mut self, folder: &str, modules: &mut Modules, notes: &mut Vec<String>) -> Vec<Draft> {
        let (files, shown) = (modules.files, paths::relative(self.root, folder));
        let mut found = self.files(folder, modules);
        let states = files.list(&paths::join(folder, WORKSPACE_STATES));
        // Files that set the same variable are alternatives. Others are parts of one whole.
        let mut setters = BTreeMap::<_, BTreeSet<_>>::new();
        for file in found.iter().filter(|file| !file.is_backend) {
            file.names.iter().for_each(|name| setters.entry(name).or_default().extend(&file.label));
        }
        let mut labels =
            BTreeSet::from_iter(setters.into_values().filter(|labels| labels.len() > 1).flatten().cloned());
        let is_sure =
            |file: &&Found| file.is_backend || file.label.as_ref().is_some_and(|label| is_among(USUAL, label));
        labels.extend(found.iter().filter(is_sure).filter_map(|file| file.label.clone()).chain(states.clone()));
        found.iter_mut().for_each(|file| drop(file.label.take_if(|label| !labels.contains(label))));
        found.sort_by_key(|file| file.label.is_some());

        let reads_workspace = modules.any(folder, |wiring| wiring.reads_workspace);
        let has_backend = modules.get(folder).wiring.backend.is_some();
        let shares_state =
            has_backend && labels.len() > 1 && !found.iter().any(|file| file.is_backend && file.label.is_some());
        if shares_state && !reads_workspace && states.is_empty() {
            notes.push(format!(
                "{shown}: its environments share one backend, so each is taken for a workspace of the engine's; \
                 check `engine_workspace`, or give each its own `backend_config`"
            ));
        }
        if reads_workspace && labels.is_empty() {
            notes.push(format!(
                "{shown}: it reads `terraform.workspace`, and only `default` is known; add an entry for each other \
                 name that the engine's `workspace list` prints"
            ));
        }
        let has_default =
            labels.is_empty() || (!states.is_empty() && files.list(folder).iter().any(|name| name == STATE_FILE));
        let environments = has_default.then_some(None).into_iter().chain(labels.into_iter().map(Some));
        Vec::from_iter(environments.map(|environment| {
            let engine_workspace = match &environment {
                Some(name) => (reads_workspace || shares_state || !states.is_empty()).then(|| name.clone()),
                None => reads_workspace.then(|| "default".to_owned()),
            };
            let mut draft = Draft { folder: folder.to_owned(), engine_workspace, ..Draft::default() };
            for file in found.iter().filter(|file| file.label.is_none() || file.label == environment) {
                self.used.insert(file.path.clone());
                match file.is_backend {
                    true => backend::read(&mut draft, self.root, files, &file.path, notes),
                    false => draft.var_files.push(paths::relative(folder, &file.path)),
                }
            }
            Draft { environment, ..draft }
        }))
    }
}
