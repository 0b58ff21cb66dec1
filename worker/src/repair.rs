//! Brings the state up to the journal, after an apply that did not end in good order.

use furrow_engine::environment;
use furrow_engine::{Directory, Scratch};
use furrow_journal::{Record, Repair};
use furrow_runs::{Outcome, WORKER_DIED};
use furrow_shared::run::SavedPlan;
use furrow_shared::settings::StateHome;
use furrow_shared::unrecorded::InFlight;
use tokio::task::block_in_place;

use crate::secrets::Variables;
use crate::{Files, Halt, Result, Session, Workbench};

const ATTEMPTS: usize = 3;

impl Session<'_> {
    /// For a run whose worker died. It starts no engine, and needs no credentials.
    pub async fn repair_after_death(&self, plan: &SavedPlan, sha256: &str) -> Outcome {
        let attempt = async || {
            let release = self.release(self.tenure.run.release.as_ref(), plan.state_home).await?;
            let scratch = Scratch::new(&self.worker.work_root)?;
            let files = Files::Snapshot { release: release.as_ref(), fence: plan.fence, sha256 };
            let directory = self.unpack(files, scratch.path()).await?;
            // The new state's views must be masked as the apply's would have been.
            self.instances().await?;
            let variables = Variables { session: self, directory: &directory, scratch: scratch.path() };
            let mut environment = environment::inherited();
            variables.add_sealed(release.as_ref(), &mut environment)?;
            variables.prepare(self.secrets().await?, &mut environment)?;
            self.repair_from(plan, &directory, &self.tenure.journal().await?, false).await
        };
        self.conclude_repair(WORKER_DIED, attempt).await
    }

    /// `has_saved_state` says that the engine wrote its last state, although a provider did not answer.
    pub async fn repair(
        &self,
        plan: &SavedPlan,
        directory: &Directory,
        records: &[Record],
        why: &str,
        has_saved_state: bool,
    ) -> Outcome {
        self.conclude_repair(why, async || self.repair_from(plan, directory, records, has_saved_state).await).await
    }

    async fn conclude_repair(&self, why: &str, attempt: impl AsyncFn() -> Result<bool>) -> Outcome {
        for _ in 0..ATTEMPTS {
            match attempt().await {
                Ok(true) => return Outcome::Repaired(why.to_owned()),
                Ok(false) => break,
                Err(halt) => self.warn(format!("the state could not be repaired from the journal: {halt}")),
            }
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        Outcome::Lost(why.to_owned())
    }

    /// Returns whether nothing is left for `recover`.
    async fn repair_from(
        &self,
        plan: &SavedPlan,
        directory: &Directory,
        records: &[Record],
        has_built_ins: bool,
    ) -> Result<bool> {
        let repair = block_in_place(|| directory.repair(records, &plan.engine.release()))?;
        // A backend of the user's needs the engine, and may still hold the dead one's lock.
        let is_published = plan.state_home == StateHome::Managed && self.finish_repair(&repair, None).await.is_ok();
        if !is_published {
            self.tenure.keep_repair(&repair).await?;
        }
        self.say(match is_published {
            true => "The state now has every change that the journal has",
            false => "The journal's changes are kept, and `furrow recover` writes them to the state",
        });
        let has_unrecorded =
            self.tenure.store_in_flight(InFlight { creations: repair.in_flight, has_built_ins }).await?;
        Ok(is_published && !has_unrecorded)
    }

    /// Writes the repaired state. `bench` is needed for a backend of the user's.
    pub async fn finish_repair(&self, repair: &Repair, bench: Option<&Workbench<'_>>) -> Result<()> {
        match bench.filter(|bench| bench.home == StateHome::Own) {
            Some(bench) => match onto(repair, bench.pull_state().await?.map(|(_, bytes)| bytes))? {
                Some(state) => bench.push_state(&state, false).await,
                None => Ok(()),
            },
            None => match onto(repair, self.tenure.state().await?)? {
                Some(state) => Ok(self.tenure.publish_state(state).await?),
                None => Ok(()),
            },
        }
    }
}

fn onto(repair: &Repair, stored: Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
    block_in_place(|| repair.onto(stored.as_deref()))
        .map_err(|error| Halt::failed(format!("the state cannot be read at line {}", error.line())))
}
