//! Requests from the HTTP API, through the router that every home uses.

use std::sync::Arc;

use axum::{Extension, Router};
use furrow_api::Service;
use furrow_shared::model::Principal;
use lambda_http::http::Uri;
use lambda_http::{Adapter, Context, LambdaEvent};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::InvocationError;

/// False for a direct invocation.
pub fn is_request(event: &Value) -> bool {
    event["requestContext"]["http"].is_object()
}

pub async fn answer(service: impl Service, event: Value) -> Result<Value, InvocationError> {
    let iam = &event["requestContext"]["authorizer"]["iam"];
    let name = iam["userArn"].as_str().unwrap_or("unknown");
    let who = Principal::with_id(name, iam["userId"].as_str().unwrap_or(name));
    // Only this one is served, so no spelling of a member's path can reach the other.
    let is_stack_wide = event["rawPath"].as_str().is_some_and(|path| path.starts_with("/v1/"));
    let prefix = if is_stack_wide { "/v1" } else { furrow_api::MEMBER_PREFIX };
    answer_by(furrow_api::router(prefix, Arc::new(service)).layer(Extension(who)), event).await
}

pub async fn answer_by(router: Router, mut event: Value) -> Result<Value, InvocationError> {
    if !is_request(&event) {
        return Err(InvocationError::bad_event("this function answers only HTTP"));
    }
    // `lambda_http` builds a URL from these too, and IAM has authorised only the path.
    if let Some(headers) = event["headers"].as_object_mut() {
        headers.retain(|name, _| !["host", "x-forwarded-proto"].contains(&&*name.to_lowercase()));
    }
    event["requestContext"]["domainName"] = Value::Null;
    // It panics on what no URL may hold.
    let target = [&event["rawPath"], &event["rawQueryString"]].map(|part| part.as_str().unwrap_or_default()).join("?");
    Uri::try_from(target).map_err(InvocationError::bad_event)?;
    let request = serde_json::from_str(&event.to_string()).map_err(InvocationError::bad_event)?;
    let Ok(response) = Adapter::from(router).oneshot(LambdaEvent::new(request, Context::default())).await;
    Ok(json!(response))
}

#[cfg(test)]
mod tests {
    use furrow_api::Call;
    use furrow_shared::refusal::Failure;

    use super::*;

    struct Echo;

    impl Service for Echo {
        async fn call(&self, who: &Principal, call: Call) -> Result<Value, Failure> {
            Ok(json!([who.id(), call.route.name, call.fields, call.by_grants]))
        }
    }

    fn sample() -> Value {
        serde_json::from_str(include_str!("../../../events/control-api.json")).unwrap()
    }

    #[tokio::test]
    async fn nothing_but_the_authorised_path_chooses_the_action() {
        let mut event = sample();
        event["rawPath"] = "/v1/cancel".into();
        event["body"] = json!({"action": "approve", "run": "r"}).to_string().into();
        event["headers"]["host"] = "example.com/v1/approve#".into();
        event["headers"]["x-forwarded-proto"] = "https://example.com/v1/approve#".into();
        let answer = answer(Echo, event).await.unwrap();
        assert_eq!(answer["body"], r#"["AROAEXAMPLEADMIN00001","cancel",{"run":"r"},false]"#);
    }

    #[tokio::test]
    async fn a_member_never_passes_for_the_holder_of_a_policy() {
        let answer_at = async |path: &str| {
            let mut event = sample();
            event["rawPath"] = path.into();
            answer(Echo, event).await.unwrap()["body"].as_str().unwrap_or_default().to_owned()
        };
        assert!(answer_at("/member/v1/cancel").await.ends_with("true]"));
        for path in
            ["/member/v1/../../v1/cancel", "/member/v1/%2e%2e/%2e%2e/v1/cancel", "/member/v1/..%2F..%2Fv1%2Fcancel"]
        {
            assert!(!answer_at(path).await.ends_with("false]"), "{path}");
        }
    }

    #[tokio::test]
    async fn a_query_string_that_fits_no_url_is_no_panic() {
        let mut event = sample();
        event["rawQueryString"] = "a=b c".into();
        assert!(answer(Echo, event).await.is_err());
    }
}
