//! Where everything is stored, and in what wrapping. Changing any of it needs a migration.
//!
//! In the state bucket only `views/` is free of secrets, and it is all that `describe` may read.

use furrow_shared::model::{
    InstanceId, JobId, Release, ReleaseName, Run, RunId, Secret, WORKSPACE_FORMAT, WorkspaceName,
};
use furrow_store::{Expect, Key, Record, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Of all but a workspace's item.
pub(crate) const FIRST_FORMAT: u64 = 1;
/// How a stored list begins.
pub(crate) const LIST_START: &str = r#"{"format":1,"value":["#;

pub(crate) const WORKSPACES: &str = "workspaces";
pub(crate) const UNINDEXED: &str = "unindexed";
pub(crate) const REJECTIONS: &str = "rejections";
pub(crate) const OUTBOX: &str = "outbox";
pub(crate) const ALL_RUNS: &str = "all-runs";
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
    Ok(Write::Put(Record { key, revision: new_revision(), body: encode(value)? }, expect))
}

pub(crate) fn new_revision() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn key(partition: impl Into<String>, sort: impl Into<String>) -> Key {
    Key { partition: partition.into(), sort: sort.into() }
}

pub(crate) fn workspace(name: &WorkspaceName) -> Key {
    key(format!("workspace#{name}"), "workspace")
}

pub(crate) fn runs(workspace: &WorkspaceName) -> String {
    format!("runs#{workspace}")
}

pub(crate) fn run(id: &RunId) -> Key {
    key(runs(&id.workspace()), id.serial())
}

/// Sorted as a workspace's own runs are.
pub(crate) fn listed_run(id: &RunId) -> Key {
    key(ALL_RUNS, format!("{}#{}", id.serial(), id.workspace()))
}

/// Exists once [`ALL_RUNS`] has the runs that were stored before there was such a list.
pub(crate) fn all_runs_are_listed() -> Key {
    key("home", "all-runs-are-listed")
}

pub(crate) fn digest_key() -> Key {
    key("home", "digest-key")
}

/// The key that an SSH host first showed to a stored git credential.
pub(crate) fn host_key(credential: &Secret) -> Key {
    key(format!("host-keys#{}", scope(credential.workspace.as_ref())), &credential.name)
}

pub(crate) fn releases(workspace: &WorkspaceName) -> String {
    format!("releases#{workspace}")
}

pub(crate) fn job(workspace: &WorkspaceName, id: &JobId) -> Key {
    key(format!("jobs#{workspace}"), id.as_str())
}

pub(crate) fn release(workspace: &WorkspaceName, name: &ReleaseName) -> Key {
    key(releases(workspace), name.as_str())
}

pub(crate) fn state_versions(workspace: &WorkspaceName) -> String {
    format!("states#{workspace}")
}

pub(crate) fn state_version(workspace: &WorkspaceName, version: u64) -> Key {
    key(state_versions(workspace), format!("{version:020}"))
}

/// The workspaces that have a resource with this term. By digest, because an ARN can be longer than a key.
pub(crate) fn index(term: &str) -> String {
    format!("index#{}", &furrow_shared::digest::sha256(term.as_bytes())[..32])
}

pub(crate) fn instances(workspace: &WorkspaceName) -> String {
    format!("instances#{workspace}")
}

pub(crate) fn instance(workspace: &WorkspaceName, id: &InstanceId) -> Key {
    key(instances(workspace), id.as_str())
}

/// Apart from the instances, so that a worker and a request never write one record.
pub(crate) fn faults(workspace: &WorkspaceName) -> String {
    format!("faults#{workspace}")
}

pub(crate) fn fault(workspace: &WorkspaceName, id: &InstanceId) -> Key {
    key(faults(workspace), id.as_str())
}

pub(crate) fn spec(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("instances/{workspace}/specs/{sha256}.json")
}

pub(crate) fn instance_set(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("instances/{workspace}/sets/{sha256}.json")
}

pub(crate) fn task_addresses(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("states/{workspace}/tasks/{sha256}.json")
}

/// No workspace's name starts with `_`.
fn scope(workspace: Option<&WorkspaceName>) -> &str {
    workspace.map_or("_shared", WorkspaceName::as_str)
}

pub(crate) fn secrets(workspace: Option<&WorkspaceName>) -> String {
    format!("secrets#{}", scope(workspace))
}

pub(crate) fn secret(secret: &Secret) -> Key {
    key(secrets(secret.workspace.as_ref()), format!("{}/{}", secret.kind, secret.name))
}

/// The kind comes first, so that a policy can let `render` read git credentials and nothing else.
pub(crate) fn secret_value(secret: &Secret) -> String {
    format!("{}/{}/{}", secret.kind, scope(secret.workspace.as_ref()), secret.name.replace(':', "_"))
}

pub fn artifact(workspace: &WorkspaceName, release: &ReleaseName, file: &str) -> String {
    format!("{workspace}/{release}/{file}")
}

