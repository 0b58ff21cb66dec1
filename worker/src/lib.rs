//! What the plan and apply workers do alike while they hold a lease: keep it, log, and set the engine up.

mod backend_place;
mod check_up;
mod credentials;
mod debug_log;
mod engine_state;
mod engine_workspace;
mod engines;
mod entry;
mod files;
mod halt;
mod heartbeat;
mod hooks;
mod instances;
mod log;
mod managed_state;
mod providers;
mod proxied_plan;
mod recorder;
mod repair;
mod secrets;
mod session;
mod tasks;
mod workbench;
mod worker;

pub use crate::entry::main;
pub use crate::halt::{Halt, Result};
pub use crate::instances::Instances;
pub use crate::recorder::Recorder;
pub use crate::session::Session;
pub use crate::workbench::{Files, Workbench};
pub use crate::worker::{Job, Shift, Worker};
