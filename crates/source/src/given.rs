//! Holds the variables that were given by name against those that the configuration declares.

use furrow_shared::formats::document::nearest;
use furrow_shared::model::Upstream;
use furrow_shared::specs::variables::{Difference, difference};

use crate::Overrides;
use crate::configuration::Configuration;
use crate::error::{Fault, Result};
use crate::warnings::Warnings;

const MOST_NAMED: usize = 10;

fn names(overrides: &Overrides) -> impl Iterator<Item = &str> {
    overrides.variables.iter().map(|(name, _)| name.as_str()).chain(overrides.parameters.variables.names())
}

/// One of the two values would be dropped without a word.
pub(crate) fn require_no_input(upstreams: &[Upstream], overrides: &Overrides) -> Result<()> {
    for name in names(overrides) {
        if let Some((from, output)) = upstreams.iter().find_map(|it| Some((&it.workspace, it.inputs.get(name)?))) {
            return Err(Fault::input(format!(
                "`{name}` is given a value, but `inputs` takes it from `{from}.{output}`; leave one of them out"
            )));
        }
    }
    Ok(())
}

pub(crate) fn undeclared(
    configuration: &Configuration,
    overrides: &Overrides,
    upstreams: &[Upstream],
) -> Option<String> {
    let inputs = upstreams.iter().flat_map(|upstream| upstream.inputs.keys().map(String::as_str));
    let given = names(overrides).chain(inputs);
    let declared = Vec::from_iter(configuration.variables.keys().map(String::as_str));
    let unknown = given.filter(|name| !configuration.variables.contains_key(*name)).take(MOST_NAMED);
    let named = Vec::from_iter(unknown.map(|name| match nearest(name, &declared) {
        Some(close) => format!("`{name}` (did you mean `{close}`?)"),
        None => format!("`{name}`"),
    }));
    (!named.is_empty()).then(|| {
        format!(
            "the configuration declares no variable {}; correct the name, leave it out, or add a `variable` block",
            named.join(" or ")
        )
    })
}

pub(crate) fn warn_of_typing(configuration: &Configuration, overrides: &Overrides, warnings: &mut Warnings) {
    for (name, text) in &overrides.variables {
        let Some(&declared) = configuration.variables.get(name) else { continue };
        let (furrow, engine, advice) = match (difference(text, declared), declared) {
            (None, _) => continue,
            (Some(Difference::Typed), None) => ("a value of HCL", "text", "declare the variable's `type`"),
            (Some(Difference::Typed), _) => ("a value of HCL", "text and refuse it", "set it in a variable file"),
            (Some(Difference::Text), _) => ("text", "a value of HCL", "declare a `type` of `string` or `number`"),
        };
        warnings.add(format!(
            "furrow reads `--var {name}` as {furrow}, where the engine alone would read it as {engine}; {advice}"
        ));
    }
}
