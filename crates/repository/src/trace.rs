//! Works out where a workspace keeps its state, and which states it reads.

use std::collections::BTreeSet;

use furrow_shared::engine::place::{ARGUMENTS, Place};
use furrow_shared::model::VARIABLES_FILE;
use furrow_shared::specs::declarations::evaluate::{Fuel, Scope, Value, Values};
use furrow_shared::specs::declarations::wiring::{Arguments, assignments};
use furrow_shared::specs::parameters::Parameters;
use furrow_shared::specs::variables::{self, Layer, Types, VariableFile, is_automatic_file};
use furrow_source::{Files, paths};
use serde_json::json;

use crate::listing::Listed;
use crate::modules::{Module, Modules, alone};

pub(crate) const STATE_FILE: &str = "terraform.tfstate";
pub(crate) const WORKSPACE_STATES: &str = "terraform.tfstate.d";
/// Of modules within modules.
const LEVELS: usize = 32;
/// In fuel, so that a configuration has a few thousand instances of modules and remote states at most.
const INSTANCE_COST: usize = 1024;

/// What tells one state from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Remote(Place),
    /// By its file, since each reader spells the path from its own directory.
    Local(String),
}

#[derive(Default)]
pub(crate) struct Trace {
    pub backend: Option<String>,
    /// Each name of its own state. There is none if its backend cannot be evaluated.
    pub own: Vec<State>,
    /// Each with its data source's address, and the place as that spells it.
    pub reads: Vec<(String, State, Place)>,
    /// The addresses of those that cannot be evaluated.
    pub untraced: BTreeSet<String>,
    /// The reads of `remote` backends.
    pub hosted: Vec<HostedState>,
}

/// A workspace of HCP Terraform's, or of a front door, as a `terraform_remote_state` names it.
#[derive(Debug, PartialEq)]
pub struct HostedState {
    pub hostname: Option<String>,
    pub name: String,
    pub place: Place,
}

/// What the configuration in `directory` reads of such workspaces. Nothing outside `root` is looked at.
pub fn hosted_states(root: &str, directory: &str, workspace: &str) -> Vec<HostedState> {
    let files = Files::default().within(Some(root));
    let (modules, folder) = (&mut Modules::new(&files), &paths::clean(&paths::join(root, directory)));
    let (module, fuel) = (modules.get(folder), &Fuel::default());
    let variables = &given(modules, &module, folder, &[]);
    let scope = Scope { wiring: &module.wiring, variables, workspace, path: ".", instance: &Value::Unknown, fuel };
    let mut walk = Walk { modules, directory: folder, trace: Trace::default() };
    walk.module(&module, scope, "", LEVELS);
    walk.trace.hosted
}

/// `own` are the parameters of the directory's own `furrow.yaml`.
pub(crate) fn trace(modules: &mut Modules, listed: &Listed, own: &Parameters) -> Trace {
    let Listed { entry, folder, .. } = listed;
    let (root, fuel) = (modules.get(folder), &Fuel::default());
    let variables = &given(modules, &root, folder, &[own, &entry.parameters]);
    let workspace = entry.engine_workspace.as_deref().unwrap_or("default");
    let scope = Scope { wiring: &root.wiring, variables, workspace, path: ".", instance: &Value::Unknown, fuel };
    let backend = root.wiring.backend.as_ref();
    let mut settings = backend.map(|(_, arguments)| scope.values(arguments)).unwrap_or_default();
    settings.extend(entry.backend_config.iter().map(|(name, text)| (name.clone(), Value::Text(text.clone()))));
    let own = match (backend.map_or("local", |(kind, _)| kind), naming(&settings)) {
        (_, None) => Vec::new(),
        ("local", Some(config)) => vec![local(folder, &config, workspace)],
        (kind, Some(config)) => Place::all_of(kind, &config, workspace).into_iter().map(State::Remote).collect(),
    };
    let trace = Trace { backend: backend.map(|(kind, _)| kind.clone()), own, ..Trace::default() };
    let mut walk = Walk { modules, directory: folder, trace };
    walk.module(&root, scope, "", LEVELS);
    walk.trace
}

