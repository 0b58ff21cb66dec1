//! Makes what a run has learned fit for readers to see.

use serde_json::Value;

use crate::engine::plan::{Attribute, PlannedChange};
use crate::engine::tfstate::{Outputs, Resource};
use crate::mask::{MASK, Masker};
use crate::model::Line;
use crate::text::shorten;

/// These keep one change within one answer of the API.
const MOST_ATTRIBUTES: usize = 200;
const VALUE_BYTES: usize = 1000;

/// Whether an address or an id stands for one that holds a secret.
pub fn is_masked(name: &str) -> bool {
    name.contains(MASK)
}

impl Masker {
    /// Two names that differ still do once they are masked, or two objects would be taken for one.
    fn mask_name(&self, name: &str) -> String {
        match self.mask(name) {
            masked if masked == name => masked,
            masked => format!("{masked}~{}", &self.key.digest("name", name)[..6]),
        }
    }

    /// Only instance keys can hold a value, and never one that the engine marks.
    pub(crate) fn mask_address(&self, address: &mut String) {
        if !address.contains("[\"") {
            return;
        }
        let secrets = self.of_secrets();
        let mut parts = address.split_inclusive("[\"");
        let first = parts.next().unwrap_or_default().to_owned();
        let keyed = parts.map(|part| match part.rsplit_once("\"]") {
            Some((key, rest)) => format!("{}\"]{rest}", secrets.mask_name(key)),
            None => secrets.mask_name(part),
        });
        *address = std::iter::once(first).chain(keyed).collect();
    }

    fn mask_ids<'a>(&self, ids: impl IntoIterator<Item = &'a mut String>) {
        ids.into_iter().for_each(|id| *id = self.mask_name(id));
    }

    pub fn redact_line(&self, line: &mut Line) {
        line.message = self.mask(&line.message);
        if let Some(subject) = &mut line.resource {
            self.mask_address(&mut subject.address);
            self.mask_ids(&mut subject.id);
        }
    }

    pub fn redact_change(&self, mut change: PlannedChange) -> PlannedChange {
        // An action's reason names the resource that triggers it.
        for address in change.previous_address.iter_mut().chain([&mut change.address]).chain(&mut change.reason) {
            self.mask_address(address);
        }
        let left_out = change.attributes.drain(MOST_ATTRIBUTES.min(change.attributes.len())..).count();
        for Attribute { path, before, after, .. } in &mut change.attributes {
            // Cut only once it is masked, because half a secret would not be recognised.
            for text in before.iter_mut().chain(after).chain([path]) {
                *text = shorten(&self.mask(text), VALUE_BYTES);
            }
        }
        let rest = || Attribute { path: format!("({left_out} more, in the plan's text)"), ..Attribute::default() };
        change.attributes.extend((left_out > 0).then(rest));
        change
    }

    pub fn redact_resource(&self, mut resource: Resource) -> Resource {
        self.mask_address(&mut resource.address);
        self.mask_ids(resource.id.iter_mut().chain(&mut resource.arn));
        resource.tags = resource.tags.iter().map(|(key, value)| (self.mask(key), self.mask(value))).collect();
        resource
    }

    /// An output that holds a secret becomes sensitive, so that no script takes a masked value for the real one.
    pub fn redact_outputs(&self, mut outputs: Outputs) -> Outputs {
        for output in outputs.values_mut() {
            if !self.is_empty() && !output.sensitive {
                let mut masked = output.value.clone();
                self.mask_json(&mut masked);
                output.sensitive = masked != output.value;
            }
            if output.sensitive {
                output.value = Value::Null;
                // An object's type lists its keys.
                self.mask_json(&mut output.r#type);
            }
        }
        outputs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_its_names_and_loses_secret_keys() {
        let masked = |key: &str| {
            let mut address = r#"module.admin["admin"].user.admin["other"]"#.to_owned();
            let mut masker = Masker::keyed(crate::digest::DigestKey(key.into()));
            masker.add_secrets(["admin".to_owned()]);
            masker.mask_address(&mut address);
            address
        };
        // The start of the HMAC-SHA256 of "name\0admin" under that key.
        assert_eq!(masked("one"), r#"module.admin["(sensitive)~46d226"].user.admin["other"]"#);
        assert_ne!(masked("one"), masked("two"));
    }
}
