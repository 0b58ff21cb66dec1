//! Which objects the holder of a lease may read and write.

use furrow_shared::digest::sha256;
use furrow_shared::model::{ARCHIVE_FILE, Phase, RunId, Terms, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Work, beyond_ticket};
use furrow_store::Bucket;
use serde_json::Value;

use crate::layout::{self, TOOLS};

/// Only an administrator names what every workspace may run.
const PUSHED_TOOLS: &str = "tools/index/pushed/";
const PACKAGES: &str = "tools/packages/";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Use {
    Read,
    /// The body passes through the broker.
    Put,
    /// It does not, and a link may be used after the lease has ended.
    Upload,
    Delete,
}

pub(super) struct Scope {
    pub workspace: Workspace,
    run: RunId,
    pub terms: Terms,
    pub work: Work,
}

/// What the keys that `key` makes have in common.
fn folder(key: impl Fn(&str) -> String) -> String {
    key("*").split('*').next().unwrap_or_default().to_owned()
}

impl Scope {
    pub fn new(workspace: Workspace, run: RunId, terms: Terms) -> Self {
        Self { work: workspace.work(&terms), workspace, run, terms }
    }

    pub fn refusal(&self, what: impl std::fmt::Display) -> Refusal {
        match self.work {
            Work::Leaving => Refusal::forbidden(format!("run {} has ended", self.run)),
            _ => beyond_ticket(what),
        }
    }

