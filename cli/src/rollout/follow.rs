//! Stays with a rollout until it ends or waits for approval. In the embedded home it does the work too.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use furrow_api::{RolloutView, StepView, op};
use furrow_shared::model::{RolloutId, RunId, StepStatus, Wait};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, Stream, StreamExt, stream};
use indicatif::{MultiProgress, ProgressBar};

use crate::follow::{PATIENCE, pause};
use crate::home::{Home, may_pass, new_job_id};
use crate::progress::spin;
use crate::terminal::note;
use crate::{colour, interrupts};

/// Each has an engine and its providers in memory.
pub const EMBEDDED_RUNS: usize = 4;
/// After that long with no news, it looks for a pause or a hold.
const QUIET: Duration = Duration::from_secs(3);

/// One live line for each workspace at a terminal, and elsewhere a line for each change.
#[derive(Default)]
struct Lines {
    all: MultiProgress,
    bars: Vec<ProgressBar>,
    shown: Vec<StepView>,
}

impl Lines {
    /// Whether anything is new.
    fn show(&mut self, steps: &[StepView]) -> bool {
        let width = steps.iter().map(|step| step.workspace.as_str().len()).max().unwrap_or(0);
        for (position, step) in steps.iter().enumerate() {
            let (name, progress, changes) =
                (step.workspace.as_str(), step.progress.to_string(), step.changes_in_words());
            if self.shown.get(position).is_some_and(|earlier| earlier.progress == step.progress) {
                continue;
            }
            if self.all.is_hidden() {
                if step.progress != StepStatus::Waiting {
                    note(format!("{name:width$}  {progress:10}  {changes}").trim_end());
                }
                continue;
            }
            if self.bars.len() == position {
                self.bars.push(self.all.add(ProgressBar::new_spinner()));
            }
            let (bar, style) = (&self.bars[position], colour::of_status(&progress).for_stderr());
            bar.set_message(format!("{name:width$}  {:10}  {changes}", style.apply_to(&progress)));
            bar.reset_elapsed();
            spin(
                bar,
                if step.progress.is_working() { "{spinner} {elapsed:>3} {wide_msg}" } else { "      {wide_msg}" },
            );
        }
        std::mem::replace(&mut self.shown, steps.to_vec()) != steps
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.bars.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn working(steps: &[StepView]) -> impl Iterator<Item = &RunId> {
    steps.iter().filter(|step| step.progress.is_working()).filter_map(|step| step.run.as_ref())
}

async fn look(home: &Home, id: &RolloutId) -> Result<RolloutView> {
    if let Home::Embedded(embedded) = home {
        embedded.ledger.rollouts().advance(id).await?;
    }
    home.call(op::Rollout { rollout: id.clone() }).await
}

/// Fails if only a person can let the rollout go on.
async fn require_movement(home: &Home, view: &RolloutView) -> Result<()> {
    let mut why = None;
    for id in working(&view.steps) {
        let name = id.workspace();
        why = Some(match home.run(id).await?.waiting_for {
            Some(Wait::Pause) => format!("`{name}` is paused until `furrow workspace set -w {name} paused=false`"),
            Some(Wait::Hold) => format!("`{name}` is held until `furrow recover -w {name}`"),
            _ => return Ok(()),
        });
    }
    let Some(why) = why else { return Ok(()) };
    bail!("{why}; after that, `furrow rollout wait {}` follows the rollout again", view.id)
}

/// The first interrupt lets running calls finish, and the second cuts them off. Returns what to say.
async fn interrupt(home: &Home, id: &RolloutId, steps: &[StepView], is_first: bool) -> String {
    if !is_first {
        for run in working(steps) {
            let _ = home.cancel(run).await;
        }
        return "Cutting the running calls off. A third interrupt ends this command at once.".to_owned();
    }
    match home.call(op::CancelRollout { rollout: id.clone(), id: new_job_id() }).await {
        Ok(_) => {
            "Cancelling. Running calls finish, and the states are saved. A second interrupt cuts them off.".to_owned()
        }
        Err(error) => format!("The rollout was not cancelled: {error:#}"),
    }
}

/// With `is_owner`, Ctrl-C cancels it.
pub async fn follow(home: &Home, id: &RolloutId, is_owner: bool) -> Result<RolloutView> {
    // An embedded command has the engines, whoever asked for the rollout.
    let caught = if is_owner || matches!(home, Home::Embedded(_)) { 2 } else { 0 };
    follow_until(stream::iter(0..caught).filter_map(async |_| interrupts::catch_next().ok()?.await.ok()), home, id)
        .await
}

/// Each of `stops` is taken for an interrupt.
pub async fn follow_until(stops: impl Stream, home: &Home, id: &RolloutId) -> Result<RolloutView> {
    let (mut lines, mut work, mut driven) = (Lines::default(), FuturesUnordered::new(), BTreeSet::new());
    let (mut answered_at, mut news_at, mut trouble) = (Instant::now(), Instant::now(), None);
    let (mut stops, mut is_first) = (pin!(stops.fuse()), true);
    loop {
        while let Some(Some(_)) = stops.next().now_or_never() {
            let said = interrupt(home, id, &lines.shown, std::mem::take(&mut is_first)).await;
            lines.all.suspend(|| note(said));
        }
        match look(home, id).await {
            Ok(view) => {
                answered_at = Instant::now();
                if lines.show(&view.steps) {
                    news_at = answered_at;
                }
                if view.status.is_at_rest() && work.is_empty() {
                    return Ok(view);
                }
                if work.is_empty() && news_at.elapsed() > QUIET {
                    news_at = answered_at;
                    trouble = trouble.or(require_movement(home, &view).await.err().filter(|error| !may_pass(error)));
                }
                for run in working(&view.steps).filter(|_| trouble.is_none()).cloned() {
                    if let Home::Embedded(embedded) = home
                        && work.len() < EMBEDDED_RUNS
                        && driven.insert(run.clone())
                    {
                        let id = run.clone();
                        work.push(embedded.apart(async move |home| home.drive(&id).await).map(|result| (run, result)));
                    }
                }
            }
            Err(error) if may_pass(&error) && answered_at.elapsed() < PATIENCE => {}
            Err(error) => trouble = Some(error.context(format!("`furrow rollout wait {id}` follows it again"))),
        }
        // Trouble must not end the command while it has engines, which would be killed.
        if let Some(error) = trouble.take_if(|_| work.is_empty()) {
            return Err(error);
        }
        let rest = tokio::time::sleep(pause(home));
        let begun = Instant::now();
        tokio::select! {
            Some((run, result)) = work.next() => {
                driven.remove(&run);
                trouble = trouble.or(result.err());
                // A run that is paused comes back at once.
                tokio::time::sleep(Duration::from_millis(50).saturating_sub(begun.elapsed())).await;
            }
            () = rest => {}
        }
    }
}
