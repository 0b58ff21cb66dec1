//! Readers of general formats.

pub mod document;
pub mod hcl;
pub(crate) mod json_texts;
pub(crate) mod leaves;
