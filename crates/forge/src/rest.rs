//! What the forges' REST APIs have in common: a bearer token, pages, rate limits and passing faults.

use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::model::Hidden;
use furrow_shared::text::{harmless, root_cause, shorten};
use http::header::{CONTENT_TYPE, LINK, RETRY_AFTER};
use http::{HeaderMap, Method, StatusCode};
use reqwest::{Client, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ErrorKind, ForgeError, Result};

const CALL_TIME: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(2)];
/// A longer wait is left to the sweep, so that no function is paid to sleep.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// GitHub asks for this much where a limit names no end.
const USUAL_LIMIT: Duration = Duration::from_secs(60);
const LONGEST_LIMIT: Duration = Duration::from_secs(3600);
const ANSWER_BYTES: usize = 32 << 20;
const MOST_PAGES: usize = 100;

pub(crate) struct Rest {
    client: Client,
    base: String,
    pub token: Hidden,
}

#[derive(Deserialize)]
pub(crate) struct Identified {
    pub id: u64,
}

/// As one part of a path.
pub(crate) fn encoded(text: &str) -> String {
    String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())).replace('+', "%20")
}

impl Rest {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what furrow's other clients use too")]
    pub fn new(base: String, token: &Hidden) -> Result<Self> {
        let token = Hidden(token.0.trim().to_owned());
        if token.0.is_empty() || !token.0.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = "the credential is no token; give one word, or --app-id with a GitHub App's private key";
            return Err(ForgeError::new(ErrorKind::Refused, why));
        }
        // Fails only when a provider is installed already.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().user_agent("furrow").redirect(redirect::Policy::none()).timeout(CALL_TIME).build();
        let client = client.map_err(|error| ForgeError::new(ErrorKind::Unavailable, root_cause(&error)))?;
        Ok(Self { client, base, token })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T> {
        self.send(method, path, &body).await.map(|(_, answer)| answer)
    }

