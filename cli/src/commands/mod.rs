//! One module for each command, or family of commands.

pub mod access;
pub mod affected;
pub mod audit;
pub mod blame;
pub mod cache;
pub mod deploy;
pub mod describe;
pub mod doctor;
pub mod drift;
pub mod graph;
pub mod import;
pub mod init;
pub mod instance;
pub mod machine;
pub mod output;
pub mod prune;
pub mod recover;
pub mod release;
pub mod render;
pub mod rollout;
pub mod run;
pub mod secret;
pub mod state;
pub mod ui;
pub mod work;
pub mod workspace;
