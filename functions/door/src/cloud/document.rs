//! JSON:API, as far as these clients use it.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use furrow_ledger::Error;
use furrow_shared::refusal::{Code, Refusal};
use furrow_shared::text::shorten;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::fields::Fields;

const LARGEST_PAGE: usize = 1000;

/// The `data` of a request.
pub struct Document(pub Value);

impl Document {
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let whole = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(body) };
        Ok(Self(whole.map_err(|_| Refusal::invalid("the body must be JSON"))?["data"].clone()))
    }

    /// Its default if it is absent or null. No refusal quotes a value, since a variable may be a secret.
    pub fn attribute<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, Refusal> {
        let value = Option::deserialize(&self.0["attributes"][name]);
        value.map(Option::unwrap_or_default).map_err(|_| Refusal::invalid(format!("`{name}` has the wrong type")))
    }

    pub fn related(&self, name: &str) -> &Value {
        &self.0["relationships"][name]["data"]
    }

    /// Refuses each other attribute that asks for something.
    pub fn allow_only(&self, known: &str) -> Result<(), Refusal> {
        let is_unset = |value: &Value| [Value::Null, json!(false), json!(""), json!([])].contains(value);
        let mut given = self.0["attributes"].as_object().into_iter().flatten();
        match given.find(|(name, value)| !is_unset(value) && !known.split_whitespace().any(|it| it == *name)) {
            Some((name, _)) => {
                Err(Refusal::invalid(format!("furrow cannot honour `{}`; leave it out", shorten(name, 100))))
            }
            None => Ok(()),
        }
    }
}

pub fn resource(kind: &str, id: impl ToString, attributes: Value) -> Value {
    json!({"type": kind, "id": id.to_string(), "attributes": attributes})
}

pub fn relation(kind: &str, id: impl ToString) -> Value {
    json!({"data": {"type": kind, "id": id.to_string()}})
}

pub fn answer(status: StatusCode, body: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/vnd.api+json")], body.to_string()).into_response()
}

pub fn one(data: Value) -> Response {
    answer(StatusCode::OK, &json!({ "data": data }))
}

pub fn created(data: Value) -> Response {
    answer(StatusCode::CREATED, &json!({ "data": data }))
}

/// All on one page.
pub fn list(data: Vec<Value>) -> Response {
    Page { number: 1, size: data.len().max(1) }.answer(data.len(), data)
}

#[derive(Clone, Copy)]
pub struct Page {
    number: usize,
    size: usize,
}

impl Page {
    pub fn asked(query: &Fields, usual_size: usize) -> Self {
        let number = |name| query.get(name).parse::<u16>().ok().filter(|number| *number > 0).map(usize::from);
        Self {
            number: number("page[number]").unwrap_or(1),
            size: number("page[size]").unwrap_or(usual_size).min(LARGEST_PAGE),
        }
    }

    /// How many items there are up to its last.
    pub fn end(self) -> usize {
        self.number * self.size
    }

    pub fn of<T>(self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip(self.end() - self.size).take(self.size).collect()
    }

    pub fn answer(self, total: usize, data: Vec<Value>) -> Response {
        let (number, pages) = (self.number, total.div_ceil(self.size).max(1));
        let pagination = json!({
            "current-page": number, "next-page": (number < pages).then_some(number + 1), "total-pages": pages, "total-count": total,
        });
        answer(StatusCode::OK, &json!({"data": data, "meta": {"pagination": pagination}}))
    }
}

/// The engines show the title, unless the status is 401 or 404.
pub fn error(status: StatusCode, message: &str) -> Response {
    answer(status, &json!({"errors": [{"status": status.as_str(), "title": message}]}))
}

pub fn failure(failed: Error) -> Response {
    let Error::Refused(Refusal { code, message }) = failed else {
        tracing::error!(error = %failed, "request failed");
        return error(StatusCode::SERVICE_UNAVAILABLE, &failed.to_string());
    };
    let status = match code {
        Code::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Conflict | Code::Taken => StatusCode::CONFLICT,
    };
    error(status, &message)
}
