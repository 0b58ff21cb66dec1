//! `furrow recover`.

use anyhow::{Context, Result, bail};
use furrow_api::{HoldAnswer, op};
use furrow_shared::model::{Edit, Mode, Progress, Recovery, Status, Unrecorded, WorkspaceName};

use super::state;
use crate::follow::pause;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{agrees, ask, can_ask, note, or_dash, print, print_json, print_table};
use crate::unsuccessful;

#[derive(clap::Args, Default, PartialEq)]
pub struct Options {
    /// Record an object that exists
    #[arg(long, value_name = "ADDRESS=ID")]
    import: Vec<String>,
    /// Dismiss an object that does not exist, or that you have removed
    #[arg(long, value_name = "ADDRESS")]
    ignore: Vec<String>,
    /// Import every object whose id the journal has
    #[arg(long)]
    import_finished: bool,
    /// Dismiss every object that was not seen to begin. Look first: the journal lags by a moment
    #[arg(long)]
    ignore_not_seen: bool,
    /// Publish the state whose write was refused
    #[arg(long)]
    accept_state: bool,
    /// Go on without the state whose write was refused
    #[arg(long, conflicts_with = "accept_state")]
    discard_state: bool,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let name = global.workspace()?;
    let home = Home::open_to_change(global).await?;
    let look = async || home.call(op::Hold { workspace: name.clone() }).await;
    wait_out_a_dead_worker(&home, &name).await?;
    let mut hold = look().await?;
    let has_flags = options != Options::default();
    let recovery = match &hold {
        HoldAnswer { held: false, .. } if has_flags => bail!("`{name}` is not held, so there is nothing to recover"),
        HoldAnswer { held: false, .. } => None,
        _ if has_flags => Some(options.recovery(&hold)?),
        _ if can_ask() => Some(interview(&hold).await?),
        HoldAnswer { errored_state: false, unrecorded, .. } if unrecorded.is_empty() => Some(Recovery::default()),
        _ => None,
    };
    let mut failure = None;
    if let Some(recovery) = recovery {
        let (follower, view) = state::edit(&home, name.clone(), Edit::Recover(recovery), Default::default()).await?;
        failure = (!view.status.is_success()).then(|| follower.ending(&view));
        hold = look().await?;
    }
    match (global.json, hold.held) {
        (true, _) => print_json(&hold)?,
        (false, true) => print_unrecorded(&hold.unrecorded)?,
        (false, false) => print(format!("`{name}` is not held"))?,
    }
    let advice = match hold.errored_state {
        true => "Publish the state that was kept with --accept-state, or go on without it with --discard-state",
        false if hold.unrecorded.iter().any(|object| object.progress == Progress::Finished && object.id.is_none()) => {
            "--import-finished needs an id, which some do not show. Settle each with --import ADDRESS=ID or --ignore ADDRESS"
        }
        false => "Settle each object with --import ADDRESS=ID or --ignore ADDRESS",
    };
    let still_held = hold.reason.map(|reason| format!("`{name}` is still held: {reason}. {advice}"));
    failure.or(still_held).map_or(Ok(()), |message| Err(unsuccessful(message)))
}

/// Just after a crash there is no hold yet, and that must not read as an all-clear.
async fn wait_out_a_dead_worker(home: &Home, name: &WorkspaceName) -> Result<()> {
    let mut first_seen = None;
    loop {
        let workspace = home.workspace(name).await?;
        let applying = workspace.open_runs.iter().find(|run| run.status == Status::Applying && run.mode != Mode::State);
        let Some(run) = applying else { return Ok(()) };
        // If it waits, its state is about to be repaired.
        if run.waiting_for.is_none() {
            let Some(lease) = &workspace.lease else { return Ok(()) };
            match first_seen.replace(lease.expires_at) {
                None => note(format!("Run {} is applying. Waiting to see whether its worker is alive", lease.run)),
                Some(before) if before != lease.expires_at => {
                    bail!("run {} is still applying; wait for it, or cancel it", lease.run)
                }
                Some(_) => {}
            }
        }
        tokio::time::sleep(pause(home)).await;
    }
}

