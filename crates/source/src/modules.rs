//! The root module, and every local module that it calls directly or through others.

use std::collections::BTreeMap;

use furrow_shared::specs::declarations::paths::Mention;

use crate::configuration::{Configuration, has_configuration};
use crate::error::{Fault, Result};
use crate::paths;
use crate::source::Source;
use crate::spelling::{Call, Speller};
use crate::terragrunt::Unit;
use crate::tree::Resolved;
use crate::warnings::Warnings;

pub(crate) struct Modules {
    /// By folder, the root module's included.
    pub configurations: BTreeMap<String, Configuration>,
    pub calls: Vec<Call>,
    pub unit: Option<Unit>,
}

impl Modules {
    pub(crate) fn read(source: &Source, directory: &str, warnings: &mut Warnings) -> Result<Self> {
        let unit = Unit::read(source, directory, warnings)?;
        let mut modules = Self { configurations: BTreeMap::new(), calls: Vec::new(), unit };
        let mut pending = Vec::from_iter(modules.local().map(|module| module.path.clone()).chain([directory.into()]));
        while let Some(caller) = pending.pop() {
            if modules.configurations.contains_key(&caller) {
                continue;
            }
            let mut configuration = Configuration::read(source, &caller, warnings)?;
            let calls = configuration.mentions.extract_if(.., |mention| matches!(mention, Mention::Call { .. }));
            let calls = Vec::from_iter(calls);
            // Newer engines let a module's source use locals.
            let mut speller = Speller::new(directory, [(&caller, &configuration)], &[]);
            for call in calls {
                let Mention::Call { source: address, arguments } = call else { continue };
                let address = speller.spell(&caller, &address).pop().filter(|address| address.is_whole);
                let callee = address.map_or(Ok(None), |address| local_module(source, &caller, &address.text))?;
                pending.extend(callee.iter().map(|module| module.path.clone()));
                modules.calls.push(Call { caller: caller.clone(), callee, arguments });
            }
            modules.configurations.insert(caller, configuration);
        }
        if let Some(unit) = &modules.unit {
            unit.complete(directory, &mut modules.configurations);
        }
        Ok(modules)
    }

    /// The deepest folder that holds the source and the way to each local module.
    pub(crate) fn top<'a>(&self, source: &'a Source) -> &'a str {
        self.local().fold(&source.root, |top, module| paths::common(top, &module.top))
    }

    pub(crate) fn local(&self) -> impl Iterator<Item = &Resolved> {
        self.calls.iter().filter_map(|call| call.callee.as_ref()).chain(self.unit.iter().flat_map(|unit| &unit.modules))
    }
}

fn local_module(source: &Source, caller: &str, address: &str) -> Result<Option<Resolved>> {
    let address = address.replace('\\', "/");
    if !matches!(address.split('/').next(), Some("." | "..")) {
        return Ok(None);
    }
    match source.follow(caller, &address)? {
        Some(module) => Ok(has_configuration(source, &module.path)?.then_some(module)),
        None if source.is_checkout => Err(Fault::input(format!(
            "the module `{address}` leaves the repository or loops; move it in, or fetch it by its URL"
        ))),
        None => Ok(None),
    }
}
