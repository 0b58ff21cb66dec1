//! Outputs. Only an administrator gets the sensitive ones.

use axum::response::Response;
use furrow_ledger::{Error, Ledger, Result, layout};
use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::{Output, Outputs, State};
use furrow_shared::model::{Role, StateVersion, WorkspaceName};
use furrow_shared::refusal::Refusal;
use serde_json::{Value, json};

use super::document::{list, one, resource};
use super::states::{find, id_of, read};
use super::visit::Visit;

/// An encrypted state has none that furrow can read.
pub async fn redacted(ledger: &Ledger, name: &WorkspaceName, state: Option<&StateVersion>) -> Result<Outputs> {
    let Some(state) = state.filter(|state| !state.is_encrypted()) else { return Ok(Outputs::new()) };
    let key = layout::outputs(name, &state.sha256);
    serde_json::from_slice(&ledger.views().required(&key).await?)
        .map_err(|error| Error::Damaged(format!("{key} is damaged: {error}")))
}

/// An output's name may hold any letter, and an id may not.
fn mark(name: &str) -> String {
    sha256(name.as_bytes())[..16].to_owned()
}

fn describe(state_id: &str, name: &str, Output { sensitive, r#type, value }: &Output) -> Value {
    let kind = match value {
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        _ => r#type.as_str().unwrap_or("object"),
    };
    let attributes =
        json!({"name": name, "sensitive": sensitive, "value": value, "type": kind, "detailed-type": r#type});
    resource("state-version-outputs", format!("{}-{state_id}", mark(name)), attributes)
}

/// An engine fetches each sensitive one that is listed, and fails on a refusal. A stand-in could be taken for the value,
/// so they are left out for those who may not read them.
pub async fn current(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let workspace = visit.workspace(spelling, Role::Reader).await?;
    let (name, Some(state)) = (&workspace.name, &workspace.state) else { return Ok(list(Vec::new())) };
    if state.is_encrypted() {
        // For want of a type, the engine reads the state itself.
        return Ok(list(vec![resource("state-version-outputs", id_of(name, state), json!({"name": "(encrypted)"}))]));
    }
    let mut outputs = redacted(visit.ledger(), name, Some(state)).await?;
    outputs.retain(|_, output| !output.sensitive || visit.has(Role::Administrator, name));
    Ok(list(outputs.iter().map(|(key, output)| describe(&id_of(name, state), key, output)).collect()))
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let (wanted, state_id) = id.split_once('-').unwrap_or_default();
    let (name, state) = find(visit, state_id).await?;
    let found = redacted(visit.ledger(), &name, Some(&state)).await?.into_iter().find(|(key, _)| mark(key) == wanted);
    let (key, mut output) = found.ok_or_else(|| Refusal::not_found("there is no such output"))?;
    if output.sensitive {
        let contents = State::parse(&read(visit, &name, &state).await?).ok().and_then(|state| state.contents);
        output = Output { sensitive: true, ..contents.and_then(|mut all| all.outputs.remove(&key)).unwrap_or(output) };
    }
    Ok(one(describe(state_id, &key, &output)))
}
