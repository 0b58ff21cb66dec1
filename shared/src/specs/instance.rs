//! The spec of an instance, and the file that is generated from it.

mod blame;
mod kinds;
mod spec;
mod tags;
#[cfg(test)]
mod tests;
mod unique_keys;

pub use self::blame::blame;
pub use self::spec::Spec;
pub use self::tags::check_tags;
