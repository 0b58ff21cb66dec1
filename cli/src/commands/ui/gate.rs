//! Keeps out the machine's other users, and the other pages in the user's browser.
//!
//! The token is the first part of every path. A cookie would also be sent to every other port of 127.0.0.1.

use axum::http::request::Parts;
use axum::http::{HeaderName, Method, header};
use subtle::ConstantTimeEq;

pub struct Gate {
    token: String,
}

impl Gate {
    pub fn new() -> Self {
        Self { token: uuid::Uuid::new_v4().simple().to_string() }
    }

    pub fn root(&self) -> String {
        format!("/{}/", self.token)
    }

    /// The path and the query below the root, or why the request is refused.
    pub fn admit<'a>(&self, request: &'a Parts) -> Result<&'a str, &'static str> {
        let text = |name: HeaderName| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        // Any other name could be one that its owner has pointed at this machine. The port may be a tunnel's.
        if !matches!(host.rsplit_once(':').map_or(host, |(name, _)| name), "127.0.0.1" | "localhost") {
            return Err("the dashboard answers only as 127.0.0.1 or localhost");
        }
        let is_own_page = match text(header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            // Browsers name the origin of everything but a plain read.
            None => request.method == Method::GET,
        };
        if !is_own_page {
            return Err("the dashboard answers only its own page");
        }
        match request.uri.path_and_query().and_then(|target| target.as_str().trim_start_matches('/').split_once('/')) {
            Some((token, rest)) if token.as_bytes().ct_eq(self.token.as_bytes()).into() => Ok(rest),
            _ => Err("the token is missing or wrong; open the whole address that `furrow ui` printed"),
        }
    }
}
