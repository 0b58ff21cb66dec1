//! What the configuration in a folder declares: variables, a backend, and the paths that it names.

use std::collections::BTreeMap;
use std::io::BufReader;

use furrow_shared::limits::MIB;
use furrow_shared::model::DeclaredBackend;
use furrow_shared::specs::declarations::paths::{Mention, Piece};
use furrow_shared::specs::declarations::{self, Declaration, Variable, is_configuration_file, is_override};
use furrow_shared::specs::task_file::is_task_file;
use furrow_shared::specs::terragrunt::UNIT_FILE;
use furrow_shared::specs::variables::Types;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::Result;
use crate::exclusions::{STATE_FILE, Verdict};
use crate::paths;
use crate::source::Source;
pub(crate) use crate::tree::LARGEST_READ;
use crate::tree::{File, Node};
use crate::warnings::Warnings;

const WORKSPACE_STATES: &str = "terraform.tfstate.d";

#[derive(Default)]
pub(crate) struct Configuration {
    pub variables: Types,
    pub backend: Option<DeclaredBackend>,
    pub mentions: Vec<Mention>,
    /// A file is too large or too broken to tell all that it declares.
    pub is_partial: bool,
    /// It has a text that leads upwards, other than a module's source.
    pub may_climb: bool,
}

impl Configuration {
    pub(crate) fn read(source: &Source, folder: &str, warnings: &mut Warnings) -> Result<Self> {
        let mut names = source.tree.names(folder)?;
        names.retain(|name| is_configuration_file(name));
        names.sort_by_key(|name| is_override(name));
        let mut configuration = Self::default();
        for name in names {
            let path = paths::join(folder, &name);
            if source.judge(&path, false) != Verdict::Kept {
                warnings.add_ignored(source, &path);
                continue;
            }
            // A bad link is refused when the files are selected.
            let Some((target, file)) = source.follow_to_file(folder, &name)? else { continue };
            if file.size > LARGEST_READ {
                warnings.add(format!(
                    "`{}` is over {} MiB, so furrow does not look in it for a backend, modules or paths; split it",
                    source.show(&path),
                    LARGEST_READ / MIB
                ));
                configuration.is_partial = true;
                continue;
            }
            let bytes = source.read(&target, file)?;
            let file = declarations::File::read(&name, &bytes);
            configuration.may_climb |= source.has_surroundings() && may_climb(&bytes, &file.mentions);
            configuration.is_partial |= !file.is_whole;
            // A source that is packed whole needs only its calls, and an upload should not cost more memory than that.
            configuration.mentions.extend(file.mentions.into_iter().filter_map(|mention| match mention {
                _ if source.has_surroundings() => Some(mention),
                Mention::Call { source, .. } => Some(Mention::Call { source, arguments: Vec::new() }),
                _ => None,
            }));
            for declaration in file.declarations {
                configuration.add(declaration, &name);
            }
        }
        Ok(configuration)
    }

    fn add(&mut self, declaration: Declaration, file: &str) {
        match declaration {
            Declaration::Backend(kind) => self.backend = Some(DeclaredBackend { kind, file: file.to_owned() }),
            Declaration::Variable(Variable { name, r#type, .. }) => {
                // An override that states no type keeps the earlier one.
                let declared = self.variables.entry(name).or_default();
                *declared = r#type.or(*declared);
            }
            Declaration::Address(_) | Declaration::ProviderArgument { .. } => {}
        }
    }
}

pub(crate) fn has_configuration(source: &Source, folder: &str) -> Result<bool> {
    Ok(matches!(source.tree.node(folder)?, Some(Node::Folder))
        && source.tree.names(folder)?.iter().any(|name| is_plannable(name)))
}

/// Task files alone are a source too, and so is a Terragrunt unit.
pub fn is_plannable(name: &str) -> bool {
    is_configuration_file(name) || is_task_file(name) || name == UNIT_FILE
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
        resources: BTreeMap<String, IgnoredAny>,
    }

    let Some((path, file @ File { size: 1.., .. })) = source.follow_to_file(folder, name)? else { return Ok(None) };
    let state = serde_json::from_reader::<_, State>(BufReader::new(source.tree.open(&path, file)?));
    let is_empty = state.is_ok_and(|state| {
        state.encrypted_data.is_none()
            && state.resources.is_empty()
            && state.modules.iter().all(|module| module.resources.is_empty())
    });
    Ok((!is_empty).then(|| DeclaredBackend { kind: "local".to_owned(), file: name.to_owned() }))
}

/// Whether a file has a text that leads upwards, besides the sources of the modules among its `mentions`.
pub(crate) fn may_climb(bytes: &[u8], mentions: &[Mention]) -> bool {
    let count = |text: &str| ["../", "..\"", "dirname("].iter().map(|sign| text.matches(sign).count()).sum::<usize>();
    let in_sources = mentions.iter().map(|mention| match mention {
        Mention::Call { source, .. } if let [Piece::Text(text)] = &source[..] => count(&format!("{text}\"")),
        _ => 0,
    });
    count(&String::from_utf8_lossy(bytes)) > in_sources.sum()
}
