//! Holds the JSON Schemas in `schemas/` and the parsers to the same keys, defaults and examples.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::job::{Action, Job, Message};
use crate::options::Options;
use crate::parameters::{self, Parameters};
use crate::request::{self, Request};
use crate::run::{Mode, Phase};
use crate::settings::Settings;

fn read(path: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn assert_keys<'a>(schema: &str, pointer: &str, expected: impl IntoIterator<Item = &'a str>) {
    let whole = read(&format!("schemas/{schema}.schema.json"));
    let object = whole.pointer(pointer).unwrap();
    let keys: BTreeSet<_> = object["properties"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(keys, expected.into_iter().collect(), "the keys of {schema}.schema.json{pointer}, and the parser's");
    assert_eq!(object["additionalProperties"], false);
}

#[test]
fn each_schema_has_the_keys_of_its_parser() {
    assert_keys("furrow", "", parameters::KEYS);
    assert_keys("request", "", request::KEYS.into_iter().chain(Options::KEYS).chain(parameters::KEYS));
    assert_keys("request", "/properties/source", request::SOURCE_KEYS);
    assert_keys("settings", "", Settings::KEYS.iter().copied());
    let planning = ["plan", "provision", "label", "destroy_instance"].map(|action| (action, Phase::Plan, action));
    for (action, phase, definition) in planning.into_iter().chain([("apply", Phase::Apply, "verdict")]) {
        let pointer = &format!("/$defs/{definition}");
        let Message::Malformed(job) = Message::parse(&json!({"action": action, "zzz": 0}).to_string(), phase) else {
            panic!("an unknown field was accepted");
        };
        assert_keys("job", pointer, job.reason.split_once("the fields are ").unwrap().1.split(", "));
    }
}

#[test]
fn the_defaults_of_settings_are_the_real_ones() {
    let real = json!(Settings::default());
    for (key, property) in read("schemas/settings.schema.json")["properties"].as_object().unwrap() {
        assert!(property.get("default").is_none_or(|default| *default == real[key]), "{key}");
    }
}

fn is_accepted(schema: &str, text: &str) -> bool {
    match schema {
        "furrow" => Parameters::parse(text.as_bytes()).is_ok(),
        "request" => Request::parse(text.as_bytes()).is_ok(),
        "settings" => super::flat_pairs(text.as_bytes())
            .is_ok_and(|pairs| pairs.iter().all(|(key, text)| Settings::default().set(key, text).is_ok())),
        _ => [Phase::Plan, Phase::Apply].into_iter().any(|phase| match Message::parse(text, phase) {
            // These two are refused when the job is submitted.
            Message::Job(Job { action: Action::Plan { release, mode, options }, .. }) => {
                options.check(mode).is_ok()
                    && (options.destroys(mode) || options.refresh_only || release.is_some() != (mode == Mode::Drift))
            }
            other => matches!(other, Message::Job(_)),
        }),
    }
}

/// `tests/test_schemas.py` gives the same examples to the schemas.
#[test]
fn the_parsers_agree_with_the_examples() {
    for (schema, examples) in read("tests/schema_examples.json").as_object().unwrap() {
        for verdict in ["good", "bad"] {
            for example in examples[verdict].as_array().unwrap() {
                assert_eq!(is_accepted(schema, &example.to_string()), verdict == "good", "{schema}: {example}");
            }
        }
    }
}