    pub fn require(&self, r#use: Use, bucket: Bucket, key: &str) -> Result<(), Refusal> {
        let is_plain = key.strip_suffix('/').unwrap_or(key).split('/').all(|name| !matches!(name, "" | "." | ".."));
        let is_allowed = match (r#use, bucket) {
            _ if !is_plain => false,
            (Use::Read, _) => self.work > Work::Leaving && self.may_read(bucket, key),
            (Use::Put, Bucket::State) => self.may_put(key),
            (Use::Upload, Bucket::State) => self.may_upload(key),
            (Use::Delete, Bucket::State) => self.may_delete(key),
            _ => false,
        };
        if is_allowed { Ok(()) } else { Err(self.refusal(format!("{} {key}", format!("{:?}", r#use).to_lowercase()))) }
    }

    fn may_read(&self, bucket: Bucket, key: &str) -> bool {
        let (workspace, name) = (&self.workspace, &self.workspace.name);
        let own = workspace.open_run(&self.run).and_then(|run| run.release.as_ref());
        let mut releases = own.into_iter().chain(&workspace.base_release);
        match bucket {
            Bucket::Uploads => false,
            Bucket::Artifacts if self.work >= Work::GettingReady => key.starts_with(&format!("{name}/")),
            Bucket::Artifacts => releases.any(|release| key == layout::artifact(name, release, ARCHIVE_FILE)),
            Bucket::State if key.starts_with(TOOLS) => true,
            Bucket::State if self.work >= Work::GettingReady => {
                layout::private_folders(name).iter().any(|folder| key.starts_with(folder))
            }
            // Earlier states, debug logs and other plans may hold what only an apply is given.
            Bucket::State => {
                let of_state = [layout::state, layout::resources, layout::traces];
                let of_files = [layout::carried_files, layout::traces];
                workspace.state.iter().any(|state| of_state.iter().any(|of| key == of(name, &state.sha256)))
                    || releases.any(|release| key == layout::sealed_part_of(name, workspace.life, release))
                    || workspace.files.iter().any(|digest| of_files.iter().any(|of| key == of(name, digest)))
                    || self.is_among(key, &[layout::spec, layout::instance_set, layout::task_addresses])
            }
        }
    }

    fn is_among(&self, key: &str, kinds: &[fn(&WorkspaceName, &str) -> String]) -> bool {
        kinds.iter().any(|kind| key.starts_with(&folder(|digest| kind(&self.workspace.name, digest))))
    }

    fn may_put(&self, key: &str) -> bool {
        let (workspace, name, run, fence) = (&self.workspace, &self.workspace.name, &self.run, self.workspace.fence);
        let rollout = workspace.open_run(run).and_then(|run| run.rollout.as_ref());
        let is_of_plan = || {
            [layout::plan_text, layout::plan_json, layout::changes, layout::warnings]
                .iter()
                .any(|of| key == of(run, fence))
                || rollout.is_some_and(|rollout| key == layout::planned_outputs(rollout, run))
        };
        let is_of_apply = || {
            let of_run = [
                layout::errored_state,
                layout::errored_mark,
                layout::in_flight,
                layout::settled,
                layout::pending_repair,
                layout::written_files,
            ];
            of_run.iter().any(|of| key == of(run))
                || key.starts_with(&layout::journal(run))
                || self.is_among(key, &[layout::carried_files])
        };
        let is_of_state = || self.is_among(key, &[layout::state, layout::resources, layout::traces]);
        let traces_state = || workspace.state.iter().any(|state| key == layout::traces(name, &state.sha256));
        let rules: [(bool, &dyn Fn() -> bool); 8] = [
            (true, &|| key.starts_with(&layout::log_chunks(run, fence))),
            (self.terms.phase == Phase::Apply, &|| key == layout::current_log_mark(run)),
            (self.work >= Work::Preview, &|| {
                key == layout::engine_output(run)
                    || self.is_among(key, &[layout::instance_set, layout::task_addresses])
                    || self.is_own_tool(key)
            }),
            ((Work::Preview..=Work::Plan).contains(&self.work), &is_of_plan),
            (self.work >= Work::Drift, &traces_state),
            (self.work >= Work::Plan, &|| key.starts_with(&layout::real_names(name))),
            (workspace.takes_state_from(self.work), &is_of_state),
            (self.work == Work::Apply, &is_of_apply),
        ];
        rules.iter().any(|(applies, allows)| *applies && allows())
    }

    /// Other runs read these by their digests, so no plan may put anything else under such a name.
    pub fn require_true_name(&self, key: &str, body: &[u8]) -> Result<(), Refusal> {
        let digest = match () {
            () if self.work == Work::Apply => return Ok(()),
            () if self.is_among(key, &[layout::state]) => Some(sha256(body)),
            () if self.is_among(key, &[layout::instance_set, layout::task_addresses]) => {
                layout::decode::<Value>(key, body).ok().map(|value| sha256(value.to_string().as_bytes()))
            }
            () => return Ok(()),
        };
        let stem = key.rsplit('/').next().and_then(|file| file.split('.').next());
        if digest.is_some() && digest.as_deref() == stem {
            Ok(())
        } else {
            Err(self.refusal(format!("put that at {key}")))
        }
    }

    fn may_upload(&self, key: &str) -> bool {
        let (run, fence) = (&self.run, self.workspace.fence);
        key == layout::debug_log(run, fence)
            || (self.work == Work::Plan && key == layout::snapshot(run, fence))
            || self.is_own_tool(key)
    }

    fn may_delete(&self, key: &str) -> bool {
        let is_pushed_state = self.is_among(key, &[layout::staged_state]) && key.ends_with(".tfstate");
        (self.terms.phase == Phase::Apply && key == layout::current_log_mark(&self.run))
            || (self.work == Work::Apply && is_pushed_state)
            || self.is_own_tool(key)
    }

    fn is_own_tool(&self, key: &str) -> bool {
        self.work > Work::Leaving && key.starts_with(TOOLS) && !key.starts_with(PUSHED_TOOLS)
    }

    /// What stands for `tools/` in a tool's key on a stack, in the order to look. Only the first is ever written, so
    /// what a run fetches serves only runs that could have shared its disk. An apply takes packages from its plan's too,
    /// because it asks for them by digest.
    pub fn shelves(&self, key: &str) -> Vec<String> {
        let shelf = |phase| self.workspace.open_run(&self.run).map(|run| layout::tool_shelf(run, phase));
        let own = shelf(self.terms.phase).filter(|_| !key.starts_with(PUSHED_TOOLS));
        let plans = shelf(Phase::Plan).filter(|_| self.terms.phase == Phase::Apply && key.starts_with(PACKAGES));
        [own, Some(TOOLS.to_owned()), plans].into_iter().flatten().collect()
    }
}
