//! Starting runs, showing them, and deciding on them.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use furrow_api::op;
use furrow_ledger::{Error, Result, refused};
use furrow_shared::digest::sha256;
use furrow_shared::model::{
    Execution, JobId, Mode, Options, Phase, Provenance, Role, Run, RunId, Status, UploadId, Workspace,
};
use furrow_shared::refusal::{Code, Refusal};
use furrow_shared::rules::{Caller, Intent, RunAction, Verdict, as_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::configurations::{self, SPECULATIVE};
use super::document::{Page, answer, created, relation, resource};
use super::standing::Standing;
use super::uploads;
use super::visit::{Client, Visit, id_of};
use super::{plans, workspaces};

/// One client repeats its type and its relationships among them.
const ATTRIBUTES: &str = "auto-apply is-destroy message plan-only refresh refresh-only replace-addrs save-plan \
    target-addrs variables type workspace configuration-version";

#[derive(Deserialize)]
struct Variable {
    key: String,
    value: String,
}

fn describe(visit: &Visit<'_>, run: &Run, workspace: &Workspace) -> Value {
    let (standing, name, options) = (Standing::of(run, workspace, visit.ledger().now()), &run.workspace, &run.options);
    // The `remote` backend discards a plan that its user cannot apply, though someone else could.
    let decides = visit.has(Role::Approver, name) || visit.has(Role::Deployer, name);
    let attributes = json!({
        "status": standing.run,
        "has-changes": standing.has_changes,
        "auto-apply": run.unattended.is_some(),
        "is-destroy": options.destroys(run.mode),
        "plan-only": run.mode.only_looks(),
        "refresh": options.refresh,
        "refresh-only": options.refresh_only,
        "target-addrs": options.target,
        "replace-addrs": options.replace,
        "message": run.provenance.as_ref().and_then(|from| from.subject.as_deref()).unwrap_or_default(),
        "created-at": run.order.at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "actions": {
            "is-confirmable": standing.is_confirmable,
            "is-discardable": standing.actions.contains(&RunAction::Abort),
            "is-cancelable": standing.actions.contains(&RunAction::Cancel),
            "is-force-cancelable": run.status == Status::Applying && run.cancelled_by.is_some(),
        },
        "permissions": {
            "can-apply": decides, "can-cancel": decides, "can-discard": decides, "can-force-cancel": decides,
            "can-force-execute": false,
        },
    });
    let mut found = resource("runs", id_of(&run.id), attributes);
    found["relationships"] = json!({
        "plan": relation("plans", id_of(&run.id)),
        "apply": relation("applies", id_of(&run.id)),
        "workspace": relation("workspaces", workspaces::id_of(name)),
    });
    found
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let ((run, workspace), mut included) = (visit.run(id).await?, Vec::new());
    for name in visit.query.get("include").split(',') {
        match name {
            "workspace" => included.push(workspaces::describe(visit, &workspace, workspaces::ANY_ORGANIZATION)),
            "plan" => included.push(plans::describe(visit, &run, &workspace, Phase::Plan).await?),
            "apply" => included.push(plans::describe(visit, &run, &workspace, Phase::Apply).await?),
            _ => {}
        }
    }
    Ok(answer(StatusCode::OK, &json!({"data": describe(visit, &run, &workspace), "included": included})))
}

pub async fn of_workspace(visit: &Visit<'_>, spelling: &str) -> Result<Response> {
    let (workspace, page) = (visit.workspace(spelling, Role::Reader).await?, Page::asked(&visit.query, 20));
    // An engine reads every page, only to count the runs that are ahead of its own.
    let mut runs = match visit.client() {
        Client::Other => visit.ledger().runs().of(&workspace.name, None, page.end() + 1).await?,
        _ => workspace.open_runs.iter().rev().cloned().collect(),
    };
    runs.retain(|run| run.life == workspace.life);
    let shown = |run| describe(visit, &as_of(run, &workspace, visit.ledger().now()), &workspace);
    Ok(page.answer(runs.len(), page.of(runs).into_iter().map(shown).collect()))
}

/// All of the run but its release.
fn asked(visit: &Visit<'_>, upload: Option<&UploadId>) -> Result<Intent> {
    let body = &visit.body;
    if body.attribute("allow-config-generation")? {
        let why = "furrow cannot honour -generate-config-out here; use `furrow plan --generate-config-out FILE`";
        return Err(Refusal::invalid(why).into());
    }
    body.allow_only(ATTRIBUTES)?;
    let is_preview = body.attribute("plan-only")? || upload.is_some_and(|upload| upload.kind == SPECULATIVE);
    let (destroy, subject) = (body.attribute("is-destroy")?, body.attribute::<Option<String>>("message")?);
    let options = Options {
        target: body.attribute("target-addrs")?,
        replace: body.attribute("replace-addrs")?,
        destroy: destroy && is_preview,
        refresh_only: body.attribute("refresh-only")?,
        refresh: body.attribute::<Option<bool>>("refresh")?.unwrap_or(true),
        ..Options::default()
    };
    let mode = match (is_preview, destroy) {
        (true, _) => Mode::Preview,
        (false, true) => Mode::Destroy,
        (false, false) => Mode::Deploy,
    };
    options.check(mode)?;
    let provenance =
        subject.filter(|it| !it.is_empty()).map(|it| Provenance { subject: Some(it), ..Provenance::default() });
    Ok(Intent { mode, options, provenance, reach: visit.rights.reach(), ..Intent::default() })
}

pub async fn create(visit: &Visit<'_>) -> Result<Response> {
    let (ledger, body) = (visit.ledger(), &visit.body);
    let upload =
        body.related("configuration-version")["id"].as_str().map(|id| UploadId::parse(id, &configurations::KINDS));
    let upload = upload.transpose()?;
    let intent = asked(visit, upload.as_ref())?;
    let spelling = workspaces::name_in(body.related("workspace")["id"].as_str().unwrap_or_default());
    let workspace =
        visit.workspace(spelling, if intent.mode.only_looks() { Role::Previewer } else { Role::Deployer }).await?;
    // Clients repeat a call that timed out, with no key of their own. An upload serves one run, so it is that key.
    let key = upload.as_ref().map_or_else(|| uuid::Uuid::new_v4().to_string(), UploadId::to_string);
    let caller = caller(visit, "cloud-run", &key);
    let id = match ledger
        .inbox()
        .job(&workspace.name, &caller.job)
        .await?
        .and_then(|job| job.run.zip(Some(job.body_sha256)))
    {
        Some((id, digest)) if digest == caller.digest => id,
        _ => start(visit, workspace, upload.as_ref(), intent, &caller).await?,
    };
    if let Some(upload) = upload {
        uploads::remove(ledger, &upload).await;
    }
    let (run, workspace) = visit.run(&id_of(&id)).await?;
    Ok(created(describe(visit, &run, &workspace)))
}

fn caller(visit: &Visit<'_>, purpose: &str, key: &str) -> Caller {
    let who = visit.rights.who.clone();
    // Readers see a job's digest, so the variables are no part of it.
    let mut request = visit.body.0["attributes"].clone();
    request.as_object_mut().map(|fields| fields.remove("variables"));
    Caller {
        job: JobId::internal(purpose, &format!("{} {key}", who.id())),
        who,
        digest: sha256(request.to_string().as_bytes()),
        order: None,
    }
}

async fn start(
    visit: &Visit<'_>,
    mut workspace: Workspace,
    upload: Option<&UploadId>,
    asked: Intent,
    caller: &Caller,
) -> Result<RunId> {
    let (ledger, body, name) = (visit.ledger(), &visit.body, &workspace.name.clone());
    let (is_preview, is_saved) = (asked.mode.only_looks(), body.attribute::<bool>("save-plan")?);
    require_willing(&workspace, is_preview)?;
    if workspace.settings.state.is_none() && visit.has(Role::Deployer, name) {
        workspace = ledger.workspaces().adopt(name, name.as_str(), &[], &visit.rights).await?;
    }
    let variables = body.attribute::<Vec<Variable>>("variables")?.into_iter().map(|it| (it.key, it.value));
    let variables = Vec::from_iter(variables);
    let Intent { release, folder, warning, .. } = match upload {
        Some(upload) if upload.workspace == *name => {
            configurations::release(visit, &workspace, upload, variables).await?
        }
        None if variables.is_empty() && workspace.base_release.is_some() => {
            Intent { release: workspace.base_release.clone(), ..Intent::default() }
        }
        _ => {
            let why =
                "a run with `variables`, and a workspace's first, needs a configuration version of that workspace";
            return Err(Refusal::invalid(why).into());
        }
    };
    let auto_apply = body.attribute::<Option<bool>>("auto-apply")?;
    let is_unattended = auto_apply == Some(true) && !is_preview && !is_saved && visit.client() != Client::RemoteBackend;
    let intent = Intent {
        release,
        folder,
        warning,
        // An engine asks first, whatever the workspace's settings.
        manual: !is_unattended && (visit.client() != Client::Other || auto_apply.is_some() || is_saved),
        unattended: is_unattended.then(|| visit.require(Role::Approver, name)),
        ..asked
    };
    let id = match ledger.runs().submit(name, &Intent { yields: true, ..intent.clone() }, caller).await {
        Err(Error::Refused(Refusal { code: Code::Taken, message })) => {
            let warning = Vec::from_iter([message].into_iter().chain(intent.warning.clone())).join("\n");
            ledger.runs().submit(name, &Intent { warning: Some(warning), ..intent }, caller).await?
        }
        other => other?,
    };
    if !is_preview && !is_saved {
        // Like the engine, this asks nobody about a plan with no changes. The caller may lack the right to approve it.
        let _ = visit.call(op::ApproveIfEmpty { run: id.clone(), id: None }).await;
    }
    Ok(id)
}

/// An engine would wait out a pause with no word of why.
fn require_willing(workspace: &Workspace, is_preview: bool) -> std::result::Result<(), Refusal> {
    let (name, settings) = (&workspace.name, &workspace.settings);
    if settings.execution == Execution::Local {
        return Err(Refusal::invalid(format!(
            "`{name}` has execution=local, so engines plan it on their own machines"
        )));
    }
    if settings.paused && !is_preview {
        let reason = settings.pause_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        return Err(Refusal::conflict(format!(
            "`{name}` is paused{reason}; `furrow workspace set -w {name} paused=false` ends that"
        )));
    }
    workspace.require_managed_state()
}

fn accepted() -> Result<Response> {
    Ok(StatusCode::ACCEPTED.into_response())
}

pub async fn confirm(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let (run, _) = visit.run(id).await?;
    let id = run.id.as_str();
    visit.rights.require(&[Role::Approver, Role::Deployer], &(&run.workspace).into())?;
    // Someone was quicker, or this call is a repeat. The engine goes on to watch the apply.
    if matches!(run.status, Status::Approved | Status::Applying | Status::Applied) && visit.client() != Client::Other {
        return accepted();
    }
    if run.status != Status::Planned {
        let why = run.error.map(|error| format!(": {error}")).unwrap_or_default();
        return Err(Refusal::conflict(format!("run {id} is {}, so it cannot be approved{why}", run.status)).into());
    }
    // The `remote` backend sends the same for `yes` as for -auto-approve.
    let unseen = visit.client() == Client::RemoteBackend;
    match refused(visit.call(op::Approve { run: run.id.clone(), unseen, id: None }).await)? {
        Ok(_) => accepted(),
        Err(refusal) if refusal.code == Code::Forbidden && visit.has(Role::Deployer, &run.workspace) => {
            let by_setting =
                visit.ledger().runs().decide(&run.id, Verdict::Confirm, &caller(visit, "confirm", id)).await;
            let waits = Refusal::forbidden(format!("{refusal}. Run {id} waits for an approver"));
            refused(by_setting)?.map_or(Err(waits.into()), |_| accepted())
        }
        Err(refusal) => Err(refusal.into()),
    }
}

pub async fn discard(visit: &Visit<'_>, id: &str) -> Result<Response> {
    let (run, _) = visit.run(id).await?;
    match visit.has(Role::Approver, &run.workspace) || run.status == Status::Applying {
        true => visit.call(op::Abort { run: run.id, id: None }).await?,
        false => visit.call(op::Cancel { run: run.id, id: None }).await?,
    };
    accepted()
}

pub async fn cancel(visit: &Visit<'_>, id: &str, action: &str) -> Result<Response> {
    let (run, _) = visit.run(id).await?;
    let id = &run.id.to_string();
    let (name, job) = (&run.workspace, caller(visit, action, id).job.as_str().replace(':', "-").parse().ok());
    // A second cancel cuts calls off, so a repeat of the first must not pass for one.
    match visit.has(Role::Deployer, name) || visit.has(Role::Approver, name) {
        true => visit.call(op::Cancel { run: run.id, id: job }).await?,
        false => visit.call(op::CancelPreview { run: run.id, id: job }).await?,
    };
    match visit.client() {
        Client::Other => accepted(),
        _ => Err(Refusal::conflict(format!(
            "Run {id} is cancelled, as you asked. furrow reports that as an error, or the engine would exit 0"
        ))
        .into()),
    }
}
