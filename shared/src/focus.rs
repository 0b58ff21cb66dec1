//! The engine's `-target` and `-replace`.

use serde::{Deserialize, Serialize};

use crate::refusal::{Refusal, shorten};
use crate::run::Mode;

/// Each waiting run is held in its workspace's item, which must stay small.
const ADDRESS_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Focus {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
}

impl Focus {
    pub fn check(&self, mode: Mode) -> Result<(), Refusal> {
        let addresses = || self.target.iter().chain(&self.replace);
        if mode == Mode::Destroy && !self.replace.is_empty() {
            return Err(Refusal::invalid("a destroy replaces nothing; remove `replace`"));
        }
        if mode == Mode::Drift && addresses().next().is_some() {
            return Err(Refusal::invalid("a drift run looks at everything; remove `target` and `replace`"));
        }
        if addresses().map(|address| address.len() + 3).sum::<usize>() > ADDRESS_BYTES {
            let message = format!("`target` and `replace` pass the limit of {ADDRESS_BYTES} bytes; name whole modules");
            return Err(Refusal::invalid(message));
        }
        match addresses().find(|address| !is_address(address)) {
            Some(wrong) => Err(Refusal::invalid(format!(
                "{:?} is not an address, such as `aws_instance.web` or `module.db`",
                shorten(wrong, 200)
            ))),
            None => Ok(()),
        }
    }
}

/// Only the rough shape. The engine knows the rest.
pub(crate) fn is_address(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.contains('.')
        && !text.contains(char::is_control)
}
