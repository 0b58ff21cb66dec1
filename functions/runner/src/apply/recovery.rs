//! Settles what a lost apply left unrecorded, and lifts the hold once nothing is left.

use std::collections::{HashMap, HashSet};

use furrow_ledger::{KEPT_STATE, layout};
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Recovery, Run, StateHome, is_masked};
use furrow_shared::rules::{Edited, Outcome};
use furrow_store::Bucket;
use furrow_worker::{Initialised, JobError, Result, Session};

use super::imports::Importer;
use super::repair;

/// Stands among the settled addresses for the journal's changes, which are written only once.
const JOURNAL: &str = "(journal)";

pub async fn recover(session: &Session<'_>, recovery: &Recovery) -> Result<Outcome> {
    let (lease, views) = (&session.lease, session.lease.views());
    let Some(hold) = &lease.workspace.hold else {
        return Err(JobError::failed("the workspace is not held; there is nothing to recover"));
    };
    let lost = lease.port.run(&hold.run).await?;
    let planned = views.planned_changes(&lost).await?;
    let creations = Vec::from_iter(planned.iter().filter(|change| change.does("create")).cloned());
    let real_addresses = real_addresses(session, &creations).await?;
    let recovery = &as_listed(recovery, &real_addresses);
    require_known_addresses(recovery, &creations, &lost)?;

    let home = lease.workspace.settings.state_home();
    let mut unpacked = None;
    let bench = match home == StateHome::Own || !recovery.import.is_empty() {
        true => {
            Some(unpacked.insert(session.workbench_on(lost.release.as_ref(), home).await?).init_as_deployed().await?)
        }
        false => None,
    };
    if recovery.accept_state {
        accept_errored_state(session, &lost, bench.as_ref()).await?;
    }
    let mut settled = views.settled(hold).await?;
    if let Some(repair) = lease.pending_repair(&lost.id).await?.filter(|_| settled.insert(JOURNAL.to_owned())) {
        repair::write(session, &repair, bench.as_ref()).await?;
    }
    if let Some(bench) = &bench {
        bench.copy_own_state().await?;
        let missing = lease.unconfirmed(&lost.id).await?;
        let given =
            creations.iter().filter_map(|change| Some((change, recovery.import.get(&change.address)?.as_str())));
        // One that was dismissed by mistake can still be imported.
        let (wanted, known): (Vec<_>, Vec<_>) = given.partition(|(change, _)| {
            missing.iter().any(|unrecorded| unrecorded.address == change.address) || settled.contains(&change.address)
        });
        known.iter().for_each(|(change, _)| session.say(format!("{} is in the state already", change.address)));
        let (mut real, mut moves) = (Vec::new(), Vec::new());
        for (change, id) in wanted {
            let address = lease.real_name(&change.address).await?;
            real.push((PlannedChange { address, ..change.clone() }, lease.real_name(id).await?));
        }
        for change in planned.iter().filter(|_| !real.is_empty()) {
            for address in change.previous_address.iter().flat_map(|old| [old, &change.address]) {
                moves.push(lease.real_name(address).await?);
            }
        }
        let imported = Importer { session, bench, moves }.import_all(real).await;
        bench.copy_own_state().await.and(imported)?;
    }

    settled.extend(recovery.ignore.iter().chain(recovery.import.keys()).cloned());
    let decides_on_state = recovery.accept_state || recovery.discard_state;
    settled.extend(decides_on_state.then(|| KEPT_STATE.to_owned()));
    lease.store_settled(&settled).await?;
    let completely = (decides_on_state || !views.has_open_errored_state(hold).await?)
        && lease.unconfirmed(&lost.id).await?.iter().all(|unrecorded| settled.contains(&unrecorded.address));
    Ok(Outcome::Edited(Edited::Recovered { completely }))
}

/// The addresses that are listed masked, by what they really are.
async fn real_addresses(session: &Session<'_>, creations: &[PlannedChange]) -> Result<HashMap<String, String>> {
    let mut listed = HashMap::new();
    for PlannedChange { address, .. } in creations.iter().filter(|change| is_masked(&change.address)) {
        listed.insert(session.lease.real_name(address).await?, address.clone());
    }
    Ok(listed)
}

/// A person may name an object either way.
fn as_listed(recovery: &Recovery, real_addresses: &HashMap<String, String>) -> Recovery {
    let listed = |address: &String| real_addresses.get(address).unwrap_or(address).clone();
    Recovery {
        import: recovery.import.iter().map(|(address, id)| (listed(address), id.clone())).collect(),
        ignore: recovery.ignore.iter().map(listed).collect(),
        ..*recovery
    }
}

fn require_known_addresses(recovery: &Recovery, creations: &[PlannedChange], lost: &Run) -> Result<()> {
    let known: HashSet<_> = creations.iter().map(|change| &change.address).collect();
    if let Some(unknown) = recovery.import.keys().chain(&recovery.ignore).find(|address| !known.contains(address)) {
        let message = format!(
            "run {} was not to create {unknown}; `furrow recover -w {}` lists the addresses",
            lost.id, lost.workspace
        );
        return Err(JobError::failed(message));
    }
    match recovery.ignore.iter().find(|address| recovery.import.contains_key(*address)) {
        Some(both) => Err(JobError::failed(format!("{both} cannot be both imported and ignored; choose one"))),
        None => Ok(()),
    }
}

async fn accept_errored_state(session: &Session<'_>, lost: &Run, bench: Option<&Initialised<'_>>) -> Result<()> {
    let bytes = session.lease.port.objects().get(Bucket::State, &layout::errored_state(&lost.id)).await?;
    let bytes = bytes.ok_or_else(|| JobError::failed(format!("run {} left no refused state to accept", lost.id)))?;
    if let Some(bench) = bench.filter(|bench| bench.home == StateHome::Own) {
        return bench.push_state(&bytes, false).await;
    }
    let workspace = &session.lease.workspace;
    let is_accepted =
        workspace.state.as_ref().is_some_and(|state| state.sha256 == furrow_shared::digest::sha256(&bytes));
    if !is_accepted && lost.state_version != Some(workspace.state_version()) {
        return Err(JobError::failed(
            "the state has been edited since, and the refused one would undo that; use --import instead",
        ));
    }
    Ok(session.lease.publish_state(bytes).await?)
}
