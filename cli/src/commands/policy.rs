//! `furrow policy`.

mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use furrow_api::{PushedPolicy, op};
use furrow_policy::{Sandbox, Source, TestOutcome, TestResult};
use furrow_shared::model::{Pattern, PolicyInput, PolicyName, PolicySet};
use furrow_shared::refusal::Refusal;
use furrow_shared::text::plural;
use serde_json::json;

use super::run;
use crate::global::Global;
use crate::home::{Home, new_job_id};
use crate::terminal::{note, print, print_json, time, warn};
use crate::unsuccessful;

#[derive(Subcommand)]
pub enum Command {
    /// Check a folder of Rego policies, and put it in force in place of any set of that name
    Push {
        #[command(flatten)]
        set: Set,
        #[arg(long)]
        name: PolicyName,
        /// Only warn of what it finds
        #[arg(long)]
        advisory: bool,
    },
    /// List the policy sets, or with -w those that judge one workspace
    List,
    /// Take a set out of force
    Delete {
        #[arg(required_unless_present = "named")]
        name: Option<PolicyName>,
        #[arg(long = "name", hide = true, conflicts_with = "name")]
        named: Option<PolicyName>,
    },
    /// Run a folder's own `test_` rules
    Test { dir: PathBuf },
    /// Judge recent plans by a folder that is not in force, and list what it would have blocked
    Try {
        #[command(flatten)]
        set: Set,
        /// How many plans, newest first
        #[arg(long, value_name = "N", default_value = "20")]
        runs: std::num::NonZeroUsize,
    },
    /// Let a plan that a policy denies be approved
    Override {
        run: String,
        /// Why. It stays with the run, and in the audit
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(clap::Args)]
pub struct Set {
    dir: PathBuf,
    /// The workspaces that it judges, such as 'prod-*' [default: that of -w, or else all]
    #[arg(long, value_name = "PATTERN")]
    on: Option<Pattern>,
    /// The product that it was written for: conftest, hcp or scalr
    #[arg(long, default_value = "conftest", value_parser = |word: &str| serde_json::from_value::<PolicyInput>(word.into()))]
    input: PolicyInput,
}

impl Set {
    /// FURROW_WORKSPACE does not count, or a set that was meant for all would leave the others unjudged.
    fn pattern(&self, global: &Global) -> Result<Pattern> {
        ensure!(self.on.is_none() || global.typed_workspace().is_none(), "name the workspaces with either --on or -w");
        Ok(self.on.clone().or(global.typed_workspace().map(Pattern::from)).unwrap_or_default())
    }

    async fn checked(&self) -> Result<Source> {
        let source = Source { files: furrow_policy::read(&self.dir)?, input: self.input };
        let (source, checked) = Sandbox.check(source).await.map_err(|why| Refusal::invalid(why.0))?;
        checked.warnings.iter().for_each(warn);
        Ok(source)
    }
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::Push { set, name, advisory } => push(global, &set, name, advisory).await,
        Command::List => list(global).await,
        Command::Delete { name, named } => delete(global, name.or(named).context("name a set")?).await,
        Command::Test { dir } => test(global, &dir).await,
        Command::Try { set, runs } => {
            trial::run(global, &set.pattern(global)?, &set.checked().await?, runs.get()).await
        }
        Command::Override { run, reason } => {
            let home = Home::open_to_change(global).await?;
            let run = run::find::run(global, &home, &run).await?;
            let view = home.call(op::OverridePolicy { run, reason, id: new_job_id() }).await?;
            global.print(&view, format!("Overrode the denial of run {}", view.id))?;
            note(format!("To apply it: furrow run approve {}", view.id));
            Ok(())
        }
    }
}

async fn push(global: &Global, set: &Set, name: PolicyName, advisory: bool) -> Result<()> {
    let (on, Source { files, input }) = (set.pattern(global)?, set.checked().await?);
    let pushed = Home::open_aloud(global).await?.call(op::PushPolicy { name, on, advisory, input, files }).await?;
    let PushedPolicy { set: PolicySet { name, version, on, rules, .. }, is_new, .. } = &pushed;
    let (when, verb) = (if *is_new { "now" } else { "already" }, if advisory { "advises" } else { "judges" });
    global.print(&pushed, format!("{name} v{version} {when} {verb} '{on}', with {}", plural(*rules, "rule")))
}

async fn sets(global: &Global, home: &Home) -> Result<Vec<PolicySet>> {
    Ok(home.call(op::Policies { workspace: global.typed_workspace().cloned() }).await?.policies)
}

async fn list(global: &Global) -> Result<()> {
    let row = |PolicySet { name, version, on, advisory, input, rules, pushed_by, pushed_at, .. }| {
        let mode = if advisory { "advisory" } else { "mandatory" }.to_owned();
        [
            name.to_string(),
            version.to_string(),
            on.to_string(),
            mode,
            input.to_string(),
            rules.to_string(),
            time(pushed_at),
            pushed_by.to_string(),
        ]
    };
    let heading = ["NAME", "VERSION", "ON", "MODE", "INPUT", "RULES", "PUSHED", "BY"];
    global.print_list("policies", sets(global, &Home::open(global).await?).await?, heading, row)
}

async fn delete(global: &Global, name: PolicyName) -> Result<()> {
    let home = Home::open_aloud(global).await?;
    let on = sets(global, &home).await?.into_iter().find(|set| set.name == name).map(|set| set.on);
    let set = home.call(op::DeletePolicy { name, on }).await?;
    global.print(&set, format!("Deleted {}, which judged '{}'", set.name, set.on))
}

async fn test(global: &Global, dir: &Path) -> Result<()> {
    let results = Sandbox.test(furrow_policy::read(dir)?).await.map_err(|why| Refusal::invalid(why.0))?;
    ensure!(!results.is_empty(), "{} has no test; a test is a rule whose name starts with `test_`", dir.display());
    let [passed, failed, skipped] = [TestOutcome::Passed, TestOutcome::Failed, TestOutcome::Skipped]
        .map(|outcome| results.iter().filter(|result| result.outcome == outcome).count());
    if global.json {
        print_json(&json!({"tests": results, "passed": passed, "failed": failed, "skipped": skipped}))?;
    } else {
        for TestResult { name, file, line, output, outcome } in
            results.iter().filter(|it| it.outcome != TestOutcome::Passed)
        {
            let how = if *outcome == TestOutcome::Failed { "failed" } else { "was skipped" };
            print(format!(
                "{file}:{line}: {name} {how}{}",
                String::from_iter(output.iter().map(|line| format!("\n  {line}")))
            ))?;
        }
        print(format!("{}: {passed} passed, {failed} failed, {skipped} skipped", plural(results.len(), "test")))?;
    }
    if failed == 0 { Ok(()) } else { Err(unsuccessful("")) }
}
