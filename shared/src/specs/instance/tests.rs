use serde_json::{Value, json};

use super::*;
use crate::engine::tfstate::Tags;
use crate::model::InstanceId;

fn id() -> InstanceId {
    InstanceId::numbered(7)
}

fn spec(r#type: &str, body: Value, rest: Value) -> Value {
    let mut spec = rest;
    spec["Properties"] = json!({"type": r#type, "value": body});
    spec
}

fn body(r#type: &str, own: Value, rest: Value) -> Value {
    let file = Spec::parse(&spec(r#type, own, rest)).unwrap().file(&id(), &Tags::new()).unwrap();
    file["resource"][r#type]["instance-7"].clone()
}

fn refusal(spec: Value) -> String {
    Spec::parse(&spec).err().unwrap().message
}

#[test]
fn the_specs_tags_win_and_only_they_are_escaped() {
    let own = json!({"tags": {"Name": "web", "Env": "${var.env}", "Size": 1000000}, "user_data": "${file(\"a\")}"});
    let rest = json!({"tags": {"${k}": "%{v}"}, "INIT": "echo ${HOME}", "logicalid": "10.0.0.1"});
    let tags =
        json!({"Name": "instance-7", "Env": "${var.env}", "Size": 1000000, "$${k}": "%%{v}", "LogicalID": "10.0.0.1"});
    assert_eq!(
        body("aws_instance", own.clone(), rest.clone()),
        json!({"tags": tags, "user_data": "${file(\"a\")}\necho $${HOME}"})
    );
    let described = Spec::parse(&spec("aws_instance", own, rest)).unwrap().described_tags(&id());
    assert_eq!((described["${k}"].as_str(), described["Size"].as_str()), ("%{v}", "1000000"));
}

#[test]
fn what_is_not_given_changes_nothing() {
    let own: Value = serde_json::from_str(r#"{"big": 12345678901234567890123, "private_ip": "10.0.0.9"}"#).unwrap();
    assert_eq!(body("aws_instance", own.clone(), json!({"Tags": null, "Init": ""})), own);
    assert_eq!(body("other_type", own.clone(), json!({"Tags": {"a": "1"}, "LogicalID": "x"})), own);
}

#[test]
fn a_list_splits_at_the_first_colon_and_is_sorted() {
    let own = json!({"tags": ["web", "a:1", "u:x:y", "e:", ":odd"], "hostname": "mine"});
    let made = body("softlayer_virtual_guest", own, json!({"Tags": {"a": "2", "b": "", "Name": "n"}}));
    assert_eq!(made, json!({"tags": [":odd", "Name:n", "a:2", "b", "e", "u:x:y", "web"], "hostname": "instance-7"}));
}

#[test]
fn strict_clouds_get_a_cleaned_copy_of_the_tags() {
    let rest = || json!({"Tags": {"infrakit.group": "Web/1", "9": "x".repeat(300)}, "LogicalID": "10.0.0.1"});
    let google = body("google_compute_instance", json!({"tags": ["ssh"]}), rest());
    let labels =
        json!({"infrakit_group": "web_1", "k9": "x".repeat(63), "logicalid": "10_0_0_1", "name": "instance-7"});
    assert_eq!(google, json!({"tags": ["ssh"], "labels": labels}));
    let droplet = body("digitalocean_droplet", json!({"size": "s"}), rest());
    assert_eq!(
        droplet["tags"],
        json!([format!("9:{}", "x".repeat(253)), "LogicalID:10_0_0_1", "Name:instance-7", "infrakit_group:Web_1"])
    );
}

#[test]
fn init_finds_its_place_in_either_form_of_a_block() {
    let init = || json!({"Init": "b"});
    let azure =
        |profile| body("azurerm_virtual_machine", json!({ "os_profile": profile }), init())["os_profile"].clone();
    assert_eq!(azure(json!([{"custom_data": "a"}])), json!([{"custom_data": "a\nb"}]));
    assert_eq!(azure(json!({})), json!({"custom_data": "b"}));
    assert_eq!(body("azurerm_linux_virtual_machine", json!({"a": 1}), init())["custom_data"], "Yg==");
}

#[test]
fn the_logical_id_is_the_private_ip_only_on_aws() {
    let own = || json!({"private_ip": "INSTANCE_LOGICAL_ID"});
    assert_eq!(body("aws_instance", own(), json!({"LogicalID": "10.0.0.1"}))["private_ip"], "10.0.0.1");
    assert_eq!(body("aws_instance", own(), json!({})), json!({}));
    assert_eq!(body("azurerm_virtual_machine", own(), json!({})), own());
}

#[test]
fn a_bad_spec_is_named_and_never_quoted() {
    let secret = || json!({"key": "hunter2"});
    for (spec, cause) in [
        (json!("hunter2"), "JSON object"),
        (json!({"Tags": {"a": ["hunter2"]}}), "`Tags`"),
        (json!({}), "no-properties"),
        (json!({"Properties": {"value": "hunter2"}}), "`value` must"),
        (json!({"Properties": {"value": secret()}}), "no-resource-type"),
        (spec("a", json!({}), json!({})), "no-value"),
        (spec("a.hunter2", secret(), json!({})), "`type`"),
        (spec("a", secret(), json!({"Init": "hunter2"})), "takes Init"),
        (spec("a", secret(), json!({"Init": "", "init": ""})), "twice"),
        (spec("aws_instance", json!({"tags": "${hunter2}"}), json!({"Tags": {}})), "must be a map"),
        (spec("a", json!({"a": "hunter2".repeat(40_000)}), json!({})), "256 KiB"),
    ] {
        let message = refusal(spec);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn only_whole_names_are_ids() {
    for wrong in ["instance-", "instance-1.tf.json.bak", "../instance-1", "instance-+1", "instance-01"] {
        assert!(wrong.parse::<InstanceId>().is_err(), "{wrong}");
    }
    assert_eq!(InstanceId::in_address("aws_instance.instance-7[0]"), Some(id()));
    assert_eq!(InstanceId::in_address("module.instance-7[0].a.b"), None);
}

#[test]
fn an_error_is_put_down_to_its_place_before_its_words() {
    let suspects = [(1, None), (2, None), (3, Some("nimbus")), (4, Some("nim"))];
    let suspects =
        suspects.map(|(number, provider)| (InstanceId::numbered(number), provider.map(str::to_owned))).into();
    let blamed =
        |errors| Vec::from_iter(blame(errors, &suspects).into_keys().map(|id| id.as_str()[9..].parse::<u8>().unwrap()));
    assert_eq!(blamed("Error: Bad\n  on instance-2.tf.json line 3\nIt uses a.instance-1"), [2]);
    assert_eq!(
        blamed("Error: Gone\n  on instance-9.tf.json line 3\nNo \"instance-1\"\n\nError: No hashicorp/nimbus: x"),
        [1, 3]
    );
    assert!(blamed("Error: Bad\n  on main.tf line 1").is_empty());
}

#[test]
fn repeated_keys_are_refused_and_computed_list_tags_are_left_whole() {
    assert!(Spec::decode(br#"{"a": [{"b": 1.5, "b": null}]}"#).unwrap_err().message.contains("twice"));
    assert!(Spec::decode(br#"{"a": [{"b": 1.5}, {"b": -1}], "b": true}"#).is_ok());
    let tags = json!(["${a ? 1 : 2}", "${a ? 1 : 3}"]);
    assert_eq!(body("softlayer_virtual_guest", json!({ "tags": tags }), json!({}))["tags"], tags);
}
