//! The ledger, by subject: `ledger.runs().get(id)`. Each subject's methods are in the files named after it.

use crate::Ledger;

macro_rules! subjects {
    ($($(#[$doc:meta])* $accessor:ident: $subject:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $subject<'a> {
            pub(crate) ledger: &'a Ledger,
        }

        impl Ledger {
            pub fn $accessor(&self) -> $subject<'_> {
                $subject { ledger: self }
            }
        }
    )*};
}

subjects! {
    /// Their records, their settings and their deletion.
    workspaces: Workspaces;
    /// Reading, submitting, deciding and claiming runs.
    runs: Runs;
    /// Jobs and uploads as they arrive, and the records that they leave.
    inbox: Inbox;
    /// Rendered sources.
    releases: Releases;
    /// The history of each workspace's state.
    states: States;
    /// What people have stored, what tasks have made, and the keys of SSH hosts.
    secrets: Secrets;
    /// Requests for single resources.
    instances: Instances;
    /// Which workspaces have a resource.
    index: Index;
    /// What the sweep does, and pruning.
    upkeep: Upkeep;
}
