//! Keeps a workspace for the pull request that has applied to it, or for the engine that has locked its state.

use crate::model::{Execution, Principal, Reservation, StateHome, Status, Workspace};
use crate::refusal::Refusal;

use super::Change;

impl Workspace {
    fn reserved(&self, Reservation { owner, locked_by, .. }: &Reservation) -> Refusal {
        let name = &self.name;
        Refusal::conflict(match locked_by {
            Some(_) => format!(
                "`{name}` is reserved by {owner}; wait for that command or, if it has ended, run `furrow state unlock -w {name} {name}`"
            ),
            None => format!("`{name}` is reserved by {owner}; merge or close that, or comment `furrow unlock` on it"),
        })
    }

    /// `who` may have the lock themselves.
    pub fn require_no_lock(&self, who: Option<&Principal>) -> Result<(), Refusal> {
        let other = self.lock().filter(|lock| lock.locked_by.as_deref() != who.map(Principal::id));
        other.map_or(Ok(()), |lock| Err(self.reserved(lock)))
    }

    /// By an engine on someone's machine that does not apply there.
    pub(super) fn is_being_edited(&self) -> bool {
        self.lock().is_some() && self.settings.execution == Execution::Remote
    }

    /// For an engine whose `cloud` block names this workspace.
    pub fn require_managed_state(&self) -> Result<(), Refusal> {
        let name = &self.name;
        match self.settings.state_home() {
            StateHome::Managed => Ok(()),
            StateHome::Own => Err(Refusal::invalid(format!(
                "`{name}` keeps its state in a backend of its own; move it here with `furrow state migrate -w {name} --to managed`"
            ))),
        }
    }
}

impl Change {
    pub fn reserve(&mut self, owner: &str, by: &Principal) -> Result<(), Refusal> {
        self.require_workspace()?;
        self.require_no_older_worker()?;
        self.require_no_other_owner(Some(owner))?;
        let new = Reservation { owner: owner.to_owned(), locked_by: None, by: by.actor(), since: self.now };
        self.workspace.reservation.get_or_insert(new);
        Ok(())
    }

    pub fn unreserve(&mut self, owner: &str) {
        self.workspace.reservation.take_if(|reservation| reservation.owner == owner);
    }

    pub(super) fn require_no_other_owner(&self, own: Option<&str>) -> Result<(), Refusal> {
        let other = self.workspace.reservation.as_ref().filter(|reservation| Some(&*reservation.owner) != own);
        other.map_or(Ok(()), |reservation| Err(self.workspace.reserved(reservation)))
    }

    /// It never expires, because an engine that could not save its state keeps the lock on purpose. A conflict is what
    /// waiting may cure, and not even the holder gets a second lock.
    pub fn lock(&mut self, by: &Principal) -> Result<(), Refusal> {
        self.require_workspace()?;
        self.workspace.require_managed_state()?;
        self.require_no_other_owner(None)?;
        self.require_no_hold().map_err(|held| Refusal::forbidden(held.message))?;
        let Workspace { name, settings, open_runs, lease, .. } = &self.workspace;
        if settings.paused && settings.execution == Execution::Local {
            let why = format!("`{name}` is paused; `furrow workspace set -w {name} paused=false` ends that");
            return Err(Refusal::forbidden(why));
        }
        let mut working = open_runs.iter().filter(|run| run.status != Status::Planned && !run.mode.only_looks());
        if let Some(run) = working.next().map(|run| &run.id).or(lease.as_ref().map(|lease| &lease.run)) {
            return Err(Refusal::conflict(format!("run {run} is using `{name}`; wait for it or cancel it")));
        }
        let (owner, locked_by) = (format!("the state lock of {}", by.actor()), Some(by.id().to_owned()));
        self.workspace.reservation = Some(Reservation { owner, locked_by, by: by.actor(), since: self.now });
        Ok(())
    }

    /// Returns the lock that it has ended. A pull request's reservation stays.
    pub fn unlock(&mut self, by: &Principal, force: bool) -> Result<Reservation, Refusal> {
        if !force {
            self.workspace.require_no_lock(Some(by))?;
        }
        let lock = self.workspace.reservation.take_if(|reservation| reservation.locked_by.is_some());
        lock.ok_or_else(|| match &self.workspace.reservation {
            Some(other) => Refusal::forbidden(self.workspace.reserved(other).message),
            None => Refusal::conflict(format!("`{}` is not locked", self.workspace.name)),
        })
    }

    /// Makes it what a `cloud` block expects: its state is here, and `terraform.workspace` is its name.
    pub fn adopt(&mut self, spelling: &str, tags: &[String]) -> Result<(), Refusal> {
        self.create_if_new()?;
        self.workspace.require_managed_state()?;
        let (is_new, settings) = (self.workspace.base_release.is_none(), &mut self.workspace.settings);
        settings.state = Some(StateHome::Managed);
        if is_new && settings.engine_workspace.is_none() {
            settings.set("engine_workspace", spelling)?;
        }
        if let Some(tag) = tags.iter().find(|tag| tag.is_empty() || tag.contains([',', ' '])) {
            return Err(Refusal::invalid(format!("the tag {tag:?} must be a word with no comma or space")));
        }
        let key = |tag: &str| tag.split('=').next().map(str::to_owned);
        let mut all = settings.tags.clone();
        for tag in tags.iter().filter(|tag| !settings.tags.contains(tag)) {
            all.retain(|earlier| key(earlier) != key(tag));
            all.push(tag.clone());
        }
        settings.set("tags", &all.join(","))
    }
}
