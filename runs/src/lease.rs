//! A worker's hold on a workspace. Each of its writes is conditional on its fence.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use furrow_shared::name::RunId;
use furrow_shared::run::{Run, SavedPlan};
use furrow_shared::workspace::Workspace;
use furrow_store::Bucket;

use crate::concealment::Concealed;
use crate::rules::{Granted, Grip, standing_approval};
use crate::{Claimant, Ledger, Outcome, Result, Signal, layout};

pub enum Claim {
    /// The run needs no worker now. Whoever frees the workspace rings again.
    Nothing,
    /// The workspace is reserved for a build that is started with this token.
    HandOver {
        token: String,
    },
    Held(Box<Tenure>),
}

#[derive(Clone)]
pub struct Tenure {
    /// As they were when the lease was taken.
    pub workspace: Workspace,
    pub run: Run,
    pub(crate) ledger: Ledger,
    pub(crate) grip: Grip,
    lease_time: Duration,
    pub(crate) concealed: Arc<Mutex<Concealed>>,
}

impl Ledger {
    pub async fn claim(&self, id: &RunId, claimant: &Claimant) -> Result<Claim> {
        let key = self.digest_key().await?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        Ok(match self.change(&id.workspace(), |change| change.claim(id, claimant, &token)).await? {
            Granted::Nothing => Claim::Nothing,
            Granted::HandOver => Claim::HandOver { token },
            Granted::Lease(granted) => {
                let (workspace, run) = *granted;
                let grip = Grip { run: run.id.clone(), fence: workspace.fence };
                Claim::Held(Box::new(Tenure {
                    workspace,
                    run,
                    ledger: self.clone(),
                    grip,
                    lease_time: claimant.lease_time,
                    concealed: Arc::new(Mutex::new(Concealed::new(key))),
                }))
            }
        })
    }

    pub async fn refuse_handover(&self, id: &RunId, token: &str, why: &str) -> Result<()> {
        self.change(&id.workspace(), |change| {
            change.refuse_handover(token, why);
            Ok(())
        })
        .await
    }
}

impl Tenure {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn fence(&self) -> u64 {
        self.grip.fence
    }

    pub async fn renew(&self) -> Result<Signal> {
        self.ledger.change(&self.workspace.name, |change| change.renew(&self.grip, self.lease_time)).await
    }

    /// Records that the engine may have begun things which the stored log does not show.
    pub async fn set_journal_behind(&self, is_behind: bool) -> Result<()> {
        let noted = self.ledger.change(&self.workspace.name, |change| change.set_journal_behind(&self.grip, is_behind));
        let (marked, noted) = futures::join!(self.mark_log(!is_behind), noted);
        marked.and(noted)
    }

    async fn mark_log(&self, is_current: bool) -> Result<()> {
        let (objects, key) = (self.ledger.objects(), layout::current_log_mark(&self.run.id));
        Ok(if is_current {
            objects.put(Bucket::State, &key, Vec::new()).await
        } else {
            objects.delete(Bucket::State, &key).await
        }?)
    }

    /// Asks whether to stop, at the price of a read.
    pub async fn signal(&self) -> Result<Signal> {
        Ok(Signal::of(&self.ledger.workspace(&self.workspace.name).await?, &self.run.id))
    }

    /// Whether the plan, once it is handed in, will need no further approval.
    pub async fn is_approved_already(&self, plan: &SavedPlan) -> Result<bool> {
        let workspace = self.ledger.workspace(&self.workspace.name).await?;
        Ok(workspace.open_run(&self.run.id).and_then(|run| standing_approval(&workspace, run, plan)).is_some())
    }

    /// Commits `approved → applying`. The engine may start only if this says to go on.
    pub async fn begin_apply(&self, writes_ahead: bool) -> Result<Signal> {
        if self.run.plan.is_some() {
            self.mark_log(true).await?;
        }
        self.ledger.change(&self.workspace.name, |change| change.begin_apply(&self.grip, writes_ahead)).await
    }

    /// Records the outcome, releases the lease and rings for the next run.
    pub async fn finish(
        &self,
        outcome: &Outcome,
        warning: Option<&str>,
        seconds_by_type: &BTreeMap<String, u64>,
    ) -> Result<()> {
        self.ledger
            .change(&self.workspace.name, |change| {
                change.remember_durations(seconds_by_type);
                change.finish(&self.grip, outcome, warning)
            })
            .await
    }
}
