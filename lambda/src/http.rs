//! Requests from the HTTP API (payload format 2.0), and their answers.

use furrow_runs::Error;
use furrow_shared::principal::Principal;
use furrow_shared::refusal::{Code, Refusal};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tracing::Instrument;

pub struct Request<'a> {
    event: &'a Value,
}

impl<'a> Request<'a> {
    /// Nothing when the event is a direct invocation.
    pub fn of(event: &'a Value) -> Option<Self> {
        event["requestContext"]["http"].is_object().then_some(Self { event })
    }

    /// The IAM principal that signed the request.
    pub fn caller(&self) -> Principal {
        let iam = &self.event["requestContext"]["authorizer"]["iam"];
        let name = iam["userArn"].as_str().unwrap_or("unknown");
        Principal::with_id(name, iam["userId"].as_str().unwrap_or(name))
    }

    /// The HTTP answer for what `work` gives. Its log lines name the request's workspace and run.
    pub async fn answer(&self, work: impl Future<Output = Result<Value, Error>>) -> Value {
        let fields = [self.query::<Value>("query"), self.body("action")].map(Result::unwrap_or_default);
        let field = |name| fields.iter().find_map(|fields| fields[name].as_str());
        let span = tracing::info_span!("request", workspace = field("workspace"), run = field("run"));
        let (status, body) = async { outcome(work.await) }.instrument(span).await;
        json!({"statusCode": status, "headers": {"content-type": "application/json"}, "body": body.to_string()})
    }

    /// The fields of the query string, with the last part of the path under `tag`.
    pub fn query<T: DeserializeOwned>(&self, tag: &str) -> Result<T, Refusal> {
        let pairs = form_urlencoded::parse(self.event["rawQueryString"].as_str().unwrap_or_default().as_bytes());
        self.tagged(pairs.map(|(name, value)| (name.into_owned(), value.into())).collect(), tag)
    }

    /// The fields of the JSON body, with the last part of the path under `tag`.
    pub fn body<T: DeserializeOwned>(&self, tag: &str) -> Result<T, Refusal> {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let text = self.event["body"].as_str().unwrap_or("{}");
        let bytes = match self.event["isBase64Encoded"].as_bool() {
            Some(true) => BASE64_STANDARD.decode(text).unwrap_or_default(),
            _ => text.into(),
        };
        let fields = serde_json::from_slice(&bytes).map_err(|_| Refusal::invalid("the body must be a JSON object"))?;
        self.tagged(fields, tag)
    }

    /// IAM has authorised the path, so nothing else in the request may choose what is done.
    fn tagged<T: DeserializeOwned>(&self, mut fields: Map<String, Value>, tag: &str) -> Result<T, Refusal> {
        let path = self.event["rawPath"].as_str().unwrap_or_default();
        let name = path.split_once("/v1/").map_or("", |(_, name)| name);
        fields.insert(tag.to_owned(), name.into());
        parse(&fields.into())
    }
}

pub fn parse<T: DeserializeOwned>(fields: &Value) -> Result<T, Refusal> {
    T::deserialize(fields).map_err(|error| Refusal::invalid(error.to_string()))
}

/// The status and body of an answer. A failure is `{"error": {"code", "message"}}`.
pub fn outcome(result: Result<Value, Error>) -> (u16, Value) {
    match result {
        Ok(body) => (200, body),
        Err(Error::Refused(refusal)) => {
            let status = match refusal.code {
                Code::Invalid => 400,
                Code::Forbidden => 403,
                Code::NotFound => 404,
                Code::Conflict | Code::Taken => 409,
            };
            (status, json!({ "error": refusal }))
        }
        Err(error) => {
            tracing::error!(%error, "request failed");
            (503, json!({"error": {"code": "unavailable", "message": error.to_string()}}))
        }
    }
}

#[cfg(test)]
mod tests {
    use furrow_shared::api::Command;

    use super::*;

    #[test]
    fn the_body_cannot_choose_another_action_than_the_authorised_path() {
        let body = json!({"action": "approve", "run": "w-00000000000000"}).to_string();
        let event = json!({"rawPath": "/v1/cancel", "body": body, "requestContext": {"http": {}}});
        assert!(matches!(Request::of(&event).unwrap().body("action"), Ok(Command::Cancel { .. })));
    }
}
