//! Has Terragrunt prepare a unit, with furrow standing in as its engine, and keeps what the engine would have got.

mod arguments;
mod settings;
mod surroundings;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use furrow_engine::environment::Environment;
use furrow_engine::{Binary, Call, Directory, Exit, Preparation, Said, StandIn, Terragrunt};
use furrow_ledger::Wanted;
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{Mode, Release, StateHome, VARIABLES_FILE, is_owned_by_furrow};
use furrow_source::terragrunt::survey;
use serde_json::json;
use tokio::task::block_in_place;

use self::settings::{ABOUT_ROLES, Settings};
use self::surroundings::{Surroundings, unit_at};
use crate::{Files, JobError, Result, Session};

const ROLE_VARIABLES: [&str; 4] =
    ["TG_IAM_ASSUME_ROLE", "TERRAGRUNT_IAM_ROLE", "TG_AUTH_PROVIDER_CMD", "TERRAGRUNT_AUTH_PROVIDER_CMD"];
const ABOUT_EDGES: &str = "list that unit in furrow.yaml, and add `after: [WORKSPACE]` to this one's entry";

/// The outputs of the units that this one depends on, by their directories from its own.
async fn upstream_outputs(
    session: &Session<'_>,
    release: &Release,
    directory: &Directory,
) -> Result<Vec<(String, Outputs)>> {
    let mut all = Vec::new();
    for (upstream, unit) in release.contents.upstreams.iter().filter_map(|it| Some((it, it.unit.clone()?))) {
        all.push((unit, session.fetch_outputs(directory, upstream, Wanted::All).await?.unwrap_or_default().0.outputs));
    }
    Ok(all)
}