pub(crate) fn sealed_parts(workspace: &WorkspaceName) -> String {
    format!("sealed/{workspace}/")
}

/// With the life, so that deleting a workspace's cannot touch its namesake's.
pub fn sealed_part(release: &Release) -> String {
    format!("{}{}/{}.zip", sealed_parts(&release.workspace), release.life, release.name)
}

/// Where a caller puts one of a release's zips, to be checked before it becomes the release's.
pub fn staged_artifact(release: &Release, file: &str) -> String {
    format!("staged/{}/{}/{file}", release.workspace, release.name)
}

/// The prefixes of all that a workspace has in the state bucket.
pub(crate) fn private_folders(workspace: &WorkspaceName) -> [String; 6] {
    ["sealed", "staged", "plans", "states", "instances", "views"].map(|top| format!("{top}/{workspace}/"))
}

/// Of the secrets that one state holds.
pub(crate) fn traces(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("states/{workspace}/traces/{sha256}.json")
}

/// Named by content, so that a write can be repeated and can never replace another state.
pub fn state(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("states/{workspace}/versions/{sha256}.tfstate")
}

pub fn errored_state(run: &RunId) -> String {
    format!("states/{}/errored/{}.tfstate", run.workspace(), run.serial())
}

pub(crate) fn pending_repair(run: &RunId) -> String {
    format!("states/{}/repairs/{}.json", run.workspace(), run.serial())
}

pub fn written_files(run: &RunId) -> String {
    format!("states/{}/files/{}.json", run.workspace(), run.serial())
}

pub(crate) fn carried_files(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("states/{workspace}/files/{sha256}.json")
}

pub fn debug_logs(run: &RunId) -> String {
    format!("states/{}/debug/{}/", run.workspace(), run.serial())
}

pub fn debug_log(run: &RunId, fence: u64) -> String {
    format!("{}{fence:012}.log", debug_logs(run))
}

pub(crate) fn real_name(workspace: &WorkspaceName, masked: &str) -> String {
    format!("states/{workspace}/names/{}.json", furrow_shared::digest::sha256(masked.as_bytes()))
}

pub fn staged_state(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("staged/{workspace}/{sha256}.tfstate")
}

pub(crate) fn resources(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("views/{workspace}/states/{sha256}/resources.json")
}

pub fn outputs(workspace: &WorkspaceName, sha256: &str) -> String {
    format!("views/{workspace}/states/{sha256}/outputs.json")
}

pub(crate) fn snapshots(workspace: &WorkspaceName) -> String {
    format!("{SNAPSHOTS}{workspace}/")
}

// A worker's objects carry its fence, so one that has lost its lease cannot overwrite its successor's.

pub fn snapshot(run: &RunId, fence: u64) -> String {
    format!("{}{run}/{fence}.tar.gz", snapshots(&run.workspace()))
}

/// Beside the saved plan, so that it is as private, and goes when that does. A run applies only once.
pub(crate) fn journal(run: &RunId) -> String {
    format!("{}{run}/journal/", snapshots(&run.workspace()))
}

pub(crate) fn run_view(run: &RunId, file: &str) -> String {
    format!("views/{}/runs/{}/{file}", run.workspace(), run.serial())
}

pub(crate) fn plan_text(run: &RunId, fence: u64) -> String {
    run_view(run, &format!("plan-{fence}.txt"))
}

pub(crate) fn changes(run: &RunId, fence: u64) -> String {
    run_view(run, &format!("changes-{fence}.json"))
}

pub(crate) fn warnings(run: &RunId, fence: u64) -> String {
    run_view(run, &format!("warnings-{fence}.json"))
}

pub(crate) fn engine_output(run: &RunId) -> String {
    run_view(run, "engine-output.txt")
}

pub(crate) fn log(run: &RunId) -> String {
    run_view(run, "log/")
}

pub(crate) fn log_chunk(run: &RunId, fence: u64, number: u64) -> String {
    format!("{}{fence:012}-{number:08}", log(run))
}

/// Tells `describe`, which cannot see the state itself, that one was kept.
pub(crate) fn errored_mark(run: &RunId) -> String {
    run_view(run, "errored")
}

pub(crate) fn current_log_mark(run: &RunId) -> String {
    run_view(run, "log-is-current")
}

pub(crate) fn in_flight(run: &RunId) -> String {
    run_view(run, "in-flight.json")
}

pub(crate) fn settled(run: &RunId) -> String {
    run_view(run, "settled.json")
}

pub(crate) fn edit(workspace: &WorkspaceName, name: &str) -> String {
    format!("views/{workspace}/edits/{}.json", furrow_shared::digest::sha256(name.as_bytes()))
}

pub(crate) fn edit_of(run: &Run) -> String {
    edit(&run.workspace, run.edit.as_deref().unwrap_or(run.job.as_str()))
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
