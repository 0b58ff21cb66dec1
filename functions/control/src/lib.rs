//! Carries out commands: every write that does not come through a queue, and every read of something sensitive.

mod releases;

use furrow_runs::{Caller, Intent, Ledger, Result, Verdict, layout};
use furrow_shared::api::{Command, Link, LinksAnswer, MaterialAnswer, RunView, Submission};
use furrow_shared::digest::is_sha256;
use furrow_shared::edit::Edit;
use furrow_shared::instance::Request;
use furrow_shared::manifest::Site;
use furrow_shared::material::Material;
use furrow_shared::name::{JobId, RunId, WorkspaceName};
use furrow_shared::principal::Principal;
use furrow_shared::refusal::Refusal;
use furrow_shared::run::Mode;
use furrow_shared::secret;
use furrow_shared::tool::{CachedTool, Origin};
use furrow_store::{Bucket, Transfer};
use furrow_tools::{Catalog, ToolError};
use serde_json::{Value, json};

/// `who` has been authorised for the command's action already.
pub async fn execute(ledger: &Ledger, site: &Site, who: &Principal, command: Command) -> Result<Value> {
    let caller = |id: &Option<JobId>| Caller::direct(who, id.clone(), &command);
    let request =
        async |workspace, request, id| Ok(json!(ledger.request_instance(workspace, &request, &caller(id)?).await?));
    let run = match &command {
        Command::Submit(submission) => submit(ledger, submission, submission.mode, &caller(&submission.id)?).await?,
        Command::Preview(submission) if submission.mode == Mode::Destroy => {
            return Err(Refusal::invalid("`preview` only looks; use `submit` for a destroy").into());
        }
        Command::Preview(submission) => {
            let mode = if submission.mode.only_looks() { submission.mode } else { Mode::Preview };
            submit(ledger, submission, mode, &caller(&submission.id)?).await?
        }
        Command::Approve { run, id } => ledger.decide(run, Verdict::Approve, &caller(id)?).await?,
        Command::ApproveIfEmpty { run, id } => ledger.decide(run, Verdict::ApproveIfEmpty, &caller(id)?).await?,
        Command::Abort { run, id } => ledger.decide(run, Verdict::Abort, &caller(id)?).await?,
        Command::Cancel { run, id } => ledger.decide(run, Verdict::Cancel, &caller(id)?).await?,
        Command::Retry { run, id } => ledger.retry(run, &caller(id)?).await?,
        Command::EditState { workspace, edit, release, folder, id } => {
            if let Edit::Push { sha256, .. } = edit {
                require_digest(sha256)?;
            }
            ledger.submit_edit(workspace, edit, release.clone(), folder.clone(), &caller(id)?).await?
        }
        Command::StageRelease { workspace, contents, sealed_sha256 } => {
            return Ok(json!(releases::stage(ledger, workspace, contents, sealed_sha256.as_deref()).await?));
        }
        Command::PublishRelease { workspace, release } => {
            return releases::publish(ledger, site, workspace, release).await.map(|()| json!({ "release": release }));
        }
        Command::Provision { workspace, spec, id } => {
            return request(workspace, Request::Provision { spec: spec.clone() }, id).await;
        }
        Command::Label { workspace, instance, labels, id } => {
            return request(workspace, Request::Label { instance: instance.clone(), labels: labels.clone() }, id).await;
        }
        Command::DestroyInstance { workspace, instance, id } => {
            return request(workspace, Request::DestroyInstance { instance: instance.clone() }, id).await;
        }
        Command::SetSettings { workspace, settings } => return Ok(json!(ledger.configure(workspace, settings).await?)),
        Command::Prune { workspace, older_than, dry_run, after } => {
            return Ok(json!(ledger.prune(workspace, *older_than, *dry_run, after.as_deref()).await?));
        }
        Command::DeleteWorkspace { workspace, purge: true } => {
            return ledger.purge_workspace(workspace).await.map(|more| json!({ "deleted": workspace, "more": more }));
        }
        Command::DeleteWorkspace { workspace, purge: false } => {
            return ledger.delete_workspace(workspace).await.map(|()| json!({ "deleted": workspace }));
        }
        Command::SetSecret { workspace, kind, name, value } => {
            if *kind == secret::Kind::GitHost {
                let credential = furrow_git::Credential { host: kind.check_name(name)?, value: value.0.clone() };
                credential.check().map_err(|error| Refusal::invalid(error.to_string()))?;
            }
            return Ok(json!(ledger.set_secret(workspace.as_ref(), *kind, name, &value.0, &who.name).await?));
        }
        Command::DeleteSecret { workspace, kind, name } => {
            return Ok(json!({"deleted": ledger.delete_secret(workspace.as_ref(), *kind, name).await?}));
        }
        Command::ReadState { workspace, version, deleted } => {
            return Ok(json!(read_state(ledger, workspace, *version, *deleted).await?));
        }
        Command::ReadFiles { run } => return Ok(json!(read_files(ledger, run).await?)),
        Command::ReadDebugLog { run } => return Ok(json!(read_debug_log(ledger, run).await?)),
        Command::ReadMaterial { workspace, wanted } => {
            return Ok(json!(read_material(ledger, workspace, wanted).await?));
        }
        Command::StageTool { digest } => {
            let url = Catalog(ledger.objects()).upload_link(digest).await;
            return url.map(|url| json!(Link { url })).map_err(ToolError::into_either);
        }
        Command::PublishTool { entry } => {
            let entry = CachedTool { origin: Origin::Pushed, ..entry.clone() };
            return Catalog(ledger.objects())
                .publish(&entry)
                .await
                .map(|()| json!(entry))
                .map_err(ToolError::into_either);
        }
        Command::StageState { workspace, sha256 } => {
            require_digest(sha256)?;
            return Ok(json!(
                link(ledger, Bucket::State, &layout::staged_state(workspace, sha256), Transfer::Put).await?
            ));
        }
    };
    Ok(json!(RunView { run: ledger.run(&run).await?, unrecorded: Vec::new() }))
}

