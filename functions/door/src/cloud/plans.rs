//! The two halves of a run, and a saved plan as `show` asks for it.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_api::json_response;
use furrow_ledger::Result;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Phase, Run, Status, Workspace};
use furrow_shared::refusal::Refusal;
use serde_json::{Value, json};

use super::document::{one, resource};
use super::logs;
use super::standing::Standing;
use super::visit::{Client, Visit, id_of};

/// Lambda answers with 6 MB at most, and escapes the quotes of a JSON text.
const JSON_BYTES: usize = 4 << 20;

pub async fn describe(visit: &Visit<'_>, run: &Run, workspace: &Workspace, phase: Phase) -> Result<Value> {
    let (standing, changes) = (Standing::of(run, workspace, visit.ledger().now()), run.changes.unwrap_or_default());
    let (kind, status) = if phase == Phase::Plan { ("plans", standing.plan) } else { ("applies", standing.apply) };
    let attributes = json!({
        "status": status,
        "has-changes": standing.has_changes,
        "resource-additions": changes.add,
        "resource-changes": changes.change,
        "resource-destructions": changes.destroy,
        "log-read-url": visit.url(&logs::path(visit.ledger(), &visit.token, &run.id, phase).await?),
    });
    Ok(resource(kind, id_of(&run.id), attributes))
}

pub async fn show(visit: &Visit<'_>, id: &str, phase: Phase) -> Result<Response> {
    let (run, workspace) = visit.run(id).await?;
    // The engine would wait for an apply that nobody has asked for.
    if phase == Phase::Apply && run.status == Status::Planned && visit.client() != Client::Other {
        let unasked = "with -auto-approve the engine sends no approval of a saved plan; apply it without that flag";
        let why = Standing::of(&run, &workspace, visit.ledger().now()).obstacle.unwrap_or(unasked.to_owned());
        return Err(Refusal::conflict(format!("Run {} was not applied: {why}", run.id)).into());
    }
    describe(visit, &run, &workspace, phase).await.map(one)
}

async fn masked(visit: &Visit<'_>, run: &Run) -> Result<String> {
    match visit.ledger().views().plan_json_page(run, 0, JSON_BYTES).await? {
        (text, None) => Ok(text),
        _ => Err(Refusal::invalid(format!("that plan is over 4 MiB; `furrow run show {}` has it", run.id)).into()),
    }
}

pub async fn json(visit: &Visit<'_>, id: &str) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "application/json")], masked(visit, &visit.run(id).await?.0).await?).into_response())
}

pub async fn for_display(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let (run, _) = visit.run(id).await?;
    let plan = serde_json::from_str(&masked(visit, &run).await?).unwrap_or_default();
    Ok(json_response(StatusCode::OK, &displayable(plan, &visit.ledger().views().all_changes(&run).await?)))
}

/// The engine draws a plan by its providers' schemas. furrow keeps none with a plan, so each attribute is of any type.
fn displayable(mut plan: Value, changes: &[PlannedChange]) -> Value {
    let mut schemas = json!({});
    let changed: std::collections::BTreeMap<_, _> = changes.iter().map(|it| (it.address.as_str(), it)).collect();
    for section in ["resource_changes", "resource_drift"] {
        for found in plan.get_mut(section).and_then(Value::as_array_mut).into_iter().flatten() {
            let text = |name: &str| found[name].as_str().unwrap_or_default().to_owned();
            let kind = if text("mode") == "data" { "data_source_schemas" } else { "resource_schemas" };
            let block = &mut schemas[text("provider_name")][kind][text("type")]["block"];
            for side in ["before", "after", "after_unknown"] {
                for name in found["change"][side].as_object().into_iter().flat_map(|values| values.keys()) {
                    block["attributes"][name] = json!({"type": "dynamic", "optional": true});
                }
            }
            let known = changed.get(text("address").as_str()).filter(|_| section == "resource_changes");
            if let Some((change, known)) = found.get_mut("change").zip(known) {
                reveal_masked_changes(change, known);
            }
        }
    }
    json!({
        "plan_format_version": "1.1", "provider_format_version": "1.0", "provider_schemas": schemas,
        "resource_changes": plan["resource_changes"], "resource_drift": plan["resource_drift"],
        "output_changes": plan["output_changes"], "relevant_attributes": plan["relevant_attributes"],
    })
}

/// Two masks are equal, so the engine would hide a changed secret among the unchanged attributes.
fn reveal_masked_changes(change: &mut Value, known: &PlannedChange) {
    for attribute in &known.attributes {
        let name = attribute.path.split(['.', '[']).next().unwrap_or_default();
        let has_marks = ["before_sensitive", "after_sensitive"].iter().all(|marks| change[marks].is_object());
        if has_marks && !change["before"][name].is_null() && change["before"][name] == change["after"][name] {
            (change["before"][name], change["after"][name]) = (json!("before"), json!("after"));
            (change["before_sensitive"][name], change["after_sensitive"][name]) = (json!(true), json!(true));
        }
    }
}