impl Options {
    fn recovery(self, hold: &HoldAnswer) -> Result<Recovery> {
        let mut recovery = Recovery {
            accept_state: self.accept_state,
            discard_state: self.discard_state,
            ignore: self.ignore.into_iter().collect(),
            ..Recovery::default()
        };
        for text in &self.import {
            let (address, id) =
                split_import(text).with_context(|| format!("--import takes ADDRESS=ID, not {text:?}"))?;
            if recovery.import.insert(address.to_owned(), id.to_owned()).is_some_and(|other| other != id) {
                bail!("{address} is given two ids; keep one");
            }
        }
        for Unrecorded { address, id, progress } in hold.unrecorded.iter().cloned() {
            match (id, progress) {
                _ if recovery.import.contains_key(&address) || recovery.ignore.contains(&address) => {}
                (Some(id), _) if self.import_finished => drop(recovery.import.insert(address, id)),
                (_, Progress::NotSeen) if self.ignore_not_seen => drop(recovery.ignore.insert(address)),
                _ => {}
            }
        }
        Ok(recovery)
    }
}

/// At the first `=` that is not in an instance's key. An id may hold more of them.
fn split_import(text: &str) -> Option<(&str, &str)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let separator = text.find(|character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == '=' && !is_quoted
    })?;
    Some((text[..separator].trim(), text[separator + 1..].trim()))
        .filter(|(address, id)| !address.is_empty() && !id.is_empty())
}

async fn interview(hold: &HoldAnswer) -> Result<Recovery> {
    const ENDED: &str = "the input ended; nothing was changed";
    let agrees = async |question: &str| agrees(question).await?.context(ENDED);
    note(format!("The workspace is held, because {}.", or_dash(hold.reason.as_ref())));
    let mut recovery = Recovery::default();
    if hold.errored_state && agrees("The engine's own last state was kept, and is the best record. Publish it?").await?
    {
        return Ok(Recovery { accept_state: true, ..recovery });
    }
    recovery.discard_state = hold.errored_state && agrees("Go on without it, for good?").await?;
    print_unrecorded(&hold.unrecorded)?;
    let (finished, rest): (Vec<_>, Vec<_>) = hold.unrecorded.iter().partition(|object| object.id.is_some());
    let (unseen, mut open): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|object| object.progress == Progress::NotSeen);
    let question = format!("Import the {} that finished, by the ids shown?", finished.len());
    if !finished.is_empty() && agrees(&question).await? {
        recovery.import.extend(finished.iter().filter_map(|found| Some((found.address.clone(), found.id.clone()?))));
    } else {
        open.extend(finished);
    }
    let question = format!("Dismiss the {} not seen to begin? One begun in the last second may exist.", unseen.len());
    match !unseen.is_empty() && agrees(&question).await? {
        true => recovery.ignore.extend(unseen.iter().map(|object| object.address.clone())),
        false => open.extend(unseen),
    }
    for Unrecorded { address, .. } in open {
        let question =
            format!("{address}: its id to import it, `none` if it does not exist, or Enter to decide later:");
        match ask(&question).await?.context(ENDED)?.as_str() {
            "" => {}
            "none" => drop(recovery.ignore.insert(address.clone())),
            id => drop(recovery.import.insert(address.clone(), id.to_owned())),
        }
    }
    Ok(recovery)
}

pub fn print_unrecorded(objects: &[Unrecorded]) -> Result<()> {
    let row = |object: &Unrecorded| {
        let progress = match object.progress {
            Progress::Finished => "finished",
            Progress::Begun => "begun",
            Progress::NotSeen => "not seen to begin",
        };
        [object.address.clone(), progress.to_owned(), or_dash(object.id.as_ref())]
    };
    print_table(["UNRECORDED", "PROGRESS", "ID"], objects.iter().map(row))
}

#[cfg(test)]
mod tests {
    use super::split_import;

    #[test]
    fn an_equals_sign_may_be_in_a_key_or_an_id() {
        assert_eq!(split_import(r#"a.b["x\"=y"]=k=v"#), Some((r#"a.b["x\"=y"]"#, "k=v")));
        assert_eq!(split_import("a.b="), None);
    }
}
