//! What users write: parameters, requests, variables, tasks, instances, and what furrow reads of a configuration.

pub mod command;
pub mod declarations;
pub mod instance;
pub mod parameters;
pub mod policy_manifest;
pub mod project;
pub mod request;
pub mod task_file;
pub mod terragrunt;
pub mod variables;
