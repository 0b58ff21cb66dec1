//! One home as the front door serves it, and who a request is from.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use furrow_api::{Call, Service, json_response};
use furrow_control::Controller;
use furrow_describe::Describer;
use furrow_ledger::{Error, Ledger, Result};
use furrow_shared::model::{Principal, Site, Token, TokenKind};
use furrow_shared::refusal::Failure;
use serde_json::{Value, json};

use crate::provider::Provider;

pub(crate) const NO_TOKEN: &str =
    "the token is missing, wrong, expired or revoked; get another with `furrow login` or `furrow token create`";

pub struct Door {
    pub ledger: Ledger,
    pub site: Site,
    /// What the dashboard calls the home.
    pub label: String,
    /// `https://HOST`, as people reach it. Without it, that is whatever each request says.
    pub origin: Option<String>,
    /// Without one, nobody can sign in.
    pub provider: Option<Provider>,
}

impl Service for Door {
    async fn call(&self, who: &Principal, call: Call) -> std::result::Result<Value, Failure> {
        let (ledger, call) = (self.ledger.clone(), Call { by_grants: true, ..call });
        match call.route.method == "GET" {
            true => Describer(ledger).call(who, call).await,
            false => Controller { ledger, site: self.site.clone() }.call(who, call).await,
        }
    }
}

pub(crate) fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Door {
    /// The engines speak only HTTPS, so with no other word a proxy in front is taken to do that.
    pub(crate) fn origin(&self, headers: &HeaderMap) -> String {
        match &self.origin {
            Some(origin) => origin.trim_end_matches('/').to_owned(),
            None => format!("https://{}", text(headers, header::HOST).unwrap_or_default()),
        }
    }

    pub(crate) async fn bearer(&self, headers: &HeaderMap) -> Result<Option<Token>> {
        let given = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let secret = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, rest)| rest);
        self.ledger.tokens().authenticate(secret.trim(), TokenKind::Api).await
    }
}

pub(crate) fn refusal(status: StatusCode, message: &str) -> Response {
    json_response(status, &json!({"error": {"code": "forbidden", "message": message}}))
}

/// The cause is none of a stranger's business.
pub(crate) fn outage(error: &Error) -> Response {
    tracing::error!(%error, "request failed");
    let error = json!({"code": "unavailable", "message": "furrow cannot reach its storage; try again"});
    json_response(StatusCode::SERVICE_UNAVAILABLE, &json!({ "error": error }))
}
