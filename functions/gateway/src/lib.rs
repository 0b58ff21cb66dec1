//! The routes that anyone may reach. A delivery is verified, recorded and answered, and the sync function does the rest.

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::post;
use furrow_api::{json_response, outcome};
use furrow_forge::delivery::{Delivery, is_genuine};
use furrow_ledger::{Ledger, Result};
use furrow_shared::model::{ConnectionId, HOOKS_PATH};
use furrow_shared::refusal::{Failure, Refusal};
use serde_json::{Value, json};

/// Lambda takes 6 MB, and base64 adds a third. The sweep finds what a larger one would have told.
const BODY_BYTES: usize = 4 << 20;

pub fn router(ledger: Ledger) -> Router {
    let deliver = async move |request: Request| {
        let (status, body) = answer(&ledger, request).await;
        json_response(status, &body)
    };
    Router::new().route(&format!("{HOOKS_PATH}{{connection}}"), post(deliver))
}

async fn answer(ledger: &Ledger, request: Request) -> (StatusCode, Value) {
    match outcome(receive(ledger, request).await.map_err(Failure::from)) {
        // The cause has been logged, and is none of a stranger's business.
        (status, _) if status.is_server_error() => (status, json!({"error": {"code": "unavailable"}})),
        other => other,
    }
}

async fn receive(ledger: &Ledger, request: Request) -> Result<Value> {
    // One refusal for all, so that nobody learns which repositories are connected.
    let unknown =
        || Refusal::forbidden("this is no delivery of a connected repository; `furrow repo connect` adds a webhook");
    let (repositories, (request, body)) = (ledger.repositories(), request.into_parts());
    let id: ConnectionId = request.uri.path().rsplit('/').next().unwrap_or_default().parse().map_err(|_| unknown())?;
    let too_long = |_| Refusal::invalid(format!("the body must be whole, and within {BODY_BYTES} bytes"));
    let body = to_bytes(body, BODY_BYTES).await.map_err(too_long)?;
    let connection = repositories.find(&id).await?.filter(|found| !found.is_leaving).ok_or_else(unknown)?;
    if !is_genuine(connection.forge, &request.headers, &body, &repositories.webhook_secret(&id).await?) {
        return Err(unknown().into());
    }
    let unreadable = |_| Refusal::invalid("the body is no event in JSON; connect the repository again");
    let Delivery { repository, topic } = Delivery::parse(&body).map_err(unreadable)?;
    let Some(topic) = topic else { return Ok(json!({"recorded": false})) };
    let own = connection.address.url().to_lowercase();
    if !repository.is_some_and(|name| own.ends_with(&format!("/{}", name.to_lowercase()))) {
        return Err(unknown().into());
    }
    repositories.mark_due(&id, topic).await?;
    repositories.wake(&id, false).await;
    Ok(json!({"recorded": true}))
}
