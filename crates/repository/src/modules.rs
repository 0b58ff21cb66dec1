//! The modules of a repository, each read once however many workspaces call it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use furrow_shared::model::PRERUN;
use furrow_shared::specs::declarations::evaluate::{Fuel, Scope, Value, Values};
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::declarations::wiring::Wiring;
use furrow_source::{Files, is_plannable};

pub(crate) struct Module {
    pub names: Vec<String>,
    pub wiring: Wiring,
    /// The folders of its local modules, by the names of the calls.
    pub callees: BTreeMap<String, String>,
}

impl Module {
    /// A hook or a task file may add outputs.
    pub(crate) fn may_have_output(&self, name: &str) -> bool {
        let adds = |name: &String| name == PRERUN || (is_plannable(name) && !is_configuration_file(name));
        self.wiring.outputs.contains(name) || self.wiring.is_partial || self.names.iter().any(adds)
    }
}

pub(crate) struct Modules<'a> {
    pub files: &'a Files,
    read: BTreeMap<String, Rc<Module>>,
}

/// Evaluates with nothing but a module's own locals and defaults.
pub(crate) fn alone<T>(wiring: &Wiring, work: impl FnOnce(Scope) -> T) -> T {
    let (variables, fuel) = (&Values::new(), &Fuel::default());
    work(Scope { wiring, variables, workspace: "default", path: ".", instance: &Value::Unknown, fuel })
}

impl<'a> Modules<'a> {
    pub(crate) fn new(files: &'a Files) -> Self {
        Self { files, read: BTreeMap::new() }
    }

    pub(crate) fn get(&mut self, folder: &str) -> Rc<Module> {
        let files = self.files;
        Rc::clone(self.read.entry(folder.to_owned()).or_insert_with(|| {
            let names = files.list(folder);
            let own = names.iter().filter(|name| is_configuration_file(name));
            let texts = Vec::from_iter(own.clone().filter_map(|name| Some((name.clone(), files.read(folder, name)?))));
            let mut wiring = Wiring::read(&texts);
            wiring.is_partial |= texts.len() < own.count();
            let callees = alone(&wiring, |scope| {
                BTreeMap::from_iter(wiring.calls.iter().filter_map(|(name, call)| {
                    let address = scope.value(call.get("source")?).text()?.replace('\\', "/");
                    let is_local = matches!(address.split('/').next(), Some("." | ".."));
                    Some((name.clone(), is_local.then(|| files.folder(folder, &address))??))
                }))
            });
            Rc::new(Module { names, wiring, callees })
        }))
    }

    /// Whether it holds of the module, or of any that it calls directly or through others.
    pub(crate) fn any(&mut self, folder: &str, holds: impl Fn(&Wiring) -> bool) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![folder.to_owned()]);
        while let Some(folder) = pending.pop() {
            let module = self.get(&folder);
            if holds(&module.wiring) {
                return true;
            }
            pending.extend(module.callees.values().filter(|callee| seen.insert((*callee).clone())).cloned());
        }
        false
    }
}
