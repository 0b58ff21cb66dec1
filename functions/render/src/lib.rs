//! The render function: an upload becomes a release, and a run that plans it.

mod repository;
pub mod upload;

pub use furrow_source::{Overlay, Overrides, RenderError, Rendered, parse_var, render};

pub use crate::repository::{Repository, RepositoryError};
