//! What systemd says about one unit, and the commands that change it.

use std::path::Path;
use std::process::Command;

use jiff::Timestamp;

use crate::program::{self, system_tool};
use crate::{Failure, Result, Root};

/// It exists where systemd is running.
const RUNTIME_DIRECTORY: &str = "/run/systemd/system";

pub struct Systemd<'a> {
    pub root: Root,
    pub unit: &'a str,
}

/// The `Key=value` lines of `systemctl show`.
pub struct Status(String);

impl Systemd<'_> {
    /// Nothing for a root that no systemd runs, such as an image. This machine's services are not that root's.
    pub fn status(&self) -> Result<Option<Status>> {
        let may_be_image = self.root.foreign().is_some() && !self.root.follow(RUNTIME_DIRECTORY)?.is_dir();
        if may_be_image && Path::new(RUNTIME_DIRECTORY).is_dir() {
            return Ok(None);
        }
        // A zone's abbreviation does not tell its offset.
        match program::run(system_tool("systemctl").args(["show", "--all", self.unit]).env("TZ", "UTC")) {
            Err(Failure::Command { .. }) if may_be_image => Ok(None),
            // In a chroot it succeeds, and says nothing.
            shown => Ok(Some(shown?).filter(|text| !text.trim().is_empty()).map(Status)),
        }
    }

    /// Nothing for a unit that cannot be enabled or disabled, such as one with no `[Install]` section.
    pub fn is_enabled(&self) -> Result<Option<bool>> {
        Ok(match program::stdout(&program::ask(&mut self.on_files("is-enabled"))?).as_str() {
            "enabled" => Some(true),
            "static" | "indirect" | "generated" | "transient" | "alias" => None,
            _ => Some(false),
        })
    }

    pub fn enabling(&self, verb: &str) -> Result<Command> {
        self.root.require_no_way_out(Path::new("/etc/systemd/system"), "systemctl")?;
        Ok(self.on_files(verb))
    }

    fn on_files(&self, verb: &str) -> Command {
        let mut command = self.order(verb);
        if let Some(directory) = self.root.foreign() {
            command.arg("--root").arg(directory);
        }
        command
    }

    pub fn order(&self, verb: &str) -> Command {
        let mut command = system_tool("systemctl");
        command.args([verb, self.unit]);
        command
    }
}

impl Status {
    fn get(&self, key: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default().trim()
    }

    pub fn is_active(&self) -> bool {
        self.get("ActiveState") == "active"
    }

    /// As a service is between the crashes of a loop.
    pub fn is_changing(&self) -> bool {
        matches!(self.get("ActiveState"), "activating" | "reloading")
    }

    /// Also true of a unit with no file of its own, such as an instance of a template.
    pub fn is_loaded(&self) -> bool {
        self.get("LoadState") == "loaded"
    }

    /// After a `file` task has written a drop-in, or a run has stopped between writing a unit and reloading.
    pub fn needs_reload(&self) -> bool {
        self.get("NeedDaemonReload") == "yes"
    }

    pub fn started(&self) -> Result<Option<Timestamp>> {
        let text = self.get("ExecMainStartTimestamp");
        let time = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["n/a"] => return Ok(None),
            [_weekday, date, time, "UTC"] => format!("{date}T{time}Z").parse().ok(),
            _ => None,
        };
        let unreadable = || format!("cannot read systemd's start time `{text}` as UTC; set `smart_restart: false`");
        time.map(Some).ok_or_else(|| Failure::Refused(unreadable()))
    }
}
