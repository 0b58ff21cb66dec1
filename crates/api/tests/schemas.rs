//! Generates the files in `schemas/` from the types, and fails if one differs. `make schemas` writes them.

use std::path::PathBuf;

use furrow_api::Route;
use furrow_shared::formats::document::flat_pairs;
use furrow_shared::model::{Action, Job, Message, Mode, Phase, Settings};
use furrow_shared::specs::parameters::Parameters;
use furrow_shared::specs::project::{self, Entry};
use furrow_shared::specs::request::Request;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

fn read(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).expect(name)).expect(name)
}

fn assert_stored(name: &str, generated: &Value) {
    let name = format!("schemas/{name}");
    if std::env::var_os("FURROW_WRITE_SCHEMAS").is_some() {
        std::fs::write(path(&name), format!("{generated:#}\n")).expect(&name);
    }
    assert!(read(&name) == *generated, "{name} is out of date; run `make schemas`");
}

/// Widens a property to what its reader takes besides: null and, in a file that people type, one item for a list, any
/// scalar for a text in a map, and a time such as `6h` for seconds.
fn widen(property: &mut Value, is_optional: bool, is_typed: bool) {
    let takes_null = property["type"].as_array().is_some_and(|types| types.contains(&json!("null")));
    let mut others = Vec::from_iter((is_optional && !takes_null).then(|| json!({"type": "null"})));
    if is_typed && property["type"] == "array" {
        others.push(property["items"].clone());
    }
    if is_typed && property["additionalProperties"] == json!({"type": "string"}) {
        property["additionalProperties"]["type"] = json!(["string", "number", "boolean", "null"]);
    }
    if property["format"] == "seconds" {
        others.push(json!({"type": "string", "pattern": "^([0-9]+|([0-9.]+ *[A-Za-z]+ *)+)$"}));
    }
    let Some(own) = property.as_object_mut() else { return };
    own.remove("format");
    if !others.is_empty() {
        let mut wider = Map::from_iter(["description", "default"].into_iter().filter_map(|key| own.remove_entry(key)));
        others.insert(0, property.take());
        wider.insert("anyOf".into(), others.into());
        *property = wider.into();
    }
}

fn file_schema<T: JsonSchema>(is_typed: bool) -> Value {
    let widen_all = move |schema: &mut Schema| {
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        for (key, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            widen(property, !required.contains(&json!(key)), is_typed);
        }
    };
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(widen_all)).into_generator().into_root_schema_for::<T>().into()
}

/// A destroy replaces nothing.
fn destroys_and_replaces() -> Value {
    let replace = json!({"type": ["array", "string"], "minItems": 1});
    json!({"required": ["mode", "replace"], "properties": {"mode": {"const": "destroy"}, "replace": replace}})
}

#[test]
fn furrow_yaml() {
    let mut schema = file_schema::<Parameters>(true);
    schema["type"] = json!(["object", "null"]);
    let mut entry = file_schema::<Entry>(true);
    entry.as_object_mut().unwrap().remove("$schema");
    entry["properties"]["directory"] =
        json!({"description": "The configuration directory, from this file's folder.", "type": "string"});
    let description = "The repository's workspaces. A file that lists them has no other key.";
    schema["properties"]["workspaces"] = json!({"description": description, "type": "array", "items": entry});
    schema["dependentSchemas"] = json!({"workspaces": {"maxProperties": 1}});
    assert_stored("furrow.schema.json", &schema);
}

#[test]
fn request() {
    let mut schema = file_schema::<Request>(true);
    schema["properties"]["$schema"] = json!({"type": "string"});
    schema["properties"]["version"] = json!({"const": 1});
    schema["properties"]["overlay"]["anyOf"][0]["additionalProperties"] = json!({"type": "string"});
    let directory = schema["properties"]["directory"].clone();
    for source in schema["properties"]["source"]["anyOf"].as_array_mut().unwrap() {
        source["properties"]["directory"] = directory.clone();
    }
    schema["not"] = destroys_and_replaces();
    assert_stored("request.schema.json", &schema);
}

#[test]
fn settings() {
    let mut schema = file_schema::<Settings>(true);
    schema["title"] = "furrow workspace settings".into();
    schema["additionalProperties"] = false.into();
    let roles = "^[, ]*(arn:[^:]*:iam::[0-9]{12}:role/[^, ]*([, ]+|$))*$";
    schema["properties"]["allowed_roles"]["anyOf"][2]["pattern"] = roles.into();
    // A value may be a list or a map.
    schema["properties"]["var"]["anyOf"][0]["additionalProperties"] = true.into();
    for (key, pattern) in [("env", "^[A-Za-z_][A-Za-z0-9_]*$"), ("var", "^[A-Za-z_][A-Za-z0-9_-]*$")] {
        schema["properties"][key]["propertyNames"] = json!({ "pattern": pattern });
    }
    schema["properties"]["backend_config"]["anyOf"][0]["additionalProperties"] = true.into();
    for setting in schema["properties"].as_object_mut().unwrap().values_mut() {
        let description = setting.as_object_mut().unwrap().remove("description");
        *setting = json!({"description": description, "anyOf": [setting, {"const": ""}]});
    }
    schema["properties"]["$schema"] = json!({"type": "string"});
    schema["patternProperties"] = json!({"^(env|var|backend_config)\\..": true});
    schema["type"] = json!(["object", "null"]);
    assert_stored("settings.schema.json", &schema);
}

