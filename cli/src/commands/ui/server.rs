//! The dashboard's HTTP: the gate, then a file or a call.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_shared::refusal::Refusal;
use serde_json::{Value, json};

use super::assets;
use super::calls::Call;
use super::gate::Gate;
use crate::relay::{Relay, json_response};

const BODY_BYTES: usize = 4 << 10;
/// With Trusted Types and no policy, the browser refuses to turn any text into markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

type Errands = Relay<Call, Result<Value>>;

pub fn router(gate: Gate, errands: Errands) -> Router {
    let (gate, errands) = (Arc::new(gate), Arc::new(errands));
    Router::new().fallback(async move |request: Request| (HEADERS, respond(&gate, &errands, request).await))
}

async fn respond(gate: &Gate, errands: &Errands, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let path = match gate.admit(&request) {
        Ok(path) => path,
        Err(reason) => return failure(StatusCode::FORBIDDEN, reason),
    };
    if let Some(name) = path.strip_prefix("api/") {
        return match call(errands, name, &request, body).await {
            Ok(answer) => json_response(StatusCode::OK, &answer),
            Err(error) if error.is::<Refusal>() => failure(StatusCode::BAD_REQUEST, &error.to_string()),
            Err(error) => failure(StatusCode::BAD_GATEWAY, &format!("{error:#}")),
        };
    }
    match assets::find(path).filter(|_| request.method == Method::GET) {
        Some((content_type, text)) => ([(header::CONTENT_TYPE, content_type)], text).into_response(),
        None => failure(StatusCode::NOT_FOUND, "the dashboard has no such file"),
    }
}

async fn call(errands: &Errands, name: &str, request: &Parts, body: Body) -> Result<Value> {
    let call = match request.method {
        Method::GET => Call::read(name, request.uri.query().unwrap_or_default())?,
        Method::POST => {
            let too_long = |_| Refusal::invalid(format!("the body must be whole, and within {BODY_BYTES} bytes"));
            Call::decide(name, &to_bytes(body, BODY_BYTES).await.map_err(too_long)?)?
        }
        _ => return Err(Refusal::invalid("the dashboard takes only GET and POST").into()),
    };
    errands.ask(call).await.context("furrow ui is stopping")?
}

fn failure(status: StatusCode, message: &str) -> Response {
    json_response(status, &json!({"error": {"message": message}}))
}
