//! furrow's pure core: names, records, messages and the run state machine. No I/O happens here.
//!
//! The crates of this workspace are the insides of the `furrow` command and its Lambda functions.
//! Their Rust items are not an interface for other programs; the commands, jobs and routes are.

pub mod digest;
pub mod limits;
pub mod release;
