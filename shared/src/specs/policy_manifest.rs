//! HCP Terraform's `policies.hcl` and Scalr's `scalr-policy.hcl`, which name a folder's policies.

use crate::formats::document::DocumentError;
use crate::formats::hcl::{lexer, outline};
use crate::text::line_at;

#[derive(Debug, PartialEq)]
pub struct DeclaredPolicy {
    pub name: String,
    pub line: usize,
    pub query: Option<String>,
    pub is_mandatory: bool,
}

/// Those that are enabled. Both products take a policy with no level for an advisory one.
pub fn parse(text: &str) -> Result<Vec<DeclaredPolicy>, DocumentError> {
    let tree = lexer::native(text);
    let invalid = |offset, cause: &str| DocumentError::at(line_at(text, offset), cause);
    if let Some(error) = tree.error {
        return Err(invalid(error.offset, error.cause));
    }
    let mut policies = Vec::new();
    for item in outline::items(tree.nodes()) {
        let block = match item {
            outline::Item::Block(block) if block.kind.is("policy") => block,
            outline::Item::Broken(first) => return Err(invalid(first.span().start, "this is no block or argument")),
            _ => continue,
        };
        let start = block.kind.span().start;
        let [name] = &block.labels[..] else { return Err(invalid(start, "a `policy` block takes one name")) };
        // A misspelt level would leave the policy advisory.
        let known = ["query", "enforcement_level", "enabled", "description", "source"];
        if let Some((unknown, _)) = outline::attributes(block.body.clone()).find(|(name, _)| !known.contains(name)) {
            return Err(invalid(start, &format!("a policy has no `{unknown}`; it takes {}", known.join(", "))));
        }
        let value = |wanted: &str| {
            let found = outline::attributes(block.body.clone()).find(|(name, _)| *name == wanted);
            found.map(|(_, value)| match outline::single(&value) {
                Some(node) => outline::plain_text(node).unwrap_or_else(|| node.text().to_owned()),
                None => String::new(),
            })
        };
        let is_mandatory = match value("enforcement_level").as_deref() {
            None | Some("advisory") => false,
            Some("mandatory" | "hard-mandatory" | "soft-mandatory") => true,
            Some(_) => {
                return Err(invalid(
                    start,
                    "`enforcement_level` is advisory, mandatory, soft-mandatory or hard-mandatory",
                ));
            }
        };
        if value("enabled").as_deref() != Some("false") {
            policies.push(DeclaredPolicy {
                name: name.clone(),
                line: line_at(text, start),
                query: value("query"),
                is_mandatory,
            });
        }
    }
    Ok(policies)
}
