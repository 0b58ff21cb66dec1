//! The source's own scripts: `prerun.sh` before `init`, and `postrun.sh` when the run ends.

use furrow_shared::engine::plan::Changes;
use furrow_shared::model::{POSTRUN, PRERUN, SavedPlan};
use furrow_shared::rules::Outcome;

use crate::{Result, Workbench};

impl Workbench<'_> {
    fn has(&self, script: &str) -> bool {
        self.engine.directory.configuration().join(script).is_file()
    }

    async fn run_hook(&self, script: &str) -> Result<()> {
        self.session.say(format!("Running {script}"));
        self.session.check(script, self.engine.run_script(script).await?).map(drop)
    }

    pub(crate) async fn prerun(&self) -> Result<()> {
        if self.has(PRERUN) { self.run_hook(PRERUN).await } else { Ok(()) }
    }

    /// Runs `postrun.sh` if the outcome ends the run in good order. Its failure fails a run that had not failed.
    pub async fn postrun(&self, outcome: Outcome) -> Outcome {
        let (run, settings) = (&self.session.lease.run, &self.session.lease.workspace.settings);
        let (error, changes) = match &outcome {
            _ if run.mode.only_looks() || !self.has(POSTRUN) || self.session.stopped().is_some() => return outcome,
            Outcome::Failed { may_pass: true, .. } if run.has_retries_left(settings) => return outcome,
            Outcome::Failed { error, .. } => (error.as_str(), run.changes),
            Outcome::Planned { plan: SavedPlan { has_changes: false, snapshot_sha256: None, .. }, .. } => {
                ("", Some(Changes::default()))
            }
            Outcome::Applied => ("", run.changes),
            _ => return outcome,
        };
        let result = async {
            self.write_report(error, changes).await?;
            self.run_hook(POSTRUN).await
        };
        let Err(cause) = result.await else { return outcome };
        let error = format!("the engine succeeded, but {cause}");
        match outcome {
            Outcome::Applied => Outcome::HookFailed { error, unchanged: None },
            Outcome::Planned { plan, .. } => Outcome::HookFailed { error, unchanged: Some(plan) },
            failed => {
                self.session.warn(cause.to_string());
                failed
            }
        }
    }

    async fn write_report(&self, error: &str, changes: Option<Changes>) -> Result<()> {
        let lease = &self.session.lease;
        let error = lease.masker().mask(error);
        let plan = match lease.views().plan_text(&lease.run).await? {
            Some(text) => text,
            None if error.is_empty() => "No changes.\n".to_owned(),
            None => error.clone(),
        };
        let count = |of: fn(Changes) -> u64| changes.map(|changes| of(changes).to_string()).unwrap_or_default();
        let files = [
            ("ERROR", error),
            ("PLAN", count(|changes| changes.add)),
            ("CHANGE", count(|changes| changes.change)),
            ("DESTROY", count(|changes| changes.destroy)),
            ("tfplan", plan),
        ];
        let directory = self.engine.directory.configuration();
        Ok(files.into_iter().try_for_each(|(name, text)| fs_err::write(directory.join(name), text))?)
    }
}
