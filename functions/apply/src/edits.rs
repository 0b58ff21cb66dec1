//! Edits of the state. Each appends a version, so each can be undone.

use furrow_runs::{Edited, Outcome, layout};
use furrow_shared::digest::sha256;
use furrow_shared::edit::Edit;
use furrow_shared::engine::phrases;
use furrow_shared::settings::StateHome;
use furrow_shared::tfstate::{State, marks};
use furrow_shared::workspace::StateVersion;
use furrow_store::Bucket;
use furrow_worker::{Halt, Result, Session, Workbench};

use crate::recovery;

pub async fn edit(session: &Session<'_>) -> Result<Outcome> {
    let edit = session.ledger().edit_of(&session.tenure.run).await?;
    // A state that is published with no engine has its views masked too.
    session.secrets().await?;
    crate::begin(session, false).await?;
    match &edit {
        Edit::Push { sha256, force } => push(session, sha256, *force).await?,
        Edit::Rollback { version, force } => roll_back(session, *version, *force).await?,
        Edit::Move { from, to } => {
            session.tenure.follow_task(from, to).await?;
            by_engine(session, &["state", "mv"], &[from, to]).await?;
        }
        Edit::Remove { addresses } => by_engine(session, &["state", "rm"], &Vec::from_iter(addresses)).await?,
        Edit::Untaint { address } => by_engine(session, &["untaint"], &[address]).await?,
        Edit::Show { address } => return show(session, address).await,
        Edit::Unlock { lock_id } => unlock(session, lock_id).await?,
        Edit::Migrate { to, force } => return migrate(session, *to, *force).await,
        Edit::Prune { versions } => session.tenure.erase_state_versions(versions).await?,
        Edit::Recover(recovery) => return recovery::recover(session, recovery).await,
    }
    Ok(Outcome::Edited(Edited::State))
}

fn require_managed(session: &Session<'_>) -> Result<()> {
    match session.tenure.workspace.settings.state_home() {
        StateHome::Managed => Ok(()),
        StateHome::Own => {
            Err(Halt::failed("under state=own the versions of the state belong to your backend; use its tools"))
        }
    }
}

async fn push(session: &Session<'_>, digest: &str, force: bool) -> Result<()> {
    require_managed(session)?;
    let (objects, key) = (session.ledger().objects(), layout::staged_state(&session.tenure.workspace.name, digest));
    let bytes = objects.get(Bucket::State, &key).await?.filter(|bytes| sha256(bytes) == digest);
    let bytes = bytes.ok_or_else(|| Halt::failed("the state was not uploaded whole; push it again"))?;
    // It holds secrets. The bucket's lifecycle removes it too if this cannot.
    let _ = objects.delete(Bucket::State, &key).await;
    let new = State::parse(&bytes)?;
    if let Some(current) = session.tenure.workspace.state.as_ref().filter(|current| !force && current.sha256 != digest)
    {
        require_same_lineage(current, &new.lineage)?;
        if new.serial <= current.serial {
            return Err(unless_forced(format!(
                "its serial {} is not above the current {}",
                new.serial, current.serial
            )));
        }
        if let (Some(0), Some(count @ 1..)) = (new.resource_count(), current.resources) {
            return Err(unless_forced(format!("it has no resources, and the current state has {count}")));
        }
    }
    Ok(session.tenure.publish_state(bytes).await?)
}

async fn roll_back(session: &Session<'_>, version: u64, force: bool) -> Result<()> {
    require_managed(session)?;
    let workspace = &session.tenure.workspace;
    let old = session.ledger().state_in_history(&workspace.name, Some(version), false).await?;
    if old.is_stand_in() {
        return Err(Halt::failed(
            "that version was encrypted in your backend, and furrow kept no copy; choose another",
        ));
    }
    if let Some(current) = workspace.state.as_ref().filter(|_| !force) {
        require_same_lineage(current, &old.lineage)?;
    }
    Ok(session.tenure.restore_state(&old).await?)
}

fn require_same_lineage(current: &StateVersion, lineage: &str) -> Result<()> {
    if current.lineage == lineage {
        return Ok(());
    }
    Err(unless_forced(format!("its lineage is {lineage:?}, and this workspace's is {:?}", current.lineage)))
}

