//! `login`, of the engines and of furrow's own command: OAuth's code flow with PKCE, back to a port of the user's machine.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use furrow_api::json_response;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::browser::{from_elsewhere, page, to_sign_in};
use crate::door::{Door, not_admitted};
use crate::fields::Fields;

pub const DISCOVERY_PATH: &str = "/.well-known/terraform.json";
pub const CLIENT_ID: &str = "furrow-login";
const AUTHORIZE: &str = "/oauth/authorize";
const TOKEN: &str = "/oauth/token";
/// A browser holds the redirect after a form to `form-action` too.
const CONSENT_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; \
    frame-ancestors 'none'; form-action 'self' http://localhost:* http://127.0.0.1:*";

pub(crate) fn router(door: &Arc<Door>) -> Router {
    let mut services =
        json!({"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/", "tfe.v2.2": "/api/v2/", "state.v2": "/api/v2/"});
    if door.provider.is_some() {
        services["login.v1"] =
            json!({"client": CLIENT_ID, "grant_types": ["authz_code"], "authz": AUTHORIZE, "token": TOKEN});
    }
    Router::new()
        .route(DISCOVERY_PATH, get(async move || json_response(StatusCode::OK, &services)))
        .route(AUTHORIZE, get(authorize).post(authorize))
        .route(TOKEN, post(token))
        .with_state(door.clone())
}

pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// A code must not leave the machine that the browser is on.
fn is_loopback(address: &str) -> bool {
    let port = ["http://localhost:", "http://127.0.0.1:"].iter().find_map(|start| address.strip_prefix(start));
    port.and_then(|rest| rest.strip_suffix("/login")).is_some_and(|port| port.parse::<u16>().is_ok())
}

/// A GET asks the person, and the POST of its form is their answer.
async fn authorize(
    State(door): State<Arc<Door>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let asked = Fields::parse(query);
    let (back, challenge) = (asked.get("redirect_uri"), asked.get("code_challenge"));
    if !is_loopback(back) || challenge.len() != 43 || asked.get("code_challenge_method") != "S256" {
        let why = "This address is not one that a login command has made. Run that again.";
        return page(StatusCode::BAD_REQUEST, "No token was made", why, "");
    }
    if method == Method::POST && !door.is_own_page(&method, &headers) {
        return from_elsewhere();
    }
    let found = async {
        let Some(session) = door.session(&headers).await? else { return Ok(None) };
        Ok(door.ledger.sign_ins().find(&session.maker).await?.map(|sign_in| (session, sign_in)))
    };
    let (session, sign_in) = match found.await {
        Ok(Some((session, sign_in))) if method == Method::POST || sign_in.is_fresh(door.ledger.now()) => {
            (session, sign_in)
        }
        Ok(_) => return to_sign_in(&format!("{AUTHORIZE}?{}", uri.query().unwrap_or_default())),
        Err(error) => return not_admitted(&error),
    };
    if method != Method::POST {
        let words = format!(
            "It will act as {} at {} for up to 30 days{}. Go on only if you have just run a login command.",
            session.maker.name,
            door.origin(&headers),
            if sign_in.ask_at.is_some() { "" } else { ", but only within 12 hours of your latest sign-in" }
        );
        let form = r#"<form method="post"><button class="primary">Give it a token</button> <a class="button" href="/">Cancel</a></form>"#;
        let mut response = page(StatusCode::OK, "A command on this machine asks furrow for a token", &words, form);
        response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONSENT_POLICY));
        return response;
    }
    match door.ledger.tokens().issue_code(&session, challenge).await {
        Ok(code) => {
            let query = Fields::encode(&[("code", &code.0), ("state", asked.get("state"))]);
            Redirect::to(&format!("{back}?{query}")).into_response()
        }
        Err(error) => not_admitted(&error),
    }
}

async fn token(State(door): State<Arc<Door>>, body: Bytes) -> Response {
    let form = Fields::parse(Some(body));
    match door.ledger.tokens().redeem(form.get("code"), &challenge_of(form.get("code_verifier"))).await {
        Ok(Some(secret)) => json_response(StatusCode::OK, &json!({"access_token": secret, "token_type": "bearer"})),
        Ok(None) => {
            let why = "the code is wrong, used or over two minutes old; log in again";
            json_response(StatusCode::BAD_REQUEST, &json!({"error": "invalid_grant", "error_description": why}))
        }
        Err(error) => not_admitted(&error),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_code_goes_only_to_this_machine() {
        assert!(super::is_loopback("http://localhost:10000/login"));
        for away in
            ["http://localhost:1@example.com/login", "http://localhost.example.com:1/login", "http://localhost:1/x"]
        {
            assert!(!super::is_loopback(away), "{away}");
        }
    }
}