/// The root module's variables. A file that does not parse is the render's to report.
fn given(modules: &Modules, root: &Module, folder: &str, parameters: &[&Parameters]) -> Values {
    let file = |name: &String| VariableFile::parse(name, &modules.files.read(folder, &name.replace('\\', "/"))?).ok();
    let mut automatic = Vec::from_iter(root.names.iter().filter(|name| is_automatic_file(name)));
    automatic.sort_by_key(|name| (name.contains(".auto.tfvars"), *name == VARIABLES_FILE));
    let mut layers = Vec::from_iter(automatic.into_iter().filter_map(file).map(Layer::File));
    for parameters in parameters {
        layers.extend(parameters.var_files.iter().filter_map(file).map(Layer::File));
        layers.push(Layer::Given(parameters.variables.clone()));
    }
    let mut values = alone(&root.wiring, |scope| scope.values(&assignments(&variables::merge(&layers, &Types::new()))));
    values.extend(parameters.iter().flat_map(|it| it.inputs.keys()).map(|name| (name.clone(), Value::Unknown)));
    values
}

/// The settings that name a state, unless one of them is unknown. A region or a role may well be.
fn naming(settings: &Values) -> Option<serde_json::Value> {
    let text = |value: Option<&Value>| match value {
        None | Some(Value::Null) => Some(json!(null)),
        Some(value) => value.text().map(|text| json!(text)),
    };
    let mut config = json!({});
    for name in ARGUMENTS.into_iter().chain(["workspace_key_prefix", "workspace_dir"]) {
        config[name] = text(settings.get(name))?;
    }
    config["workspaces"] = match settings.get("workspaces") {
        Some(Value::Map(inner)) => json!({"name": text(inner.get("name"))?}),
        other => text(other)?,
    };
    Some(config)
}

fn local(directory: &str, config: &serde_json::Value, workspace: &str) -> State {
    let path = match workspace {
        "" | "default" => config["path"].as_str().unwrap_or(STATE_FILE).to_owned(),
        _ => format!("{}/{workspace}/{STATE_FILE}", config["workspace_dir"].as_str().unwrap_or(WORKSPACE_STATES)),
    };
    State::Local(paths::clean(&path.strip_prefix('/').map_or_else(|| paths::join(directory, &path), str::to_owned)))
}

struct Walk<'a, 'b> {
    modules: &'a mut Modules<'b>,
    directory: &'a str,
    trace: Trace,
}

impl Walk<'_, '_> {
    fn module(&mut self, module: &Module, scope: Scope, prefix: &str, levels: usize) {
        for (name, block) in &module.wiring.readers {
            let address = format!("{prefix}data.terraform_remote_state.{name}");
            for instance in &scope.instances(block) {
                match self.read(Scope { instance, ..scope }, block) {
                    Some((state, place)) => self.trace.reads.push((address.clone(), state, place)),
                    None => drop(self.trace.untraced.insert(address.clone())),
                }
            }
        }
        for (name, folder) in &module.callees {
            let Some(block) = module.wiring.calls.get(name) else { continue };
            if !self.modules.any(folder, |wiring| !wiring.readers.is_empty()) {
                continue;
            }
            let (callee, path) = (self.modules.get(folder), &paths::relative(self.directory, folder));
            for instance in &scope.instances(block) {
                if levels == 0 || scope.fuel.spend(INSTANCE_COST).is_none() {
                    self.trace.untraced.insert(format!("{prefix}module.{name}"));
                    break;
                }
                let variables = &Scope { instance, ..scope }.values(block);
                let inner = Scope { wiring: &callee.wiring, variables, path, instance: &Value::Unknown, ..scope };
                self.module(&callee, inner, &format!("{prefix}module.{name}."), levels - 1);
            }
        }
    }

    fn read(&mut self, scope: Scope, block: &Arguments) -> Option<(State, Place)> {
        scope.fuel.spend(INSTANCE_COST)?;
        let argument = |name: &str| block.get(name).map_or(Value::Null, |expression| scope.value(expression));
        let (config, hostname) = match argument("config") {
            Value::Map(settings) => {
                (naming(&settings)?, settings.get("hostname").and_then(Value::text).map(Into::into))
            }
            Value::Null => (json!({}), None),
            _ => return None,
        };
        let (kind, workspace) = (argument("backend"), argument("workspace"));
        let workspace = if workspace == Value::Null { "" } else { workspace.text()? };
        let place = Place::of(kind.text()?, &config, workspace);
        if let (Some("remote"), Some(name)) = (kind.text(), config["workspaces"]["name"].as_str()) {
            self.trace.hosted.push(HostedState { hostname, name: name.to_owned(), place: place.clone() });
        }
        let is_local = kind.text() == Some("local");
        Some((if is_local { local(self.directory, &config, workspace) } else { State::Remote(place.clone()) }, place))
    }
}
