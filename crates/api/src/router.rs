//! The operations over HTTP, wherever they are served.

use std::sync::{Arc, LazyLock};

use axum::body::to_bytes;
use axum::extract::{Extension, Request};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, any};
use furrow_shared::model::Principal;
use furrow_shared::refusal::{Code, Failure, Refusal};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tracing::Instrument;

use crate::op::{COMMANDS, QUERIES};
use crate::table::{Call, Route};

/// The same operations as under `/v1`, for callers whose rights come from grants.
pub const MEMBER_PREFIX: &str = "/member/v1";

/// What stands behind a router.
#[allow(async_fn_in_trait, reason = "each call has a thread, so its future need not be Send")]
pub trait Service: Send + Sync + 'static {
    /// Lambda takes no larger event.
    const BODY_BYTES: usize = 6 << 20;

    /// `who` has been let in by whatever stands in front of the router.
    async fn call(&self, who: &Principal, call: Call) -> Result<Value, Failure>;
}

/// Serves each operation at `<prefix>/<name>`. Every request must have a [`Principal`] among its extensions.
pub fn router(prefix: &str, service: Arc<impl Service>) -> Router {
    let handler = async move |Extension(who): Extension<Principal>, request: Request| {
        let (status, body) = answer(service, who, request).await;
        json_response(status, &body)
    };
    Router::new().route(&format!("{prefix}/{{name}}"), any(handler))
}

async fn answer<S: Service>(service: Arc<S>, who: Principal, request: Request) -> (StatusCode, Value) {
    let by_grants = request.uri().path().starts_with(MEMBER_PREFIX);
    let call = match read(request, S::BODY_BYTES).await {
        Ok(call) => Call { by_grants, ..call },
        Err(refusal) => return outcome(Err(refusal.into())),
    };
    let workspace = call.workspace().map(|name| name.to_string());
    let span = tracing::info_span!("request", workspace, run = call.fields["run"].as_str());
    let work = async move || async { outcome(service.call(&who, call).await) }.instrument(span).await;
    apart(work)
        .await
        .unwrap_or_else(|| outcome(Err(Failure::Unavailable("the call ended early; send it again".into()))))
}

async fn read(request: Request, limit: usize) -> Result<Call, Refusal> {
    let (request, body) = request.into_parts();
    let name = request.uri.path().rsplit('/').next().unwrap_or_default();
    let is_among = |routes: &[&Route]| routes.iter().any(|route| route.name == name);
    match request.method {
        Method::GET if !is_among(COMMANDS) => {
            let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
            Call::named(QUERIES, name, pairs.map(|(name, value)| (name.into_owned(), value.into())).collect())
        }
        Method::POST if !is_among(QUERIES) => {
            let too_long = |_| Refusal::invalid(format!("the body must be whole, and within {limit} bytes"));
            let body = to_bytes(body, limit).await.map_err(too_long)?;
            let fields = if body.is_empty() { Ok(Map::new()) } else { serde_json::from_slice(&body) };
            Call::named(COMMANDS, name, fields.map_err(|_| Refusal::invalid("the body must be a JSON object"))?)
        }
        _ => Err(Refusal::invalid("a query is a GET, and an action is a POST")),
    }
}

/// Does `work` on a thread of its own, so that a caller who leaves does not cut it short. Nothing if it panicked.
pub async fn apart<T: Send + 'static>(work: impl AsyncFnOnce() -> T + Send + 'static) -> Option<T> {
    let working = WORKING.subscribe();
    let task = tokio::task::spawn_blocking(move || {
        let _until_done = working;
        Handle::current().block_on(work())
    });
    task.await.ok()
}

/// Each piece of work that is done [`apart`] holds a receiver.
static WORKING: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Waits until no work is being done [`apart`].
pub async fn finish_work() {
    WORKING.closed().await;
}

/// The status and body of an answer. A failure is `{"error": {"code", "message"}}`.
pub fn outcome(result: Result<Value, Failure>) -> (StatusCode, Value) {
    match result {
        Ok(body) => (StatusCode::OK, body),
        Err(Failure::Refused(refusal)) => {
            let status = match refusal.code {
                Code::Invalid => StatusCode::BAD_REQUEST,
                Code::Forbidden => StatusCode::FORBIDDEN,
                Code::NotFound => StatusCode::NOT_FOUND,
                Code::Conflict | Code::Taken => StatusCode::CONFLICT,
            };
            (status, json!({ "error": refusal }))
        }
        Err(Failure::Unavailable(error)) => {
            tracing::error!(error, "request failed");
            (StatusCode::SERVICE_UNAVAILABLE, json!({"error": {"code": "unavailable", "message": error}}))
        }
    }
}

pub fn json_response(status: StatusCode, value: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_operation_is_read_by_its_own_method_and_the_other_is_told_so() {
        for route in QUERIES.iter().chain(COMMANDS) {
            for method in [Method::GET, Method::POST] {
                let request = Request::builder().method(&method).uri(format!("/v1/{}", route.name));
                match read(request.body(Default::default()).unwrap(), 10).await {
                    Ok(call) => assert_eq!((call.route.name, &method), (route.name, &route.method)),
                    Err(refusal) => {
                        assert_ne!(method, route.method);
                        assert_eq!(refusal.to_string(), "a query is a GET, and an action is a POST");
                    }
                }
            }
        }
    }
}
