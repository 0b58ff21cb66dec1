//! Reading, submitting and deciding runs.

use furrow_shared::model::{Contents, Edit, Mode, Pattern, Run, RunId, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Caller, Intent, Verdict, as_of};

use crate::ledger::Runs;
use crate::outbox::audit_record;
use crate::releases::usable;
use crate::speculative::MOST_OPEN;
use crate::transaction::{About, Transaction};
use crate::{Result, layout};

impl Runs<'_> {
    pub async fn get(self, id: &RunId) -> Result<Run> {
        let missing = || Refusal::not_found(format!("there is no run {id}; `furrow run list` shows the runs"));
        Ok(self.ledger.read(&layout::run(id)).await?.ok_or_else(missing)?)
    }

    /// Newest first, going on after a run's serial.
    pub async fn of(self, workspace: &WorkspaceName, after: Option<String>, limit: usize) -> Result<Vec<Run>> {
        self.ledger.read_values(&layout::descending(layout::runs(workspace), after, limit)).await
    }

    pub async fn submit(self, workspace: &WorkspaceName, intent: &Intent, caller: &Caller) -> Result<RunId> {
        intent.options.check(intent.mode)?;
        let is_full = intent.mode.only_looks() && self.ledger.speculative().listed(workspace).await?.len() >= MOST_OPEN;
        self.once_with_release(workspace, intent, caller, |change, contents| {
            if is_full {
                return Err(Refusal::conflict(format!(
                    "{MOST_OPEN} previews are waiting already; let some finish first"
                )));
            }
            match intent.release {
                Some(_) => change.create_if_new()?,
                None => change.require_workspace()?,
            }
            let id = change.submit(intent, caller, contents)?;
            if change.run(&id).and_then(|run| run.unattended.as_ref()).is_some_and(|it| it.approver.is_some()) {
                let entry =
                    self.ledger.audit().entry(&caller.who, Verdict::Approve.name(), workspace.into(), id.as_str());
                change.writes.extend(audit_record(&entry));
            }
            Ok(id)
        })
        .await
    }

    /// The release is read after the workspace, so that it cannot be pruned in between.
    async fn once_with_release(
        self,
        workspace: &WorkspaceName,
        intent: &Intent,
        caller: &Caller,
        decide: impl Fn(&mut Transaction, &Contents) -> std::result::Result<RunId, Refusal>,
    ) -> Result<RunId> {
        let key = intent.release.as_ref().map(|name| layout::release(workspace, name));
        let with_contents = |change: &mut Transaction| {
            let contents = match &intent.release {
                Some(name) => usable(change.related()?, &change.workspace, name)?.contents,
                None => Contents::default(),
            };
            Ok(decide(change, &contents)?)
        };
        self.ledger.once_reading(About { related: key.as_ref(), ..workspace.into() }, caller, with_contents).await
    }

    pub async fn submit_failed(
        self,
        workspace: &WorkspaceName,
        intent: &Intent,
        caller: &Caller,
        error: &str,
    ) -> Result<RunId> {
        let submit = |change: &mut Transaction| {
            change.create_if_new()?;
            Ok(change.submit_failed(intent, caller, error)?)
        };
        self.ledger.once_reading(workspace.into(), caller, submit).await
    }

    /// Returns the run that goes on: another one, when a run that found no changes is approved.
    pub async fn decide(self, id: &RunId, verdict: Verdict, caller: &Caller) -> Result<RunId> {
        let known = self.get(id).await?;
        if verdict.approves() {
            self.ledger.rollouts().require_turn(&known).await?;
            self.check_pins(&known).await?;
            self.ledger.policies().bring_up_to_date(&known).await?;
        }
        let decide = |change: &mut Transaction| {
            let stored: Option<Run> = change.related()?;
            let before = change.workspace.clone();
            let next = change.decide(stored.as_ref().unwrap_or(&known), verdict, &caller.who)?;
            if change.workspace != before {
                let entry = self.ledger.audit().entry(&caller.who, verdict.name(), (&before.name).into(), id.as_str());
                change.writes.push(audit_record(&entry)?);
            }
            Ok(next)
        };
        let about = About { name: &known.workspace, run: Some(id), job: None, related: Some(&layout::run(id)) };
        self.ledger.once_reading(about, caller, decide).await
    }

    /// Plans an ended run's release again, as a new run that needs its own approval.
    pub async fn retry(self, id: &RunId, caller: &Caller, reach: Vec<Pattern>) -> Result<RunId> {
        let workspace = self.ledger.workspaces().any(&id.workspace()).await?;
        let run = as_of(self.get(id).await?, &workspace, self.ledger.now());
        self.submit(&workspace.name, &Intent { reach, ..Intent::retry(run, &workspace)? }, caller).await
    }

    /// The release of `source` stands in for the base release where the edit needs a configuration.
    pub async fn submit_edit(
        self,
        workspace: &WorkspaceName,
        edit: &Edit,
        source: Intent,
        caller: &Caller,
    ) -> Result<RunId> {
        // A name of its own, so that no other request with this id can put another edit in its place.
        let name = layout::random_id();
        self.ledger.views().write(&layout::edit(workspace, &name), edit).await?;
        let creates_workspace = matches!(edit, Edit::Push { .. }) || source.release.is_some();
        let intent = Intent { mode: Mode::State, edit: Some(name), ..source };
        self.once_with_release(workspace, &intent, caller, |change, contents| {
            if creates_workspace {
                change.create_if_new()?;
            }
            change.require_workspace()?;
            change.submit(&intent, caller, &Contents { upstreams: contents.upstreams.clone(), ..Contents::default() })
        })
        .await
    }
}
