//! What S3's signed links are to a stack: one transfer of one object, for a few minutes, with no token.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use furrow_door::Fields;
use furrow_ledger::Ledger;
use furrow_shared::Timestamp;
use furrow_shared::digest::DigestKey;
use furrow_shared::limits::UNPACKED_BYTES;
use furrow_store::embedded::Linker;
use furrow_store::{Bucket, Transfer};
use subtle::ConstantTimeEq;

const PATH: &str = "/transfer";
const LIFE: Duration = Duration::from_secs(15 * 60);

/// What a link allows, and until when.
type Terms = (Bucket, String, Transfer, Timestamp);

/// Its key is this process's own, so no link outlasts it.
#[derive(Clone)]
pub struct Transfers(DigestKey);

impl Transfers {
    pub fn new() -> Self {
        Self(DigestKey([(); 2].map(|()| uuid::Uuid::new_v4().to_string()).concat()))
    }

    pub fn linker(&self) -> Linker {
        let key = self.0.clone();
        Arc::new(move |bucket, name, transfer| {
            let terms = serde_json::json!((bucket, name, transfer, Timestamp::now() + LIFE)).to_string();
            format!("{PATH}?{}", Fields::encode(&[(&key.digest(PATH, &terms), &terms)]))
        })
    }

    fn terms(&self, query: &str) -> Option<Terms> {
        let (signature, terms) = form_urlencoded::parse(query.as_bytes()).next()?;
        let is_genuine = self.0.digest(PATH, &terms).as_bytes().ct_eq(signature.as_bytes()).into();
        serde_json::from_str(&terms).ok().filter(|(.., end): &Terms| is_genuine && Timestamp::now() < *end)
    }

    pub fn router(self, ledger: Ledger) -> Router {
        Router::new().route(PATH, any(async move |request| self.answer(&ledger, request).await))
    }

    async fn answer(&self, ledger: &Ledger, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let done = match (request.method, self.terms(request.uri.query().unwrap_or_default())) {
            (Method::GET, Some((bucket, key, Transfer::Get, _))) => {
                ledger.objects().get(bucket, &key).await.map(|found| found.ok_or(StatusCode::GONE).into_response())
            }
            (Method::PUT, Some((bucket, key, Transfer::Put, _))) => match to_bytes(body, UNPACKED_BYTES as usize).await
            {
                Ok(bytes) => ledger.objects().put(bucket, &key, bytes.into()).await.map(IntoResponse::into_response),
                Err(_) => {
                    return (StatusCode::PAYLOAD_TOO_LARGE, "the body must be whole, and within 1 GiB").into_response();
                }
            },
            _ => return (StatusCode::FORBIDDEN, "this link is wrong or has expired; ask for another").into_response(),
        };
        done.unwrap_or_else(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response())
    }
}
