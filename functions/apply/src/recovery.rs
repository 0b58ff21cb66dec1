//! Settles what a lost apply left unrecorded, and lifts the hold once nothing is left.

use std::collections::{HashMap, HashSet};

use furrow_runs::{Edited, KEPT_STATE, Outcome, layout};
use furrow_shared::edit::Recovery;
use furrow_shared::plan::PlannedChange;
use furrow_shared::redact::is_masked;
use furrow_shared::run::Run;
use furrow_shared::settings::StateHome;
use furrow_shared::tfstate::{self, OldObject};
use furrow_store::Bucket;
use furrow_worker::{Halt, Result, Session, Workbench};

pub async fn recover(session: &Session<'_>, recovery: &Recovery) -> Result<Outcome> {
    let (ledger, tenure) = (session.ledger(), &session.tenure);
    let hold = tenure
        .workspace
        .hold
        .as_ref()
        .ok_or_else(|| Halt::failed("the workspace is not held; there is nothing to recover"))?;
    let lost = ledger.run(&hold.run).await?;
    let mut creations = ledger.planned_changes(&lost).await?;
    creations.retain(|change| change.does("create"));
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
        let imported = import_all(session, bench, wanted).await;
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

/// One object's configuration may need another's attributes, so a failure is tried again while any import succeeds.
async fn import_all(
    session: &Session<'_>,
    bench: &Workbench<'_>,
    mut wanted: Vec<(&PlannedChange, &str)>,
) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    bench.engage_proxy().await?;
    let resources = bench.pull_state().await?.and_then(|(state, _)| state.contents).unwrap_or_default().resources;
    loop {
        let (mut failed, mut first_failure) = (Vec::new(), None);
        for (listed, given) in &wanted {
            let change =
                &PlannedChange { address: session.tenure.real_name(&listed.address).await?, ..(*listed).clone() };
            let id = &session.tenure.real_name(given).await?;
            let result = match resources.iter().any(|old| old.address == change.address) {
                true => replace(session, bench, change, id).await,
                false => import(session, bench, change, id).await,
            };
            if let Err(failure) = result {
                first_failure.get_or_insert(failure);
                failed.push((*listed, *given));
            }
        }
        match first_failure {
            None => return Ok(()),
            Some(failure) if failed.len() == wanted.len() => return Err(failure),
            Some(_) => wanted = failed,
        }
    }
}

async fn import(session: &Session<'_>, bench: &Workbench<'_>, change: &PlannedChange, id: &str) -> Result<()> {
    session.check(&format!("import of {}", change.address), bench.engine.import(&change.address, id).await?).map(drop)
}

/// Imports an object, first moving aside the one that it was made to replace.
async fn replace(session: &Session<'_>, bench: &Workbench<'_>, change: &PlannedChange, id: &str) -> Result<()> {
    let before = bench.pull_state().await?;
    let mut displaced = None;
    if let Some((state, bytes)) = &before {
        let mut objects = state.contents.iter().flat_map(|contents| &contents.resources);
        let is_same_object = objects.any(|old| old.address == change.address && old.id.as_deref() == Some(id));
        let creates_first = change.actions == ["create", "delete"];
        let old = if creates_first && !is_same_object { OldObject::Deposed } else { OldObject::Gone };
        if let Some(vacated) = tfstate::vacate(bytes, &change.address, old)? {
            bench.push_state(&vacated, false).await?;
            displaced = Some(bytes);
        }
    }
    let result = import(session, bench, change, id).await;
    match (&result, displaced) {
        (Err(_), Some(original)) => bench.push_state(original, true).await?,
        (Ok(()), Some(_)) => {
            let imported = bench.pull_state().await?.map(|(_, bytes)| tfstate::restore_deposed(&bytes));
            if let Some(state) = imported.transpose()?.flatten() {
                bench.push_state(&state, false).await?;
            }
        }
        (_, None) => {}
    }
    result
}