async fn submit(ledger: &Ledger, submission: &Submission, mode: Mode, caller: &Caller) -> Result<RunId> {
    if matches!(mode, Mode::State | Mode::Instances) {
        return Err(Refusal::invalid("`mode` is `deploy`, `destroy`, `preview` or `drift`").into());
    }
    let Submission { release, folder, options, manual, yields, .. } = submission.clone();
    let intent = Intent { mode, release, folder, options, manual, yields, ..Intent::default() };
    ledger.submit(&submission.workspace, &intent, caller).await
}

async fn link(ledger: &Ledger, bucket: Bucket, key: &str, transfer: Transfer) -> Result<Link> {
    Ok(Link { url: ledger.objects().link(bucket, key, transfer).await? })
}

/// It becomes part of a key.
fn require_digest(text: &str) -> std::result::Result<(), Refusal> {
    if is_sha256(text) { Ok(()) } else { Err(Refusal::invalid("`sha256` takes 64 lower-case hexadecimal digits")) }
}

async fn read_state(ledger: &Ledger, name: &WorkspaceName, version: Option<u64>, deleted: bool) -> Result<Link> {
    let state = ledger.state_in_history(name, version, deleted).await?;
    if state.is_stand_in() {
        return Err(
            Refusal::conflict("that state is encrypted, so furrow keeps no copy; pull it from your backend").into()
        );
    }
    link(ledger, Bucket::State, &layout::state(name, &state.sha256), Transfer::Get).await
}

async fn read_files(ledger: &Ledger, id: &RunId) -> Result<Link> {
    if ledger.run(id).await?.files.is_empty() {
        return Err(Refusal::not_found(format!("run {id} has written no files in its directory")).into());
    }
    link(ledger, Bucket::State, &layout::written_files(id), Transfer::Get).await
}

/// One part for each worker that has had the run, oldest first.
async fn read_debug_log(ledger: &Ledger, id: &RunId) -> Result<LinksAnswer> {
    if ledger.run(id).await?.options.log_level.is_none() {
        return Err(Refusal::not_found(format!("run {id} has no debug log; plan again with --log-level debug")).into());
    }
    let mut links = Vec::new();
    for key in ledger.objects().list(Bucket::State, &layout::debug_logs(id), None, 100).await? {
        links.push(link(ledger, Bucket::State, &key, Transfer::Get).await?);
    }
    Ok(LinksAnswer { links })
}

async fn read_material(ledger: &Ledger, name: &WorkspaceName, wanted: &[Material]) -> Result<MaterialAnswer> {
    ledger.workspace(name).await?;
    let vault = ledger.vault(name).await?;
    let read = |material: &Material| {
        let absent = format!("`{name}` has no {} yet; apply a source with that task first", material.task());
        Result::Ok((material.clone(), vault.get(material).ok_or(Refusal::not_found(absent))?.to_owned()))
    };
    Ok(MaterialAnswer { material: wanted.iter().map(read).collect::<Result<_>>()? })
}
