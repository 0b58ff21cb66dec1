//! A call over HTTP, and its answer.

use anyhow::{Result, bail};
use furrow_api::Call;
use furrow_shared::refusal::Refusal;
use furrow_shared::text::shorten;
use furrow_store::StoreError;
use furrow_store::aws::Response;
use serde::Deserialize;
use serde_json::Value;

/// The path with its query, and the body of an action.
pub fn request(prefix: &str, Call { route, fields, .. }: &Call) -> (String, Option<Vec<u8>>) {
    let body = (route.method == "POST").then(|| fields.to_string().into_bytes());
    let pairs = fields.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
    // A signature covers `%20`, and not every server reads `+` as that.
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.filter(|_| body.is_none())).finish();
    let query = if query.is_empty() { query } else { format!("?{}", query.replace('+', "%20")) };
    (format!("{prefix}/{}{query}", route.name), body)
}

pub fn answer(call: &Call, response: &Response, server: &str) -> Result<Value> {
    let (name, Response { status, body }) = (call.route.name, response);
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    if *status == 200 {
        return Ok(answer);
    }
    if let Ok(refusal) = Refusal::deserialize(&answer["error"]) {
        return Err(refusal.into());
    }
    let text = answer["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);
    let cause = format!("{server} answered with HTTP {status}: {}", shorten(&text, 1000));
    match response.may_pass() {
        true => Err(StoreError::Unavailable { action: format!("call `{name}`"), cause }.into()),
        false => bail!("cannot call `{name}`: {cause}"),
    }
}
