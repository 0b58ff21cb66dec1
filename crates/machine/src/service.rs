//! The `service` task: a systemd unit.

mod systemd;
mod unit;

use std::path::Path;

use furrow_shared::specs::task_file::{self, Entry};

use self::systemd::{Status, Systemd};
use crate::cloud_config::CloudConfig;
use crate::program::{self, system_tool};
use crate::replace::{Access, FILE_MODE, diff, holds, replace};
use crate::root::inspect;
use crate::task::{Claim, Stage, Task, is_word};
use crate::{Failure, Machine, Materials, Result};

pub struct Service {
    name: String,
    /// Where the definition goes.
    path: String,
    definition: Option<String>,
    running: bool,
    enabled: bool,
    manage_state: bool,
    smart_restart: bool,
}

impl Service {
    pub fn read(entry: &Entry) -> task_file::Result<Self> {
        entry.allow(&["definition", "running", "enabled", "manage_state", "smart_restart"])?;
        let name = entry.origin.name.clone();
        if !is_word(&name, ":-_.\\@") {
            return Err(entry.error("name", "must be a unit's name, such as `nginx` or `backup.timer`"));
        }
        let definition = entry.text("definition")?;
        if definition.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(entry.error("definition", "is empty; leave it out to keep the unit that the machine has"));
        }
        let running = entry.flag("running")?.unwrap_or(true);
        Ok(Self {
            path: unit::path(&name),
            name,
            definition,
            running,
            enabled: entry.flag("enabled")?.unwrap_or(running),
            manage_state: entry.flag("manage_state")?.unwrap_or(true),
            smart_restart: entry.flag("smart_restart")?.unwrap_or(true),
        })
    }

    fn enabling_verb(&self) -> &'static str {
        if self.enabled { "enable" } else { "disable" }
    }

    /// Whether it had to be written.
    fn write_definition(&self, machine: &mut Machine) -> Result<bool> {
        let Some(definition) = &self.definition else { return Ok(false) };
        let place = machine.root.locate(Path::new(&self.path))?;
        // A link there is an alias of another unit, or a mask.
        if inspect(&place)?.is_some_and(|found| !found.is_file()) {
            return Err(Failure::Refused(format!("{} is not a plain file; move it away first", self.path)));
        }
        if let Some(path) = unit::overriding(&machine.root, &self.name)? {
            return Err(Failure::Refused(format!("systemd would use {path} and not `definition`; move it away first")));
        }
        if holds(&place, definition)? {
            return Ok(false);
        }
        if machine.dry_run {
            machine.outcome.diff = Some(diff(&place, &self.path, definition)?);
        }
        machine.change(format!("write {}", self.path), || {
            let access = Access { mode: Some(FILE_MODE), ..Access::default() };
            replace(&place, access, FILE_MODE, |draft| Ok(fs_err::write(draft, definition)?))
        })?;
        Ok(true)
    }

    /// A file that the service reads when it starts, and that has changed since.
    fn newer_dependency(
        &self,
        installed: Option<&str>,
        status: &Status,
        machine: &mut Machine,
    ) -> Result<Option<String>> {
        let dependencies = self.definition.as_deref().or(installed).map(unit::dependencies).unwrap_or_default();
        if let Some(renewed) = dependencies.iter().find(|path| machine.has_renewed(Path::new(path))) {
            return Ok(Some(renewed.clone()));
        }
        let modified = |path: String| {
            let time = machine.root.follow(&path).ok()?.metadata().ok()?.modified().ok()?;
            Some((jiff::Timestamp::try_from(time).ok()?, path))
        };
        let Some((modified, path)) = dependencies.into_iter().filter_map(modified).max() else { return Ok(None) };
        let Some(started) = status.started()? else {
            machine.warn("systemd gives no start time, so the service is not restarted for newer files");
            return Ok(None);
        };
        // systemd gives whole seconds. A finer comparison would restart a service in the run after its start.
        Ok((started.as_second() < modified.as_second()).then_some(path))
    }
}

impl Task for Service {
    fn stage(&self) -> Stage {
        Stage::Services
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.definition.as_ref().map(|_| Claim { path: Path::new(&self.path), is_directory: false })
    }

    fn converge(&self, machine: &mut Machine) -> Result<()> {
        let systemd = Systemd { root: machine.root.clone(), unit: &self.name };
        let (installed, status) = (unit::installed(&machine.root, &self.name)?, systemd.status()?);
        let is_rewritten = self.write_definition(machine)?;
        // systemd forgets which units have new drop-ins once another service has had it reload.
        let has_new_drop_in = machine.renewed.iter().any(|path| unit::is_drop_in(path, &self.name));
        let is_stale = is_rewritten || has_new_drop_in || status.as_ref().is_some_and(Status::needs_reload);
        if is_stale && status.is_some() {
            machine.run(system_tool("systemctl").arg("daemon-reload"))?;
        }
        if !self.manage_state {
            return Ok(());
        }
        if systemd.is_enabled()? == Some(!self.enabled) {
            machine.run(&mut systemd.enabling(self.enabling_verb())?)?;
        }
        let Some(status) = status else {
            machine.warn("no systemd runs this root, so the service is neither started nor stopped");
            return Ok(());
        };
        let is_running = status.is_active() && (installed.is_some() || status.is_loaded());
        match (self.running, is_running) {
            (false, _) if is_running || status.is_changing() => machine.run(&mut systemd.order("stop")),
            (false, _) => Ok(()),
            (true, _) if !is_running || is_stale => machine.run(&mut systemd.order("restart")),
            (true, _) if !self.smart_restart => Ok(()),
            (true, _) => match self.newer_dependency(installed.as_deref(), &status, machine)? {
                Some(path) => machine.change(format!("restart, because {path} is newer"), || {
                    program::run(&mut systemd.order("restart")).map(drop)
                }),
                None => Ok(()),
            },
        }
    }

    fn add_to(&self, document: &mut CloudConfig, _: &Materials) -> Result<()> {
        if let Some(definition) = &self.definition {
            document.write(&self.path, definition, FILE_MODE)?;
        }
        if self.manage_state {
            document.run_once(&["systemctl", "daemon-reload"]);
            document.run_once(&["systemctl", self.enabling_verb(), &self.name]);
            // To wait would deadlock with a unit that is ordered after cloud-init.
            let verb = if self.running { "start" } else { "stop" };
            document.run_once(&["systemctl", verb, "--no-block", &self.name]);
        }
        Ok(())
    }
}