fn unless_forced(why: String) -> Halt {
    Halt::failed(format!("that state would not follow from the current one: {why}. Add --force if you mean it"))
}

/// The engine, initialised on the release that the run names, else on the base release, else on nothing.
async fn open<'a>(session: &'a Session<'a>, home: StateHome) -> Result<Workbench<'a>> {
    let name = session.tenure.run.release.as_ref().or(session.tenure.workspace.base_release.as_ref());
    session.initialised_workbench(name, home).await
}

async fn by_engine(session: &Session<'_>, command: &[&str], operands: &[&String]) -> Result<()> {
    let bench = open(session, session.tenure.workspace.settings.state_home()).await?;
    let operands: Vec<_> = operands.iter().map(|operand| operand.as_str()).collect();
    session.check(&command.join(" "), bench.engine.edit_state(command, &operands).await?)?;
    bench.copy_own_state().await
}

/// Only the engine has the provider's schema, which says what else is sensitive.
async fn show(session: &Session<'_>, address: &str) -> Result<Outcome> {
    let bench = open(session, session.tenure.workspace.settings.state_home()).await?;
    // A provider may copy a marked value into an attribute that has no mark.
    let state = bench.readable_state().await?.unwrap_or_default();
    session.tenure.conceal_state(&state).await?;
    session.tenure.conceal_marked(&marks::marked_texts(&state, Some(address)));
    bench.engage_proxy().await?;
    let finished = bench.engine.show_object(address).await?;
    // A wrapper may hide the exit status, and only a failure prints no object.
    if finished.stdout.is_empty()
        && finished.errors.iter().all(|error| error.text.starts_with(phrases::NO_SUCH_OBJECT))
        && session.stopped().is_none()
    {
        let name = &session.tenure.workspace.name;
        return Err(Halt::failed(format!(
            "the state has no `{address}`; `furrow state list -w {name}` has the addresses"
        )));
    }
    let text = session.check("state show", finished)?.stdout;
    session.tenure.store_engine_output(&text).await?;
    Ok(Outcome::Edited(Edited::Nothing))
}

async fn unlock(session: &Session<'_>, lock_id: &String) -> Result<()> {
    if session.tenure.workspace.settings.state_home() == StateHome::Managed {
        return Err(Halt::failed("a managed state has no lock to free: the lease of a dead worker runs out by itself"));
    }
    by_engine(session, &["force-unlock", "-force"], &[lock_id]).await
}

/// Copies the state and only then switches, so that a migration that stops halfway can just be run again.
async fn migrate(session: &Session<'_>, to: StateHome, force: bool) -> Result<Outcome> {
    let workspace = &session.tenure.workspace;
    let is_there = workspace.settings.state_home() == to && workspace.state.is_some();
    if is_there && !(force && to == StateHome::Own) {
        return Err(Halt::failed("the workspace keeps its state there already"));
    }
    if workspace.hold.is_some() {
        return Err(Halt::failed(format!(
            "the state may be incomplete; run `furrow recover -w {}` first",
            workspace.name
        )));
    }
    let bench = open(session, StateHome::Own).await?;
    // With nothing to copy, the state stays where it is.
    let copies = !is_there && (to == StateHome::Managed || workspace.state.is_some());
    if copies && bench.engine.encrypts_state()? {
        return Err(Halt::failed(
            "the source encrypts its state, and a migration would store it decrypted; copy the backend's file as it is, with `furrow state push` to a new workspace or with `furrow state pull`",
        ));
    }
    match (to, session.tenure.state().await?) {
        (StateHome::Own, Some(state)) if !is_there => bench.push_state(&state, force).await?,
        (StateHome::Own, None) => {}
        _ => {
            let no_state =
                || Halt::failed("the source's backend has no state; check `backend_config` and `engine_workspace`");
            bench.keep_pulled_state(bench.pull_state().await?.ok_or_else(no_state)?).await?;
        }
    }
    if to == StateHome::Own {
        session.hand_out_files().await?;
    }
    Ok(Outcome::Edited(Edited::MigratedTo(to)))
}
