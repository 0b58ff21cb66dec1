//! Finds the instances that a failed command's errors are about.

use std::collections::BTreeMap;

use crate::model::InstanceId;

/// The first error of each suspect that has one. `suspects` have their provider if the workspace has never used it.
pub fn blame(errors: &str, suspects: &BTreeMap<InstanceId, Option<String>>) -> BTreeMap<InstanceId, String> {
    let named_in = |text: &str| -> Vec<InstanceId> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        words.filter_map(|word| word.parse().ok()).filter(|id| suspects.contains_key(id)).collect()
    };
    let mut blamed = BTreeMap::new();
    for error in errors.replace("\n\nError: ", "\0Error: ").split('\0') {
        // Where an error lies counts before whom it mentions.
        let places = error.lines().filter(|line| line.starts_with("  with ") || line.starts_with("  on "));
        let mut ids = Vec::from_iter(places.flat_map(named_in));
        if ids.is_empty() {
            ids = named_in(error);
        }
        if ids.is_empty() {
            let is_named = |provider: &String| {
                let is_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
                error.split('/').skip(1).any(|rest| rest.split(|c| !is_name(c)).next() == Some(provider))
            };
            let by_provider = suspects.iter().filter(|(_, provider)| provider.as_ref().is_some_and(is_named));
            ids.extend(by_provider.map(|(id, _)| id.clone()));
        }
        for id in ids {
            blamed.entry(id).or_insert_with(|| error.to_owned());
        }
    }
    blamed
}
