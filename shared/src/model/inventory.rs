//! What a query for resources matches, and the terms under which their workspaces are indexed.

use std::collections::BTreeSet;

use crate::engine::tfstate::{Resource, has_tag};

/// What a resource must have. Each field that is set narrows the search.
#[derive(Clone, Debug, Default)]
pub struct ResourceFilter {
    pub r#type: Option<String>,
    /// `KEY=VALUE`, or a bare key.
    pub tag: Option<String>,
    /// A cloud id or an ARN.
    pub id: Option<String>,
    /// An address, or its first parts such as `module.vpc`.
    pub address: Option<String>,
}

/// The top module of an address. A root resource is found by its type.
fn address_term(address: &str) -> Option<String> {
    let mut parts = address.split(['.', '[']);
    match parts.next()? {
        "module" => parts.next().filter(|name| !name.is_empty()).map(|name| format!("module {name}")),
        r#type => Some(format!("type {type}")),
    }
}

/// Whether `address` is `prefix`, or one of its instances or resources.
pub fn is_within(address: &str, prefix: &str) -> bool {
    address
        .strip_prefix(prefix.trim_end_matches('.'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

pub fn index_terms(resources: &[Resource]) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    for resource in resources {
        terms.insert(format!("type {}", resource.r#type));
        terms.extend(address_term(&resource.address));
        terms.extend(resource.id.iter().chain(&resource.arn).map(|id| format!("id {id}")));
        terms
            .extend(resource.tags.iter().flat_map(|(key, value)| [format!("tag {key}"), format!("tag {key}={value}")]));
    }
    terms
}

impl ResourceFilter {
    /// The term that is likely to be in the fewest workspaces. Every match has it.
    pub fn term(&self) -> Option<String> {
        (self.id.as_ref().map(|id| format!("id {id}")))
            .or_else(|| self.tag.as_ref().map(|tag| format!("tag {tag}")))
            .or_else(|| address_term(self.address.as_ref()?))
            .or_else(|| self.r#type.as_ref().map(|r#type| format!("type {type}")))
    }

    pub fn matches(&self, resource: &Resource) -> bool {
        let is_under = |prefix: &String| is_within(&resource.address, prefix);
        self.r#type.as_ref().is_none_or(|kind| *kind == resource.r#type)
            && (self.id.is_none() || self.id == resource.id || self.id == resource.arn)
            && self.tag.as_ref().is_none_or(|tag| has_tag(&resource.tags, tag))
            && self.address.as_ref().is_none_or(is_under)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_ends_at_a_whole_name_and_its_term_is_indexed() {
        let resource = Resource { address: r#"module.vpc["a.b"].aws_subnet.a[0]"#.into(), ..Resource::default() };
        let filter = |address: &str| ResourceFilter { address: Some(address.into()), ..ResourceFilter::default() };
        for prefix in ["module", "module.vpc", "module.vpc.", r#"module.vpc["a.b"].aws_subnet"#, &resource.address] {
            assert!(filter(prefix).matches(&resource), "{prefix}");
            assert!(
                filter(prefix).term().is_none_or(|term| index_terms(std::slice::from_ref(&resource)).contains(&term))
            );
        }
        assert!(!filter("module.vp").matches(&resource) && !filter("aws_subnet").matches(&resource));
    }
}
