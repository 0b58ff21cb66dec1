//! Stays with a run until it ends or waits for approval: shows its log and its plan, and in the embedded home does its work.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use furrow_api::op::{self, RunPage};
use furrow_api::{LogsAnswer, RunView, WorkspaceView};
use furrow_shared::model::{Entry, Mode, Phase, RunId, Status, Wait};
use tokio::sync::Notify;

use crate::home::{Home, may_pass};
use crate::progress::Progress;
use crate::terminal::{note, print_plan, time};
use crate::{interrupts, judgement};

/// How long a stack may be throttled or out of reach.
pub const PATIENCE: Duration = Duration::from_secs(5 * 60);
const FIRST_CANCEL: &str =
    "Cancelling. Running calls finish, and the state is saved. A second interrupt cuts them off.";
const SECOND_CANCEL: &str = "Cutting the running calls off. A third interrupt ends this command at once.";

/// Reads a run's log onwards from where it last stopped.
pub struct LogReader {
    run: RunId,
    cursor: Option<String>,
}

impl LogReader {
    pub fn new(run: &RunId) -> Self {
        Self { run: run.clone(), cursor: None }
    }

    pub async fn read(&mut self, home: &Home) -> Result<Vec<Entry>> {
        let (mut entries, mut cursor) = (Vec::new(), self.cursor.clone());
        loop {
            let query = op::Logs(RunPage { after: cursor, ..RunPage::first(&self.run) });
            let LogsAnswer { logs, next, more } = home.call(query).await?;
            entries.extend(logs);
            cursor = next;
            if !more {
                self.cursor = cursor;
                return Ok(entries);
            }
        }
    }
}

pub fn pause(home: &Home) -> Duration {
    Duration::from_millis(if matches!(home, Home::Embedded(_)) { 250 } else { 500 })
}

pub struct Follower<'a> {
    home: &'a Home,
    /// Whether to print each plan on stdout.
    pub prints_plans: bool,
    /// Whether Ctrl-C cancels the run, or only stops watching it.
    pub owns_run: bool,
    /// The plan's part of the log is old news.
    pub skips_planning: bool,
    progress: Progress,
    log: Option<LogReader>,
    has_printed_plan: bool,
    has_said_why_waiting: bool,
}

