//! The files that an import leaves.

mod connection;
mod hcl;
mod json;
mod layout;
mod resource;
mod syntax;

pub(crate) use self::connection::provider_blocks;
pub use self::layout::Layout;
pub(crate) use self::resource::Resource;
pub use self::syntax::Format;
pub(crate) use self::syntax::{Body, File, Item, Term};
