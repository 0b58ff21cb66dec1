//! What the configuration in a folder declares: string variables, a backend, and local modules.

use std::collections::BTreeSet;
use std::io::BufReader;

use furrow_shared::declarations::{self, Declaration, Variable, is_configuration_file, is_override};
use furrow_shared::limits::MIB;
use furrow_shared::release::DeclaredBackend;
use furrow_shared::task_file::is_task_file;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::{Fault, Result};
use crate::exclusions::{STATE_FILE, Verdict};
use crate::paths;
use crate::source::Source;
use crate::tree::{self, Node, Resolved};

/// A larger file is packed without being read.
const LARGEST_READ: u64 = 16 * MIB;

const WORKSPACE_STATES: &str = "terraform.tfstate.d";

#[derive(Default)]
pub(crate) struct Configuration {
    pub strings: BTreeSet<String>,
    pub backend: Option<DeclaredBackend>,
    module_sources: BTreeSet<String>,
}

impl Configuration {
    pub(crate) fn read(source: &Source, folder: &str) -> Result<Self> {
        let mut names = source.tree.names(folder)?;
        names.retain(|name| {
            is_configuration_file(name) && source.judge(&paths::join(folder, name), false) == Verdict::Kept
        });
        names.sort_by_key(|name| is_override(name));
        let mut configuration = Self::default();
        for name in names {
            // A bad link is refused when the files are selected.
            let Some(found) = source.follow(folder, &name)? else { continue };
            let Some(Node::File(file @ tree::File { size: ..=LARGEST_READ, .. })) = source.tree.node(&found.path)?
            else {
                continue;
            };
            for declaration in declarations::read(&name, &source.read(&found.path, file)?) {
                configuration.add(declaration, &name);
            }
        }
        Ok(configuration)
    }

    fn add(&mut self, declaration: Declaration, file: &str) {
        match declaration {
            Declaration::Backend(kind) => self.backend = Some(DeclaredBackend { kind, file: file.to_owned() }),
            Declaration::Variable(Variable { name, is_string: Some(true), .. }) => _ = self.strings.insert(name),
            Declaration::Variable(Variable { name, is_string: Some(false), .. }) => _ = self.strings.remove(&name),
            Declaration::Variable(_) | Declaration::Address(_) | Declaration::ProviderArgument { .. } => {}
            Declaration::ModuleSource(address) => _ = self.module_sources.insert(address.replace('\\', "/")),
        }
    }

    /// Every local module that this one, in `folder`, calls directly or through others.
    pub(crate) fn local_modules(&self, source: &Source, folder: &str) -> Result<Vec<Resolved>> {
        let mut modules = Vec::new();
        let mut seen = BTreeSet::from([folder.to_owned()]);
        let mut pending = vec![(folder.to_owned(), self.module_sources.clone())];
        while let Some((caller, addresses)) = pending.pop() {
            for address in addresses.iter().filter(|address| matches!(address.split('/').next(), Some("." | ".."))) {
                let Some(module) = source.follow(&caller, address)? else {
                    if source.is_checkout {
                        return Err(Fault::input(format!(
                            "the module `{address}` leaves the repository or loops; move it in, or fetch it by its URL"
                        )));
                    }
                    continue;
                };
                if !has_configuration(source, &module.path)? {
                    continue;
                }
                if seen.insert(module.path.clone()) {
                    pending.push((module.path.clone(), Self::read(source, &module.path)?.module_sources));
                }
                modules.push(module);
            }
        }
        Ok(modules)
    }
}

pub(crate) fn has_configuration(source: &Source, folder: &str) -> Result<bool> {
    Ok(matches!(source.tree.node(folder)?, Some(Node::Folder))
        && source.tree.names(folder)?.iter().any(|name| is_plannable(name)))
}

/// Task files alone are a source too.
pub(crate) fn is_plannable(name: &str) -> bool {
    is_configuration_file(name) || is_task_file(name)
}

/// A state file beside the configuration, unless it is known to hold nothing.
pub(crate) fn local_state(source: &Source, folder: &str) -> Result<Option<DeclaredBackend>> {
    let mut files = vec![STATE_FILE.to_owned()];
    if let Some(found) = source.follow(folder, WORKSPACE_STATES)?
        && matches!(source.tree.node(&found.path)?, Some(Node::Folder))
    {
        files.extend(
            source.tree.names(&found.path)?.iter().map(|name| format!("{WORKSPACE_STATES}/{name}/{STATE_FILE}")),
        );
    }
    files.iter().find_map(|file| state_in_use(source, folder, file).transpose()).transpose()
}

fn state_in_use(source: &Source, folder: &str, name: &str) -> Result<Option<DeclaredBackend>> {
    #[derive(Deserialize)]
    struct State {
        /// Only an encrypted state, which cannot be looked into, has this.
        encrypted_data: Option<IgnoredAny>,
        #[serde(default)]
        resources: Vec<IgnoredAny>,
        #[serde(default)]
        modules: Vec<Module>,
    }
    /// Formats before 4 list resources by module.
    #[derive(Deserialize)]
    struct Module {
        #[serde(default)]
        resources: std::collections::BTreeMap<String, IgnoredAny>,
    }

    let Some(found) = source.follow(folder, name)? else { return Ok(None) };
    let Some(Node::File(file @ tree::File { size: 1.., .. })) = source.tree.node(&found.path)? else { return Ok(None) };
    let state = serde_json::from_reader::<_, State>(BufReader::new(source.tree.open(&found.path, file)?));
    let is_empty = state.is_ok_and(|state| {
        state.encrypted_data.is_none()
            && state.resources.is_empty()
            && state.modules.iter().all(|module| module.resources.is_empty())
    });
    Ok((!is_empty).then(|| DeclaredBackend { kind: "local".to_owned(), file: name.to_owned() }))
}
