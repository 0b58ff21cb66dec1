//! furrow's names, stored records and messages.

mod edit;
mod event;
mod finding;
mod fleet;
mod inventory;
mod job;
mod kept;
mod log;
mod material;
mod name;
mod options;
mod principal;
mod redact;
mod release;
mod run;
mod secret;
mod settings;
mod status;
mod tool;
mod unrecorded;
mod upload;
mod workspace;

pub use self::{
    edit::*, event::*, finding::*, fleet::*, inventory::*, job::*, kept::*, log::*, material::*, name::*, options::*,
    principal::*, redact::*, release::*, run::*, secret::*, settings::*, status::*, tool::*, unrecorded::*, upload::*,
    workspace::*,
};

/// A person reads each of these as the word that JSON has for it.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )*};
}

display_as_serialized!(EventType, LogLevel, Mode, Phase, SecretKind, Status);
