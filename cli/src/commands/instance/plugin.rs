//! The methods of InfraKit's instance plugin, over JSON-RPC 2.0.

use furrow_api::op;
use furrow_shared::engine::tfstate::Tags;
use furrow_shared::model::{InstanceId, WorkspaceName};
use furrow_shared::specs::instance::Spec;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::home::{Home, new_job_id};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const SERVER_ERROR: i32 = -32000;

/// Each method, with its parameters and the fields of its result.
const METHODS: [(&str, &[&str], &[&str]); 5] = [
    ("Instance.DescribeInstances", &["Type", "Tags"], &["Type", "Descriptions"]),
    ("Instance.Destroy", &["Type", "Instance"], &["Type", "OK"]),
    ("Instance.Label", &["Type", "Instance", "Labels"], &["Type", "OK"]),
    ("Instance.Provision", &["Type", "Spec"], &["Type", "ID"]),
    ("Instance.Validate", &["Type", "Properties"], &["Type", "OK"]),
];

struct Failure(i32, String);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(SERVER_ERROR, format!("{:#}", error.into()))
    }
}

fn interface() -> Value {
    json!({"Name": "Instance", "Version": "0.3.0"})
}

/// The answer to `GET /info/api.json`.
pub fn information() -> Value {
    let fields = |names: &[&str]| Map::from_iter(names.iter().map(|name| (name.to_string(), Value::Null)));
    let methods = METHODS.map(|(name, parameters, result)| {
        json!({
            "Request": {"jsonrpc": "2.0", "method": name, "params": fields(parameters), "id": ""},
            "Response": {"result": fields(result), "id": ""},
        })
    });
    let mut described = interface();
    described["Methods"] = json!(methods);
    json!({"Vendor": {"Name": "furrow", "Version": env!("CARGO_PKG_VERSION")}, "Implements": [interface()], "Interfaces": [described]})
}

/// Nothing for a request without an id, which is carried out all the same.
pub async fn answer(home: &Home, workspace: &WorkspaceName, body: &[u8]) -> Option<Value> {
    let (id, result) = match serde_json::from_slice::<Map<String, Value>>(body) {
        Ok(request) => {
            let result = call(home, workspace, &request).await;
            (request.get("id").filter(|id| !id.is_null())?.clone(), result)
        }
        Err(_) => (Value::Null, Err(Failure(PARSE_ERROR, "the request is not a JSON object".into()))),
    };
    Some(match result {
        Ok(result) => json!({"jsonrpc": "2.0", "result": result, "id": id}),
        Err(Failure(code, message)) => json!({"jsonrpc": "2.0", "error": {"code": code, "message": message}, "id": id}),
    })
}

/// Its names match in any letter case, as they do in Go. No value is quoted in an error.
struct Parameters<'a>(Option<&'a Map<String, Value>>);

impl Parameters<'_> {
    fn get<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, Failure> {
        let found =
            self.0.into_iter().flatten().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null());
        let wrong = |_| Failure(INVALID_REQUEST, format!("`{name}` in `params` has the wrong type"));
        found.map_or_else(|| Ok(T::default()), |(_, value)| T::deserialize(value).map_err(wrong))
    }

    fn instance(&self) -> Result<InstanceId, Failure> {
        Ok(self.get::<String>("Instance")?.parse()?)
    }
}

async fn call(home: &Home, workspace: &WorkspaceName, request: &Map<String, Value>) -> Result<Value, Failure> {
    if request.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return Err(Failure(INVALID_REQUEST, "`jsonrpc` must be \"2.0\"".into()));
    }
    let method = request.get("method").and_then(Value::as_str).unwrap_or_default();
    if method != "Handshake.Implements" && !METHODS.iter().any(|(name, ..)| *name == method) {
        return Err(Failure(SERVER_ERROR, format!("there is no method {method:?}; /info/api.json lists them")));
    }
    let parameters = Parameters(match request.get("params") {
        None | Some(Value::Null) => None,
        Some(Value::Object(fields)) => Some(fields),
        Some(Value::Array(items)) if let [Value::Object(fields)] = &items[..] => Some(fields),
        Some(_) => return Err(Failure(INVALID_REQUEST, "`params` must be an object, or a list of one".into())),
    });
    match parameters.get::<String>("Type")? {
        _ if method == "Handshake.Implements" => return Ok(json!({"APIs": [interface()]})),
        other if !other.is_empty() => return Err(Failure(SERVER_ERROR, format!("no-plugin:{other}"))),
        _ => {}
    }
    let (workspace, id) = (workspace.clone(), new_job_id());
    match method {
        "Instance.Validate" => {
            let properties = Some(parameters.get::<Value>("Properties")?).filter(|given| !given.is_null());
            Spec::parse(&json!({"Properties": properties.unwrap_or(json!({}))}))?;
            return Ok(json!({"Type": "", "OK": true}));
        }
        "Instance.DescribeInstances" => {
            let wanted: Tags = parameters.get("Tags")?;
            let all = super::list(home, &workspace, None, None).await?.into_iter();
            let found = all.filter(|each| wanted.iter().all(|(key, value)| each.tags.get(key) == Some(value)));
            let found = found.map(|each| json!({"ID": each.id, "LogicalID": each.logical_id, "Tags": each.tags}));
            return Ok(json!({"Type": "", "Descriptions": Vec::from_iter(found)}));
        }
        "Instance.Provision" => {
            let command = op::Provision { workspace, spec: parameters.get::<Map<_, _>>("Spec")?.into(), id };
            return Ok(json!({"Type": "", "ID": home.call(command).await?.instance}));
        }
        "Instance.Label" => {
            home.call(op::Label { workspace, labels: parameters.get("Labels")?, instance: parameters.instance()?, id })
                .await?
        }
        _ => home.call(op::DestroyInstance { workspace, instance: parameters.instance()?, id }).await?,
    };
    Ok(json!({"Type": "", "OK": true}))
}
