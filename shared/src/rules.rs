//! Every rule about runs and workspaces. Most are methods of [`Change`], which is one workspace at one moment.

mod administer;
mod approve;
mod change;
mod claim;
mod confine;
mod engines;
mod expire;
mod finish;
mod handover;
mod instances;
mod policy;
mod reserve;
mod review;
mod roles;
mod rollout;
mod slow;
mod speculate;
mod submit;
#[cfg(test)]
mod tests;
mod update;
mod upstreams;

pub use self::administer::{no_workspace, refuse_while_purging};
pub use self::approve::{RunAction, Verdict, allowed_actions, as_of, standing_approval};
pub use self::change::{Change, WakeUp};
pub use self::claim::Claimant;
pub use self::confine::{Work, beyond_ticket};
pub use self::engines::{refuse_implicit_change, refuse_other_engines_state};
pub use self::expire::WORKER_DIED;
pub use self::finish::{Edited, Outcome};
pub use self::handover::{Handed, Unstarted};
pub use self::instances::Standing;
pub use self::review::latest_reviews;
pub use self::roles::{Reach, choose_role, reach_of_role};
pub use self::rollout::Move;
pub use self::slow::why_slow;
pub use self::submit::{Caller, Intent};
pub use self::update::{Signal, Update};
pub use self::upstreams::outputs_digest;
