//! Taking a workspace's lease for a run.

use std::sync::Arc;

use furrow_shared::model::RunId;
use furrow_shared::rules::{Claimant, Granted};

use crate::fenced::FencedPort;
use crate::subjects::Runs;
use crate::{HeldLease, Result};

pub enum Claim {
    /// The run needs no worker now. Whoever frees the workspace wakes one.
    Nothing,
    /// The workspace is reserved for a build that is started with this token.
    HandOver {
        token: String,
    },
    Held(Box<HeldLease>),
}

impl Runs<'_> {
    pub async fn claim(self, id: &RunId, claimant: &Claimant) -> Result<Claim> {
        let key = self.ledger.digest_key().await?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        Ok(match self.ledger.change(&id.workspace(), |change| Ok(change.claim(id, claimant, &token)?)).await? {
            Granted::Nothing => Claim::Nothing,
            Granted::HandOver => Claim::HandOver { token },
            Granted::Lease(granted) => {
                let (workspace, run) = *granted;
                let (ledger, fence, lease_time) = (self.ledger.clone(), workspace.fence, claimant.lease_time);
                let port = FencedPort { ledger, name: workspace.name.clone(), run: run.id.clone(), fence, lease_time };
                Claim::Held(Box::new(HeldLease::new(Arc::new(port), workspace, run, self.ledger.clock(), key)))
            }
        })
    }

    pub async fn refuse_handover(self, id: &RunId, token: &str, why: &str) -> Result<()> {
        self.ledger
            .change(&id.workspace(), |change| {
                change.refuse_handover(token, why);
                Ok(())
            })
            .await
    }
}
