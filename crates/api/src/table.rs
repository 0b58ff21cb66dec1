//! What an entry of the table of operations is made of.

use axum::http::Method;
use furrow_shared::model::{Pattern, Rights, Role, RunId, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::text::shorten;
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub struct Route {
    /// The last part of the path.
    pub name: &'static str,
    /// A query is a GET, and an action a POST.
    pub method: Method,
    pub description: &'static str,
    /// The least roles that may call it.
    pub roles: &'static [Role],
    /// Whether the dashboard's page may.
    pub in_dashboard: bool,
    pub request: fn(&mut SchemaGenerator) -> Schema,
    pub answer: fn(&mut SchemaGenerator) -> Schema,
}

impl Route {
    /// It concerns the caller's own tokens, so it takes no grant. IAM cannot tell furrow what else a caller may do, so
    /// of its policies only the administrator's has it.
    pub fn is_personal(&self) -> bool {
        matches!(self.name, "create-token" | "revoke-token")
    }
}

/// The fields of a request.
pub trait Operation: Serialize + DeserializeOwned {
    const ROUTE: &'static Route;
    type Answer: Serialize + DeserializeOwned;
}

/// A request of any operation, on its way to a handler.
#[derive(Clone)]
pub struct Call {
    pub route: &'static Route,
    pub fields: Value,
    /// IAM has only let the caller in, and grants decide the rest.
    pub by_grants: bool,
}

impl Call {
    pub fn of<O: Operation>(request: &O) -> Self {
        Self { route: O::ROUTE, fields: json!(request), by_grants: false }
    }

    /// IAM has authorised only the name, so no field may choose what is done.
    pub fn named(routes: &[&'static Route], name: &str, mut fields: Map<String, Value>) -> Result<Self, Refusal> {
        let Some(route) = routes.iter().find(|route| route.name == name) else {
            let names = Vec::from_iter(routes.iter().map(|route| route.name)).join(", ");
            return Err(Refusal::invalid(format!("unknown operation `{}`; here are {names}", shorten(name, 100))));
        };
        fields.remove(if route.method == Method::GET { "query" } else { "action" });
        // A cursor becomes a key, and DynamoDB fails on one that is empty or too long.
        match fields.get("after").and_then(Value::as_str).map(str::len) {
            Some(0) => drop(fields.remove("after")),
            Some(1025..) => return Err(Refusal::bad_cursor()),
            _ => {}
        }
        Ok(Self { route, fields: fields.into(), by_grants: false })
    }

    pub fn is<O: Operation>(&self) -> bool {
        self.route.name == O::ROUTE.name
    }

    pub fn parse<O: Operation>(&self) -> Result<O, Refusal> {
        serde_path_to_error::deserialize(&self.fields).map_err(|error| Refusal::invalid(error.to_string()))
    }

    /// The one that it concerns: that of its `run`, or else its `workspace`. With neither it concerns them all.
    pub fn workspace(&self) -> Option<WorkspaceName> {
        match self.fields["run"].as_str() {
            Some(run) => run.parse().ok().as_ref().map(RunId::workspace),
            None => self.fields["workspace"].as_str()?.parse().ok(),
        }
    }

    /// Comes before anything is read, so a refusal tells nothing of what exists. A query that names no workspace is open
    /// to all, and its handler lists only what the caller may read.
    pub fn authorize(&self, rights: &Rights) -> Result<(), Refusal> {
        if self.route.is_personal() {
            return Ok(());
        }
        let text = |field: &str| self.fields[field].as_str();
        let of_run = text("run").map(str::parse::<RunId>).transpose()?.map(|run| run.workspace());
        let steps = self.fields["steps"].as_array().into_iter().flatten().map(|step| step["workspace"].as_str());
        let named = [text("workspace"), text("from")].into_iter().chain(steps).flatten().map(str::parse);
        let named = named.collect::<Result<Vec<WorkspaceName>, _>>()?;
        let mut concerned = Vec::from_iter(of_run.iter().chain(&named).map(Pattern::from));
        concerned.extend(text("on").map(str::parse).transpose()?);
        // Only its record tells a rollout's workspaces, so the ledger checks those.
        let names_rollout = self.route.name.ends_with("-rollout") && text("rollout").is_some();
        if concerned.is_empty() && self.route.method != Method::GET && !names_rollout {
            concerned.push(Pattern::default());
        }
        concerned.iter().try_for_each(|on| rights.require(self.route.roles, on))
    }
}

/// Makes, from one table: a request type for each entry, the list of their routes, and a trait with their handlers.
macro_rules! operations {
    (
        $(#[$about:meta])* $handlers:ident, $routes:ident, $method:ident:
        $(
            $(#[doc = $doc:literal])+
            $name:literal for $($role:ident)|+ $(in $dashboard:ident)?: $handler:ident($request:ident $fields:tt) -> $answer:ty;
        )*
    ) => {
        $(
            crate::table::request!($(#[doc = $doc])+ $request $fields);

            impl crate::table::Operation for $request {
                const ROUTE: &'static crate::table::Route = &crate::table::Route {
                    name: $name,
                    method: axum::http::Method::$method,
                    description: concat!($($doc),+),
                    roles: &[$(furrow_shared::model::Role::$role),+],
                    in_dashboard: !stringify!($($dashboard)?).is_empty(),
                    request: <$request as JsonSchema>::json_schema,
                    answer: schemars::SchemaGenerator::subschema_for::<$answer>,
                };
                type Answer = $answer;
            }
        )*

        pub const $routes: &[&crate::table::Route] = &[$(<$request as crate::table::Operation>::ROUTE),*];

        $(#[$about])*
        #[allow(async_fn_in_trait, reason = "the router gives each call a thread, so no future has to be Send")]
        pub trait $handlers {
            type Error: Into<Failure>;

            $(async fn $handler(&self, request: $request) -> Result<$answer, Self::Error>;)*

            async fn dispatch(&self, call: &crate::table::Call) -> Result<Value, Failure> {
                match call.route.name {
                    $($name => Ok(serde_json::json!(Box::pin(self.$handler(call.parse()?)).await.map_err(Into::into)?)),)*
                    name => Err(Refusal::invalid(format!("this function does not answer `{name}`")).into()),
                }
            }
        }
    };
}

macro_rules! request {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$note])* pub $field: $type),*
        }
    };
    ($(#[$doc:meta])* $name:ident ($fields:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        pub struct $name(pub $fields);
    };
}

pub(crate) use {operations, request};
