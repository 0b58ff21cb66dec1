//! What stands in for a state where its reader may see no secret. The engines download a state in every `init`.
//!
//! It has the addresses and the open outputs. No provider accepts its objects, so nothing can be planned from it, and no
//! engine can write it out, so `state pull` fails.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Outputs, Resource};

const LINEAGE: &str = "only an outline of the state; an administrator can read its values";
const NO_COPY: &str = "furrow gives a copy of the state only to an administrator of the workspace";
const UNKNOWN_SCHEMA: u64 = 999_999_999;
/// `init` has nothing to install for it.
const PROVIDER: &str = r#"provider["terraform.io/builtin/terraform"]"#;

/// `resources` and `outputs` are redacted already.
pub fn outline(serial: u64, resources: &[Resource], outputs: &Outputs) -> Value {
    let object =
        |key, id: Option<&str>| json!({"index_key": key, "schema_version": UNKNOWN_SCHEMA, "attributes": {"id": id}});
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for resource in resources.iter().filter(|resource| resource.deposed.is_none()) {
        let Some((module, name, key)) = split(&resource.address) else { continue };
        let objects = grouped.entry((module, resource.r#type.as_str(), name)).or_default();
        objects.push(object(key, resource.id.as_deref()));
    }
    if grouped.is_empty() && outputs.values().any(|output| output.sensitive) {
        grouped.insert(("", "furrow", "hidden_outputs"), vec![object(Value::Null, None)]);
    }
    if let Some(first) = grouped.values_mut().flatten().next() {
        // An engine reads an infinite number, but fails to write one, with an error that quotes this key.
        let key = json!({"type": ["tuple", ["string", "number"]], "value": [NO_COPY, "Inf"]});
        first["sensitive_attributes"] = json!([[{"type": "index", "value": key}]]);
    }
    let resources = Vec::from_iter(grouped.into_iter().map(|((module, kind, name), instances)| {
        json!({"module": module, "mode": "managed", "type": kind, "name": name, "provider": PROVIDER, "instances": instances})
    }));
    let outputs = BTreeMap::from_iter(outputs.iter().filter(|(_, output)| !output.sensitive));
    json!({"version": 4, "serial": serial, "lineage": LINEAGE, "outputs": outputs, "resources": resources})
}

/// No force makes an outline a workspace's state.
pub fn refuse(lineage: &str) -> Result<(), &'static str> {
    let why = "that file is only an outline, pulled by someone who may not read the state; pull it as an administrator";
    if lineage == LINEAGE { Err(why) } else { Ok(()) }
}

/// The module, the name and the key of a managed object's address.
fn split(address: &str) -> Option<(&str, &str, Value)> {
    let (mut dots, mut is_quoted, mut is_escaped) = (Vec::new(), false, false);
    for (place, character) in address.char_indices() {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '.' if !is_quoted => dots.push(place),
            _ => {}
        }
    }
    let (last, module) = (&address[dots.pop()? + 1..], &address[..dots.pop().unwrap_or(0)]);
    let Some((name, key)) = last.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        return Some((module, last, Value::Null));
    };
    let key = key.replace("$${", "${").replace("%%{", "%{");
    Some((module, name, serde_json::from_str(&key).unwrap_or_else(|_| key.trim_matches('"').into())))
}

#[cfg(test)]
mod tests {
    use super::super::{Output, State};
    use super::*;

    #[test]
    fn an_outline_has_each_address_and_no_sensitive_output() {
        let addresses = [r#"a.b"#, r#"a.c[0]"#, r#"a.c[1]"#, r#"module.m["x.\"]"].module.n[2].a.d["$${k.[1]}"]"#];
        let resources = addresses.map(|it| Resource { address: it.into(), r#type: "a".into(), ..Resource::default() });
        let output = |sensitive| Output { sensitive, r#type: "string".into(), value: "v".into() };
        let outputs = Outputs::from([("open".into(), output(false)), ("secret".into(), output(true))]);
        let read = State::parse(outline(3, &resources, &outputs).to_string().as_bytes()).unwrap().contents.unwrap();
        assert_eq!(Vec::from_iter(read.resources.iter().map(|it| &it.address)), addresses);
        assert_eq!(Vec::from_iter(read.outputs.keys()), ["open"]);
        assert!(outline(3, &[], &outputs).to_string().contains(NO_COPY), "a copy would lack `secret`");
        assert_eq!(outline(3, &[], &Outputs::new())["resources"], json!([]));
    }
}
