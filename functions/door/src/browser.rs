//! The shared dashboard, and the session that it needs.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, RawQuery, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cookie::{Cookie, SameSite};
use furrow_api::{dashboard, json_response};
use furrow_ledger::Result;
use furrow_shared::model::{Token, TokenKind, WorkspaceName};
use serde_json::json;

use crate::cloud::run_in;
use crate::door::{Door, not_admitted, refusal, text};
use crate::fields::Fields;
use crate::provider::Pending;

/// With that prefix, no other host of the same domain can set them.
const SESSION: &str = "__Host-furrow";
const PENDING: &str = "__Host-furrow-sign-in";
const CALLBACK: &str = "/sign-in/callback";
const NO_PROVIDER: &str = "This home has no OpenID provider, so nobody can sign in. Its administrator can name one. \
    Until then, `furrow ui` shows the dashboard on your own machine.";

pub(crate) fn router(door: &Arc<Door>) -> Router {
    let pages = dashboard::router(door.clone(), json!({"label": door.label, "name": door.label}));
    let own = Router::new()
        .route("/sign-in", get(sign_in))
        .route(CALLBACK, get(callback))
        .route("/sign-out", post(sign_out))
        .route("/app/{*rest}", get(engines_link));
    pages.route_layer(from_fn_with_state(door.clone(), admit)).merge(own.with_state(door.clone()))
}

fn cookie(headers: &HeaderMap, name: &str) -> String {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let found = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name);
    found.map(|cookie| cookie.value().to_owned()).unwrap_or_default()
}

/// Lax, because the way back from the provider is a link from another site. An empty value removes it.
fn set(name: &'static str, value: String) -> (header::HeaderName, String) {
    let is_removal = value.is_empty();
    let cookie = Cookie::build((name, value)).path("/").secure(true).http_only(true).same_site(SameSite::Lax);
    (header::SET_COOKIE, if is_removal { cookie.removal() } else { cookie }.to_string())
}

impl Door {
    pub(crate) async fn session(&self, headers: &HeaderMap) -> Result<Option<Token>> {
        self.confirm(self.unconfirmed_session(headers).await?).await
    }

    async fn unconfirmed_session(&self, headers: &HeaderMap) -> Result<Option<Token>> {
        self.ledger.tokens().authenticate(&cookie(headers, SESSION), TokenKind::Session).await
    }

    /// Browsers name the origin of everything but a plain read, and of that they tell whose page asks.
    pub(crate) fn is_own_page(&self, method: &Method, headers: &HeaderMap) -> bool {
        match text(headers, header::ORIGIN) {
            Some(origin) => origin == self.origin(headers),
            None => {
                method == Method::GET && matches!(text(headers, "sec-fetch-site"), None | Some("same-origin" | "none"))
            }
        }
    }
}

pub(crate) fn from_elsewhere() -> Response {
    refusal(StatusCode::FORBIDDEN, "the dashboard answers only its own page, at its public address")
}

async fn admit(State(door): State<Arc<Door>>, mut request: Request, next: Next) -> Response {
    if !door.is_own_page(request.method(), request.headers()) {
        return from_elsewhere();
    }
    match door.session(request.headers()).await {
        Ok(Some(session)) => {
            request.extensions_mut().insert(session.principal());
            next.run(request).await
        }
        Ok(None) => refusal(StatusCode::UNAUTHORIZED, "Sign in to go on."),
        Err(error) => not_admitted(&error),
    }
}

