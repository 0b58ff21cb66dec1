use furrow_proxy::change::{Answer, Intent, Object, Shape};
use serde_json::{Value, json};

use super::*;

fn change(name: &str, index: Option<u64>, actions: &[&str], after: Value) -> Value {
    let address = format!("t.{name}{}", index.map_or(String::new(), |index| format!("[{index}]")));
    json!({
        "address": address, "mode": "managed", "type": "t", "name": name, "index": index, "provider_name": "h/n/t",
        "change": {"actions": actions, "after": after},
    })
}

fn planned(changes: &[Value]) -> Planned {
    Planned::read(&Planned::extract(json!({"resource_changes": changes}).to_string().as_bytes()).unwrap()).unwrap()
}

fn create(planned: Value) -> Intent {
    Intent { r#type: "t".into(), prior: Value::Null, planned }
}

fn made(id: &str) -> Answer {
    let entry = json!({"attributes": {"id": id}}).as_object().unwrap().clone();
    Answer { object: Some(Object { entry, shape: Shape::default() }), has_error: false }
}

fn state(serial: u64, objects: &[(&str, &str)]) -> Vec<u8> {
    let block = |(name, id): &(&str, &str)| json!({"mode": "managed", "type": "t", "name": name, "instances": [{"attributes": {"id": id}}]});
    let resources = Vec::from_iter(objects.iter().map(block));
    json!({"version": 4, "serial": serial, "lineage": "l", "resources": resources}).to_string().into_bytes()
}

/// Each object of a state, with `!` if it is tainted and `~` if it is deposed.
fn objects(state: &[u8]) -> Vec<String> {
    let resources = furrow_shared::engine::tfstate::State::parse(state).unwrap().contents.unwrap().resources;
    let sign = |is_so, sign| if is_so { sign } else { "" };
    let show = |found: furrow_shared::engine::tfstate::Resource| {
        format!(
            "{}={}{}{}",
            found.address,
            found.id.unwrap(),
            sign(found.tainted, "!"),
            sign(found.deposed.is_some(), "~")
        )
    };
    resources.into_iter().map(show).collect()
}

fn repair(ground: &[u8], changes: &[Value], source: &str, records: &[Record]) -> Repair {
    let mut modules = Modules::default();
    modules.add("", "main.tf", source.as_bytes());
    Repair::new(ground, &planned(changes), &modules, records, true).unwrap()
}

fn in_flight(repair: &Repair) -> Vec<&str> {
    repair.in_flight.iter().map(|each| each.address.as_str()).collect()
}

#[test]
fn at_every_moment_each_sent_create_is_under_its_own_address_or_in_flight() {
    let changes = Vec::from_iter((0..3).map(|index| change("a", Some(index), &["create"], json!({"same": 1}))));
    let mut matcher = Matcher::new(planned(&changes));
    (0..3).for_each(|index| matcher.hear(&format!("t.a[{index}]"), "create", &Event::Started));
    // The calls come in another order than their events.
    let order = [2, 0, 1];
    let calls = order.map(|_| {
        assert!(matcher.expects(&create(json!({"same": 1}))));
        matcher.intend(&create(json!({"same": 1})), true)
    });
    assert!(!matcher.expects(&create(json!({"same": 1}))));
    calls.iter().zip(order).for_each(|(call, index)| matcher.answer(*call, made(&format!("i{index}"))));
    for (at, index) in order.into_iter().enumerate() {
        assert!(matcher.release(calls[at]) && calls[at + 1..].iter().all(|later| !matcher.release(*later)));
        matcher.hear(&format!("t.a[{index}]"), "create", &Event::Completed { id: None });
    }
    for length in 1..=matcher.records().len() {
        let repair = repair(&state(0, &[]), &changes, "", &matcher.records()[..length]);
        let saved = repair.onto(None).unwrap().map_or(Vec::new(), |state| objects(&state));
        for index in 0..3 {
            let address = format!("t.a[{index}]");
            assert_ne!(saved.contains(&format!("{address}=i{index}")), in_flight(&repair).contains(&&*address));
        }
        assert!(length < matcher.records().len() || saved.len() == 3);
    }
}

#[test]
fn values_tell_calls_apart_and_a_failure_of_the_engines_proves_nothing() {
    let changes = ["x", "y", "y"]
        .into_iter()
        .zip(0..)
        .map(|(name, at)| change("a", Some(at), &["create"], json!({"name": name})));
    let changes = Vec::from_iter(changes);
    let mut matcher = Matcher::new(planned(&changes));
    (0..3).for_each(|index| matcher.hear(&format!("t.a[{index}]"), "create", &Event::Started));
    for (name, id) in [("y", "i1"), ("x", "i0")] {
        let call = matcher.intend(&create(json!({"name": name, "id": null})), true);
        matcher.answer(call, made(id));
        assert!(matcher.release(call));
    }
    matcher.hear("t.a[2]", "create", &Event::Failed);
    matcher.hear("t.a[1]", "create", &Event::Completed { id: None });
    let repair = repair(&state(0, &[]), &changes, "", matcher.records());
    assert_eq!(objects(&repair.onto(None).unwrap().unwrap()), ["t.a[0]=i0"]);
    assert_eq!(in_flight(&repair), ["t.a[1]", "t.a[2]"]);
}

fn finished(step: StepId, answer: Answer) -> [Record; 2] {
    [Record::Intent { call: step, candidates: vec![step] }, Record::Answer { call: step, answer }]
}

#[test]
fn a_replacement_in_either_order_loses_neither_object_whatever_the_checkpoint() {
    let ground = state(5, &[("a", "old"), ("forgotten", "f")]);
    for (actions, answers, halfway) in [
        (["create", "delete"], [made("new"), Answer::default()], &["t.a=new", "t.a=old~"][..]),
        (["delete", "create"], [Answer::default(), made("new")], &[]),
    ] {
        let changes = [change("a", None, &actions, json!({})), change("forgotten", None, &["forget"], Value::Null)];
        let records = Vec::from_iter(answers.into_iter().enumerate().flat_map(|(step, answer)| finished(step, answer)));
        for stored in [ground.clone(), state(6, &[("a", "old")])] {
            for (length, expected) in [(2, halfway), (4, &["t.a=new"])] {
                let repair = repair(&ground, &changes, "", &records[..length]);
                let repaired = repair.onto(Some(&stored)).unwrap().unwrap();
                assert_eq!(objects(&repaired), expected);
                assert!(repair.onto(Some(&repaired)).unwrap().is_none() && repair.in_flight.is_empty());
            }
        }
        let imported_since = state(7, &[("a", "other")]);
        assert!(repair(&ground, &changes, "", &records).onto(Some(&imported_since)).unwrap().is_none());
    }
}

#[test]
fn only_a_failed_or_half_provisioned_create_is_tainted() {
    let provisioned = |name, when| format!("resource t {name} {{\n provisioner local-exec {{ {when} }}\n}}\n");
    let source = provisioned("b", "") + &provisioned("c", "") + &provisioned("d", "when = destroy");
    let changes = ["a", "b", "c", "d"].map(|name| change(name, None, &["create"], json!({})));
    let mut records =
        Vec::from_iter((0..4).flat_map(|step| finished(step, Answer { has_error: step == 0, ..made("i") })));
    records.push(Record::End { step: 2, has_failed: false });
    let repaired = repair(&state(0, &[]), &changes, &source, &records).onto(None).unwrap().unwrap();
    assert_eq!(objects(&repaired), ["t.a=i!", "t.b=i!", "t.c=i", "t.d=i"]);
}

#[test]
fn a_good_answer_that_never_reached_the_engine_taints_nothing() {
    let source = "resource t a {}\nresource t b {\n provisioner local-exec {}\n}\n";
    let changes = ["a", "b"].map(|name| change(name, None, &["create"], json!({})));
    let mut records = Vec::from_iter((0..2).flat_map(|step| finished(step, made("i"))));
    records.extend((0..2).map(|step| Record::End { step, has_failed: true }));
    let repaired = repair(&state(0, &[]), &changes, source, &records).onto(None).unwrap().unwrap();
    assert_eq!(objects(&repaired), ["t.a=i", "t.b=i!"]);
}

#[test]
fn dependencies_lead_through_locals_variables_and_outputs() {
    let mut modules = Modules::default();
    let root = "resource t a {}\nresource t gate {}\nresource t idle {}\nlocals { id = t.a[0].id }\n\
        module m {\n x = local.id\n y = t.idle.id\n depends_on = [t.gate]\n}\n";
    modules.add("", "main.tf", root.as_bytes());
    modules.add("", "z.tf.json", br#"{"resource": {"t": {"z": {"v": "${module.m[1].out}"}}}}"#);
    modules.add("m", "main.tf", b"data t d { v = var.x }\nresource t other {}\noutput out { value = data.t.d.id }");
    assert_eq!(Vec::from_iter(modules.dependencies(&(vec![], "t.z".into()))), ["module.m.data.t.d", "t.a", "t.gate"]);
}

#[test]
fn marks_follow_the_objects_shape_and_the_engines_habit() {
    let shape: Shape =
        serde_json::from_value(json!({"maps": [["tags"]], "sets": [["rule"]], "sensitive": [["key"]]})).unwrap();
    let planned = json!({"key": true, "tags": {"a": true, "b": false}, "rule": [{"port": true}]});
    let name = |name| json!({"type": "get_attr", "value": name});
    let tag = json!([name("tags"), {"type": "index", "value": {"value": "a", "type": "string"}}]);
    assert_eq!(marks::of(&planned, &shape, true), json!([[name("key")], [name("rule")], tag]));
    assert_eq!(marks::of(&planned, &shape, false), json!([[name("rule")], tag]));
}
