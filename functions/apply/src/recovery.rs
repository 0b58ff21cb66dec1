//! Settles what a lost apply left unrecorded, and lifts the hold once nothing is left.

use std::collections::{HashMap, HashSet};

use furrow_runs::{Edited, KEPT_STATE, Outcome, layout};
use furrow_shared::edit::Recovery;
use furrow_shared::plan::PlannedChange;
use furrow_shared::redact::is_masked;
use furrow_shared::run::Run;
use furrow_shared::settings::StateHome;
use furrow_store::Bucket;
use furrow_worker::{Halt, Result, Session, Workbench};

use crate::imports::Importer;

/// Stands among the settled addresses for the journal's changes, which are written only once.
const JOURNAL: &str = "(journal)";

pub async fn recover(session: &Session<'_>, recovery: &Recovery) -> Result<Outcome> {
    let (ledger, tenure) = (session.ledger(), &session.tenure);
    let hold = tenure
        .workspace
        .hold
        .as_ref()
        .ok_or_else(|| Halt::failed("the workspace is not held; there is nothing to recover"))?;
    let lost = ledger.run(&hold.run).await?;
    let planned = ledger.planned_changes(&lost).await?;
    let creations = Vec::from_iter(planned.iter().filter(|change| change.does("create")).cloned());
    let real_addresses = real_addresses(session, &creations).await?;
    let recovery = &as_listed(recovery, &real_addresses);
    require_known_addresses(recovery, &creations, &lost)?;

    let home = tenure.workspace.settings.state_home();
    let bench = match home == StateHome::Own || !recovery.import.is_empty() {
        true => Some(session.initialised_workbench(lost.release.as_ref(), home).await?),
        false => None,
    };
    if recovery.accept_state {
        accept_errored_state(session, &lost, bench.as_ref()).await?;
    }
    let mut settled = ledger.settled(hold).await?;
    if let Some(repair) = ledger.pending_repair(&lost.id).await?.filter(|_| settled.insert(JOURNAL.to_owned())) {
        session.finish_repair(&repair, bench.as_ref()).await?;
    }
    let outstanding = async || Result::Ok(ledger.outstanding(hold, tenure.state_version().await?.as_ref()).await?);
    if let Some(bench) = &bench {
        bench.copy_own_state().await?;
        let missing = outstanding().await?;
        let given =
            creations.iter().filter_map(|change| Some((change, recovery.import.get(&change.address)?.as_str())));
        // One that was dismissed by mistake can still be imported.
        let (wanted, known): (Vec<_>, Vec<_>) = given.partition(|(change, _)| {
            missing.iter().any(|unrecorded| unrecorded.address == change.address) || settled.contains(&change.address)
        });
        known.iter().for_each(|(change, _)| session.say(format!("{} is in the state already", change.address)));
        let (mut real, mut moves) = (Vec::new(), Vec::new());
        for (change, id) in wanted {
            let address = tenure.real_name(&change.address).await?;
            real.push((PlannedChange { address, ..change.clone() }, tenure.real_name(id).await?));
        }
        for change in planned.iter().filter(|_| !real.is_empty()) {
            for address in change.previous_address.iter().flat_map(|old| [old, &change.address]) {
                moves.push(tenure.real_name(address).await?);
            }
        }
        let imported = Importer { session, bench, moves }.import_all(real).await;
        bench.copy_own_state().await.and(imported)?;
    }

    settled.extend(recovery.ignore.iter().chain(recovery.import.keys()).cloned());
    let decides_on_state = recovery.accept_state || recovery.discard_state;
    settled.extend(decides_on_state.then(|| KEPT_STATE.to_owned()));
    tenure.store_settled(&settled).await?;
    let completely = (decides_on_state || !ledger.has_open_errored_state(hold).await?)
        && outstanding().await?.iter().all(|unrecorded| settled.contains(&unrecorded.address));
    Ok(Outcome::Edited(Edited::Recovered { completely }))
}

/// The addresses that are listed masked, by what they really are.
async fn real_addresses(session: &Session<'_>, creations: &[PlannedChange]) -> Result<HashMap<String, String>> {
    let mut listed = HashMap::new();
    for PlannedChange { address, .. } in creations.iter().filter(|change| is_masked(&change.address)) {
        listed.insert(session.tenure.real_name(address).await?, address.clone());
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
        return Err(Halt::failed(message));
    }
    match recovery.ignore.iter().find(|address| recovery.import.contains_key(*address)) {
        Some(both) => Err(Halt::failed(format!("{both} cannot be both imported and ignored; choose one"))),
        None => Ok(()),
    }
}

async fn accept_errored_state(session: &Session<'_>, lost: &Run, bench: Option<&Workbench<'_>>) -> Result<()> {
    let bytes = session.ledger().objects().get(Bucket::State, &layout::errored_state(&lost.id)).await?;
    let bytes = bytes.ok_or_else(|| Halt::failed(format!("run {} left no refused state to accept", lost.id)))?;
    if let Some(bench) = bench.filter(|bench| bench.home == StateHome::Own) {
        return bench.push_state(&bytes, false).await;
    }
    let workspace = &session.tenure.workspace;
    let is_accepted =
        workspace.state.as_ref().is_some_and(|state| state.sha256 == furrow_shared::digest::sha256(&bytes));
    if !is_accepted && lost.state_version != Some(workspace.state_version()) {
        return Err(Halt::failed(
            "the state has been edited since, and the refused one would undo that; use --import instead",
        ));
    }
    Ok(session.tenure.publish_state(bytes).await?)
}
