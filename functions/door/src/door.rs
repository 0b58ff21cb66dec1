//! One home as the front door serves it, and who a request is from.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use furrow_api::{Call, Service, apart, json_response};
use furrow_control::Controller;
use furrow_describe::Describer;
use furrow_ledger::{Error, Ledger, Result};
use furrow_shared::model::{Hidden, Principal, Renewal, Site, Token, TokenKind};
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
        self.confirm(self.ledger.tokens().authenticate(secret.trim(), TokenKind::Api).await?).await
    }

    /// A token of someone who has signed in holds only while the provider vouches for them.
    pub(crate) async fn confirm(&self, token: Option<Token>) -> Result<Option<Token>> {
        let Some(token) = token else { return Ok(None) };
        let (ledger, provider, person) = (self.ledger.clone(), self.provider.clone(), token.maker.name.clone());
        let ask = async move |client: &str, refresh_token: Hidden| {
            let renewal = match &provider {
                Some(provider) if provider.registration() == client => provider.renew(refresh_token).await,
                _ => Renewal::unanswered("furrow no longer has the issuer and the client id of that sign-in"),
            };
            if let Renewal::Stands(Err(why), _) = &renewal {
                tracing::warn!(person, why, "a sign-in could not be confirmed");
            }
            renewal
        };
        let cut_short = || Err(Error::Damaged("the check of a sign-in ended early".into()));
        apart(async move || ledger.sign_ins().confirm(token, ask).await).await.unwrap_or_else(cut_short)
    }
}

pub(crate) fn refusal(status: StatusCode, message: &str) -> Response {
    json_response(status, &json!({"error": {"code": "forbidden", "message": message}}))
}

/// The cause of an outage is none of a stranger's business.
pub(crate) fn not_admitted(error: &Error) -> Response {
    if let Error::Refused(refused) = error {
        return refusal(StatusCode::FORBIDDEN, &refused.message);
    }
    tracing::error!(%error, "request failed");
    let error = json!({"code": "unavailable", "message": "furrow cannot reach its storage; try again"});
    json_response(StatusCode::SERVICE_UNAVAILABLE, &json!({ "error": error }))
}
