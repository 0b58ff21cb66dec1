//! Creating, configuring and deleting a workspace.

use std::collections::BTreeMap;

use crate::model::{Fleet, Settings, StateHome, Status, Workspace, WorkspaceName};
use crate::refusal::Refusal;
use crate::text::plural;
use serde_json::json;

use super::Change;

pub(super) const WAS_DELETED: &str = "the workspace was deleted";

impl Change {
    pub fn create_if_new(&mut self) -> Result<(), Refusal> {
        refuse_while_purging(&self.workspace)?;
        if std::mem::take(&mut self.workspace.deleted) {
            self.defaults.iter().try_for_each(|(key, text)| self.workspace.settings.set(key, text))?;
        }
        Ok(())
    }

    pub fn require_workspace(&self) -> Result<(), Refusal> {
        if self.workspace.deleted { Err(no_workspace(&self.workspace.name)) } else { Ok(()) }
    }

    pub fn configure(&mut self, pairs: &BTreeMap<String, String>) -> Result<(), Refusal> {
        self.create_if_new()?;
        let old = self.workspace.settings.clone();
        for (key, text) in pairs {
            self.workspace.settings.set(key, text)?;
        }
        if old.paused && !self.workspace.settings.paused {
            (self.workspace.settings.pause_reason, self.workspace.pause) = (None, None);
        }
        let added = |it: &Settings| {
            json!([
                it.env,
                it.var,
                it.retention,
                it.backend,
                it.repository,
                it.directory,
                it.output_readers,
                it.parallelism
            ])
        };
        if added(&self.workspace.settings) != added(&old) {
            self.require_no_older_worker()?;
        }
        let Workspace { name, settings: new, state, base_release, lease, .. } = &self.workspace;
        let is_fixed = state.is_some() || base_release.is_some();
        if is_fixed && new.state_home() != old.state_home() {
            let message = format!("`state` is fixed once there is one; move it with `furrow state migrate -w {name}`");
            return Err(Refusal::conflict(message));
        }
        if (new.state, &new.backend_config, &new.engine_workspace)
            != (old.state, &old.backend_config, &old.engine_workspace)
        {
            if let Some(lease) = lease {
                return Err(Refusal::conflict(format!("run {} is using the backend; wait until it ends", lease.run)));
            }
            self.make_waiting_plans_stale("the backend's settings changed");
        }
        // The plan may be of another account's resources.
        if self.workspace.settings.role != old.role {
            self.make_waiting_plans_stale("the workspace's role changed");
        }
        if (&self.workspace.settings.env, &self.workspace.settings.var) != (&old.env, &old.var) {
            self.make_waiting_plans_stale("the workspace's `env` or `var` settings changed");
        }
        Ok(())
    }

    pub fn delete(&mut self) -> Result<(), Refusal> {
        self.require_workspace()?;
        self.workspace.require_no_lock(None)?;
        let Workspace { name, state, lease, hold, .. } = &self.workspace;
        let refuse = |why: String| Err(Refusal::conflict(format!("cannot delete `{name}`: {why}")));
        if let Some(lease) = lease {
            return refuse(format!("run {} is working; wait for it or cancel it", lease.run));
        }
        if let Some(dead) = self.workspace.open_runs.iter().find(|run| run.awaits_repair) {
            return refuse(format!("the state still lacks what run {} made; wait until that has ended", dead.id));
        }
        if hold.is_some() {
            return refuse(format!("it is held; run `furrow recover -w {name}` first"));
        }
        let is_destroyed = self.workspace.destroyed_version == Some(self.workspace.state_version());
        match state.as_ref().map(|state| state.resources) {
            // furrow has only a copy. The state stays in its backend, and so do the resources.
            _ if self.workspace.settings.state_home() == StateHome::Own => {}
            Some(Some(count @ 1..)) => {
                let resources = plural(count as usize, "resource");
                return refuse(format!(
                    "it has {resources}; destroy its resources, or forget them with `furrow state rm`"
                ));
            }
            Some(None) if !is_destroyed => return refuse("its encrypted state may have resources; destroy it".into()),
            _ => {}
        }
        self.end_all(|_| true, Status::Aborted, WAS_DELETED);
        // What only ever grows is kept, so that nothing from before is mistaken for something new.
        let Workspace { name, fence, last_state_version, newest_deploy, instances, indexed_states, life, .. } =
            self.workspace.clone();
        let revision = instances.revision;
        let instances = Fleet { revision, taken: revision, cleared: revision, ..Fleet::default() };
        self.workspace = Workspace {
            fence,
            last_state_version,
            newest_deploy,
            instances,
            indexed_states,
            deleted: true,
            life: life + 1,
            last_former_state_version: last_state_version,
            ..Workspace::new(name)
        };
        Ok(())
    }
}

pub fn refuse_while_purging(Workspace { name, purging, .. }: &Workspace) -> Result<(), Refusal> {
    let why =
        || format!("the last `{name}` is being purged; `furrow workspace delete --purge -w {name}` finishes that");
    if *purging { Err(Refusal::conflict(why())) } else { Ok(()) }
}

pub fn no_workspace(name: &WorkspaceName) -> Refusal {
    Refusal::not_found(format!("there is no workspace `{name}`; `furrow workspace list` shows them"))
}
