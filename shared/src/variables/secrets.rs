//! Stored secrets as the values of a configuration's variables.

use std::collections::BTreeSet;

use super::sensitive::declared;
use super::{Given, Layer, merge};
use crate::declarations::with_deep_stack;

/// The secrets that a configuration declares variables for.
#[derive(Default)]
pub struct SecretValues {
    pub pairs: Vec<(String, String)>,
    /// The text of a variables file.
    pub file: String,
}

/// With `only_ephemeral`, leaves out the values that a saved plan holds already.
pub fn secret_values(files: &[(String, Vec<u8>)], secrets: &[(String, String)], only_ephemeral: bool) -> SecretValues {
    if secrets.is_empty() {
        return SecretValues::default();
    }
    with_deep_stack(|| {
        let variables = declared(files);
        let blocks = |name: &str| Vec::from_iter(variables.iter().filter(|variable| variable.name == name));
        let is_wanted = |name: &str| blocks(name).iter().any(|variable| variable.ephemeral || !only_ephemeral);
        let pairs = Vec::from_iter(secrets.iter().filter(|(name, _)| is_wanted(name)).cloned());
        // A password of digits is no number, so only a declared type makes a secret anything but text.
        let is_text = |name: &String| blocks(name).iter().all(|variable| variable.is_string != Some(false));
        let strings: BTreeSet<_> = pairs.iter().map(|(name, _)| name.clone()).filter(is_text).collect();
        SecretValues { file: merge(&[Layer::Given(Given::from_pairs(&pairs).unwrap_or_default())], &strings), pairs }
    })
}
