//! Edits of the state. Each appends a version, so each can be undone.

use furrow_ledger::{Amendment, layout};
use furrow_shared::digest::sha256;
use furrow_shared::engine::phrases;
use furrow_shared::engine::tfstate::{State, marks, outline};
use furrow_shared::model::{Edit, StateHome, StateVersion};
use furrow_shared::rules::{Edited, Outcome};
use furrow_store::Bucket;
use furrow_worker::{JobError, Result, Session, Workbench};

use super::recovery;

pub async fn edit(session: &Session<'_>) -> Result<Outcome> {
    let edit = session.lease.views().edit_of(&session.lease.run).await?;
    // A state that is published with no engine has its views masked too.
    session.secrets().await?;
    super::begin(session, false).await?;
    match &edit {
        Edit::Push { sha256, force, from } => {
            session.conceal_upstreams().await?;
            push(session, sha256, *force).await?;
            if let Some(place) = from {
                return Ok(Outcome::Edited(Edited::MigratedTo(StateHome::Managed, [place.clone()].into())));
            }
        }
        Edit::Rollback { version, force } => roll_back(session, *version, *force).await?,
        Edit::Move { from, to } => {
            session.lease.follow_task(from, to).await?;
            by_engine(session, &["state", "mv"], &[from, to]).await?;
        }
        Edit::Remove { addresses } => by_engine(session, &["state", "rm"], &Vec::from_iter(addresses)).await?,
        Edit::Untaint { address } => by_engine(session, &["untaint"], &[address]).await?,
        Edit::Show { address } => return show(session, address).await,
        Edit::Unlock { lock_id } => unlock(session, lock_id).await?,
        Edit::Migrate { to, force } => return migrate(session, *to, *force).await,
        Edit::Prune { versions } => session.lease.port.amend(Amendment::EraseStateVersions(versions.clone())).await?,
        Edit::Recover(recovery) => return recovery::recover(session, recovery).await,
    }
    Ok(Outcome::Edited(Edited::State))
}

fn require_managed(session: &Session<'_>) -> Result<()> {
    match session.lease.workspace.settings.state_home() {
        StateHome::Managed => Ok(()),
        StateHome::Own => {
            Err(JobError::failed("under state=own the versions of the state belong to your backend; use its tools"))
        }
    }
}

async fn push(session: &Session<'_>, digest: &str, force: bool) -> Result<()> {
    require_managed(session)?;
    let (objects, key) = (session.lease.port.objects(), layout::staged_state(&session.lease.workspace.name, digest));
    let bytes = objects.get(Bucket::State, &key).await?.filter(|bytes| sha256(bytes) == digest);
    let bytes = bytes.ok_or_else(|| JobError::failed("the state was not uploaded whole; push it again"))?;
    // It holds secrets. The bucket's lifecycle removes it too if this cannot.
    let _ = objects.delete(Bucket::State, &key).await;
    let new = State::parse(&bytes)?;
    outline::refuse(&new.lineage).map_err(JobError::failed)?;
    if let Some(current) = session.lease.workspace.state.as_ref().filter(|current| !force && current.sha256 != digest) {
        require_same_lineage(current, &new.lineage)?;
        if new.serial <= current.serial {
            let why = format!("its serial {} is not above the current {}", new.serial, current.serial);
            return Err(unless_forced(why));
        }
        if let (Some(0), Some(count @ 1..)) = (new.resource_count(), current.resources) {
            return Err(unless_forced(format!("it has no resources, and the current state has {count}")));
        }
    }
    Ok(session.lease.publish_state(bytes).await?)
}

async fn roll_back(session: &Session<'_>, version: u64, force: bool) -> Result<()> {
    require_managed(session)?;
    let workspace = &session.lease.workspace;
    let old = session.lease.port.state_version(version).await?;
    if old.is_stand_in() {
        return Err(JobError::failed(
            "that version was encrypted in your backend, and furrow kept no copy; choose another",
        ));
    }
    if let Some(current) = workspace.state.as_ref().filter(|_| !force) {
        require_same_lineage(current, &old.lineage)?;
    }
    Ok(session.lease.restore_state(&old).await?)
}

fn require_same_lineage(current: &StateVersion, lineage: &str) -> Result<()> {
    if current.lineage == lineage {
        return Ok(());
    }
    Err(unless_forced(format!("its lineage is {lineage:?}, and this workspace's is {:?}", current.lineage)))
}