impl<'a> Follower<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self {
            home,
            prints_plans: false,
            owns_run: true,
            skips_planning: false,
            progress: Progress::default(),
            log: None,
            has_printed_plan: false,
            has_said_why_waiting: false,
        }
    }

    /// Goes on through the runs that furrow queues by itself, and returns the last.
    pub async fn until_rest(&mut self, id: &RunId) -> Result<RunView> {
        let mut view = self.one_run(id).await?;
        while let Some(next) = view.follow_up.clone() {
            self.progress.say(format!("{}. Going on with run {next}", self.ending(&view)));
            self.skips_planning = false;
            view = self.one_run(&next).await?;
        }
        Ok(view)
    }

    /// The run that has taken the place of `seen`, if any has, and whether its changes are the very same.
    pub async fn successor(&mut self, seen: &RunView) -> Result<(RunView, bool)> {
        let view = self.until_rest(&seen.id).await?;
        let changes = |run: &RunView| run.plan.as_ref().map(|plan| plan.changes_sha256.clone());
        let is_same = changes(&view) == changes(seen);
        Ok((view, is_same))
    }

    /// How a run ended, without the errors that its log has shown.
    pub fn ending(&self, run: &RunView) -> String {
        match run.error.as_ref().filter(|error| run.status != Status::Failed || !self.progress.has_shown(error)) {
            Some(error) => format!("run {} is {}: {error}", run.id, run.status),
            None if run.status == Status::Cancelled && run.mode.is_ordered() => {
                format!("run {0} is cancelled; `furrow run retry {0}` plans what is left", run.id)
            }
            None => format!("run {} is {}", run.id, run.status),
        }
    }

    async fn one_run(&mut self, id: &RunId) -> Result<RunView> {
        if self.log.as_ref().is_none_or(|log| log.run != *id) {
            (self.log, self.has_printed_plan, self.progress) = (Some(LogReader::new(id)), false, Progress::default());
        }
        let (home, owns_run, work_ended) = (self.home, self.owns_run, Notify::new());
        let mut watch = pin!(futures::future::maybe_done(self.watch(id, &work_ended)));
        let Home::Embedded(embedded) = home else {
            tokio::select! {
                biased;
                () = cancel_on_interrupts(home, id), if owns_run => {}
                () = watch.as_mut() => {}
            }
            return watch.take_output().unwrap_or_else(|| bail!("the run was not watched to its end"));
        };
        // This process may be the run's worker, whoever asked for it.
        let id = id.clone();
        let work = embedded.apart(async move |embedded| {
            let home = Home::Embedded(embedded.clone().into());
            tokio::select! {
                biased;
                () = cancel_on_interrupts(&home, &id) => Ok(()),
                result = embedded.drive(&id) => result,
            }
        });
        // Trouble with watching must not end the command, which would kill its engine.
        tokio::select! {
            biased;
            result = work => result?,
            () = async { watch.as_mut().await; std::future::pending().await } => {}
        }
        work_ended.notify_one();
        watch.as_mut().await;
        watch.take_output().unwrap_or_else(|| bail!("the run was not watched to its end"))
    }

    async fn watch(&mut self, id: &RunId, work_ended: &Notify) -> Result<RunView> {
        let (mut was_waiting, mut answered_at) = (false, Instant::now());
        loop {
            let view = match self.look(id).await {
                // The run goes on whether or not the API answers.
                Err(error) if may_pass(&error) && answered_at.elapsed() < PATIENCE => {
                    tokio::time::sleep(pause(self.home)).await;
                    continue;
                }
                Err(error) if may_pass(&error) => {
                    return Err(error.context(format!("the run goes on, and `furrow run wait {id}` follows it again")));
                }
                view => view?,
            };
            answered_at = Instant::now();
            if view.status.is_at_rest() {
                return Ok(view);
            }
            let is_waiting = view.waiting_for.is_some();
            if is_waiting && was_waiting {
                self.explain_wait(&view).await.or_else(|error| if may_pass(&error) { Ok(()) } else { Err(error) })?;
            }
            was_waiting = is_waiting;
            let _ = tokio::time::timeout(pause(self.home), work_ended.notified()).await;
        }
    }

    async fn look(&mut self, id: &RunId) -> Result<RunView> {
        // The run before its log: a worker stores the whole log before the outcome.
        let view = self.home.run(id).await?;
        self.show_news(&view).await.map(|()| view)
    }

    async fn show_news(&mut self, run: &RunView) -> Result<()> {
        let Some(log) = &mut self.log else { return Ok(()) };
        let entries = log.read(self.home).await?;
        let of = |phase| entries.iter().filter(move |entry| entry.phase == phase).map(|entry| &entry.line);
        self.progress.show(of(Phase::Plan).filter(|_| !self.skips_planning));
        let is_planned = run.plan.is_some() || of(Phase::Apply).next().is_some();
        let mut printed = Ok(());
        if self.prints_plans && is_planned && !self.has_printed_plan {
            printed = self.print_plan(run).await;
            self.has_printed_plan = printed.is_ok();
        }
        self.progress.show(of(Phase::Apply));
        printed
    }

    async fn print_plan(&self, run: &RunView) -> Result<()> {
        // The log may be ahead of the run as it was read.
        let later = if run.plan.is_none() { Some(self.home.run(&run.id).await?) } else { None };
        let report = judgement::report(self.home, later.as_ref().unwrap_or(run)).await?;
        let text = self.home.plan_text(&run.id).await?;
        print_plan(report.map_or_else(|| text.clone(), |report| format!("{}\n\n{report}\n", text.trim_end())))
    }

    async fn explain_wait(&mut self, run: &RunView) -> Result<()> {
        let workspace = self.home.workspace(&run.workspace).await?;
        let (name, id, status) = (&workspace.name, &run.id, run.status);
        let why = match (run.waiting_for, &workspace.lease, &workspace.handover) {
            (Some(Wait::Pause), ..) => {
                let how = about_pause(&workspace).map(|how| format!(" (it was paused {how})")).unwrap_or_default();
                bail!(
                    "`{name}` is paused, so run {id} stays {status} until `furrow workspace set -w {name} paused=false`{how}"
                )
            }
            (Some(Wait::Hold), ..) => {
                bail!("`{name}` is held, so run {id} cannot be applied; run `furrow recover -w {name}`")
            }
            _ if run.mode.only_looks() => match workspace.open_runs.iter().find(|it| it.status == Status::Applying) {
                Some(apply) if run.mode == Mode::Drift => format!("Waiting for run {} to finish applying", apply.id),
                _ => return Ok(()),
            },
            (_, Some(lease), _) if lease.run != *id => {
                format!("Waiting for run {}, which is using `{name}`", lease.run)
            }
            (_, _, Some(_)) => "Waiting for CodeBuild to start".to_owned(),
            _ => return Ok(()),
        };
        if !std::mem::replace(&mut self.has_said_why_waiting, true) {
            self.progress.say(why);
        }
        Ok(())
    }
}

/// Never returns. A third interrupt ends the process.
async fn cancel_on_interrupts(home: &Home, id: &RunId) {
    let mut next = interrupts::catch_next().ok();
    for (is_last, words) in [(false, FIRST_CANCEL), (true, SECOND_CANCEL)] {
        if let Some(interrupt) = next.take()
            && interrupt.await.is_ok()
        {
            next = (!is_last).then(interrupts::catch_next).and_then(Result::ok);
            cancel(home, id, words).await;
        }
    }
    std::future::pending().await
}

/// Does `work`. If `stop` comes first, the run is cancelled, and its engine is waited for.
pub async fn work_until(
    stop: impl Future,
    home: &Home,
    id: &RunId,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let mut work = pin!(work);
    tokio::select! {
        result = &mut work => result,
        _ = stop => tokio::join!(cancel(home, id, FIRST_CANCEL), work).1,
    }
}

async fn cancel(home: &Home, id: &RunId, words: &'static str) {
    let said = match home.cancel(id).await {
        Ok(_) => words.to_owned(),
        Err(error) => format!("The run was not cancelled: {error:#}"),
    };
    // Nobody may be reading, and the work must go on.
    let said = tokio::task::spawn_blocking(|| note(said));
    let _ = tokio::time::timeout(Duration::from_millis(100), said).await;
}

/// By whom, and why.
pub fn about_pause(workspace: &WorkspaceView) -> Option<String> {
    let by = workspace.pause.as_ref().map(|pause| format!("by {} since {}", pause.by, time(pause.since)));
    let parts = Vec::from_iter(by.into_iter().chain(workspace.settings.pause_reason.clone()));
    (workspace.settings.paused && !parts.is_empty()).then(|| parts.join(": "))
}
