//! States that an engine reads and writes itself, and the lock that it holds for that.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use furrow_api::{json_response, op};
use furrow_ledger::{Result, layout};
use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::{State, outline};
use furrow_shared::limits::STATE_BYTES;
use furrow_shared::model::{Edit, JobId, Reservation, Role, RunId, StateVersion, UploadId, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, StoreError};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::document::{created, one, resource};
use super::uploads;
use super::visit::{Visit, name_of};
use super::{outputs, workspaces};

const FORCED: &str = "forced";
const KINDS: [&str; 2] = ["state", FORCED];
/// The engines send the state a second time, as `show -json` has it. furrow has no use for that.
const COPY: &str = "copy";
/// Within the 29 seconds that the API allows. The engine then asks again.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn id_of(name: &WorkspaceName, state: &StateVersion) -> String {
    format!("sv-{}-{name}", state.version)
}

pub async fn find(visit: &Visit<'_>, id: &str) -> Result<(WorkspaceName, StateVersion)> {
    let parts = id.strip_prefix("sv-").and_then(|rest| rest.split_once('-'));
    let parts = parts.and_then(|(version, name)| version.parse().ok().zip(Some(name)));
    let (version, name) = parts.ok_or_else(|| Refusal::not_found("there is no such state version"))?;
    let name = visit.workspace(name, Role::Reader).await?.name;
    let state = visit.ledger().states().in_history(&name, Some(version), false).await?;
    Ok((name, state))
}

fn describe(visit: &Visit<'_>, name: &WorkspaceName, state: &StateVersion) -> Value {
    let id = id_of(name, state);
    // The engines send their token with a download, and S3 refuses that beside a signature. A redirect drops it.
    let url = visit.url(&format!("/api/v2/state-versions/{id}/download"));
    resource(
        "state-versions",
        id,
        json!({"serial": state.serial, "status": "finalized", "hosted-state-download-url": url}),
    )
}

pub async fn current(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let workspace = visit.workspace(spelling, Role::Reader).await?;
    workspace.require_managed_state()?;
    let state = workspace.state.as_ref().ok_or_else(|| Refusal::not_found("there is no state yet"))?;
    Ok(one(describe(visit, &workspace.name, state)))
}

/// With the check and the audit's entry of `read-state`.
async fn link(visit: &Visit<'_>, name: &WorkspaceName, state: &StateVersion) -> Result<String> {
    Ok(visit.call(op::ReadState { workspace: name.clone(), version: Some(state.version), deleted: false }).await?.url)
}

pub async fn read(visit: &Visit<'_>, name: &WorkspaceName, state: &StateVersion) -> Result<Vec<u8>> {
    link(visit, name, state).await?;
    visit.ledger().views().state_bytes(name, state).await
}

pub async fn download(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let ((name, state), ledger) = (find(visit, id).await?, visit.ledger());
    if visit.has(Role::Administrator, &name) || state.is_encrypted() {
        return Ok(Redirect::temporary(&visit.url(&link(visit, &name, &state).await?)).into_response());
    }
    let (resources, outputs) =
        (ledger.views().resources(&name, Some(&state)).await?, outputs::redacted(ledger, &name, Some(&state)).await?);
    Ok(json_response(StatusCode::OK, &outline::outline(state.serial, &resources, &outputs)))
}

pub async fn lock(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    visit.call(op::Lock { workspace: name_of(spelling)? }).await?;
    workspaces::show(visit, workspaces::ANY_ORGANIZATION, spelling).await
}

pub async fn unlock(visit: &Visit<'_>, spelling: &str, force: bool) -> Result<Response> {
    let workspace = visit.workspace(spelling, Role::Administrator).await?;
    // Other clients upload a state and unlock, with no call between.
    if let Some(lock) = own_lock(visit, &workspace).ok().filter(|_| !force) {
        let waiting = uploads::waiting(visit.ledger(), &workspace.name, &KINDS).await?;
        for upload in waiting.iter().filter(|upload| upload.at.as_millisecond() == lock.since.as_millisecond()) {
            save(visit, upload).await?;
        }
    }
    visit.call(op::Unlock { workspace: workspace.name, force }).await?;
    workspaces::show(visit, workspaces::ANY_ORGANIZATION, spelling).await
}

fn own_lock<'a>(visit: &Visit<'_>, workspace: &'a Workspace) -> std::result::Result<&'a Reservation, Refusal> {
    workspace.require_no_lock(Some(&visit.rights.who))?;
    workspace
        .lock()
        .ok_or_else(|| Refusal::conflict("only whoever has the lock may write the state; leave out -lock=false"))
}

/// Another lineage is taken, because an engine sends one only after `-force`, though it does not say so. Every version
/// stays, so that can be undone. A serial that does not rise is what an engine that has lost its lock would send.
fn require_succession(
    workspace: &Workspace,
    serial: u64,
    lineage: &str,
    force: bool,
) -> std::result::Result<(), Refusal> {
    outline::refuse(lineage).map_err(Refusal::invalid)?;
    match workspace.state.as_ref().filter(|current| !force && current.lineage == lineage && current.serial >= serial) {
        Some(current) => Err(Refusal::conflict(format!(
            "the serial {serial} is not above the current {}; if you mean it, run `furrow state push --force -w {} FILE`",
            current.serial, workspace.name
        ))),
        None => Ok(()),
    }
}

