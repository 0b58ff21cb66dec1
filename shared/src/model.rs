//! furrow's names, stored records and messages.

mod access;
mod audit;
mod connection;
mod defaults;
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
mod policy;
mod principal;
mod provenance;
mod pull;
mod redact;
mod release;
mod rollout;
mod run;
mod secret;
mod settings;
mod sign_in;
mod speculation;
mod status;
mod ticket;
mod timing;
mod token;
mod tool;
mod unrecorded;
mod upload;
mod upload_id;
mod upstream;
mod workspace;

pub use self::{
    access::*, audit::*, connection::*, defaults::*, edit::*, event::*, finding::*, fleet::*, inventory::*, job::*,
    kept::*, log::*, material::*, name::*, options::*, policy::*, principal::*, provenance::*, pull::*, redact::*,
    release::*, rollout::*, run::*, secret::*, settings::*, sign_in::*, speculation::*, status::*, ticket::*,
    timing::*, token::*, tool::*, unrecorded::*, upload::*, upload_id::*, upstream::*, workspace::*,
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

display_as_serialized!(EventType, LogLevel, Mode, Phase, StepStatus, Role, SecretKind, Stage, Status);
display_as_serialized!(Execution, ForgeKind, TokenKind, PolicyInput, PolicyLevel, PolicyStatus);
