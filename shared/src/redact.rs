//! Makes what a run has learned fit for readers to see.

use serde_json::Value;

use crate::log::Line;
use crate::mask::Masker;
use crate::plan::PlannedChange;
use crate::tfstate::{Outputs, Resource};

impl Masker {
    /// Only instance keys can hold a value. Masking a name would make the address useless for a recovery.
    fn mask_address(&self, address: &mut String) {
        let mut parts = address.split_inclusive("[\"");
        let first = parts.next().unwrap_or_default().to_owned();
        let keyed = parts.map(|part| match part.rsplit_once("\"]") {
            Some((key, rest)) => format!("{}\"]{rest}", self.mask(key)),
            None => self.mask(part),
        });
        *address = std::iter::once(first).chain(keyed).collect();
    }

    fn mask_all<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.mask(text));
    }

    pub fn redact_line(&self, line: &mut Line) {
        self.mask_all([&mut line.message]);
        if let Some(subject) = &mut line.resource {
            self.mask_address(&mut subject.address);
            self.mask_all(&mut subject.id);
        }
    }

    pub fn redact_change(&self, mut change: PlannedChange) -> PlannedChange {
        change.previous_address.iter_mut().chain([&mut change.address]).for_each(|address| self.mask_address(address));
        change
    }

    pub fn redact_resource(&self, mut resource: Resource) -> Resource {
        self.mask_address(&mut resource.address);
        self.mask_all(resource.id.iter_mut().chain(&mut resource.arn));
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
        let mut address = r#"module.admin["admin"].user.admin["other"]"#.to_owned();
        Masker::new(["admin".to_owned()]).mask_address(&mut address);
        assert_eq!(address, r#"module.admin["(sensitive)"].user.admin["other"]"#);
    }
}
