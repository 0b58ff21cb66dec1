//! furrow's pure core: the model and its rules, and the formats that it reads. No I/O happens here.
//!
//! The crates of this workspace are the insides of the `furrow` command and its Lambda functions.
//! Their Rust items are not an interface for other programs; the commands, jobs and routes are.

pub mod clock;
pub mod digest;
pub mod engine;
pub mod environment;
pub mod formats;
pub mod limits;
pub mod mask;
pub mod model;
pub mod refusal;
pub mod rules;
pub mod specs;
pub mod text;

pub use jiff::Timestamp;

/// The fields of a record that this release does not know.
pub type Unknown = serde_json::Map<String, serde_json::Value>;
