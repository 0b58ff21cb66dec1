//! Stored secrets as the values of a configuration's variables.

use super::sensitive::{assigned, declared};
use super::{Given, Layer, merge};
use crate::specs::declarations::Type;

type Pair = (String, String);

/// The secrets that a configuration declares variables for.
#[derive(Default)]
pub struct SecretValues {
    pub pairs: Vec<Pair>,
    /// The text of a variables file that sets them.
    pub file: String,
    /// Each value, and the texts inside those that are collections.
    pub texts: Vec<String>,
    /// Those that are not ephemeral, which a saved plan will hold.
    pub lasting: Vec<Pair>,
}

/// At an apply, `planned` is the plan's `lasting`, and only ephemeral values are taken from `stored`.
pub fn secret_values(files: &[(String, Vec<u8>)], stored: &[Pair], planned: Option<&[Pair]>) -> SecretValues {
    if stored.is_empty() && planned.is_none_or(<[_]>::is_empty) {
        return SecretValues::default();
    }
    let variables = declared(files);
    let blocks = |name: &str| Vec::from_iter(variables.iter().filter(|variable| variable.name == name));
    let is_ephemeral = |name: &str| blocks(name).iter().any(|variable| variable.ephemeral);
    let is_wanted = |name: &str| is_ephemeral(name) || (planned.is_none() && !blocks(name).is_empty());
    let fresh = stored.iter().filter(|(name, _)| is_wanted(name));
    let pairs = Vec::from_iter(fresh.chain(planned.unwrap_or_default()).cloned());
    // A password of digits is no number, so only a declared type makes a secret anything but text.
    let type_of = |name: &str| blocks(name).iter().rev().find_map(|variable| variable.r#type).or(Some(Type::String));
    let types = pairs.iter().map(|(name, _)| (name.clone(), type_of(name))).collect();
    let file = merge(&[Layer::Given(Given::from_pairs(&pairs).unwrap_or_default())], &types);
    let inner = assigned("secrets.tfvars", file.as_bytes()).into_iter().flat_map(|(_, texts)| texts);
    SecretValues {
        texts: pairs.iter().map(|(_, value)| value.clone()).chain(inner).collect(),
        file,
        lasting: pairs.iter().filter(|(name, _)| !is_ephemeral(name)).cloned().collect(),
        pairs,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_has_the_type_that_an_override_file_gives() {
        let file = |name: &str, kind| (name.to_owned(), format!("variable \"a\" {{ type = {kind} }}").into_bytes());
        let files = [file("override.tf", "list(string)"), file("variables.tf", "string")];
        let found = secret_values(&files, &[("a".into(), r#"["one"]"#.into())], None);
        assert!(found.file.contains(r#"a = ["one"]"#), "{}", found.file);
    }
}
