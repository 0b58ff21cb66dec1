//! Where everything is stored, and in what wrapping. Changing any of it needs a migration.
//!
//! In the state bucket only `views/` is free of secrets, and it is all that `describe` may read.

use furrow_shared::digest;
use furrow_shared::engine::place::Place;
use furrow_shared::model::{
    ConnectionId, Grant, InstanceId, JobId, Mode, Phase, PolicyName, PolicySet, Release, ReleaseName, RolloutId, Run,
    RunId, Secret, Slot, TokenId, WORKSPACE_FORMAT, WorkspaceName,
};
use furrow_store::{Expect, Key, Range, Record, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Of all but a workspace's item.
pub(crate) const FIRST_FORMAT: u64 = 1;
/// How a stored list begins.
pub(crate) const LIST_START: &str = r#"{"format":1,"value":["#;

/// As the limit of a range.
pub(crate) const NO_LIMIT: usize = i32::MAX as usize;

pub(crate) const WORKSPACES: &str = "workspaces";
pub(crate) const UNINDEXED: &str = "unindexed";
pub(crate) const REJECTIONS: &str = "rejections";
pub(crate) const OUTBOX: &str = "outbox";
pub(crate) const ALL_RUNS: &str = "all-runs";
pub(crate) const GRANTS: &str = "grants";
pub(crate) const TOKENS: &str = "tokens";
pub(crate) const SIGN_INS: &str = "sign-ins";
pub(crate) const AUDIT: &str = "audit";
pub(crate) const DEFAULTS: &str = "defaults";
pub(crate) const POLICIES: &str = "policies";
pub(crate) const CONNECTIONS: &str = "connections";
pub(crate) const ROLLOUTS: &str = "rollouts";
pub(crate) const OPEN_ROLLOUTS: &str = "open-rollouts";
pub(crate) const SPECULATIVE_RUNS: &str = "speculative-runs";
pub(crate) const FORMER_PLACES: &str = "former-places";
pub(crate) const TOOLS: &str = "tools/";
pub(crate) const SNAPSHOTS: &str = "plans/";

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u64,
    value: T,
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Result<String> {
    encode_as(FIRST_FORMAT, value)
}

pub(crate) fn encode_as<T: Serialize>(format: u64, value: &T) -> Result<String> {
    let stored = Stored { format, value };
    serde_json::to_string(&stored).map_err(|error| Error::Damaged(format!("cannot write a record: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(what: &str, body: &[u8]) -> Result<T> {
    let newer = |format| Error::Damaged(format!("{what} has format {format}, from a newer furrow; upgrade this one"));
    match serde_json::from_slice::<Stored<T>>(body) {
        Ok(Stored { format: FIRST_FORMAT..=WORKSPACE_FORMAT, value }) => Ok(value),
        Ok(Stored { format, .. }) => Err(newer(format)),
        Err(error) => Err(match serde_json::from_slice::<Stored<serde::de::IgnoredAny>>(body) {
            Ok(Stored { format, .. }) if format > WORKSPACE_FORMAT => newer(format),
            _ => Error::Damaged(format!("{what} is damaged ({error}); restore it from a backup")),
        }),
    }
}

pub(crate) fn put<T: Serialize>(key: Key, value: &T, expect: Expect) -> Result<Write> {
    Ok(Write::Put(Record { key, revision: random_id(), body: encode(value)? }, expect))
}

pub(crate) fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn random_key() -> String {
    [random_id(), random_id()].concat()
}

pub(crate) fn key(partition: impl Into<String>, sort: impl Into<String>) -> Key {
    Key { partition: partition.into(), sort: sort.into() }
}

/// Up to `limit` records of a partition, going on after a sort key.
pub(crate) fn ascending(partition: impl Into<String>, after: Option<String>, limit: usize) -> Range {
    Range { partition: partition.into(), after, descending: false, limit }
}

pub(crate) fn descending(partition: impl Into<String>, after: Option<String>, limit: usize) -> Range {
    Range { descending: true, ..ascending(partition, after, limit) }
}

/// Makes each entry a function that returns the type at the head of its table.
macro_rules! keys {
    ($kind:ty: $($(#[$doc:meta])* $visibility:vis $name:ident($($part:ident: $part_type:ty),*) = $key:expr;)*) => {$(
        $(#[$doc])*
        $visibility fn $name($($part: $part_type),*) -> $kind {
            $key
        }
    )*};
}

// Partitions.
keys! {
    String:
    pub(crate) runs(workspace: &WorkspaceName) = format!("runs#{workspace}");
    pub(crate) releases(workspace: &WorkspaceName) = format!("releases#{workspace}");
    pub(crate) state_versions(workspace: &WorkspaceName) = format!("states#{workspace}");
    /// The workspaces that have a resource with this term. By digest, because an ARN can be longer than a key.
    pub(crate) index(term: &str) = format!("index#{}", &digest::sha256(term.as_bytes())[..32]);
    pub(crate) instances(workspace: &WorkspaceName) = format!("instances#{workspace}");
    /// Apart from the instances, so that a worker and a request never write one record.
    pub(crate) faults(workspace: &WorkspaceName) = format!("faults#{workspace}");
    pub(crate) secrets(workspace: Option<&WorkspaceName>) = format!("secrets#{}", scope(workspace));
    /// For each workspace, because its runs say what they saw.
    pub(crate) host_keys(workspace: &WorkspaceName) = format!("host-keys#{workspace}");
    pub(crate) slots(phase: Phase) = format!("slots#{phase}");
    pub(crate) pulls(id: &ConnectionId) = format!("pulls#{id}");
    /// What the sync function is to look at. It is all that the gateway may write.
    pub(crate) due(id: &ConnectionId) = format!("due#{id}");
    /// The runs that wait for a slot.
    pub(crate) line(phase: Phase) = format!("line#{phase}");
}

// Records.
keys! {
    Key:
    pub(crate) workspace(name: &WorkspaceName) = key(format!("workspace#{name}"), "workspace");
    pub(crate) run(id: &RunId) = key(runs(&id.workspace()), id.serial());
    /// Sorted as a workspace's own runs are.
    pub(crate) listed_run(id: &RunId) = key(ALL_RUNS, format!("{}#{}", id.serial(), id.workspace()));
    /// Exists once [`ALL_RUNS`] has the runs that were stored before there was such a list.
    pub(crate) all_runs_are_listed() = key("home", "all-runs-are-listed");
    pub(crate) digest_key() = key("home", "digest-key");
    /// The key that an SSH host first showed to a stored git credential.
    pub(crate) host_key(workspace: &WorkspaceName, credential: &Secret) = key(host_keys(workspace), &credential.name);
    pub(crate) policy(name: &PolicyName) = key(POLICIES, name.as_str());
    pub(crate) connection(id: &ConnectionId) = key(CONNECTIONS, id.as_str());
    pub(crate) tracking(id: &ConnectionId) = key("tracking", id.as_str());
    pub(crate) pull(id: &ConnectionId, number: u64) = key(pulls(id), format!("{number:020}"));
    pub(crate) rollout(id: &RolloutId) = key(ROLLOUTS, id.as_str());
    pub(crate) open_rollout(id: &RolloutId) = key(OPEN_ROLLOUTS, id.as_str());
    /// Names the rollout that a job has started.
    pub(crate) rollout_job(id: &JobId) = key("rollout-jobs", id.as_str());
    pub(crate) former_place(place: &Place, workspace: &WorkspaceName) = key(FORMER_PLACES, format!("{place} {workspace}"));
    pub(crate) slot(slot: Slot) = key(slots(slot.phase), format!("{:06}", slot.number));
    /// Speculative runs come last.
    pub(crate) place_in_line(phase: Phase, id: &RunId, is_speculative: bool) =
        key(line(phase), format!("{}{}", if is_speculative { "~" } else { "" }, listed_run(id).sort));
    pub(crate) speculative_run(id: &RunId) = key(SPECULATIVE_RUNS, format!("{} {}", id.workspace(), id.serial()));
    pub(crate) grant(grant: &Grant) = key(GRANTS, format!("{} {} {}", grant.on, grant.principal, grant.role));
    pub(crate) token(id: &TokenId) = key(TOKENS, id.as_str());
    pub(crate) sign_in(person: &str) = key(SIGN_INS, person);
    pub(crate) job(workspace: &WorkspaceName, id: &JobId) = key(format!("jobs#{workspace}"), id.as_str());
    pub(crate) release(workspace: &WorkspaceName, name: &ReleaseName) = key(releases(workspace), name.as_str());
    pub(crate) state_version(workspace: &WorkspaceName, version: u64) =
        key(state_versions(workspace), format!("{version:020}"));
    pub(crate) instance(workspace: &WorkspaceName, id: &InstanceId) = key(instances(workspace), id.as_str());
    pub(crate) fault(workspace: &WorkspaceName, id: &InstanceId) = key(faults(workspace), id.as_str());
    pub(crate) secret(secret: &Secret) = {
        let on = secret.on.as_ref().map(|on| format!(" {on}")).unwrap_or_default();
        key(secrets(secret.workspace.as_ref()), format!("{}/{}{on}", secret.kind, secret.name))
    };
}

// Objects, their prefixes, and the values of secrets.
keys! {
    String:
    /// The kind comes first, so that a policy can let `render` read git credentials and nothing else.
    /// A value for applies has its own path, so that no plan finds it under the listing of the value before.
    pub(crate) secret_value(secret: &Secret) = {
        let on = secret.on.as_ref().map(|on| format!("-{}", on.as_str().replace('*', "."))).unwrap_or_default();
        let (owner, only) = (scope(secret.workspace.as_ref()), if secret.apply_only { ".apply" } else { "" });
        format!("{}/{owner}{on}/{}{only}", secret.kind, secret.name.replace(':', "_"))
    };

    pub(crate) forge_credential(id: &ConnectionId) = format!("forge/{id}");
    pub(crate) webhook_secret(id: &ConnectionId) = format!("webhook/{id}");
    pub(crate) refresh_token(person: &str) = format!("sign_in/{person}");

    pub artifact(workspace: &WorkspaceName, release: &ReleaseName, file: &str) =
        format!("{workspace}/{release}/{file}");
    pub(crate) sealed_parts(workspace: &WorkspaceName) = format!("sealed/{workspace}/");
    /// With the life, so that deleting a workspace's cannot touch its namesake's.
    pub(crate) sealed_part_of(workspace: &WorkspaceName, life: u64, release: &ReleaseName) =
        format!("{}{life}/{release}.zip", sealed_parts(workspace));
    pub sealed_part(release: &Release) = sealed_part_of(&release.workspace, release.life, &release.name);
    /// What is too large for a call of the broker's, or for its answer. No release's name starts with `_`.
    pub(crate) staged_body(run: &RunId, name: &str) = format!("staged/{}/_{}/{name}", run.workspace(), run.serial());
    /// What engines upload through the front door.
    pub engine_uploads(workspace: &WorkspaceName) = format!("staged/{workspace}/_engines/");
    /// What runs of one kind have fetched, in place of [`TOOLS`]. Those of previews expire.
    pub(crate) tool_shelf(run: &Run, phase: Phase) = {
        let top = if run.mode == Mode::Preview { "preview-tools" } else { "run-tools" };
        format!("{top}/{}/{}/", run.workspace, run.kind_of_work(phase))
    };
    /// Where a caller puts one of a release's zips, to be checked before it becomes the release's.
    pub staged_artifact(release: &Release, file: &str) =
        format!("staged/{}/{}/{file}", release.workspace, release.name);

    pub(crate) policy_files(set: &PolicySet) = format!("{POLICIES}/{}/{}.json", set.name, set.sha256);

    pub(crate) spec(workspace: &WorkspaceName, sha256: &str) = format!("instances/{workspace}/specs/{sha256}.json");
    pub(crate) instance_set(workspace: &WorkspaceName, sha256: &str) =
        format!("instances/{workspace}/sets/{sha256}.json");

    /// Named by content, so that a write can be repeated and can never replace another state.
    pub state(workspace: &WorkspaceName, sha256: &str) = format!("states/{workspace}/versions/{sha256}.tfstate");
    /// Of the secrets that one state holds.
    pub(crate) traces(workspace: &WorkspaceName, sha256: &str) = format!("states/{workspace}/traces/{sha256}.json");
    pub(crate) task_addresses(workspace: &WorkspaceName, sha256: &str) =
        format!("states/{workspace}/tasks/{sha256}.json");
    pub errored_state(run: &RunId) = format!("states/{}/errored/{}.tfstate", run.workspace(), run.serial());
    pub(crate) pending_repair(run: &RunId) = format!("states/{}/repairs/{}.json", run.workspace(), run.serial());
    pub written_files(run: &RunId) = format!("states/{}/files/{}.json", run.workspace(), run.serial());
    pub(crate) carried_files(workspace: &WorkspaceName, sha256: &str) =
        format!("states/{workspace}/files/{sha256}.json");
    pub debug_logs(run: &RunId) = format!("states/{}/debug/{}/", run.workspace(), run.serial());
    pub debug_log(run: &RunId, fence: u64) = format!("{}{fence:012}.log", debug_logs(run));
    pub(crate) real_names(workspace: &WorkspaceName) = format!("states/{workspace}/names/");
    pub(crate) real_name(workspace: &WorkspaceName, masked: &str) =
        format!("{}{}.json", real_names(workspace), digest::sha256(masked.as_bytes()));
    pub staged_state(workspace: &WorkspaceName, sha256: &str) = format!("staged/{workspace}/{sha256}.tfstate");

    pub(crate) resources(workspace: &WorkspaceName, sha256: &str) =
        format!("views/{workspace}/states/{sha256}/resources.json");
    pub outputs(workspace: &WorkspaceName, sha256: &str) = format!("views/{workspace}/states/{sha256}/outputs.json");
    pub(crate) edit(workspace: &WorkspaceName, name: &str) =
        format!("views/{workspace}/edits/{}.json", digest::sha256(name.as_bytes()));
    pub(crate) edit_of(run: &Run) = edit(&run.workspace, run.edit.as_deref().unwrap_or(run.job.as_str()));

    pub(crate) snapshots(workspace: &WorkspaceName) = format!("{SNAPSHOTS}{workspace}/");
    /// Beside the saved plan, so that it is as private, and goes when that does. A run applies only once.
    pub(crate) journal(run: &RunId) = format!("{}{run}/journal/", snapshots(&run.workspace()));
    /// As private as a saved plan, and kept while the rollout is open.
    pub(crate) planned_outputs(rollout: &RolloutId, run: &RunId) =
        format!("{}_{rollout}/{}.json", snapshots(&run.workspace()), run.serial());
    pub(crate) run_view(run: &RunId, file: &str) = format!("views/{}/runs/{}/{file}", run.workspace(), run.serial());
    pub(crate) engine_output(run: &RunId) = run_view(run, "engine-output.txt");
    pub(crate) log(run: &RunId) = run_view(run, "log/");
    /// Tells `describe`, which cannot see the state itself, that one was kept.
    pub(crate) errored_mark(run: &RunId) = run_view(run, "errored");
    pub(crate) current_log_mark(run: &RunId) = run_view(run, "log-is-current");
    pub(crate) in_flight(run: &RunId) = run_view(run, "in-flight.json");
    /// No runner may write it.
    pub(crate) policy_results(run: &RunId, sha256: &str) = run_view(run, &format!("policy-{sha256}.json"));
    pub(crate) settled(run: &RunId) = run_view(run, "settled.json");

    // A worker's objects carry its fence, so one that has lost its lease cannot overwrite its successor's.
    pub snapshot(run: &RunId, fence: u64) = format!("{}{run}/{fence}.tar.gz", snapshots(&run.workspace()));
    pub(crate) plan_text(run: &RunId, fence: u64) = run_view(run, &format!("plan-{fence}.txt"));
    /// The engine's own JSON, with no wrapping.
    pub(crate) plan_json(run: &RunId, fence: u64) = run_view(run, &format!("plan-{fence}.json"));
    pub(crate) changes(run: &RunId, fence: u64) = run_view(run, &format!("changes-{fence}.json"));
    pub(crate) warnings(run: &RunId, fence: u64) = run_view(run, &format!("warnings-{fence}.json"));
    pub(crate) log_chunks(run: &RunId, fence: u64) = format!("{}{fence:012}-", log(run));
    pub(crate) log_chunk(run: &RunId, fence: u64, number: u64) = format!("{}{number:08}", log_chunks(run, fence));
}

/// The prefixes of all that a workspace has in the state bucket.
pub(crate) fn private_folders(workspace: &WorkspaceName) -> [String; 8] {
    ["sealed", "staged", "plans", "states", "instances", "views", "run-tools", "preview-tools"]
        .map(|top| format!("{top}/{workspace}/"))
}

/// No workspace's name starts with `_`.
fn scope(workspace: Option<&WorkspaceName>) -> &str {
    workspace.map_or("_shared", WorkspaceName::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_rather_than_misread() {
        for body in [r#"{"format":3,"value":1}"#, r#"{"format":3,"value":"other shape"}"#] {
            assert!(decode::<u8>("x", body.as_bytes()).unwrap_err().to_string().contains("newer furrow"));
        }
        assert_eq!(decode::<u8>("x", encode(&7).unwrap().as_bytes()).unwrap(), 7);
        assert!(encode(&[7]).unwrap().starts_with(LIST_START));
    }
}
