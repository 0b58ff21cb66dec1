//! What the proxy tells the worker of each create, update and delete.
//!
//! Each call has a connection of its own, with one line of JSON for each message. The worker answers `true` to go on.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names the worker's socket. Without it the proxy reads no change.
pub const JOURNAL_VARIABLE: &str = "FURROW_JOURNAL";

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The provider gets it only once the worker has it durably.
    Intent(Intent),
    /// Follows an intent. The engine gets it only once the worker has it durably.
    Answer(Answer),
    /// The engine has told the provider to abandon its calls. It hears that only if the worker ever answers.
    Stop,
}

/// Its values are as a state has them, with null for what is not known yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct Intent {
    pub r#type: String,
    pub prior: Value,
    pub planned: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Absent after a delete, and after a failure that made nothing.
    pub object: Option<Object>,
    pub has_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The part of its entry in a state that the provider decides: values, private data, identity and their versions.
    pub entry: serde_json::Map<String, Value>,
    pub shape: Shape,
}

/// Names and indexes, from an object to one of its values.
pub type Path = Vec<Value>;

/// What only the schema tells of an object's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub maps: Vec<Path>,
    pub sets: Vec<Path>,
    pub sensitive: Vec<Path>,
}
