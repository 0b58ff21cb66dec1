//! The run state machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Planning,
    Planned,
    Approved,
    Applying,
    Applied,
    NoChanges,
    Previewed,
    Failed,
    Aborted,
    Cancelled,
    Expired,
    Superseded,
    Stale,
    /// Stopped cleanly ahead of a deadline, with its state saved.
    Interrupted,
    /// Its worker or engine died while applying.
    Lost,
}

impl Status {
    /// Every legal transition.
    pub fn may_become(self, next: Status) -> bool {
        use Status::*;
        match self {
            Queued => matches!(next, Planning | Failed | Aborted | Cancelled | Superseded),
            // Planning changes nothing, so a plan that lost its worker is queued again.
            Planning => {
                matches!(next, Queued | Planned | NoChanges | Previewed | Failed | Aborted | Cancelled | Superseded)
            }
            Planned => matches!(next, Approved | Aborted | Cancelled | Expired | Superseded | Stale),
            Approved => matches!(next, Applying | Failed | Aborted | Cancelled | Expired | Superseded | Stale),
            // Only the engine can tell that a user's own backend has moved on, so an apply may end stale.
            Applying => matches!(next, Applied | NoChanges | Failed | Cancelled | Interrupted | Lost | Stale),
            Applied | NoChanges | Previewed | Failed | Aborted | Cancelled | Expired | Superseded | Stale
            | Interrupted | Lost => false,
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Planning | Self::Planned | Self::Approved | Self::Applying)
    }

    /// Nothing more happens unless a person acts.
    pub fn is_at_rest(self) -> bool {
        self == Self::Planned || self.has_ended()
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Planned | Self::Applied | Self::NoChanges | Self::Previewed)
    }
}

#[cfg(test)]
mod tests {
    use super::Status::{self, *};

    const ALL: [Status; 16] = [
        Queued,
        Planning,
        Planned,
        Approved,
        Applying,
        Applied,
        NoChanges,
        Previewed,
        Failed,
        Aborted,
        Cancelled,
        Expired,
        Superseded,
        Stale,
        Interrupted,
        Lost,
    ];

    fn sources_of(next: Status) -> Vec<Status> {
        ALL.into_iter().filter(|from| from.may_become(next)).collect()
    }

    #[test]
    fn the_only_way_to_apply_is_through_a_plan_and_its_approval() {
        assert_eq!(sources_of(Applying), [Approved]);
        assert_eq!(sources_of(Approved), [Planned]);
        assert_eq!(sources_of(Planned), [Planning]);
    }

    #[test]
    fn an_apply_only_ends_and_an_ended_run_never_moves() {
        for next in ALL {
            assert!(!Applying.may_become(next) || next.has_ended());
            assert!(sources_of(next).iter().all(|from| !from.has_ended()));
        }
    }
}
