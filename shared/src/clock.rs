//! The time by which a lease runs out.

use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Clock {
    /// The only one that several machines share.
    Wall,
    /// One machine's. It cannot be set, and it stands still while the machine sleeps, as all of its workers do.
    Steady,
}

impl Clock {
    /// Only readings of one clock can be compared.
    pub fn now(self) -> SystemTime {
        match self {
            Self::Wall => SystemTime::now(),
            Self::Steady => {
                SystemTime::UNIX_EPOCH + Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default()
            }
        }
    }
}

/// A reading of the steady clock, which means nothing after a restart or on another machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Uptime {
    pub boot: String,
    pub at: SystemTime,
}

impl Uptime {
    pub fn after(&self, duration: Duration) -> Self {
        Self { boot: self.boot.clone(), at: self.at + duration }
    }
}