/// `more` is markup. All else stays text.
pub(crate) fn page(status: StatusCode, title: &str, words: &str, more: &str) -> Response {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let sheets =
        ["theme", "frame", "widgets"].map(|name| format!(r#"<link rel="stylesheet" href="/styles/{name}.css">"#));
    let (sheets, title, words) = (sheets.concat(), escape(title), escape(words));
    let markup = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>{title} · furrow</title><link rel="icon" href="/logo.svg">{sheets}
        <main><div class="empty"><strong>{title}</strong><p>{words}</p>{more}</div></main></html>"#
    );
    (status, Html(markup)).into_response()
}

fn not_signed_in(status: StatusCode, why: &str) -> Response {
    tracing::warn!(why, "a sign-in failed");
    page(status, "You are not signed in", why, r#"<p><a href="/">Start again</a></p>"#)
}

/// `next` is a path of this site's.
pub(crate) fn to_sign_in(next: &str) -> Response {
    Redirect::to(&format!("/sign-in?{}", Fields::encode(&[("next", next)]))).into_response()
}

/// Anything but the two kinds of place that lead here becomes the first page, so no link can lead a person away.
fn own_place(next: &str) -> &str {
    let is_known = next.starts_with("/#/") || next.starts_with("/oauth/authorize?");
    if is_known && next.len() <= 2000 && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" }
}

async fn sign_in(State(door): State<Arc<Door>>, headers: HeaderMap, RawQuery(query): RawQuery) -> Response {
    let Some(provider) = &door.provider else { return not_signed_in(StatusCode::NOT_FOUND, NO_PROVIDER) };
    match provider.begin(&(door.origin(&headers) + CALLBACK)).await {
        Ok((url, pending)) => {
            let kept = json!([pending, own_place(Fields::parse(query).get("next"))]).to_string();
            ([set(PENDING, BASE64_URL_SAFE_NO_PAD.encode(kept))], Redirect::to(&url)).into_response()
        }
        Err(why) => not_signed_in(StatusCode::BAD_GATEWAY, &why),
    }
}

async fn callback(State(door): State<Arc<Door>>, headers: HeaderMap, RawQuery(query): RawQuery) -> Response {
    let (query, kept) = (Fields::parse(query), BASE64_URL_SAFE_NO_PAD.decode(cookie(&headers, PENDING)));
    let kept = serde_json::from_slice::<(Pending, String)>(&kept.unwrap_or_default()).ok();
    let kept = kept.filter(|(pending, _)| pending.state == query.get("state"));
    let Some((provider, (pending, next))) = door.provider.as_ref().zip(kept) else {
        return not_signed_in(
            StatusCode::BAD_REQUEST,
            "This browser did not begin this sign-in, or has begun another.",
        );
    };
    if query.get("code").is_empty() {
        let why = format!("The provider refused: {} {}", query.get("error"), query.get("error_description"));
        return not_signed_in(StatusCode::FORBIDDEN, &why);
    }
    let signed_in = provider.finish(&(door.origin(&headers) + CALLBACK), query.get("code"), pending).await;
    let (person, refresh_token) = match signed_in {
        Ok(signed_in) => signed_in,
        Err(why) => return not_signed_in(StatusCode::FORBIDDEN, &why),
    };
    match door.ledger.sign_ins().open(&provider.registration(), person, refresh_token).await {
        Ok(secret) => {
            let cookies = AppendHeaders([set(PENDING, String::new()), set(SESSION, secret.0)]);
            (cookies, Redirect::to(own_place(&next))).into_response()
        }
        Err(error) => not_admitted(&error),
    }
}

async fn sign_out(State(door): State<Arc<Door>>, headers: HeaderMap) -> Response {
    if !door.is_own_page(&Method::POST, &headers) {
        return from_elsewhere();
    }
    match async { door.ledger.tokens().forget(door.unconfirmed_session(&headers).await?.iter()).await }.await {
        Ok(()) => ([set(SESSION, String::new())], json_response(StatusCode::OK, &json!({}))).into_response(),
        Err(error) => not_admitted(&error),
    }
}

/// The addresses that the engines print.
async fn engines_link(Path(rest): Path<String>) -> Response {
    let place = match rest.split('/').collect::<Vec<_>>()[..] {
        ["settings", "tokens"] => {
            let words = "Run `furrow token create NAME`, or ask an administrator to, and paste what it prints.";
            return page(StatusCode::OK, "Get a token", words, "");
        }
        [_, _, "runs", id] if let Some(id) = run_in(id) => format!("runs/{id}"),
        [_, name, ..] if let Ok(name) = name.to_lowercase().parse::<WorkspaceName>() => format!("workspaces/{name}"),
        _ => String::new(),
    };
    Redirect::to(&format!("/#/{place}")).into_response()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_in_leads_to_no_other_site() {
        for away in ["//example.com", "/\\example.com", "https://example.com/#/", "/#/\r\nLocation: x", ""] {
            assert_eq!(super::own_place(away), "/");
        }
        assert_eq!(super::own_place("/#/runs/a"), "/#/runs/a");
    }
}
