//! Compiles a set: which rules are read, which files are evaluated together, and what is refused.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::formats::document::DocumentError;
use furrow_shared::model::{PolicyInput, PolicyLevel};
use furrow_shared::specs::policy_manifest::{self, DeclaredPolicy};
use regorus::Engine;
use serde::{Deserialize, Serialize};

use crate::module::{self, Module};
use crate::syntax::Path;
use crate::{Files, PolicyError, Result, Source, builtins, data, shape};

const LEVELS: [(&str, PolicyLevel); 4] = [
    ("deny", PolicyLevel::Deny),
    ("violation", PolicyLevel::Deny),
    ("review", PolicyLevel::Review),
    ("warn", PolicyLevel::Warn),
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    /// The files that judging a plan needs.
    pub used: BTreeSet<String>,
    /// How many rules are read.
    pub rules: usize,
    pub warnings: BTreeSet<String>,
}

/// A rule whose messages count.
pub struct Read {
    pub path: Path,
    /// As results name it.
    pub label: String,
    pub level: PolicyLevel,
    /// The name by which conftest's `exception` rules turn it off, if its package has any.
    pub exception: Option<String>,
}

/// Files that are evaluated together.
pub struct Unit {
    pub engine: Engine,
    pub rules: Vec<Read>,
}

type Group<'m, 'a> = (Vec<&'m Module<'a>>, Vec<Read>);

pub fn parse(files: &Files) -> Result<Vec<Module<'_>>> {
    files.iter().filter(|(file, _)| file.ends_with(".rego")).map(|(file, text)| Module::parse(file, text)).collect()
}

/// regorus would notice a misspelt one only when its rule held.
fn check_results(modules: &[&Module]) -> Result<()> {
    let rules = BTreeSet::from_iter(modules.iter().flat_map(|module| &module.rules));
    for module in modules {
        let is_rule = |name: &String| rules.contains(&[&module.package[..], std::slice::from_ref(name)].concat());
        if let Some((name, line)) = module.results.iter().find(|(name, _)| !is_rule(name)) {
            return Err(PolicyError::at(
                module.file,
                line,
                format!("nothing gives `{name}` a value; assign it in the body"),
            ));
        }
    }
    Ok(())
}

/// An engine that is ready to evaluate these.
pub fn link(files: &Files, modules: &[&Module], checked: &mut Checked) -> Result<Engine> {
    builtins::check_calls(modules)?;
    check_results(modules)?;
    let mut engine = module::engine();
    builtins::add_to(&mut engine)?;
    modules.iter().try_for_each(|module| module.add_to(&mut engine))?;
    let loaded = data::load(&mut engine, files, modules)?;
    checked.used.extend(modules.iter().map(|module| module.file).chain(loaded.files).map(str::to_owned));
    checked.warnings.extend(loaded.warnings);
    Ok(engine)
}

/// In this process, and so only for files that are known to be harmless.
pub fn check(source: &Source) -> Result<Checked> {
    let (units, checked) = compile(source)?;
    // The first query makes regorus look for unsafe variables and rules that conflict.
    units.into_iter().try_for_each(|mut unit| unit.engine.eval_query("true".to_owned(), false).map(drop))?;
    Ok(checked)
}

pub fn compile(Source { files, input }: &Source) -> Result<(Vec<Unit>, Checked)> {
    let (all, mut checked) = (parse(files)?, Checked::default());
    let modules = Vec::from_iter(all.iter().filter(|module| !is_test(module)));
    let manifests = manifests(files, *input)?;
    checked.used.extend(manifests.iter().map(|manifest| manifest.file.to_owned()));
    let mut groups = match input {
        PolicyInput::Scalr => as_scalr_does(&modules, &manifests)?,
        PolicyInput::Hcp if !manifests.is_empty() => {
            manifests.iter().map(|it| as_hcp_does(&modules, it)).collect::<Result<_>>()?
        }
        _ => vec![(modules.clone(), by_their_names(&modules))],
    };
    groups.retain(|(_, rules)| !rules.is_empty());
    if groups.is_empty() {
        return Err(PolicyError(match (modules.first(), manifests.first()) {
            (None, _) => {
                "the set has no policy, so it would pass everything; name a folder with .rego files".to_owned()
            }
            (_, Some(manifest)) => format!("{}: no policy is enabled, so the set would pass everything", manifest.file),
            (Some(module), _) => format!(
                "{}: the set has no rule that furrow reads, so it would pass everything; name a rule `deny`, `violation`, \
                 `review` or `warn`, perhaps with a suffix as in `deny_public`",
                module.file
            ),
        }));
    }
    let mut units = Vec::new();
    for (modules, rules) in groups {
        checked.rules += rules.len();
        units.push(Unit { engine: link(files, &modules, &mut checked)?, rules });
        shape::check(*input, &modules)?;
    }
    Ok((units, checked))
}

/// The level of a rule of that name, and what follows the level's word.
fn level_of(name: &str) -> Option<(PolicyLevel, &str)> {
    let (word, suffix) = name.split_once('_').unwrap_or((name, ""));
    LEVELS.iter().find(|(known, _)| *known == word).map(|(_, level)| (*level, suffix))
}

