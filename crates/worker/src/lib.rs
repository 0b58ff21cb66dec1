//! What plans and applies have in common: how a runner is started, and how it keeps its lease, logs, and sets the engine up.

mod check_up;
mod credentials;
mod debug_log;
mod dispatch;
mod engine_state;
mod engine_workspace;
mod engines;
mod error;
mod files;
mod heartbeat;
mod hooks;
mod host;
mod init;
mod instances;
mod log;
mod managed_state;
mod measure;
mod place;
mod providers;
mod retry;
mod secrets;
mod session;
mod stopwatch;
mod tasks;
mod terragrunt;
mod turns;
mod unpack;
mod upstreams;
mod workbench;

pub use furrow_lambda::lease_time;

pub use crate::dispatch::dispatch;
pub use crate::error::{JobError, Result};
pub use crate::heartbeat::{Heartbeat, Interrupter, Reason};
pub use crate::host::{Host, Launch, holder};
pub use crate::init::Initialised;
pub use crate::instances::Instances;
pub use crate::log::Log;
pub use crate::retry::until_stored;
pub use crate::session::Session;
pub use crate::tasks::Survey;
pub use crate::unpack::Files;
pub use crate::workbench::Workbench;
