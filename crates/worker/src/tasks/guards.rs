//! Holds the engine's plan to what tasks promise: that it shows all they will do, and deletes none of their objects.

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Mode, Options};
use furrow_shared::rules::Outcome;

use super::{Source, Survey};
use crate::{Initialised, JobError, Result};

impl Survey {
    /// A targeted plan must show what its apply makes too, and must not leave a forgotten task in the state.
    pub fn widen(&self, mut options: Options, mode: Mode) -> Options {
        if !options.target.is_empty() {
            let forgotten =
                self.forgotten.iter().filter(|_| matches!(mode, Mode::Deploy | Mode::Preview) && !options.destroy);
            options.target.extend(forgotten.chain(&self.due).cloned());
        }
        options
    }
}

impl Initialised<'_> {
    /// Refuses a plan that would delete what a task describes, or described. A destroy deletes only the former.
    pub fn protect_tasks(&self, survey: &Survey, planned: &[PlannedChange]) -> Result<()> {
        let Some(Source { tasks, .. }) = &self.tasks else { return Ok(()) };
        let run = &self.session.lease.run;
        let former = || planned.iter().filter(|change| survey.forgotten.contains(&change.address));
        // The engine's destroy takes no notice of a `removed` block.
        let is_unasked_deletion =
            |change: &&PlannedChange| change.does("delete") && !run.options.target.contains(&change.address);
        if let Some(PlannedChange { address, .. }) = former().find(is_unasked_deletion) {
            return Err(JobError::failed(format!(
                "{address} was a task, so it is to be forgotten and not destroyed; run `furrow state rm -w {} {address}` first, or name it with --target",
                run.workspace
            )));
        }
        if run.options.destroys(run.mode) {
            return Ok(());
        }
        let may_leave_out = run.options.refresh_only || !run.options.exclude.is_empty();
        let is_left_out = |due: &&String| may_leave_out && !planned.iter().any(|change| change.address == **due);
        if let Some(due) = survey.due.iter().find(is_left_out) {
            return Err(JobError::failed(format!(
                "{due} is due to be made, and this plan would not show that; deploy it first, without `refresh_only` or `exclude`"
            )));
        }
        let current = tasks.addresses();
        let created =
            || planned.iter().filter(|change| change.actions == ["create"] && current.contains(&change.address));
        if let Some((old, new)) = former().find_map(|old| Some((old, created().find(|new| new.r#type == old.r#type)?)))
        {
            self.session.warn(format!(
                "this plan forgets {} and makes a new {}; if that task was only renamed, see the manual on renaming before you approve",
                old.address, new.address
            ));
        }
        tasks.refuse_replacements(planned, &survey.replaceable).map_err(JobError::failed)
    }

    /// Adds to a failure of the engine which tasks it is about.
    pub fn name_tasks(&self, mut outcome: Outcome) -> Outcome {
        if let (Some(source), Outcome::Failed { error, .. }) = (&self.tasks, &mut outcome) {
            for line in source.tasks.explain(error) {
                self.session.say(&line);
                error.extend(["\n", &line]);
            }
        }
        outcome
    }
}
