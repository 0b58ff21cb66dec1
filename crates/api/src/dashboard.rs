//! The dashboard: its files, built into the binary, and the little of the API that its page may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Extension;
use axum::http::{HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, get};
use furrow_shared::model::{Principal, Settings};
use furrow_shared::refusal::{Failure, Refusal};
use serde_json::{Value, json};

use crate::router::{Service, json_response, outcome};
use crate::table::Call;

macro_rules! embed {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../dashboard/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embed! {
    "api.js" "app.js" "dom.js" "format.js" "index.html" "links.js" "logo.svg" "poll.js" "session.js"
    "styles/changes.css" "styles/frame.css" "styles/graph.css" "styles/run.css" "styles/theme.css" "styles/widgets.css"
    "widgets/badges.js" "widgets/dialogs.js" "widgets/holds.js" "widgets/icons.js" "widgets/layout.js"
    "widgets/pager.js" "widgets/provenance.js" "widgets/tabs.js"
    "pages/graph.js" "pages/inventory.js" "pages/rollout.js" "pages/rollouts.js" "pages/run.js" "pages/runs.js"
    "pages/workspace.js" "pages/workspaces.js"
    "graph/arrange.js" "graph/layers.js" "graph/picture.js" "graph/relatives.js" "graph/tally.js" "graph/workspaces.js"
    "rollout/decisions.js" "rollout/progress.js" "rollout/standing.js" "rollout/steps.js"
    "workspace/dependencies.js" "workspace/outputs.js" "workspace/settings.js"
    "run/attributes.js" "run/changes.js" "run/decisions.js" "run/effects.js" "run/log.js" "run/plan_text.js"
    "run/policy.js" "run/sidebar.js" "run/standing.js" "run/timeline.js"
};

/// With Trusted Types and no policy, the browser refuses to turn any text into markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
pub const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// `home` is what the page says of the home that it shows. Send [`HEADERS`] with each answer.
pub fn router(service: Arc<impl Service>, home: Value) -> Router {
    let about = get(async move |Extension(who): Extension<Principal>| {
        let mut home = home.clone();
        if let Principal::Bearer(person) = who {
            home["user"] = person.name.into();
        }
        json_response(StatusCode::OK, &home)
    });
    crate::router::router("/api", Arc::new(Page(service))).route("/api/home", about).fallback(file)
}

async fn file(method: Method, uri: Uri) -> Response {
    let wanted = Some(&uri.path()[1..]).filter(|path| !path.is_empty()).unwrap_or("index.html");
    let Some((name, text)) = FILES.iter().find(|(name, _)| *name == wanted && method == Method::GET) else {
        // Programs end up here too, by a slip in an operation's path.
        let refusal = Refusal::not_found("nothing has this path; the manual's page on the API lists those that exist");
        let (status, body) = outcome(Err(refusal.into()));
        return json_response(status, &body);
    };
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, content_type)], *text).into_response()
}

/// No state or secret can be read through it, and neither they nor a setting can be changed.
struct Page<S>(Arc<S>);

impl<S: Service> Service for Page<S> {
    const BODY_BYTES: usize = 4 << 10;

    async fn call(&self, who: &Principal, call: Call) -> Result<Value, Failure> {
        if !call.route.in_dashboard {
            let name = call.route.name;
            return Err(Refusal::invalid(format!("the dashboard does not offer `{name}`; use the command line")).into());
        }
        let mut answer = self.0.call(who, call).await?;
        match answer.get_mut("workspaces").and_then(Value::as_array_mut) {
            Some(workspaces) => workspaces.iter_mut().for_each(withhold_settings),
            None => withhold_settings(&mut answer),
        }
        Ok(answer)
    }
}

/// The page gets the settings that differ from the defaults, as the audit names them: without the values of variables,
/// of the environment or of a backend's arguments, which could be secrets.
fn withhold_settings(workspace: &mut Value) {
    if let Some(settings) = workspace.as_object_mut().and_then(|fields| fields.remove("settings")) {
        workspace["paused"] = settings["paused"].clone();
        let changed = serde_json::from_value(settings).map(|all: Settings| all.changes_from(&Settings::default()));
        workspace["settings"] = json!(changed.ok().map(BTreeMap::from_iter));
    }
}