fn has_verdicts(module: &Module) -> bool {
    module.rule_names().any(|name| level_of(name).is_some())
}

fn is_test(module: &Module) -> bool {
    let is_named_so = ["_test.rego", ".test.rego"].iter().any(|ending| module.file.ends_with(ending));
    let has_tests = module.rule_names().any(|name| name.starts_with("test_"));
    let has_only_tests = module.functions.is_empty() && module.rule_names().all(|name| name.contains("test_"));
    has_tests && (is_named_so || has_only_tests) && !has_verdicts(module)
}

/// In every package, as with conftest's `--all-namespaces`.
fn by_their_names(modules: &[&Module]) -> Vec<Read> {
    let all = BTreeSet::from_iter(modules.iter().flat_map(|module| &module.rules));
    let read = |path: &&Path| {
        let (name, package) = path.split_last()?;
        let (level, suffix) = level_of(name)?;
        let exception = all.contains(&[package, &["exception".to_owned()]].concat()).then(|| suffix.to_owned());
        Some(Read { path: (*path).clone(), label: path[1..].join("."), level, exception })
    };
    all.iter().filter_map(read).collect()
}

struct Manifest<'a> {
    file: &'a str,
    /// With its final `/`.
    folder: &'a str,
    policies: Vec<DeclaredPolicy>,
}

fn manifests(files: &Files, input: PolicyInput) -> Result<Vec<Manifest<'_>>> {
    let name = match input {
        PolicyInput::Conftest => return Ok(Vec::new()),
        PolicyInput::Hcp => "policies.hcl",
        PolicyInput::Scalr => "scalr-policy.hcl",
    };
    let mut found = Vec::new();
    for (file, text) in files {
        let Some(folder) = file.strip_suffix(name).filter(|it| it.is_empty() || it.ends_with('/')) else { continue };
        let policies = policy_manifest::parse(text).map_err(|error| match error {
            DocumentError::Invalid { line, cause } => PolicyError::at(file, line, cause),
            other => PolicyError(format!("{file}: {other}")),
        })?;
        found.push(Manifest { file, folder, policies });
    }
    Ok(found)
}

fn declared_level(policy: &DeclaredPolicy, level: PolicyLevel) -> PolicyLevel {
    if policy.is_mandatory { level } else { PolicyLevel::Warn }
}

/// The manifest's queries, on all that lies in its folder.
fn as_hcp_does<'m, 'a>(modules: &[&'m Module<'a>], manifest: &Manifest) -> Result<Group<'m, 'a>> {
    let modules = Vec::from_iter(modules.iter().copied().filter(|module| module.file.starts_with(manifest.folder)));
    let rules = BTreeMap::from_iter(modules.iter().flat_map(|module| &module.rules).map(|rule| (rule.join("."), rule)));
    let read = |policy: &DeclaredPolicy| {
        let path = policy.query.as_ref().and_then(|query| rules.get(query.trim())).ok_or_else(|| {
            let cause = format!(
                "the `query` of `{}` names no rule of the set; give one such as `data.terraform.deny`",
                policy.name
            );
            PolicyError::at(manifest.file, policy.line, cause)
        })?;
        let level = declared_level(policy, PolicyLevel::Deny);
        Ok(Read { path: (*path).clone(), label: policy.name.clone(), level, exception: None })
    };
    let rules = manifest.policies.iter().map(read).collect::<Result<_>>()?;
    Ok((modules, rules))
}

/// Each policy by itself, because they all have one package and often the same names in it.
fn as_scalr_does<'m, 'a>(modules: &[&'m Module<'a>], manifests: &[Manifest]) -> Result<Vec<Group<'m, 'a>>> {
    let (policies, helpers): (Vec<_>, Vec<_>) = modules.iter().copied().partition(|module| has_verdicts(module));
    let folder = |module: &Module<'a>| &module.file[..module.file.rfind('/').map_or(0, |slash| slash + 1)];
    let group = |policy: &'m Module<'a>, declared: Option<&DeclaredPolicy>| {
        let mut rules = by_their_names(&[policy]);
        for rule in &mut rules {
            rule.level = declared.map_or(rule.level, |declared| declared_level(declared, rule.level));
            rule.label = policy.file.trim_end_matches(".rego").to_owned();
        }
        let is_shared = |helper: &&Module<'a>| helper.package != policy.package || folder(helper) == folder(policy);
        (helpers.iter().copied().filter(is_shared).chain([policy]).collect(), rules)
    };
    let undeclared = policies.iter().filter(|policy| manifests.iter().all(|it| it.folder != folder(policy)));
    let mut groups = Vec::from_iter(undeclared.map(|policy| group(policy, None)));
    for manifest in manifests {
        for declared in &manifest.policies {
            let file = format!("{}{}.rego", manifest.folder, declared.name);
            let policy = policies.iter().find(|policy| policy.file == file).ok_or_else(|| {
                PolicyError::at(
                    manifest.file,
                    declared.line,
                    format!("there is no {file} with a `deny` rule; correct the name"),
                )
            })?;
            groups.push(group(policy, Some(declared)));
        }
    }
    Ok(groups)
}
