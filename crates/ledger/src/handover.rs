//! Reserves a workspace for a runner, and counts the runners.
//!
//! A slot is taken and freed in the transaction that begins or ends its hand-over or lease, so no crash can leak one.

use std::time::Duration;

use furrow_shared::model::{Phase, Run, RunId, Slot, Ticket};
use furrow_shared::rules::{Handed, Unstarted};
use furrow_store::Expect;

use crate::Result;
use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Runs;
use crate::transaction::{About, Transaction};

impl Runs<'_> {
    /// At most `slots` runners of this phase are on Lambda at once. The ticket is of use only if the run was handed over.
    pub async fn hand_over(self, id: &RunId, phase: Phase, slots: u32, lease: Duration) -> Result<(Handed, Ticket)> {
        let ticket = Ticket { run: id.clone(), phase, token: layout::random_id() };
        let mut is_in_line = false;
        let run = if phase == Phase::Plan { self.ledger.read::<Run>(&layout::run(id)).await? } else { None };
        let is_speculative = run.is_some_and(|run| run.speculation.is_some());
        loop {
            let mut free = self.free_slots(phase, slots).await?;
            // However many previews there are, they leave one slot for deploys.
            free.retain(|slot| !is_speculative || slots == 1 || slot.number > 0);
            let chosen = fastrand::choice(&free).copied();
            let hand_over = |change: &mut Transaction, _| {
                let still_free = if change.related::<RunId>()?.is_none() { chosen } else { None };
                Ok(change.hand_over(id, phase, still_free, &ticket.token, lease))
            };
            let slot = chosen.map(layout::slot);
            let about = About { name: &id.workspace(), run: Some(id), job: None, related: slot.as_ref() };
            match self.ledger.change_about(about, hand_over).await? {
                Handed::NoSlot if chosen.is_some() => {}
                // It looks once more, because a runner that ended meanwhile found nobody in line.
                Handed::NoSlot if !std::mem::replace(&mut is_in_line, true) => {
                    self.ledger
                        .write(&[put(layout::place_in_line(phase, id, is_speculative), id, Expect::Anything)?])
                        .await?;
                }
                handed => {
                    // Runners that end at once wake the same run, and one that was woken may need no slot any more.
                    if free.len() > usize::from(matches!(handed, Handed::ToLambda { .. })) {
                        self.ledger.wake_next_in_line(phase).await;
                    }
                    return Ok((handed, ticket));
                }
            }
        }
    }

    async fn free_slots(self, phase: Phase, slots: u32) -> Result<Vec<Slot>> {
        let taken = self.ledger.store.records.query(&layout::ascending(layout::slots(phase), None, NO_LIMIT)).await?;
        let is_free = |slot: &Slot| taken.binary_search_by_key(&&layout::slot(*slot), |record| &record.key).is_err();
        let free = (0..slots).map(|number| Slot { phase, number }).filter(is_free);
        // Some may have numbers from before `Concurrency` was lowered.
        Ok(free.take((slots as usize).saturating_sub(taken.len())).collect())
    }

    pub async fn take_back(self, Ticket { run, token, .. }: &Ticket, unstarted: &Unstarted) -> Result<()> {
        let take_back = |change: &mut Transaction| {
            change.take_back(token, unstarted);
            Ok(())
        };
        self.ledger.change_run(run, take_back).await
    }
}
