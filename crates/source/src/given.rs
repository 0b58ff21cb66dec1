//! Holds the variables that were given by name against those that the configuration declares.

use furrow_shared::formats::document::nearest;
use furrow_shared::specs::variables::{Difference, difference};

use crate::Overrides;
use crate::configuration::Configuration;
use crate::warnings::Warnings;

const MOST_NAMED: usize = 10;

pub(crate) fn undeclared(configuration: &Configuration, overrides: &Overrides) -> Option<String> {
    let given = overrides.variables.iter().map(|(name, _)| name.as_str()).chain(overrides.parameters.variables.names());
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
