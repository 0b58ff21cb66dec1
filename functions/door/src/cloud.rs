//! The part of HCP Terraform's API that `cloud` and `backend "remote"` use, over furrow's own runs and rules.

mod configurations;
mod document;
mod logs;
mod outputs;
mod plans;
mod runs;
mod standing;
mod states;
mod uploads;
mod visit;
mod workspaces;

use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{any, get};
use furrow_api::{Service, apart};
use furrow_ledger::Result;
use furrow_shared::digest::sha256;
use furrow_shared::limits::STATE_BYTES;
use furrow_shared::model::Phase;
use furrow_shared::refusal::Refusal;
use serde_json::{Value, json};

use self::document::{Document, error, failure, list, one, resource};
use self::logs::Logs;
use self::visit::Visit;
pub(crate) use self::visit::run_in;
use crate::door::{Door, NO_TOKEN, not_admitted};
use crate::fields::Fields;

const PREFIX: &str = "/api/v2/";

pub fn is_for_engines(path: &str) -> bool {
    path.starts_with(PREFIX) || path.starts_with(logs::PREFIX)
}

pub(crate) fn router(door: &Arc<Door>) -> Router {
    let (api, readers, logs) = (door.clone(), door.clone(), Arc::new(Logs::default()));
    let late = || error(StatusCode::SERVICE_UNAVAILABLE, "the call ended early; send it again");
    let answer = async move |request| apart(async move || answer(&api, request).await).await.unwrap_or_else(late);
    let read = async move |request: Request| {
        let uri = request.uri().clone();
        apart(async move || logs.read(&readers, &uri).await).await.unwrap_or_else(late)
    };
    Router::new()
        .route(
            &format!("{PREFIX}ping"),
            get((StatusCode::NO_CONTENT, [("TFP-API-Version", "2.6"), ("TFP-AppName", "furrow")])),
        )
        .route(&format!("{PREFIX}{{*rest}}"), any(answer))
        .route(&format!("{}{{*rest}}", logs::PREFIX), get(read))
}

async fn answer(door: &Door, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let token = match door.bearer(&request.headers).await {
        Ok(Some(token)) => token,
        Ok(None) => return error(StatusCode::UNAUTHORIZED, NO_TOKEN),
        Err(refusal @ furrow_ledger::Error::Refused(_)) => return failure(refusal),
        Err(failed) => return not_admitted(&failed),
    };
    // The call that saves a state has all its outputs.
    let most = if request.uri.path().ends_with("/state-versions") { STATE_BYTES as usize } else { Door::BODY_BYTES };
    let Ok(body) = to_bytes(body, most).await else {
        return error(StatusCode::PAYLOAD_TOO_LARGE, &format!("the body must be whole, and within {most} bytes"));
    };
    let work = async {
        let rights = door.ledger.access().rights(&token.principal(), true).await?;
        let (query, body) = (Fields::parse(request.uri.query()), Document::parse(&body)?);
        let visit = Visit { door, rights, token: token.own.id, headers: &request.headers, query, body };
        let path = Vec::from_iter(request.uri.path().trim_start_matches(PREFIX).trim_end_matches('/').split('/'));
        dispatch(&visit, request.method.as_str(), &path).await
    };
    Box::pin(work).await.unwrap_or_else(failure)
}

