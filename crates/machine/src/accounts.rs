//! Users and groups, by name or number.

use furrow_shared::specs::task_file::{self, Entry};

use crate::program::{self, system_tool};
use crate::{Failure, Machine, Result, Root};

pub struct Account {
    pub name: String,
    /// `passwd` or `group`.
    database: &'static str,
}

impl Account {
    pub fn read(entry: &Entry, field: &str, database: &'static str) -> task_file::Result<Option<Self>> {
        let Some(name) = entry.text(field)? else { return Ok(None) };
        let is_foreign = |c: char| c == ':' || c.is_control();
        if name.trim().is_empty() || name.starts_with(['-', '+']) || name.contains(is_foreign) {
            return Err(entry.error(field, "must be one name or number; `owner` and `group` are separate fields"));
        }
        Ok(Some(Self { name, database }))
    }

    /// Nothing for a name that a package, which this dry run has not installed, may bring.
    pub fn id(&self, machine: &Machine) -> Result<Option<u32>> {
        // To chown, the largest number means "no change".
        if let Some(id) = self.name.parse().ok().filter(|id| *id != u32::MAX) {
            return Ok(Some(id));
        }
        let (place, lines) = self.lines(&machine.root)?;
        let fields = lines.lines().find_map(|line| line.strip_prefix(&self.name)?.strip_prefix(':'));
        let id = fields.and_then(|fields| fields.split(':').nth(1)?.trim().parse().ok());
        if id.is_none() && !machine.awaits_packages {
            let name = &self.name;
            return Err(Failure::Refused(format!("`{name}` is not in {place}; create it first, or give its number")));
        }
        Ok(id)
    }

    fn lines(&self, root: &Root) -> Result<(String, String)> {
        let file = root.follow(format!("/etc/{}", self.database))?;
        if root.foreign().is_some() && file.is_file() {
            return Ok((file.display().to_string(), String::from_utf8_lossy(&fs_err::read(&file)?).into_owned()));
        }
        // getent knows a directory service's accounts too.
        let answer = program::ask(system_tool("getent").args([self.database, &self.name]))?;
        Ok((format!("this machine's {} database", self.database), program::stdout(&answer)))
    }
}
