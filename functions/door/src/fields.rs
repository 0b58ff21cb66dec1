//! The fields of a query string or of a form.

use std::collections::BTreeMap;

/// Of two with one name, the later counts.
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    pub fn parse(text: Option<impl AsRef<[u8]>>) -> Self {
        Self(text.map(|text| form_urlencoded::parse(text.as_ref()).into_owned().collect()).unwrap_or_default())
    }

    pub fn encode(pairs: &[(&str, &str)]) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}