async fn dispatch(visit: &Visit<'_>, method: &str, path: &[&str]) -> Result<Response> {
    let id = workspaces::name_in;
    Ok(match (method, path) {
        ("GET", ["account", "details"]) => {
            let who = &visit.rights.who;
            one(resource("users", who.id(), json!({"username": who.lasting_name()})))
        }
        ("GET", ["organizations", name]) => one(resource("organizations", name, json!({ "name": name }))),
        ("GET", ["organizations", name, "entitlement-set"]) => {
            one(resource("entitlement-sets", name, json!({"operations": true, "state-storage": true})))
        }
        ("GET", ["organizations", _, "projects"]) => list(Vec::from_iter(project(visit.query.get("filter[names]")))),
        ("GET", ["organizations", _, "runs", "queue"]) => list(Vec::new()),
        ("GET", ["organizations", organization, "workspaces"]) => workspaces::search(visit, organization).await?,
        ("POST", ["organizations", organization, "workspaces"]) => workspaces::create(visit, organization).await?,
        ("GET", ["organizations", organization, "workspaces", name]) => {
            workspaces::show(visit, organization, name).await?
        }
        ("PATCH", ["organizations", _, "workspaces", name]) => workspaces::update(visit, name).await?,
        ("DELETE", ["organizations", _, "workspaces", name]) => workspaces::delete(visit, name).await?,
        (_, ["workspaces", workspace, rest @ ..]) => of_workspace(visit, method, id(workspace), rest).await?,
        ("GET", ["configuration-versions", id]) => configurations::show(visit, id).await?,
        ("POST", ["runs"]) => runs::create(visit).await?,
        ("GET", ["runs", id]) => runs::show(visit, id).await?,
        ("GET", ["runs", id, "run-events"]) => visit.run(id).await.map(|_| list(Vec::new()))?,
        ("POST", ["runs", id, "actions", "apply"]) => runs::confirm(visit, id).await?,
        ("POST", ["runs", id, "actions", "discard"]) => runs::discard(visit, id).await?,
        ("POST", ["runs", id, "actions", action @ ("cancel" | "force-cancel")]) => {
            runs::cancel(visit, id, action).await?
        }
        ("GET", ["plans", id]) => plans::show(visit, id, Phase::Plan).await?,
        ("GET", ["applies", id]) => plans::show(visit, id, Phase::Apply).await?,
        ("GET", ["plans", id, "json-output"]) => plans::json(visit, id).await?,
        ("GET", ["plans", id, "json-output-redacted"]) => plans::for_display(visit, id).await?,
        ("GET", ["state-versions", id]) => states::show(visit, id).await?,
        ("GET", ["state-versions", id, "download"]) => states::download(visit, id).await?,
        ("GET", ["state-version-outputs", id]) => outputs::show(visit, id).await?,
        _ => return Err(unknown().into()),
    })
}

async fn of_workspace(visit: &Visit<'_>, method: &str, name: &str, path: &[&str]) -> Result<Response> {
    match (method, path) {
        ("GET", []) => workspaces::show(visit, workspaces::ANY_ORGANIZATION, name).await,
        ("PATCH", []) => workspaces::update(visit, name).await,
        ("DELETE", []) => workspaces::delete(visit, name).await,
        ("POST", ["relationships", "tags"]) | ("PATCH", ["tag-bindings"]) => workspaces::add_tags(visit, name).await,
        ("GET", ["tag-bindings" | "effective-tag-bindings"]) => workspaces::tag_bindings(visit, name, path[0]).await,
        ("GET", ["vars" | "all-vars"]) => workspaces::variables(visit, name).await,
        ("POST", ["actions", "lock"]) => states::lock(visit, name).await,
        ("POST", ["actions", action @ ("unlock" | "force-unlock")]) => {
            states::unlock(visit, name, *action != "unlock").await
        }
        ("POST", ["configuration-versions"]) => configurations::create(visit, name).await,
        ("GET", ["runs"]) => runs::of_workspace(visit, name).await,
        ("GET", ["current-state-version"]) => states::current(visit, name).await,
        ("POST", ["state-versions"]) => states::create(visit, name).await,
        ("GET", ["current-state-version-outputs"]) => outputs::current(visit, name).await,
        _ => Err(unknown().into()),
    }
}

fn unknown() -> Refusal {
    Refusal::not_found("furrow serves only the part of this API that the engines use, and not this route")
}

/// furrow has no projects, so every name is one, and each has all the workspaces.
fn project(name: &str) -> Option<Value> {
    (!name.is_empty())
        .then(|| resource("projects", format!("prj-{}", &sha256(name.as_bytes())[..16]), json!({ "name": name })))
}
