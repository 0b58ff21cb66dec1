//! Which engine a workspace uses. A switch or a downgrade is never implicit.

use std::collections::BTreeSet;

use crate::engine::{ENGINES, EngineIdentity, numbers};
use crate::model::Workspace;
use crate::refusal::Refusal;

/// The engines themselves accept a state from a newer version, and from each other.
pub fn refuse_implicit_change(workspace: &Workspace, found: &EngineIdentity) -> Result<(), Refusal> {
    let is_newer = |version: &str| numbers(version) > numbers(&found.version);
    let stamped = workspace.state.as_ref().and_then(|state| state.engine_version.as_deref());
    let before = match (&workspace.last_engine, stamped) {
        _ if workspace.settings.engine.is_some() => return Ok(()),
        (Some(last), _) if last.name != found.name || is_newer(&last.version) => {
            format!("was last applied with {last}")
        }
        (_, Some(version)) if is_newer(version) => format!("has a state that version {version} wrote"),
        _ => return Ok(()),
    };
    Err(must_be_named(workspace, &before, found))
}

/// A state does not name its engine, but each engine writes its own registry into the addresses of providers.
/// `is_in_source` says whether the configuration names a registry itself, in which case it tells nothing.
pub fn refuse_other_engines_state(
    workspace: &Workspace,
    found: &EngineIdentity,
    registries: &BTreeSet<String>,
    is_in_source: impl Fn(&str) -> bool,
) -> Result<(), Refusal> {
    match Vec::from_iter(ENGINES.iter().filter(|(_, registry)| registries.contains(*registry)))[..] {
        [(other, registry)]
            if workspace.settings.engine.is_none() && *other != found.name && !is_in_source(registry) =>
        {
            let Refusal { message, .. } = must_be_named(workspace, &format!("has a state that {other} wrote"), found);
            Err(Refusal::conflict(format!("{message}, and `engine={other}@VERSION` stays with that one")))
        }
        _ => Ok(()),
    }
}

fn must_be_named(workspace: &Workspace, before: &str, found: &EngineIdentity) -> Refusal {
    let name = &workspace.name;
    Refusal::conflict(format!(
        "`{name}` {before}, and this run would use {found}. Name the engine that you mean: \
         `furrow workspace set -w {name} engine={found}` goes on with this one"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_needs_no_setting() {
        let engine = |name: &str, version: &str| EngineIdentity {
            name: name.into(),
            version: version.into(),
            sha256: String::new(),
        };
        let mut workspace = Workspace::new("w".parse().unwrap());
        workspace.last_engine = Some(engine("opentofu", "1.9.3"));
        assert!(refuse_implicit_change(&workspace, &engine("opentofu", "1.10.0")).is_ok());
        assert!(refuse_implicit_change(&workspace, &engine("opentofu", "1.9.2")).is_err());
        assert!(refuse_implicit_change(&workspace, &engine("terraform", "1.15.0")).is_err());
        let is_refused = |workspace: &Workspace, name, registries: &[&str], is_in_source| {
            let registries = registries.iter().map(|host| host.to_string()).collect();
            refuse_other_engines_state(workspace, &engine(name, "1.9.1"), &registries, |_| is_in_source).is_err()
        };
        let [(_, of_terraform), (_, of_opentofu)] = ENGINES;
        assert!(is_refused(&workspace, "opentofu", &[of_terraform, "example.com"], false));
        assert!(is_refused(&workspace, "terraform", &[of_opentofu], false));
        assert!(!is_refused(&workspace, "opentofu", &[of_terraform], true));
        assert!(!is_refused(&workspace, "opentofu", &[of_terraform, of_opentofu], false));

        workspace.settings.set("engine", "terraform@1.5.7").unwrap();
        assert!(!is_refused(&workspace, "terraform", &[of_opentofu], false));
        assert!(refuse_implicit_change(&workspace, &engine("terraform", "1.5.7")).is_ok());
    }
}
