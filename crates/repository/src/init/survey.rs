//! Finds a repository's root configurations and Terragrunt units.

use std::collections::BTreeSet;

use furrow_shared::engine::Pin;
use furrow_shared::specs::terragrunt::UNIT_FILE;
use furrow_source::paths;

use super::draft::{Draft, is_among};
use super::environments::Environments;
use crate::listing::{absolute, holds_configuration, upwards};
use crate::modules::Modules;

/// What lies below these is deployed only if it has a backend.
const LIBRARIES: &str = "modules module examples example test tests fixtures testdata";

pub(super) fn find(root: &str, modules: &mut Modules, notes: &mut Vec<String>) -> Vec<Draft> {
    let files = modules.files;
    let walk =
        ignore::WalkBuilder::new(absolute(root)).filter_entry(|entry| entry.file_name() != "node_modules").build();
    let (mut folders, mut others) = (BTreeSet::new(), BTreeSet::new());
    for entry in walk.flatten() {
        let Some(path) = entry.path().to_str().map(|path| path.trim_start_matches('/').to_owned()) else { continue };
        if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
            others.insert(path);
        } else if holds_configuration(files, &path) {
            folders.insert(path);
        }
    }
    let called =
        BTreeSet::from_iter(folders.iter().flat_map(|folder| modules.get(folder).callees.clone().into_values()));
    let units = BTreeSet::from_iter(folders.iter().filter(|folder| files.read(folder, UNIT_FILE).is_some()));
    // Terragrunt computes a source, but its last name is nearly always written out.
    let sources = |path: &str| {
        let text = String::from_utf8_lossy(&files.read("", path).unwrap_or_default()).into_owned();
        let lines = text.lines().filter_map(|line| line.split_once("source")?.1.trim_start().strip_prefix('='));
        Vec::from_iter(lines.filter_map(|line| Some(line.rsplit('/').next()?.split(['"', '?']).next()?.to_owned())))
    };
    let included = others.iter().filter(|path| !units.is_empty() && path.ends_with(".hcl"));
    let sourced = BTreeSet::from_iter(included.flat_map(|path| sources(path)));
    let (mut drafts, mut environments) = (Vec::new(), Environments::new(root));
    for folder in &folders {
        let (module, shown) = (modules.get(folder), paths::relative(root, folder));
        let has_backend = module.wiring.backend.is_some();
        // A module for Terragrunt may have an empty backend block.
        let names_state = module.wiring.backend.as_ref().is_some_and(|(_, arguments)| !arguments.is_empty());
        if units.contains(folder) {
            let below = format!("{folder}/");
            let has_units = units.range::<&String, _>(&below..).next().is_some_and(|unit| unit.starts_with(&below));
            let has_code = module.names.iter().any(|name| name != UNIT_FILE && furrow_source::is_plannable(name));
            if has_units && !has_code && sources(&paths::join(folder, UNIT_FILE)).is_empty() {
                continue;
            }
            drafts.push(Draft { folder: folder.clone(), ..Draft::default() });
        } else if called.contains(folder) && !has_backend {
            continue;
        } else if sourced.contains(paths::split(folder).1) && !names_state {
            notes.push(format!(
                "{shown}: taken for a Terragrunt unit's module; add an entry if you deploy it by itself"
            ));
            continue;
        } else if !has_backend && shown.split('/').any(|name| is_among(LIBRARIES, name)) {
            notes.push(format!("{shown}: taken for a module or an example; add an entry if you deploy it"));
            continue;
        } else {
            drafts.extend(environments.of(folder, modules, notes));
        }
        note_versions(root, modules, folder, notes);
    }
    for path in others.iter().filter(|path| units.is_empty() && environments.has_missed(path)) {
        let shown = paths::relative(root, path);
        notes.push(format!("{shown}: no workspace uses it; add it to an entry's `var_files` or `backend_config`"));
    }
    drafts
}

/// A run obeys them as they are, so the entry need not repeat them.
fn note_versions(root: &str, modules: &Modules, folder: &str, notes: &mut Vec<String>) {
    let pins = |folder| (folder, Pin::all_in(|name| modules.files.read(folder, name)).unwrap_or_default());
    let Some((folder, pins)) = upwards(folder).map(pins).find(|(_, pins)| !pins.is_empty()) else { return };
    for pin in pins {
        let shown = paths::relative(root, &paths::join(folder, pin.file));
        notes.push(match pin.exact() {
            Some(engine) => format!("{shown}: it chooses {engine}, and runs will obey it"),
            None => format!("{shown}: furrow cannot download `{}`; give `engine` a whole version", pin.version),
        });
    }
}
