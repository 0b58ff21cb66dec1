//! Where each type of machine takes its tags and its boot script.

use serde_json::{Map, Value};

use super::tags;
use crate::engine::tfstate::Tags;
use crate::formats::hcl::template;

type Body = Map<String, Value>;

#[derive(Clone, Copy)]
enum TagForm {
    Map,
    List,
    /// Its `tags` are for firewalls. `labels` allow only lower-case letters, digits, `_` and `-`.
    Google,
    /// A list that allows only letters, digits, `:`, `_` and `-`.
    DigitalOcean,
}

#[derive(Clone, Copy)]
pub(super) struct TypeFacts {
    tags: TagForm,
    /// The block, if any, and the argument.
    init: (Option<&'static str>, &'static str),
    init_is_base64: bool,
    pub is_named_by_id: bool,
}

impl TypeFacts {
    pub fn of(r#type: &str) -> Option<Self> {
        let kind = |tags, argument| Self { tags, init: (None, argument), init_is_base64: false, is_named_by_id: false };
        Some(match r#type {
            "aws_instance" => kind(TagForm::Map, "user_data"),
            "azurerm_virtual_machine" => Self { init: (Some("os_profile"), "custom_data"), ..kind(TagForm::Map, "") },
            "azurerm_linux_virtual_machine" | "azurerm_windows_virtual_machine" => {
                Self { init_is_base64: true, ..kind(TagForm::Map, "custom_data") }
            }
            "digitalocean_droplet" => kind(TagForm::DigitalOcean, "user_data"),
            "google_compute_instance" => kind(TagForm::Google, "metadata_startup_script"),
            "softlayer_virtual_guest" | "ibm_compute_vm_instance" => {
                Self { is_named_by_id: true, ..kind(TagForm::List, "user_metadata") }
            }
            _ => return None,
        })
    }

    pub fn tags_argument(self) -> &'static str {
        if matches!(self.tags, TagForm::Google) { "labels" } else { "tags" }
    }

    /// Lays `given` over the body's own tags, which stay templates.
    pub fn merge_tags(self, body: &mut Body, given: &Tags) -> Result<(), String> {
        let name = self.tags_argument();
        let own = body.remove(name).unwrap_or_default();
        let given = given.iter().map(|(key, value)| self.tags.fit(key, value));
        let merged = match (self.tags, own) {
            (_, Value::Null) if given.len() == 0 => return Ok(()),
            (TagForm::Map | TagForm::Google, Value::Null) => Value::from_iter(given),
            (TagForm::Map | TagForm::Google, Value::Object(mut own)) => {
                own.extend(given.map(|(key, value)| (key, value.into())));
                own.into()
            }
            // DigitalOcean's provider once took a map.
            (TagForm::List | TagForm::DigitalOcean, own @ (Value::Null | Value::Array(_)))
            | (TagForm::DigitalOcean, own @ Value::Object(_)) => {
                tags::to_list(tags::read(&own).into_iter().chain(given).collect())
            }
            (TagForm::Map | TagForm::Google, _) => {
                return Err(format!("`{name}` in `value` must be a map, for tags to join it"));
            }
            _ => return Err(format!("`{name}` in `value` must be a list, for tags to join it")),
        };
        body.insert(name.to_owned(), merged);
        Ok(())
    }

    pub fn add_init(self, mut body: &mut Body, init: &str) -> Result<(), String> {
        let (block, argument) = self.init;
        if let Some(block) = block {
            let wrong = || format!("`{block}` in `value` must be one object, for Init to go in it");
            body = match body.entry(block).or_insert_with(|| Body::new().into()) {
                Value::Array(blocks) => match &mut blocks[..] {
                    [only] => only.as_object_mut(),
                    _ => None,
                },
                other => other.as_object_mut(),
            }
            .ok_or_else(wrong)?;
        }
        let text = match (body.get(argument), self.init_is_base64) {
            (None | Some(Value::Null), false) => template(init),
            (None | Some(Value::Null), true) => base64::Engine::encode(&base64::prelude::BASE64_STANDARD, init),
            (Some(Value::String(own)), false) => format!("{own}\n{}", template(init)),
            _ => return Err(format!("Init cannot be added to this `{argument}`; give only one of the two")),
        };
        body.insert(argument.to_owned(), text.into());
        Ok(())
    }
}

impl TagForm {
    /// The nearest tag that the provider takes.
    fn fit(self, key: &str, value: &str) -> (String, String) {
        let clean = |text: &str, extra: &str, length: usize| -> String {
            text.chars()
                .map(|c| if c.is_ascii_alphanumeric() || extra.contains(c) { c } else { '_' })
                .take(length)
                .collect()
        };
        match self {
            Self::Map | Self::List => (template(key), template(value)),
            Self::Google => {
                let start = if key.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "k" };
                (clean(&format!("{start}{key}"), "-", 63).to_lowercase(), clean(value, "-", 63).to_lowercase())
            }
            Self::DigitalOcean => {
                let key = clean(key, "-", 254);
                let value = clean(value, "-:", 254 - key.len());
                (key, value)
            }
        }
    }
}