fn unless_forced(why: String) -> JobError {
    JobError::failed(format!("that state would not follow from the current one: {why}. Add --force if you mean it"))
}

/// The engine, set up on the release that the run names, else on the base release, else on nothing.
async fn open<'a>(session: &'a Session<'a>, home: StateHome) -> Result<Workbench<'a>> {
    let name = session.lease.run.release.as_ref().or(session.lease.workspace.base_release.as_ref());
    session.workbench_on(name, home).await
}

async fn by_engine(session: &Session<'_>, command: &[&str], operands: &[&String]) -> Result<()> {
    let mut bench = open(session, session.lease.workspace.settings.state_home()).await?;
    let bench = bench.init_as_deployed().await?;
    let operands: Vec<_> = operands.iter().map(|operand| operand.as_str()).collect();
    session.check(&command.join(" "), bench.engine.edit_state(command, &operands).await?)?;
    bench.copy_own_state().await
}

/// Only the engine has the provider's schema, which says what else is sensitive.
async fn show(session: &Session<'_>, address: &str) -> Result<Outcome> {
    let mut bench = open(session, session.lease.workspace.settings.state_home()).await?;
    let bench = bench.init_as_deployed().await?;
    // A provider may copy a marked value into an attribute that has no mark.
    let state = bench.readable_state().await?.unwrap_or_default();
    session.lease.conceal_state(&state).await?;
    session.lease.conceal_marked(&marks::marked_texts(&state, Some(address)));
    bench.engage_proxy().await?;
    let finished = bench.engine.show_object(address).await?;
    // A wrapper may hide the exit status, and only a failure prints no object.
    if finished.stdout.is_empty()
        && finished.errors.iter().all(|error| error.text.starts_with(phrases::NO_SUCH_OBJECT))
        && session.stopped().is_none()
    {
        let name = &session.lease.workspace.name;
        return Err(JobError::failed(format!(
            "the state has no `{address}`; `furrow state list -w {name}` has the addresses"
        )));
    }
    let text = session.check("state show", finished)?.stdout;
    session.lease.store_engine_output(&text).await?;
    Ok(Outcome::Edited(Edited::Nothing))
}

async fn unlock(session: &Session<'_>, lock_id: &String) -> Result<()> {
    if session.lease.workspace.settings.state_home() == StateHome::Managed {
        return Err(JobError::failed(
            "nobody has locked this managed state, and the lease of a dead worker runs out by itself",
        ));
    }
    by_engine(session, &["force-unlock", "-force"], &[lock_id]).await
}

/// Copies the state and only then switches, so that a migration that stops halfway can just be run again.
async fn migrate(session: &Session<'_>, to: StateHome, force: bool) -> Result<Outcome> {
    let workspace = &session.lease.workspace;
    let is_there = workspace.settings.state_home() == to && workspace.state.is_some();
    if is_there && !(force && to == StateHome::Own) {
        return Err(JobError::failed("the workspace keeps its state there already"));
    }
    if workspace.hold.is_some() {
        let why = format!("the state may be incomplete; run `furrow recover -w {}` first", workspace.name);
        return Err(JobError::failed(why));
    }
    let mut bench = open(session, StateHome::Own).await?;
    let bench = bench.init_as_deployed().await?;
    // With nothing to copy, the state stays where it is.
    let copies = !is_there && (to == StateHome::Managed || workspace.state.is_some());
    if copies && bench.engine.encrypts_state()? {
        return Err(JobError::failed(
            "the source encrypts its state, and a migration would store it decrypted; copy the backend's file as it is, with `furrow state push` to a new workspace or with `furrow state pull`",
        ));
    }
    match (to, session.lease.state().await?) {
        (StateHome::Own, Some(state)) if !is_there => bench.push_state(&state, force).await?,
        // The copy is what dependants get their outputs from.
        (StateHome::Own, None) => bench.copy_own_state().await?,
        _ => {
            let no_state =
                || JobError::failed("the source's backend has no state; check `backend_config` and `engine_workspace`");
            bench.keep_pulled_state(bench.pull_state().await?.ok_or_else(no_state)?).await?;
        }
    }
    if to == StateHome::Own {
        session.hand_out_files().await?;
    }
    let places = bench.engine.directory.places(workspace.settings.engine_workspace.as_deref().unwrap_or_default());
    Ok(Outcome::Edited(Edited::MigratedTo(to, places)))
}
