use serde_json::json;

use super::*;

fn v4(resources: Value) -> Vec<u8> {
    json!({"version": 4, "serial": 3, "lineage": "l", "resources": resources}).to_string().into_bytes()
}

fn block(instances: Value) -> Value {
    json!({"module": "module.m[\"x\"]", "mode": "managed", "type": "t", "name": "n", "instances": instances})
}

fn resources(bytes: &[u8]) -> Vec<Resource> {
    State::parse(bytes).unwrap().contents.unwrap().resources
}

fn tags(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

#[test]
fn keys_and_deposed_objects_print_as_valid_addresses() {
    let found = resources(&v4(json!([block(json!([
        {"index_key": "a.\"b\"${c}\n\u{a0}é\u{301}'", "attributes": {"id": "1"}},
        {"index_key": 2, "deposed": "00aa", "status": "tainted", "attributes": {"id": 12345678901234567890u64}},
    ]))])));
    assert_eq!(found[0].address, "module.m[\"x\"].t.n[\"a.\\\"b\\\"$${c}\\n\\u00a0é\u{301}'\"]");
    assert_eq!(found[1].address, "module.m[\"x\"].t.n[2]");
    assert_eq!((found[1].deposed.as_deref(), found[1].tainted), (Some("00aa"), true));
    assert_eq!(found[1].id.as_deref(), Some("12345678901234567890"));
}

#[test]
fn sensitive_ids_and_tags_are_hidden() {
    let step = |name| json!({"type": "get_attr", "value": name});
    let key = json!({"type": "index", "value": {"type": "string", "value": "token"}});
    let found = resources(&v4(json!([block(json!([{
        "attributes": {"id": "s3cret", "tags": {"token": "s3cret"}, "tags_all": {"token": "s3cret", "team": "data"}},
        "sensitive_attributes": [[step("id")], [step("tags"), key]],
    }]))])));
    assert_eq!(found[0].id, None);
    assert_eq!(found[0].tags, tags(&[("team", "data"), ("token", "(sensitive)")]));
}

#[test]
fn format_3_is_read_from_every_module() {
    let object = |id| json!({"id": id, "attributes": {"tags.%": "1", "tags.a.b": "c"}});
    let state = json!({"version": 3, "serial": 1, "modules": [
        {"path": ["root"], "outputs": {"o": {"type": "string", "value": "v"}}, "resources": {"data.t.d": {}}},
        {"path": ["root", "a", "b"], "outputs": {"inner": {"value": 1}},
         "resources": {"t.n.1": {"primary": object("new"), "deposed": [object("old")]}}},
    ]});
    let contents = State::parse(state.to_string().as_bytes()).unwrap().contents.unwrap();
    assert_eq!(contents.outputs.keys().collect::<Vec<_>>(), ["o"]);
    let [new, old] = &contents.resources[..] else { panic!("{contents:?}") };
    assert_eq!((new.address.as_str(), new.id.as_deref()), ("module.a.module.b.t.n[1]", Some("new")));
    assert_eq!(new.tags, tags(&[("a.b", "c")]));
    assert_eq!(old.deposed.as_deref(), Some("00000001"));
}

#[test]
fn what_is_not_a_whole_state_is_refused_with_its_reason() {
    let error = |text: &str| State::parse(text.as_bytes()).unwrap_err();
    assert_eq!(error(" \n"), StateError::Empty);
    assert_eq!(error("{}"), StateError::Missing("version"));
    assert_eq!(error(r#"{"version": 4}"#), StateError::Missing("serial"));
    assert_eq!(error(r#"{"version": 3, "serial": 1, "backend": {}}"#), StateError::BackendRecord);
    assert_eq!(error(r#"{"version": 1, "serial": 1}"#), StateError::TooOld(1));
    assert_eq!(error(r#"{"version": 5, "serial": 1}"#), StateError::TooNew(5));
    let whole = v4(json!([block(json!([{"attributes": {"id": "1"}}]))]));
    for length in 1..whole.len() {
        assert_eq!(State::parse(&whole[..length]), Err(StateError::Truncated(1)));
    }
}

#[test]
fn an_encrypted_state_is_not_taken_for_an_empty_one() {
    let state = br#"{"serial": 2, "lineage": "l", "encrypted_data": "AA==", "encryption_version": "v0"}"#;
    assert_eq!(State::parse(state).unwrap().resource_count(), None);
}

#[test]
fn vacating_an_address_drops_or_deposes_only_its_object() {
    let state = v4(json!([block(json!([{"index_key": 0}, {"index_key": 1}]))]));
    let address = "module.m[\"x\"].t.n[1]";
    let gone = vacate(&state, address, OldObject::Gone).unwrap().unwrap();
    assert_eq!((resources(&gone).len(), State::parse(&gone).unwrap().serial), (1, 4));
    let deposed = vacate(&state, address, OldObject::Deposed).unwrap().unwrap();
    assert_eq!(resources(&deposed).iter().map(|r| r.deposed.is_some()).collect::<Vec<_>>(), [false, true]);
    assert_eq!(vacate(&deposed, address, OldObject::Gone), Ok(None));
    let restored = resources(&restore_deposed(&deposed).unwrap().unwrap());
    assert_eq!((restored[1].address.as_str(), restored[1].deposed.is_some()), (address, true));
    assert_eq!(restore_deposed(&state), Ok(None));
}

#[test]
fn tags_are_read_from_blocks_and_default_labels_too() {
    let attributes =
        json!({"tag": [{"key": "a", "value": "1"}], "effective_labels": {"b": "2"}, "tags": [{"key": "c"}]});
    let found = resources(&v4(json!([block(json!([{ "attributes": attributes }]))])));
    assert_eq!(json!(found[0].tags), json!({"a": "1", "b": "2", "c": ""}));
}