    /// Up to the first item that is not wanted.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &str,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        // Gitea's name for the size is `limit`.
        let first = format!("{query}{}per_page=100&limit=50", if query.is_empty() { "" } else { "&" });
        let (mut all, mut query) = (Vec::new(), first.clone());
        for page in 1..=MOST_PAGES {
            let (headers, items): (_, Option<Vec<T>>) =
                self.send(Method::GET, &format!("{path}?{query}"), &Value::Null).await?;
            let items = items.unwrap_or_default();
            let expected = all.len() + items.len();
            let is_empty = items.is_empty();
            all.extend(items.into_iter().take_while(&is_wanted));
            // Some of Gitea's lists have only a count.
            let has_more = number(&headers, "x-total-count").is_some_and(|total| total > all.len() as u64);
            let next = next_query(&headers).or_else(|| has_more.then(|| format!("{first}&page={}", page + 1)));
            match next.filter(|_| !is_empty && all.len() == expected) {
                Some(next) => query = next,
                None => return Ok(all),
            }
        }
        Err(ForgeError::new(ErrorKind::Refused, format!("{}{path} has over {MOST_PAGES} pages", self.base)))
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<(HeaderMap, T)> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let error = match self.send_once(&method, path, body).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let wait = match (error.kind, pauses.next()) {
                (ErrorKind::LimitedUntil(end), Some(least)) => {
                    least.max(Timestamp::now().duration_until(end).try_into().unwrap_or_default())
                }
                // A comment whose answer was lost may be there already. The next look finds out.
                (ErrorKind::Unavailable, Some(pause)) if method != Method::POST => pause,
                _ => return Err(error),
            };
            if wait > LONGEST_WAIT {
                return Err(error);
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn send_once<T: DeserializeOwned>(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
    ) -> Result<(HeaderMap, T)> {
        let url = format!("{}{path}", self.base);
        let failure = |kind, cause: &str| {
            let cause = shorten(&harmless(&cause.replace(&self.token.0, "")), 600);
            ForgeError::new(kind, format!("{method} {} failed: {cause}", url.split('?').next().unwrap_or_default()))
        };
        let broken = |error: reqwest::Error| failure(ErrorKind::Unavailable, &root_cause(&error));
        let mut request = self.client.request(method.clone(), &url).bearer_auth(&self.token.0);
        if !body.is_null() {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let (mut response, mut bytes) = (request.send().await.map_err(broken)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            bytes.extend(chunk);
            if bytes.len() > ANSWER_BYTES {
                return Err(failure(ErrorKind::Refused, "the answer is too long"));
            }
        }
        let (status, headers) = (response.status(), response.headers().clone());
        if !status.is_success() {
            let said =
                serde_json::from_slice::<Value>(&bytes).map(|answer| answer["message"].clone()).unwrap_or_default();
            let said = if said.is_null() { String::new() } else { format!(" {said}") };
            let (kind, advice) = judge(status, &headers, &said, Timestamp::now());
            return Err(failure(kind, &format!("HTTP {}{said}; {advice}", status.as_u16())));
        }
        let answer = serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes });
        let unreadable = |error| failure(ErrorKind::Refused, &format!("{error}; check the URL and --forge"));
        Ok((headers, answer.map_err(unreadable)?))
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.trim().parse().ok()
}

/// Only the query is taken, so that the credential goes nowhere else.
fn next_query(headers: &HeaderMap) -> Option<String> {
    let link = headers.get(LINK)?.to_str().ok()?.split('<').find(|link| link.contains(r#"rel="next""#))?;
    Some(link.split_once('>')?.0.split_once('?')?.1.to_owned())
}

fn judge(status: StatusCode, headers: &HeaderMap, said: &str, now: Timestamp) -> (ErrorKind, &'static str) {
    let reset = |prefix: &str| {
        let is_spent = number(headers, &format!("{prefix}-remaining")) == Some(0);
        let end = number(headers, &format!("{prefix}-reset")).filter(|_| is_spent)?;
        Some(end.saturating_sub(now.as_second().unsigned_abs()))
    };
    let wait = number(headers, RETRY_AFTER.as_str()).or_else(|| reset("x-ratelimit")).or_else(|| reset("ratelimit"));
    match status.as_u16() {
        403 | 429 if wait.is_some() || status == 429 || said.contains("rate limit") => {
            let end = now + wait.map_or(USUAL_LIMIT, Duration::from_secs).min(LONGEST_LIMIT);
            (ErrorKind::LimitedUntil(end), "furrow goes on when the rate limit has ended")
        }
        401 => {
            (ErrorKind::Refused, "the credential is wrong, revoked or expired; give `furrow repo connect` a new one")
        }
        403 => (ErrorKind::Refused, "give the credential the permissions that furrow's manual lists"),
        404 | 410 => (ErrorKind::NotFound, "check the URL and --forge, and the credential's permissions"),
        300..=399 => (ErrorKind::Refused, "if the repository has moved, connect it by its new URL"),
        408 | 409 | 500.. => (ErrorKind::Unavailable, "furrow tries again"),
        _ => (ErrorKind::Refused, "the forge does not take that call"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn a_rate_limit_is_told_from_a_refusal_and_ends_when_the_forge_says() {
        let now = Timestamp::from_second(1000).unwrap();
        let kind =
            |status, pairs: &[_], said| judge(StatusCode::from_u16(status).unwrap(), &headers(pairs), said, now).0;
        let until = |second| ErrorKind::LimitedUntil(Timestamp::from_second(second).unwrap());
        assert_eq!(kind(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1500")], ""), until(1500));
        assert_eq!(kind(403, &[("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "1500")], ""), ErrorKind::Refused);
        assert_eq!(kind(403, &[], "You have exceeded a secondary rate limit"), until(1060));
        assert_eq!(kind(429, &[("ratelimit-remaining", "0"), ("ratelimit-reset", "1002")], ""), until(1002));
        assert_eq!(kind(429, &[("retry-after", "18446744073709551615")], ""), until(4600));
    }

    #[test]
    fn only_the_query_of_the_next_page_is_followed() {
        let link = r#"<https://a/x?page=1>; rel="prev", <https://elsewhere/x?a=1,2&page=3>; rel="next""#;
        assert_eq!(next_query(&headers(&[("link", link)])).as_deref(), Some("a=1,2&page=3"));
        assert_eq!(next_query(&headers(&[("link", r#"<https://a/x?page=1>; rel="first""#)])), None);
    }
}
