//! furrow's pure core: names, records, messages and the run state machine. No I/O happens here.
//!
//! The crates of this workspace are the insides of the `furrow` command and its Lambda functions.
//! Their Rust items are not an interface for other programs; the commands, jobs and routes are.

pub mod api;
pub mod clock;
pub mod declarations;
pub mod digest;
pub mod document;
pub mod edit;
pub mod engine;
pub mod environment;
pub mod event;
pub mod finding;
pub mod hcl;
pub mod instance;
pub mod inventory;
pub mod job;
pub mod kept;
pub mod limits;
pub mod log;
pub mod manifest;
pub mod mask;
pub mod material;
pub mod name;
pub mod options;
pub mod parameters;
pub mod plan;
pub mod principal;
pub mod redact;
pub mod refusal;
pub mod release;
pub mod request;
pub mod roles;
pub mod run;
pub mod secret;
pub mod settings;
pub mod slow;
pub mod status;
pub mod task_file;
pub mod text;
pub mod tfstate;
pub mod tool;
pub mod unrecorded;
pub mod upload;
pub mod variables;
pub mod workspace;

pub use jiff::Timestamp;

/// The fields of a record that this release does not know.
pub type Unknown = serde_json::Map<String, serde_json::Value>;
