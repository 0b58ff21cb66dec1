//! What the plan and apply workers do alike while they hold a lease: keep it, log, and set the engine up.

mod check_up;
mod credentials;
mod debug_log;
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
mod providers;
mod retry;
mod secrets;
mod session;
mod tasks;
mod unpack;
mod workbench;
mod worker;

pub use crate::error::{JobError, Result};
pub use crate::heartbeat::{Heartbeat, Interrupter, Reason};
pub(crate) use crate::host::Host;
pub use crate::host::Launch;
pub use crate::init::Initialised;
pub use crate::instances::Instances;
pub use crate::log::Log;
pub use crate::retry::until_stored;
pub use crate::session::Session;
pub use crate::tasks::Survey;
pub use crate::unpack::Files;
pub use crate::workbench::Workbench;
pub use crate::worker::{Job, Worker, main};
