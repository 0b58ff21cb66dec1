//! What a worker does with the lease, with an engine that only takes time and tells the witness what it does.
//!
//! The real apply also compares its plan with the state. This one does not, so the ledger alone has to be right.

use furrow_shared::engine::EngineIdentity;
use furrow_shared::engine::plan::Changes;
use furrow_shared::model::{Mode, Phase, PlannedFleet, SavedPlan, StateHome};
use furrow_shared::rules::{Edited, Outcome, Signal};
use furrow_store::{Bucket, Objects};

use super::policies;
use super::process::Process;
use super::worker::Session;
use super::world::{chance, count, elapsed, number, pause, witness, world};
use crate::{Error, Result, layout};

/// It dies with its worker, whose crash drops it.
pub struct Engine(Process);

impl Engine {
    pub fn start(session: &Session) -> Option<Self> {
        let now = elapsed();
        session.lease_may_hold().then(|| {
            if !session.lease.run.mode.only_looks() {
                witness(|witness| witness.engine_started(session.process, now));
            }
            Self(session.process)
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        witness(|witness| witness.engine_ended(self.0));
    }
}

pub async fn run(session: &Session, phase: Phase) -> Outcome {
    let result = match (phase, session.lease.run.mode) {
        (Phase::Apply, Mode::State) => edit(session).await,
        _ if world(|world| world.repository.is_some()) => super::rollouts::job(session, phase).await,
        (Phase::Plan, _) => plan(session).await,
        (Phase::Apply, _) if session.lease.run.awaits_repair => repair(session).await,
        (Phase::Apply, _) => apply(session).await,
    };
    result.unwrap_or_else(|error| failed(matches!(error, Error::Store(_))))
}

pub fn failed(may_pass: bool) -> Outcome {
    Outcome::Failed { error: "it failed".into(), may_pass }
}

/// Why an engine stops early and in good order, if it does.
pub fn early_end(session: &Session) -> Option<Outcome> {
    match fastrand::u32(..100) {
        _ if session.is_asked_to_stop.get() => Some(Outcome::Stopped),
        0..4 => Some(Outcome::OutOfTime { in_codebuild: session.in_codebuild }),
        4..8 => Some(failed(fastrand::bool())),
        _ => None,
    }
}

async fn plan(session: &Session) -> Result<Outcome> {
    let (lease, run) = (&session.lease, &session.lease.run);
    let state_version = lease.state_version().await?.map_or(0, |state| state.version);
    let instances = if run.mode == Mode::Instances { requested(session).await? } else { PlannedFleet::default() };
    let Some(engine) = Engine::start(session) else { return Ok(failed(true)) };
    witness(|witness| witness.planned(run, lease.fence()));
    if run.mode == Mode::Drift {
        count("drift run");
    }
    let applies = witness(|witness| witness.applies_ended());
    pause(1..12_000).await;
    if run.mode == Mode::Drift && witness(|witness| witness.overlaps(run, lease.fence(), applies)) {
        count("drift run beside an apply");
    }
    drop(engine);
    if let Some(outcome) = early_end(session) {
        return Ok(outcome);
    }
    if !run.mode.only_looks() {
        // As by a link, which the broker does not see used.
        session.process.put(Bucket::State, &layout::snapshot(&run.id, lease.fence()), Vec::new()).await?;
    }
    policies::store_json(session).await?;
    let has_changes = chance(85);
    let changes = if has_changes { "some" } else { "" };
    let mut plan =
        SavedPlan { instances, state_version, slow: chance(15).then(String::new), ..saved_plan(session, changes) };
    plan.snapshot_sha256 = (has_changes || lease.is_approved_already(&plan).await?).then(String::new);
    pause(1..2000).await;
    Ok(Outcome::Planned { plan, changes: Changes::default() })
}

pub fn saved_plan(session: &Session, changes: &str) -> SavedPlan {
    SavedPlan {
        tasks: None,
        providers: Vec::new(),
        proxy: false,
        fence: session.lease.fence(),
        has_changes: !changes.is_empty(),
        changes_sha256: changes.to_owned(),
        warnings: 0,
        instances: PlannedFleet::default(),
        state_version: session.lease.workspace.state_version(),
        state_home: StateHome::Managed,
        role: None,
        engine: EngineIdentity { name: String::new(), version: String::new(), sha256: String::new() },
        snapshot_sha256: None,
        directory: String::new(),
        slow: None,
        is_wipe: false,
        makes_secrets: false,
        backend: None,
        environment: None,
        unknown: Default::default(),
    }
}

/// The instances that a plan is to have, of which the witness hears the new ones.
async fn requested(session: &Session) -> Result<PlannedFleet> {
    let (lease, fleet) = (&session.lease, &session.lease.workspace.instances);
    pause(1..3000).await;
    let (base, records) = (lease.instance_set(fleet.base.as_ref()).await?, lease.port.instances().await?);
    lease.settle_declined(&records).await?;
    let set = lease.requested_instances(&base, &records).await?;
    let instances = || records.iter().map(|found| &found.instance);
    if instances().any(|instance| instance.revision > fleet.revision) {
        count("request that comes during a plan");
    }
    let new = instances().filter(|instance| set.contains_key(&instance.id) && !base.contains_key(&instance.id));
    let new = Vec::from_iter(new.map(|instance| instance.tags["by"].clone()));
    if session.lease_may_hold() {
        witness(|witness| witness.planned_instances(&lease.run, new));
    }
    Ok(PlannedFleet { set: lease.store_instance_set(&set).await?, revision: fleet.revision, ..PlannedFleet::default() })
}

/// After a worker died that wrote ahead.
async fn repair(session: &Session) -> Result<Outcome> {
    let lost = || Ok(Outcome::Lost("the worker died".into()));
    let Some(_engine) = Engine::start(session).filter(|_| chance(70)) else { return lost() };
    if save_state(session).await.is_err() {
        return lost();
    }
    count("repair from the journal");
    Ok(Outcome::Repaired("the worker died".into()))
}

async fn apply(session: &Session) -> Result<Outcome> {
    let (lease, run) = (&session.lease, &session.lease.run);
    let fence = run.plan.as_ref().unwrap().fence;
    let snapshot = lease.port.objects().get(Bucket::State, &layout::snapshot(&run.id, fence)).await?;
    pause(1..4000).await;
    if let Some(outcome) = early_end(session) {
        return Ok(outcome);
    }
    let (is_outdated, policies) = (witness(|witness| witness.is_outdated(run)), policies::in_force());
    if lease.begin_apply(!session.process.is_older() && fastrand::bool()).await? == Signal::Stop {
        count("approval withdrawn at the last moment");
        return Ok(Outcome::Stopped);
    }
    policies::check_apply(run, &policies);
    assert!(snapshot.is_some(), "the saved plan of {} was swept away before its apply", run.id);
    assert!(!is_outdated, "an older deploy won: {} began after a later one was accepted", run.id);
    let Some(_engine) = Engine::start(session) else { return Ok(failed(true)) };
    witness(|witness| witness.applying(run, fence));
    if run.mode == Mode::Instances {
        count("instances applied");
    }
    if run.has_empty_plan() {
        count("empty plan applied");
        save_state(session).await?;
    }
    for _ in 0..if run.has_empty_plan() { 0 } else { fastrand::u32(1..3) } {
        witness(|witness| witness.has_unsaved_objects = true);
        pause(1..12_000).await;
        if !session.lease_may_hold() || chance(2) {
            return Ok(Outcome::Lost("the engine was killed".into()));
        }
        if save_state(session).await.is_err() {
            return Ok(Outcome::StateRefused("the state was refused".into()));
        }
        if !session.lease_may_hold() {
            return Ok(Outcome::Lost("the engine was killed".into()));
        }
        if let Some(outcome) = early_end(session) {
            return Ok(outcome);
        }
    }
    witness(|witness| witness.applied(&run.id));
    Ok(Outcome::Applied)
}

/// A recovery if the workspace is held, and otherwise any other edit of the state.
async fn edit(session: &Session) -> Result<Outcome> {
    if session.lease.begin_apply(false).await? == Signal::Stop {
        return Ok(Outcome::Stopped);
    }
    let Some(_engine) = Engine::start(session) else { return Ok(failed(true)) };
    pause(1..4000).await;
    let is_recovery = session.lease.workspace.hold.is_some();
    if !is_recovery || fastrand::bool() {
        save_state(session).await?;
    }
    let completely = is_recovery && chance(80);
    if completely && session.lease_may_hold() {
        count("recovery");
        witness(|witness| witness.has_unsaved_objects = false);
        return Ok(Outcome::Edited(Edited::Recovered { completely }));
    }
    Ok(Outcome::Edited(if is_recovery { Edited::Recovered { completely: false } } else { Edited::State }))
}

async fn save_state(session: &Session) -> Result<()> {
    let state = format!(r#"{{"version":4,"serial":{},"lineage":"one","resources":[]}}"#, number());
    let result = session.lease.publish_state(state.into_bytes()).await;
    if matches!(result, Err(Error::LeaseLost)) {
        count("state refused by the fence");
    }
    result
}
