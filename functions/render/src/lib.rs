//! The render function: an upload becomes a release, and a run that plans it.

pub mod upload;

pub use furrow_source::{Overlay, Overrides, RenderError, parse_var, render};
