//! The little of the API that the page may use. No state, secret or setting can be read or changed through it.

use anyhow::Result;
use furrow_shared::api::{Command, Query, RunView};
use furrow_shared::name::RunId;
use furrow_shared::refusal::Refusal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::crew::Crew;
use crate::home::{Home, new_job_id};

const QUERIES: [&str; 10] =
    ["workspaces", "workspace", "hold", "runs", "run", "changes", "plan", "logs", "state-versions", "resources"];

pub enum Call {
    WhichHome,
    Read(Query),
    Decide(Box<Command>),
}

impl Call {
    pub fn read(name: &str, query_string: &str) -> Result<Self, Refusal> {
        if name == "home" {
            return Ok(Self::WhichHome);
        }
        if !QUERIES.contains(&name) {
            return Err(not_offered(name));
        }
        let mut fields = Value::from_iter(form_urlencoded::parse(query_string.as_bytes()));
        fields["query"] = name.into();
        serde_json::from_value(fields).map(Self::Read).map_err(unreadable)
    }

    pub fn decide(name: &str, body: &[u8]) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            run: RunId,
        }

        let command = match name {
            "approve" => |run, id| Command::Approve { run, id },
            "abort" => |run, id| Command::Abort { run, id },
            "cancel" => |run, id| Command::Cancel { run, id },
            "retry" => |run, id| Command::Retry { run, id },
            _ => return Err(not_offered(name)),
        };
        let Body { run } = serde_json::from_slice(body).map_err(unreadable)?;
        Ok(Self::Decide(Box::new(command(run, new_job_id()))))
    }
}

fn not_offered(name: &str) -> Refusal {
    Refusal::invalid(format!("the dashboard does not offer `{name}`; use the command line"))
}

fn unreadable(error: serde_json::Error) -> Refusal {
    Refusal::invalid(error.to_string())
}

pub async fn answer(home: &Home, crew: &Crew, call: Call) -> Result<Value> {
    match call {
        Call::WhichHome => {
            let label = match home {
                Home::Embedded(_) => "Embedded home".to_owned(),
                Home::Stack(stack) => format!("{} · {}", stack.name, stack.aws.region()),
            };
            Ok(json!({"label": label, "name": home.name()}))
        }
        Call::Read(query) => {
            let mut answer: Value = home.query(query).await?;
            match answer.get_mut("workspaces").and_then(Value::as_array_mut) {
                Some(workspaces) => workspaces.iter_mut().for_each(withhold_settings),
                None => withhold_settings(&mut answer),
            }
            Ok(answer)
        }
        Call::Decide(command) => {
            let RunView { run, .. } = home.command(*command).await?;
            if run.awaited_phase().is_some() {
                crew.work(run.id.clone())?;
            }
            Ok(json!({ "id": run.id }))
        }
    }
}

/// Of a workspace's settings, the page needs only to know why nothing starts.
fn withhold_settings(workspace: &mut Value) {
    if let Some(settings) = workspace.as_object_mut().and_then(|fields| fields.remove("settings")) {
        workspace["paused"] = settings["paused"].clone();
    }
}