pub async fn create(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let (workspace, body) = (visit.workspace(spelling, Role::Administrator).await?, &visit.body);
    body.allow_only("force json-state json-state-outputs lineage md5 serial state")?;
    let (at, force) = (own_lock(visit, &workspace)?.since, body.attribute::<bool>("force")?);
    let id = format!(
        "{}-{}-{}-{}",
        KINDS[usize::from(force)],
        at.as_millisecond(),
        body.attribute::<String>("md5")?,
        workspace.name
    );
    let upload =
        UploadId::parse(&id, &KINDS).map_err(|_| Refusal::invalid("`md5` takes the state's MD5, in hexadecimal"))?;
    // Older engines send the state in the call itself.
    if let Some(inline) = body.attribute::<Option<String>>("state")? {
        let bytes = BASE64_STANDARD.decode(inline).map_err(|_| Refusal::invalid("`state` takes base64"))?;
        visit.ledger().objects().put(Bucket::State, &uploads::key(&upload), bytes).await?;
        return save(visit, &upload).await.map(created);
    }
    let attributes = json!({
        "status": "pending",
        "hosted-state-upload-url": uploads::link(visit, &upload).await?,
        "hosted-json-state-upload-url": uploads::link(visit, &copy_of(&upload)).await?,
    });
    Ok(created(resource("state-versions", upload, attributes)))
}

fn copy_of(upload: &UploadId) -> UploadId {
    UploadId { kind: COPY.to_owned(), ..upload.clone() }
}

/// The engines ask for a version once they have uploaded it, and take any answer to mean that it is saved.
pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Response> {
    match UploadId::parse(id, &KINDS) {
        Ok(upload) => save(visit, &upload).await.map(one),
        Err(_) => find(visit, id).await.map(|(name, state)| one(describe(visit, &name, &state))),
    }
}

/// Makes the upload the current state, by a run like any other edit's. It may be called again at any point.
async fn save(visit: &Visit<'_>, upload: &UploadId) -> Result<Value> {
    let (ledger, name) = (visit.ledger(), &upload.workspace);
    let workspace = visit.workspace(name.as_str(), Role::Administrator).await?;
    let job: JobId = format!("engine-{}", sha256(upload.to_string().as_bytes())).parse()?;
    let run = match ledger.inbox().job(name, &job).await?.and_then(|job| job.run) {
        Some(run) => Ok(run),
        None => submit(visit, &workspace, upload, job).await,
    };
    // After a refusal the engine keeps the state in a file, and an upload that stayed would stop each unlock.
    if !matches!(run, Err(furrow_ledger::Error::Store(_))) {
        uploads::remove(ledger, upload).await;
        uploads::remove(ledger, &copy_of(upload)).await;
    }
    let (id, started) = (run?, Instant::now());
    while started.elapsed() < PATIENCE {
        let run = ledger.runs().get(&id).await?;
        match run.state_version {
            Some(version) if run.status.is_success() => {
                return Ok(describe(visit, name, &ledger.states().get(name, version).await?));
            }
            Some(_) => {
                return Err(Refusal::conflict(format!(
                    "run {id} is {}: {}",
                    run.status,
                    run.error.unwrap_or_default()
                ))
                .into());
            }
            None => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    Err(StoreError::Unavailable { action: "save the state".into(), cause: format!("run {id} has not ended yet") }
        .into())
}

async fn submit(visit: &Visit<'_>, workspace: &Workspace, upload: &UploadId, job: JobId) -> Result<RunId> {
    let (ledger, name) = (visit.ledger(), &workspace.name);
    if own_lock(visit, workspace)?.since.as_millisecond() != upload.at.as_millisecond() {
        return Err(Refusal::conflict("that state was sent under a lock that has ended; pull the current one").into());
    }
    let bytes = ledger.objects().get_range(Bucket::State, &uploads::key(upload), 0, STATE_BYTES + 1).await?;
    let bytes = bytes.ok_or_else(|| Refusal::conflict("the state has not been uploaded; send it to its upload URL"))?;
    let state = State::parse(&bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
    if !hex::encode(Md5::digest(&bytes)).eq_ignore_ascii_case(&upload.mark) {
        return Err(Refusal::invalid("the state does not match its `md5`; send it again").into());
    }
    require_succession(workspace, state.serial, &state.lineage, upload.kind == FORCED)?;
    let digest = sha256(&bytes);
    ledger.objects().put(Bucket::State, &layout::staged_state(name, &digest), bytes).await?;
    let (workspace, edit) = (name.clone(), Edit::Push { sha256: digest, force: true, from: None });
    Ok(visit
        .call(op::EditState { workspace, edit, release: None, folder: None, id: Some(job), provenance: None })
        .await?
        .id)
}
