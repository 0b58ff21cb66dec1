//! What people reach with no AWS credentials: the dashboard behind a sign-in, and behind a token both furrow's own API and
//! the one that the engines' `cloud` blocks speak.

mod browser;
mod cloud;
mod door;
mod fields;
mod login;
mod provider;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::Response;
use furrow_api::{MEMBER_PREFIX, dashboard};

pub use crate::cloud::is_for_engines;
pub use crate::door::Door;
pub use crate::fields::Fields;
pub use crate::login::{CLIENT_ID, DISCOVERY_PATH, challenge_of};
pub use crate::provider::Provider;

pub fn router(door: Door) -> Router {
    let door = Arc::new(door);
    let operations =
        furrow_api::router(MEMBER_PREFIX, door.clone()).route_layer(from_fn_with_state(door.clone(), admit));
    let all = browser::router(&door).merge(operations).merge(cloud::router(&door)).merge(login::router(&door));
    all.layer(map_response(async |mut response: Response| {
        let strict = (header::STRICT_TRANSPORT_SECURITY, "max-age=31536000");
        for (name, value) in dashboard::HEADERS.into_iter().chain([strict]) {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        response
    }))
}

async fn admit(State(door): State<Arc<Door>>, mut request: Request, next: Next) -> Response {
    match door.bearer(request.headers()).await {
        Ok(Some(token)) => {
            request.extensions_mut().insert(token.principal());
            next.run(request).await
        }
        Ok(None) => door::refusal(StatusCode::UNAUTHORIZED, door::NO_TOKEN),
        Err(error) => door::not_admitted(&error),
    }
}