#[test]
fn job() {
    let mut schema = file_schema::<Job>(false);
    schema["properties"]["version"] = json!({"enum": [1, null]});
    schema["not"] = destroys_and_replaces();
    let is = |key: &str, value: Value| json!({"required": [key], "properties": {key: {"const": value}}});
    let nothing = json!({"maxItems": 0});
    schema["if"] = is("action", json!("plan"));
    schema["then"] = json!({
        "if": is("mode", json!("drift")),
        "then": {"properties": {"release": {"type": "null"}, "target": nothing, "replace": nothing}},
        "else": {"anyOf": [
            {"required": ["release"], "properties": {"release": {"type": "string"}}},
            is("mode", json!("destroy")), is("destroy", json!(true)), is("refresh_only", json!(true)),
        ]},
    });
    assert_stored("job.schema.json", &schema);
}

fn is_accepted(schema: &str, text: &str) -> bool {
    match schema {
        "furrow" if project::is_project_file(text.as_bytes()) => project::parse(text.as_bytes()).is_ok(),
        "furrow" => Parameters::parse(text.as_bytes()).is_ok(),
        "request" => Request::parse(text.as_bytes()).is_ok(),
        "settings" => flat_pairs(text.as_bytes())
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

/// `test_schemas.py` gives the same examples to the schemas.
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

#[test]
fn the_parser_of_requests_knows_each_key_of_their_schema() {
    let is_unknown = |key: &str| {
        Request::parse(format!("{key}: null").as_bytes()).is_err_and(|why| why.to_string().contains("unknown key"))
    };
    assert!(is_unknown("zzz"));
    assert_eq!(
        file_schema::<Request>(true)["properties"].as_object().unwrap().keys().find(|key| is_unknown(key)),
        None
    );
}

fn json_body(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let mut request = Value::from((route.request)(generator));
    let roles = Vec::from_iter(route.roles.iter().map(|role| format!("{role:?}").to_lowercase()));
    let mut operation = json!({
        "operationId": route.name,
        "description": route.description.trim(),
        "x-least-policies": roles,
        "responses": {
            "200": {"description": "The answer.", "content": json_body((route.answer)(generator).into())},
            "4XX": {"$ref": "#/components/responses/Failure"},
            "503": {"$ref": "#/components/responses/Failure"},
        },
    });
    if route.method == "POST" {
        operation["requestBody"] = json!({"required": true, "content": json_body(request)});
        return operation;
    }
    if let Some(name) = request["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        request = generator.definitions()[name].clone();
    }
    let is_required = |name: &str| request["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
    let parameter = |(name, schema): (&String, &Value)| {
        // A query has no way to say null.
        let mut schema = schema.get("anyOf").map_or(schema, |choices| &choices[0]).clone();
        if let Some(first) = schema.get("type").and_then(|types| types.get(0)).cloned() {
            schema["type"] = first;
        }
        json!({"name": name, "in": "query", "required": is_required(name), "schema": schema})
    };
    operation["parameters"] = request["properties"].as_object().into_iter().flatten().map(parameter).collect();
    operation
}

#[test]
fn openapi() {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let paths = Map::from_iter(furrow_api::routes().map(|route| {
        let method = route.method.as_str().to_lowercase();
        (format!("/v1/{}", route.name), json!({ method: operation(route, &mut generator) }))
    }));
    let error = json!({
        "type": "object",
        "required": ["code", "message"],
        "properties": {
            "code": {"enum": ["invalid", "forbidden", "not_found", "conflict", "taken", "unavailable"]},
            "message": {"type": "string"},
        },
    });
    let failure = json!({"anyOf": [
        {"type": "object", "required": ["error"], "properties": {"error": error}},
        {"description": "API Gateway's own refusal.", "type": "object", "required": ["message"]},
    ]});
    let signature =
        json!({"type": "apiKey", "name": "Authorization", "in": "header", "x-amazon-apigateway-authtype": "awsSigv4"});
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "furrow", "version": "1", "description": "The API at a stack's `ApiUrl`. Each path is also served below `/member`, where grants decide. See docs/api.md."},
        "security": [{"sigv4": []}],
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "responses": {"Failure": {"description": "Why it was not done.", "content": json_body(failure)}},
            "securitySchemes": {"sigv4": signature},
        },
    });
    assert_stored("openapi.json", &document);
}
