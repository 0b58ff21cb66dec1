//! What travels on the queues, and the record that each job leaves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Timestamp;
use crate::digest::sha256;
use crate::formats::document::advice;
use crate::model::{
    InstanceId, InstanceRequest, JobId, Mode, Options, Phase, ReleaseName, RolloutId, RunId, WorkspaceName,
};
use crate::text::shorten;

/// A message as a queue delivers it.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub message_id: String,
    pub body: String,
    pub sender: String,
    pub sent_at: Timestamp,
}

impl Delivery {
    /// From a message's id and body, and its attributes `SenderId` and `SentTimestamp`.
    pub fn from_sqs(id: Option<&str>, body: Option<&str>, sender: Option<&str>, sent_at: Option<&str>) -> Self {
        let sent_at = sent_at.and_then(|text| Timestamp::from_millisecond(text.parse().ok()?).ok());
        Self {
            message_id: id.unwrap_or_default().to_owned(),
            body: body.unwrap_or_default().to_owned(),
            sender: sender.unwrap_or("unknown").to_owned(),
            sent_at: sent_at.unwrap_or_else(Timestamp::now),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// furrow's own message, which asks a worker to look at this run. It grants nothing.
    WakeUp(RunId),
    /// The same for a rollout, which may be able to move on.
    Rollout(RolloutId),
    Job(Job),
    Malformed(Malformed),
}

/// The body of a message to the plan queue or, for `apply` and `abort`, to the apply queue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(title = "furrow job", deny_unknown_fields)]
pub struct Job {
    /// Unique in its workspace, and at most 256 bytes. The same job again changes nothing.
    #[schemars(extend("pattern" = "^(?!furrow:)"))]
    pub id: JobId,
    pub workspace: WorkspaceName,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Plan {
        /// A destroy or a refresh takes the base release without it, and a drift run takes none.
        release: Option<ReleaseName>,
        #[schemars(default, extend("not" = {"enum": ["instances", "state"]}))]
        mode: Mode,
        #[serde(flatten)]
        options: Options,
    },
    Apply {
        run: RunId,
    },
    Abort {
        run: RunId,
    },
    #[serde(untagged)]
    Instance(InstanceRequest),
}

/// As much of a bad job as could be read, so that its sender can still look it up.
#[derive(Clone, Debug, PartialEq)]
pub struct Malformed {
    pub id: Option<JobId>,
    pub workspace: Option<WorkspaceName>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: Option<JobId>,
    pub workspace: Option<WorkspaceName>,
    pub status: JobStatus,
    pub reason: Option<String>,
    pub run: Option<RunId>,
    pub instance: Option<InstanceId>,
    pub sender: String,
    pub sent_at: Timestamp,
    /// Tells a repeat of the job from a reuse of its id.
    pub body_sha256: String,
    /// Of its workspace.
    #[serde(default)]
    pub life: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Accepted,
    Rejected,
}

impl JobRecord {
    /// Whether another job with its id is a repeat. A deleted workspace's ids are free again, but a message that was
    /// sent to it may still come twice, and must not start a namesake.
    pub fn holds_its_id(&self, life: u64, sent_at: Option<Timestamp>) -> bool {
        self.life == life || sent_at.is_some_and(|sent_at| sent_at <= self.sent_at)
    }
}

pub fn wake_up_message(run: &RunId) -> String {
    json!({ "ring": run }).to_string()
}

pub fn rollout_message(rollout: &RolloutId) -> String {
    json!({ "rollout": rollout }).to_string()
}

impl Job {
    /// The same for every spelling of the same job.
    pub fn digest(&self) -> String {
        sha256(json!(self).to_string().as_bytes())
    }
}

type Fields = Map<String, Value>;

impl Message {
    /// Reads a body from the queue of `phase`.
    pub fn parse(body: &str, phase: Phase) -> Self {
        let fields: Fields = match serde_json::from_str(body.trim_start_matches('\u{feff}')) {
            Ok(fields) => fields,
            Err(error) => {
                let (line, column) = (error.line(), error.column());
                let reason = format!("a job is a JSON object, and this is not one (line {line}, column {column})");
                return Self::Malformed(Malformed { id: None, workspace: None, reason });
            }
        };
        if let (1, Ok(run)) = (fields.len(), required(&fields, "ring")) {
            return Self::WakeUp(run);
        }
        if let (1, Ok(rollout)) = (fields.len(), required(&fields, "rollout")) {
            return Self::Rollout(rollout);
        }
        read_job(&fields, phase).map(Self::Job).unwrap_or_else(|reason| {
            Self::Malformed(Malformed {
                id: required(&fields, "id").ok().filter(|id: &JobId| id.refuse_reserved().is_ok()),
                workspace: required(&fields, "workspace").ok(),
                reason: shorten(&reason, 1024),
            })
        })
    }
}

fn read_job(fields: &Fields, phase: Phase) -> Result<Job, String> {
    if let Some(version) = optional::<u64>(fields, "version")?.filter(|version| *version != 1) {
        return Err(format!("job version {version} is not known; this furrow reads version 1"));
    }
    let name: String = required(fields, "action")?;
    let own: &[&str] = match (name.as_str(), phase) {
        ("plan", Phase::Plan) => &[&["release", "mode"][..], &Options::KEYS].concat(),
        ("provision", Phase::Plan) => &["spec"],
        ("label", Phase::Plan) => &["instance", "labels"],
        ("destroy_instance", Phase::Plan) => &["instance"],
        ("apply" | "abort", Phase::Apply) => &["run"],
        (_, Phase::Plan) => {
            return Err(format!(
                "the plan queue takes `plan`, `provision`, `label` and `destroy_instance`, not {name:?}"
            ));
        }
        (_, Phase::Apply) => return Err(format!("the apply queue takes `apply` and `abort`, not {name:?}")),
    };
    let known = [&["id", "version", "action", "workspace"][..], own].concat();
    if let Some(unknown) = fields.keys().find(|key| !known.contains(&key.as_str())) {
        return Err(format!("unknown field `{unknown}`; {}", advice(unknown, &known, "fields")));
    }
    let id: JobId = required(fields, "id")?;
    id.refuse_reserved().map_err(|refusal| refusal.message)?;
    let action = match name.as_str() {
        "plan" => {
            Action::Plan { release: optional(fields, "release")?, mode: mode(fields)?, options: options(fields)? }
        }
        "provision" => Action::Instance(InstanceRequest::Provision { spec: required(fields, "spec")? }),
        "label" => Action::Instance(InstanceRequest::Label {
            instance: required(fields, "instance")?,
            labels: required(fields, "labels")?,
        }),
        "destroy_instance" => {
            Action::Instance(InstanceRequest::DestroyInstance { instance: required(fields, "instance")? })
        }
        "apply" => Action::Apply { run: required(fields, "run")? },
        _ => Action::Abort { run: required(fields, "run")? },
    };
    Ok(Job { id, workspace: required(fields, "workspace")?, action })
}

fn options(fields: &Fields) -> Result<Options, String> {
    let addresses = |key| optional(fields, key).map(Option::unwrap_or_default);
    Ok(Options {
        target: addresses("target")?,
        replace: addresses("replace")?,
        exclude: addresses("exclude")?,
        destroy: optional(fields, "destroy")?.unwrap_or(false),
        refresh_only: optional(fields, "refresh_only")?.unwrap_or(false),
        refresh: optional(fields, "refresh")?.unwrap_or(true),
        parallelism: optional(fields, "parallelism")?,
        generate_config_out: optional(fields, "generate_config_out")?,
        log_level: optional(fields, "log_level")?,
    })
}

fn mode(fields: &Fields) -> Result<Mode, String> {
    match optional::<String>(fields, "mode")?.as_deref() {
        None | Some("deploy") => Ok(Mode::Deploy),
        Some("destroy") => Ok(Mode::Destroy),
        Some("preview") => Ok(Mode::Preview),
        Some("drift") => Ok(Mode::Drift),
        Some(other) => Err(format!("field `mode` is `deploy`, `destroy`, `preview` or `drift`, not {other:?}")),
    }
}

fn optional<T: serde::de::DeserializeOwned>(fields: &Fields, key: &str) -> Result<Option<T>, String> {
    let value = fields.get(key).unwrap_or(&Value::Null);
    Option::deserialize(value).map_err(|error| format!("field `{key}`: {error}"))
}

fn required<T: serde::de::DeserializeOwned>(fields: &Fields, key: &str) -> Result<T, String> {
    optional(fields, key)?.ok_or_else(|| format!("field `{key}` is required"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(body: &str) -> Job {
        match Message::parse(body, Phase::Plan) {
            Message::Job(job) => job,
            other => panic!("{other:?}"),
        }
    }

    fn malformed(body: &str, phase: Phase) -> Malformed {
        match Message::parse(body, phase) {
            Message::Malformed(malformed) => malformed,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn spelling_out_the_defaults_is_the_same_job() {
        let short = job(r#"{"id":"a","action":"plan","workspace":"w","release":"v1"}"#);
        let long = job(
            r#" {"version":1,"mode":"deploy","refresh":true,"release":"v1","workspace":"w","action":"plan","id":"a"}"#,
        );
        let other = job(r#"{"id":"a","action":"plan","workspace":"w","release":"v2"}"#);
        assert_eq!(short.digest(), long.digest());
        assert_ne!(short.digest(), other.digest());
    }

    #[test]
    fn the_plan_queue_cannot_approve() {
        let body = r#"{"id":"a","action":"apply","workspace":"w","run":"w-00000000000000"}"#;
        assert!(malformed(body, Phase::Plan).reason.contains("takes `plan`"));
        assert!(matches!(Message::parse(body, Phase::Apply), Message::Job(_)));
    }

    #[test]
    fn a_bad_job_keeps_its_id_and_names_its_fault() {
        let bad = malformed(r#"{"id":"a","action":"plan","workspace":"w","relase":"v1"}"#, Phase::Plan);
        assert_eq!(bad.reason, "unknown field `relase`; did you mean `release`?");
        assert_eq!((bad.id.unwrap().as_str(), bad.workspace.unwrap().as_str()), ("a", "w"));
        for (body, reason) in [
            ("[1]", "JSON object"),
            (r#"{"action":"plan","workspace":"w"}"#, "`id` is required"),
            (r#"{"id":7,"action":"plan","workspace":"w"}"#, "field `id`"),
            (r#"{"id":"a","action":"plan","workspace":"w","version":2}"#, "version 2"),
            (r#"{"id":"a","action":"plan","workspace":"w","mode":"state"}"#, "field `mode`"),
            (r#"{"id":"furrow:x","action":"plan","workspace":"w"}"#, "reserved"),
        ] {
            assert!(malformed(body, Phase::Plan).reason.contains(reason), "{body}");
        }
    }
}
