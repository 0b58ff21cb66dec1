//! Makes members of the listed workspaces, each with the others that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::engine::place::Place;
use furrow_shared::model::{Upstream, WorkspaceName};
use furrow_shared::specs::parameters::{self, Parameters};
use furrow_shared::specs::terragrunt::UNIT_FILE;
use furrow_source::{Files, PARAMETER_FILES, paths};

use crate::error::{Error, Result};
use crate::listing::{Listed, ProjectFile, absolute, locate};
use crate::member::Member;
use crate::modules::Modules;
use crate::trace::{State, Trace, trace};

struct Traced {
    listed: Listed,
    is_unit: bool,
    /// From `inputs` and `after`.
    stated: BTreeMap<WorkspaceName, Upstream>,
    trace: Trace,
}

pub(crate) fn members(file: &ProjectFile, modules: &mut Modules) -> Result<BTreeMap<WorkspaceName, Member>> {
    let mut all = BTreeMap::new();
    for (name, listed) in file.list(modules.files)? {
        let own = own_parameters(file, modules.files, &listed.folder)?;
        let is_unit = modules.get(&listed.folder).names.iter().any(|name| name == UNIT_FILE);
        let (stated, mut trace) = (own.upstreams_under(&listed.entry.parameters), trace(modules, &listed, &own));
        // Terragrunt gives the backend its settings, and runs the engine in a folder of its own.
        trace.own.retain(|_| !is_unit);
        all.insert(name, Traced { listed, is_unit, stated, trace });
    }
    let (mut owners, mut units) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (name, traced) in &all {
        traced.trace.own.iter().for_each(|state| owners.entry(state).or_default().push(name));
        units.entry(&traced.listed.folder).or_default().extend(traced.is_unit.then_some(name));
    }
    let member = |(name, traced): (&WorkspaceName, &Traced)| {
        let Traced { listed, is_unit, trace, .. } = traced;
        let (mut upstreams, mut untraced) = (traced.stated.clone(), trace.untraced.clone());
        let mut add = |name: &WorkspaceName, place: Option<&Place>| {
            upstreams
                .entry(name.clone())
                .or_insert_with(|| Upstream::named(name.clone()))
                .places
                .extend(place.cloned());
        };
        for (address, state, place) in &trace.reads {
            match owners.get(state).map(Vec::as_slice) {
                // A configuration may read its own last state.
                Some([owner]) if *owner != name => add(owner, Some(place)),
                Some([_, _, ..]) => drop(untraced.insert(address.clone())),
                _ => {}
            }
        }
        for directory in if *is_unit {
            furrow_source::terragrunt::dependencies(&absolute(&listed.folder), modules.files.fence())
        } else {
            Vec::new()
        } {
            let found = locate(&directory).ok().and_then(|folder| units.get(&folder));
            found.into_iter().flatten().for_each(|unit| add(unit, None));
        }
        for upstream in upstreams.values_mut() {
            let Some(other) = all.get(&upstream.workspace) else { continue };
            upstream.places.extend(places(&listed.folder, &other.trace.own));
            upstream.unit = (*is_unit && other.is_unit).then(|| paths::relative(&listed.folder, &other.listed.folder));
        }
        let upstreams = parameters::listed(upstreams);
        let member = Member {
            name: name.clone(),
            directory: paths::relative(&file.root, &listed.folder),
            backend: trace.backend.clone(),
            local_state: if let [State::Local(path)] = &trace.own[..] { Some(absolute(path)) } else { None },
            is_unit: *is_unit,
            backend_config: listed.entry.backend_config.clone(),
            engine_workspace: listed.entry.engine_workspace.clone(),
            upstreams: upstreams.map_err(|cause| file.error(listed.line, format!("`{name}`: {cause}")))?,
            untraced: untraced.into_iter().collect(),
            listed: listed.clone(),
        };
        Ok((name.clone(), member))
    };
    all.iter().map(member).collect()
}

/// How a configuration in `reader` would name these states. A path has two usual spellings.
fn places(reader: &str, states: &[State]) -> BTreeSet<Place> {
    BTreeSet::from_iter(states.iter().flat_map(|state| match state {
        State::Remote(place) => vec![place.clone()],
        State::Local(path) => {
            let path = paths::relative(reader, path);
            [format!("./{path}"), path].map(Place::of_file).into()
        }
    }))
}

fn own_parameters(file: &ProjectFile, files: &Files, folder: &str) -> Result<Parameters> {
    for name in PARAMETER_FILES.into_iter().filter(|name| folder != file.root || *name != file.name) {
        if let Some(bytes) = files.read(folder, name) {
            let shown = paths::relative(&file.root, &paths::join(folder, name));
            return Parameters::parse(&bytes).map_err(|error| Error::in_file(&shown, error));
        }
    }
    Ok(Parameters::default())
}

/// Only Terragrunt can tell a unit's outputs.
pub(crate) fn require_outputs(
    file: &ProjectFile,
    modules: &mut Modules,
    members: &BTreeMap<WorkspaceName, Member>,
) -> Result<()> {
    for (member, upstream) in members.values().flat_map(|member| member.upstreams.iter().map(move |it| (member, it))) {
        let Some(other) = members.get(&upstream.workspace).filter(|other| !other.is_unit) else { continue };
        let module = modules.get(&other.listed.folder);
        if let Some((variable, output)) = upstream.inputs.iter().find(|(_, output)| !module.may_have_output(output)) {
            let (name, from, directory) = (&member.name, &other.name, &other.directory);
            let cause = format!(
                "{name} -> {from}.{output}: `{directory}` declares no output `{output}` for the variable `{variable}`; \
                 add an `output` block there, or correct `inputs`"
            );
            return Err(file.error(member.listed.line, cause));
        }
    }
    Ok(())
}
