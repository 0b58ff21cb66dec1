//! Pairs the cluster's kinds with the provider's resource types, and finds the ones that a person names.

use serde::Serialize;

use crate::schema::{MANIFEST, Schema};
use crate::{ImportError, Result};

/// Kubernetes' own groups, less `.k8s.io`. A custom group has a dot too, so those without one need no mention.
const OWN_GROUPS: &[&str] = &[
    "admissionregistration",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];
/// The provider has a type for each, but cannot read an existing object into it.
const NOT_IMPORTABLE: &[&str] = &["CertificateSigningRequest", "EndpointSlice"];

/// A kind of object that can be imported.
#[derive(Clone, Debug, Serialize)]
pub struct Kind {
    /// The plural, with the group if the kind is a custom one.
    pub name: String,
    pub kind: String,
    pub api_version: String,
    pub namespaced: bool,
    pub r#type: String,
    /// `*` leaves it out.
    pub only_when_named: bool,
    #[serde(skip)]
    pub(crate) plural: String,
    #[serde(skip)]
    pub(crate) aliases: Vec<String>,
}

pub(crate) struct Catalog {
    pub kinds: Vec<Kind>,
    unavailable: Vec<String>,
}

impl Kind {
    fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub(crate) fn qualified_name(&self) -> String {
        format!("{}.{}", self.plural, self.group()).trim_end_matches('.').to_owned()
    }

    /// The kind's name if Kubernetes itself defines it, so that a custom `Service` is never taken for the core one.
    pub(crate) fn built_in(&self) -> Option<&str> {
        let group = self.group();
        let is_own = !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|own| OWN_GROUPS.contains(&own));
        is_own.then_some(&self.kind)
    }

    /// By any name that kubectl takes, or by its resource type, with or without the version.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let (alias, group) = name.split_once('.').unwrap_or((&name, self.group()));
        let bare = alias.strip_prefix("kubernetes_").unwrap_or(alias);
        group == self.group()
            && (self.aliases.contains(&bare.replace('_', "")) || self.r#type == format!("kubernetes_{bare}"))
    }

    fn typed(mut self, schema: &Schema) -> Option<Self> {
        let Some(kind) = self.built_in() else {
            self.name = self.qualified_name();
            return Some(Self { r#type: MANIFEST.into(), only_when_named: true, ..self });
        };
        let (snake, version) = (snake_case(kind), self.api_version.rsplit('/').next()?);
        let candidates = [format!("kubernetes_{snake}_{version}"), format!("kubernetes_{snake}")];
        let r#type =
            candidates.into_iter().find(|name| schema.of(name).is_some() && !NOT_IMPORTABLE.contains(&kind))?;
        Some(Self { r#type, only_when_named: kind == "Secret", ..self })
    }
}

impl Catalog {
    pub fn new(served: Served, schema: &Schema) -> Self {
        let mut kinds = Vec::from_iter(served.kinds.into_iter().filter_map(|kind| kind.typed(schema)));
        kinds.sort_by(|one, other| one.name.cmp(&other.name));
        Self { kinds, unavailable: served.unavailable.into_iter().map(|(version, _)| version).collect() }
    }

    pub fn built_in(&self, kind: &str) -> Option<&Kind> {
        self.kinds.iter().find(|each| each.built_in() == Some(kind))
    }

    pub fn select(&self, names: &[String], excluded: &[String]) -> Result<Vec<&Kind>> {
        let find_all = |names: &[String]| -> Result<Vec<&str>> {
            names.iter().filter(|name| *name != "*").map(|name| Ok(self.find(name)?.name.as_str())).collect()
        };
        let (named, excluded, wants_all) =
            (find_all(names)?, find_all(excluded)?, names.iter().any(|name| name == "*"));
        let is_wanted = |kind: &&Kind| {
            let name = kind.name.as_str();
            (named.contains(&name) || (wants_all && !kind.only_when_named)) && !excluded.contains(&name)
        };
        Ok(self.kinds.iter().filter(is_wanted).collect())
    }

    pub fn find(&self, name: &str) -> Result<&Kind> {
        let matches = Vec::from_iter(self.kinds.iter().filter(|kind| kind.answers_to(name)));
        let advice = match (matches.iter().find(|kind| kind.built_in().is_some()), &matches[..]) {
            (Some(kind), _) | (None, [kind]) => return Ok(kind),
            (None, []) if self.unavailable.is_empty() => "--list shows what can be imported".to_owned(),
            (None, []) => format!("it may belong to {}, which did not answer", self.unavailable.join(" or ")),
            (None, several) => {
                let names = Vec::from_iter(several.iter().map(|kind| kind.name.as_str()));
                format!("choose between {}", names.join(" and "))
            }
        };
        Err(ImportError::Unsupported { name: name.to_owned(), advice })
    }
}

/// Acronyms stay whole.
fn snake_case(kind: &str) -> String {
    let letters = kind.as_bytes();
    let starts_word = |at: usize| {
        at > 0
            && letters[at].is_ascii_uppercase()
            && (letters[at - 1].is_ascii_lowercase() || letters.get(at + 1).is_some_and(u8::is_ascii_lowercase))
    };
    let spelled =
        kind.char_indices().flat_map(|(at, letter)| starts_word(at).then_some('_').into_iter().chain([letter]));
    spelled.collect::<String>().to_lowercase()
}

pub(crate) struct Served {
    /// Each in its preferred version, with no resource type chosen yet.
    pub kinds: Vec<Kind>,
    /// Group versions that did not answer, each with its cause.
    pub unavailable: Vec<(String, String)>,
}
