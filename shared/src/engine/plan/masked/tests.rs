use serde_json::json;

use super::*;

fn masked(plan: &Value, secrets: &[&str], only_changes: bool) -> Value {
    let masker = Masker::new(secrets.iter().map(ToString::to_string));
    serde_json::from_str(&mask(plan.to_string().as_bytes(), &masker, only_changes).unwrap()).unwrap()
}

fn change(name: &str, change: Value) -> Value {
    json!({"address": format!("t.{name}"), "mode": "managed", "type": "t", "name": name, "change": change})
}

fn module(name: &str, values: Value) -> Value {
    let resource = json!({"address": format!("t.{name}"), "values": values, "sensitive_values": {}});
    json!({"root_module": {"child_modules": [{"resources": [resource]}]}})
}

#[test]
fn a_marked_value_is_gone_from_every_section_and_all_else_stays() {
    let values =
        json!({"pin": "k9", "copy": "k9", "line": "a canary-long b", "keys": {"canary": "canary-long"}, "port": 22});
    let marks = json!({"pin": true, "keys": true, "unset": true});
    let mut after = values.clone();
    after["unset"] = Value::Null;
    let constant = |text: &str| json!({"constant_value": text});
    let plan = json!({
        "variables": {"hidden": {"value": {"canary": 1}}, "open": {"value": "plain"}},
        "planned_values": module("a", after.clone()),
        "prior_state": {"values": module("a", values.clone())},
        "resource_changes": [change("a", json!({
            "actions": ["update"], "before": values, "after": after, "before_sensitive": {}, "after_sensitive": marks,
            "after_unknown": {"keys": {"canary": true}},
        }))],
        "output_changes": {"o": {"actions": ["create"], "after": ["canary"], "after_sensitive": true}},
        "action_invocations": [{"config_values": {"a": "canary"}, "config_sensitive": {"a": true}}],
        "configuration": {
            "provider_config": {"aws": {"expressions": {"region": constant("eu"), "secret_key": constant("canary")}}},
            "root_module": {
                "variables": {"hidden": {"sensitive": true, "default": "canary"}, "open": {}},
                "outputs": {"o": {"sensitive": true, "expression": constant("canary")}},
                "module_calls": {"m": {"expressions": {"v": constant("canary")}, "module": {
                    "variables": {"v": {"sensitive": true}},
                    "resources": [{"type": "t", "name": "a", "expressions": {"pin": constant("k9"), "port": constant("22")}}],
                }}},
            },
        },
    });
    let shown = masked(&plan, &[], false);
    assert!(!shown.to_string().contains("canary") && !shown.to_string().contains("k9"), "{shown:#}");
    let expected =
        json!({"pin": MASK, "copy": MASK, "line": "a (sensitive) b", "keys": MASK, "port": 22, "unset": null});
    assert_eq!(shown["resource_changes"][0]["change"]["after"], expected);
    assert_eq!(shown["planned_values"], module("a", expected));
    assert_eq!(shown["variables"]["open"]["value"], "plain");
    assert_eq!(shown["configuration"]["provider_config"]["aws"]["expressions"]["region"], constant("eu"));
}

#[test]
fn a_secret_that_spells_an_action_a_type_or_an_attribute_hides_only_values() {
    let plan = |text: &str| {
        let values = json!({"name": text, "type": text, "actions": [text]});
        let expressions = json!({"name": {"constant_value": text}, "value": {"references": ["var.name"]}});
        json!({
            "resource_changes": [change("name", json!({"actions": ["delete"], "before": values}))],
            "output_changes": {"name": {"actions": ["delete"], "before": text}},
            "variables": {"type": {"value": text}},
            "prior_state": {"values": module("name", values)},
            "configuration": {"root_module": {"resources": [{"type": "t", "name": "name", "expressions": expressions}]}},
        })
    };
    assert_eq!(masked(&plan("delete"), &["delete", "name", "managed", "actions"], false), plan(MASK));
}

#[test]
fn a_sensitive_output_hides_the_attribute_that_it_came_from() {
    let plan = json!({
        "prior_state": {"values": module("a", json!({"token": "unmarked-canary"}))},
        "output_changes": {"o": {"actions": ["no-op"], "before": "unmarked-canary", "before_sensitive": true}},
    });
    assert!(!masked(&plan, &[], false).to_string().contains("canary"));
}

#[test]
fn of_an_encrypted_state_only_what_changes_is_kept() {
    let changes = [("a", "no-op"), ("b", "update")].map(|(name, action)| change(name, json!({"actions": [action]})));
    let plan = json!({"resource_changes": changes, "prior_state": {"values": module("a", json!({"x": "canary"}))}});
    let shown = masked(&plan, &[], true);
    assert!(shown["resource_changes"] == json!([changes[1]]) && !shown.to_string().contains("canary"));
}

#[test]
fn a_copy_of_a_marked_map_does_not_show_its_keys() {
    let after = json!({"input": {"canary": true}, "output": {"canary": true}, "tags": {"open": true}});
    let marked = json!({"actions": ["update"], "after": after, "after_sensitive": {"input": true}});
    let shown = masked(&json!({"resource_changes": [change("a", marked)]}), &[], false).to_string();
    assert!(shown.contains("open") && !shown.contains("canary"), "{shown}");
}

#[test]
fn only_what_is_nested_too_deeply_is_left_out() {
    let deep = (0..150).fold(json!("canary"), |inner, _| json!([inner]));
    let after = json!({"deep": deep, "pin": "canary", "port": 22});
    let marked = json!({"actions": ["create"], "after": after, "after_sensitive": {"pin": true}});
    let shown = masked(&json!({"resource_changes": [change("a", marked)]}), &[], false);
    assert!(shown["resource_changes"][0]["change"]["after"]["port"] == 22 && !shown.to_string().contains("canary"));
    assert!(mask(b"{", &Masker::new([]), false).is_err());
}
