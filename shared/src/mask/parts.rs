//! The values inside a secret that is JSON. The engines lay such text out anew, so the whole would not be found.

use serde_json::Value;

/// Fields of cloud keys and database secrets that say only whom or where. Masking them would hide most ids.
const PUBLIC_FIELDS: &str =
    "type project_id client_email universe_domain auth_uri token_uri auth_provider_x509_cert_url
    client_x509_cert_url engine host port dbname region user username";

pub fn of(secret: &str) -> Vec<String> {
    let is_json = secret.trim_start().starts_with(['{', '[']);
    is_json.then(|| serde_json::from_str(secret).ok()).flatten().map_or_else(Vec::new, |value| texts(&value))
}

fn texts(value: &Value) -> Vec<String> {
    let is_public = |key: &str| PUBLIC_FIELDS.split_whitespace().any(|public| public == key);
    match value {
        Value::String(text) => [vec![text.clone()], of(text)].concat(),
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => entries
            .iter()
            .filter(|(key, item)| !(item.is_string() && is_public(key)))
            .flat_map(|(_, item)| texts(item))
            .collect(),
        _ => Vec::new(),
    }
}