impl Session<'_> {
    /// Does nothing unless `files` are a unit that no plan has prepared. Returns what Terragrunt said, which is for the
    /// log once the sensitive inputs are masked.
    pub(crate) async fn prepare_unit(
        &self,
        files: Files<'_>,
        home: StateHome,
        engine: &Binary,
        directory: &mut Directory,
        environment: &Environment,
    ) -> Result<Vec<String>> {
        let release = match files {
            Files::Release(release) if release.contents.terragrunt => release,
            _ => return Ok(Vec::new()),
        };
        if let Some(name) = ROLE_VARIABLES.iter().find(|name| environment.contains_key(OsStr::new(name))) {
            return Err(JobError::failed(format!(
                "furrow does not honour {name}; unset it, and name a role with `furrow workspace set role=ARN`"
            )));
        }
        let upstreams = upstream_outputs(self, release, directory).await?;
        let (mut preparation, said) = self.run_terragrunt(engine, directory, environment, upstreams).await?;
        if home == StateHome::Managed {
            preparation.backend.clear();
        }
        let variables = fs_err::read(directory.configuration().join(VARIABLES_FILE))?;
        directory.adopt(preparation)?;
        // The unit's `exclude_from_copy` may have left it behind.
        directory.replace_file(&directory.configuration().join(VARIABLES_FILE), &variables)?;
        if directory.encryption(environment)?.iter().any(Option::is_some) && !self.lease.run.mode.only_looks() {
            self.warn(
                "the unit's inputs are stored in clear beside its encrypted plan; keep the key out of them".into(),
            );
        }
        Ok(said)
    }

    async fn run_terragrunt(
        &self,
        engine: &Binary,
        directory: &Directory,
        environment: &Environment,
        upstreams: Vec<(String, Outputs)>,
    ) -> Result<(Preparation, Vec<String>)> {
        let (run, unit) = (&self.lease.run, directory.configuration());
        let mut surroundings = Surroundings::new(directory)?;
        let survey = block_in_place(|| survey(&unit));
        if survey.names_role {
            return Err(JobError::failed(ABOUT_ROLES));
        }
        let placed = upstreams.into_iter().filter_map(|(path, outputs)| Some((unit_at(directory, &path)?, outputs)));
        let outputs = BTreeMap::from_iter(placed);
        survey.dependencies.iter().chain(outputs.keys()).try_for_each(|path| surroundings.stub(path))?;
        let answers = outputs.iter().map(|(path, outputs)| (path.clone(), json!(outputs))).collect();
        let stand_in = StandIn::new(&self.host.work_root, engine, answers)?;
        let terragrunt = Terragrunt::new(&unit, &stand_in, environment.clone(), self.heartbeat.permit())?;
        let ask = async |arguments: &[&str]| {
            let said = terragrunt.run(arguments).await?;
            let calls = stand_in.calls()?;
            if let Some(call) = calls.iter().find(|call| call.is("output") && !outputs.contains_key(call.unit())) {
                let path = shown(&unit, call.unit());
                return Err(JobError::failed(format!(
                    "the unit needs the outputs of `{path}`, which is no upstream of this workspace; {ABOUT_EDGES}"
                )));
            }
            self.require_success(said).map(|said| (said, calls))
        };

        // A second start of Terragrunt is spared where the first can tell everything.
        let mut settings = Settings::default();
        if survey.has_unseen_settings {
            let (said, _) = ask(&["render", "--json"]).await?;
            // What `run_cmd` prints comes first.
            let found = said.stdout.lines().rev().find_map(|line| serde_json::from_str(&line[line.find('{')?..]).ok());
            settings.0 = found.ok_or_else(|| JobError::failed("`terragrunt render` gave no JSON; use Terragrunt 1"))?;
        }
        let destroys = run.options.destroys(run.mode);
        self.require_honoured(&settings, if destroys { &["apply", "destroy"] } else { &["apply"] })?;
        // Terragrunt holds `-destroy` against `prevent_destroy`.
        let (said, calls) = ask(&["run", "--", "plan", "-destroy"][..3 + usize::from(destroys)]).await?;

        let mut mocked = BTreeSet::from_iter(settings.mocked(|path| outputs.get(&unit_at(directory, path)?)));
        let empty =
            calls.iter().filter(|call| call.is("output") && outputs.get(call.unit()).is_some_and(Outputs::is_empty));
        mocked.extend(empty.map(|call| shown(&unit, call.unit())).chain(survey.hidden_mocks));
        self.require_real(mocked)?;
        let preparation = self.gather(&calls, &unit, &terragrunt.environment, destroys)?;
        Ok((preparation, said.stderr.into_iter().chain(said.stdout.lines().map(str::to_owned)).collect()))
    }

    fn require_success(&self, said: Said) -> Result<Said> {
        if said.exit == Exit::Code(0) {
            return Ok(said);
        }
        let mut cause = said.stderr.join("\n");
        if said.exit == Exit::Killed {
            cause = "it was killed; check the worker's memory".into();
        } else if cause.contains("depend") && cause.contains("not exist") {
            cause += &format!("\n\nIf only Terragrunt can compute the path of a dependency, {ABOUT_EDGES}");
        }
        Err(self.stopped().map_or_else(|| JobError::failed(format!("terragrunt failed: {cause}")), JobError::from))
    }

    fn require_honoured(&self, settings: &Settings, writers: &[&str]) -> Result<()> {
        let mode = self.lease.run.mode;
        // An edit of the state plans and applies nothing.
        if mode == Mode::State {
            return settings.require_plannable(&[]);
        }
        settings.require_plannable(writers)?;
        let objections = settings.objections(writers);
        if !objections.is_empty() && !mode.only_looks() {
            return Err(JobError::failed(objections.join("\n\n")));
        }
        objections.into_iter().chain(settings.warnings()).for_each(|warning| self.warn(warning));
        Ok(())
    }

    fn require_real(&self, mocked: BTreeSet<String>) -> Result<()> {
        if mocked.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(mocked).join("`, `");
        if self.lease.run.mode != Mode::Preview {
            return Err(JobError::failed(format!(
                "Terragrunt would use the `mock_outputs` of the dependency `{names}`, and a mock is never applied; apply \
                 that unit first, or remove the mocks that it has no outputs for"
            )));
        }
        self.warn(format!("this preview uses the `mock_outputs` of the dependency `{names}`"));
        Ok(())
    }

    /// `given` is the environment that Terragrunt started with.
    fn gather(&self, calls: &[Call], unit: &Path, given: &Environment, destroys: bool) -> Result<Preparation> {
        let plan = calls.iter().find(|call| call.is("plan")).ok_or_else(|| {
            JobError::failed("Terragrunt skipped the unit; change its `exclude` block, or do not run it")
        })?;
        let inside = plan.directory.strip_prefix(unit).map_err(|_| {
            JobError::failed("Terragrunt prepared the unit outside its own directory; remove `download_dir`")
        })?;
        let inits = Vec::from_iter(calls.iter().filter(|call| call.is("init") && call.directory == plan.directory));
        let words = plan.arguments.iter().skip(1).map(String::as_str).filter(|word| !destroys || *word != "-destroy");
        let of_plan = arguments::sort(words)?;
        let of_init = arguments::sort(inits.iter().flat_map(|call| call.arguments.iter().skip(1)).map(String::as_str))?;
        for name in BTreeSet::from_iter(of_init.left_out.into_iter().chain(of_plan.left_out)) {
            self.say(format!("The unit's `{name}` is not passed on to the engine"));
        }
        let mut environment =
            BTreeMap::from_iter(inits.into_iter().chain([plan]).flat_map(|it| it.environment.clone()));
        environment.retain(|name, value| {
            let is_incidental = matches!(name.as_str(), "PWD" | "OLDPWD" | "SHLVL" | "_" | "TRACEPARENT");
            !is_incidental && given.get(OsStr::new(name)).is_none_or(|earlier| earlier != value.as_str())
        });
        if let Some(name) = environment.keys().find(|name| is_owned_by_furrow(name)) {
            return Err(JobError::failed(format!("furrow sets {name} itself; remove it from the unit's `env_vars`")));
        }
        Ok(Preparation {
            directory: inside.into(),
            environment,
            variables: of_plan.variables,
            backend: of_init.backend,
            parallelism: of_plan.parallelism,
        })
    }
}

/// Another unit's directory, as `unit` would name it.
fn shown(unit: &Path, other: &Path) -> String {
    let found = unit.ancestors().enumerate().find_map(|(ups, above)| Some((ups, other.strip_prefix(above).ok()?)));
    found.map_or_else(|| other.into(), |(ups, rest)| PathBuf::from("../".repeat(ups)).join(rest)).display().to_string()
}
