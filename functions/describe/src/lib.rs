//! Answers queries from records and redacted views. It never sees a state, a saved plan or the engine.

mod history;
mod instances;
mod inventory;

use std::cmp::Reverse;

use furrow_api::{
    AuditAnswer, BlameAnswer, Call, ChangesAnswer, DefaultsAnswer, GrantsAnswer, HoldAnswer, InstancesAnswer, JobView,
    LogsAnswer, OutputsAnswer, PlanAnswer, PlanJsonAnswer, PoliciesAnswer, Queries, RejectionsAnswer, ReleasesAnswer,
    RepositoriesAnswer, RepositoryView, ResourcesAnswer, RolloutView, RolloutsAnswer, RunView, RunsAnswer,
    SecretsAnswer, Service, StateVersionsAnswer, TokensAnswer, ToolsAnswer, WhoamiAnswer, WorkspaceView,
    WorkspacesAnswer, op,
};
use furrow_ledger::{Error, Ledger, Result};
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{
    Bearer, Grant, Pattern, Principal, Rights, Role, Run, RunFacts, RunId, Workspace, WorkspaceName,
};
use furrow_shared::refusal::{Failure, Refusal};
use furrow_shared::rules::RunAction;
use furrow_tools::{Catalog, ToolError};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

const PAGE: usize = 100;
/// Each may be as large as an item can be.
const ROLLOUTS_PER_PAGE: usize = 10;
const CHANGES_PER_PAGE: usize = 2000;
/// Well under Lambda's 6 MB, because an API answer is JSON inside JSON.
const ANSWER_BYTES: usize = 768 << 10;

pub struct Describer(pub Ledger);

impl Service for Describer {
    async fn call(&self, who: &Principal, call: Call) -> std::result::Result<Value, Failure> {
        let rights = self.0.access().rights(who, call.by_grants).await?;
        call.authorize(&rights)?;
        Answers(self.0.clone(), rights).dispatch(&call).await
    }
}

/// For one caller. A list has only what they may read, and so has its cursor.
pub struct Answers(pub Ledger, pub Rights);

impl Queries for Answers {
    type Error = Error;

    async fn workspaces(&self, op::Workspaces { after }: op::Workspaces) -> Result<WorkspacesAnswer> {
        let names = match self.1.is_unlimited() {
            true => self.0.workspaces().names(after, PAGE).await?,
            false => {
                let readable = self.0.workspaces().names_for(&self.1).await?.into_iter();
                readable.filter(|name| Some(name.as_str()) > after.as_deref()).take(PAGE).collect()
            }
        };
        let found = try_join_all(names.iter().map(|name| self.0.workspaces().find(name))).await?;
        let mut found = Vec::from_iter(found.into_iter().flatten());
        self.0.speculative().show_in(&mut found).await?;
        let workspaces = found.into_iter().map(|found| WorkspaceView::new(found, self.0.now())).collect();
        Ok(WorkspacesAnswer { workspaces, next: names.get(PAGE - 1).map(ToString::to_string) })
    }

    async fn workspace(&self, request: op::Workspace) -> Result<WorkspaceView> {
        let mut found = self.0.workspaces().get(&request.workspace).await?;
        self.0.speculative().show_in(std::slice::from_mut(&mut found)).await?;
        Ok(WorkspaceView::new(found, self.0.now()))
    }

    async fn runs(&self, request: op::Runs) -> Result<RunsAnswer> {
        let ledger = &self.0;
        let (mut runs, workspaces, next) =
            ledger.runs().page(request.workspace.as_ref(), &self.1, request.after, PAGE).await?;
        // Within one millisecond a serial is only a hash, and the order of deploys goes by key.
        runs.sort_by_cached_key(|run| Reverse((run.id.time().to_owned(), run.order.clone())));
        let views = stream::iter(runs).then(|run| view(ledger, &workspaces[&run.workspace], run));
        Ok(RunsAnswer { runs: views.try_collect().await?, next })
    }

    async fn run(&self, request: op::Run) -> Result<RunView> {
        let run = find_run(&self.0, &request.run, request.workspace).await?;
        view(&self.0, &self.0.workspaces().any(&run.workspace).await?, run).await
    }

    async fn plan(&self, op::Plan(page): op::Plan) -> Result<PlanAnswer> {
        let run = find_run(&self.0, &page.run, page.workspace).await?;
        self.0.views().plan_page(&run, offset(page.after)?, ANSWER_BYTES).await.map(text_page)
    }

    async fn plan_json(&self, op::PlanJson(page): op::PlanJson) -> Result<PlanJsonAnswer> {
        let run = find_run(&self.0, &page.run, page.workspace).await?;
        let PlanAnswer { text, next } =
            text_page(self.0.views().plan_json_page(&run, offset(page.after)?, ANSWER_BYTES).await?);
        Ok(PlanJsonAnswer { text, facts: RunFacts::of(&run), next })
    }

    async fn changes(&self, op::Changes(page): op::Changes) -> Result<ChangesAnswer> {
        let run = find_run(&self.0, &page.run, page.workspace).await?;
        let start = offset(page.after)?;
        let Some(mut scan) = self.0.views().scan_plan(&run, start) else { return Ok(ChangesAnswer::default()) };
        let (mut page, mut next) = (Vec::new(), None);
        while let Some((offset, change)) = scan.next().await? {
            if page.len() == CHANGES_PER_PAGE || offset - start >= ANSWER_BYTES {
                next = Some(offset.to_string());
                break;
            }
            page.push(change);
        }
        let (changes, others) = page.into_iter().partition(PlannedChange::changes_an_object);
        let (warnings, policy_results) = match start {
            0 => futures::try_join!(self.0.views().plan_warnings(&run), self.0.views().policy_results(&run))?,
            _ => Default::default(),
        };
        Ok(ChangesAnswer { changes, others, warnings, policy_results, next })
    }

    async fn engine_output(&self, op::EngineOutput(page): op::EngineOutput) -> Result<PlanAnswer> {
        let run = find_run(&self.0, &page.run, page.workspace).await?;
        self.0.views().engine_output(&run.id, offset(page.after)?, ANSWER_BYTES).await.map(text_page)
    }

    async fn logs(&self, op::Logs(page): op::Logs) -> Result<LogsAnswer> {
        let run = find_run(&self.0, &page.run, page.workspace).await?;
        let (logs, next, more) = self.0.views().log_page(&run.id, page.after.as_deref()).await?;
        Ok(LogsAnswer { logs, next, more })
    }

    async fn rollouts(&self, op::Rollouts { after }: op::Rollouts) -> Result<RolloutsAnswer> {
        let (rollouts, next) = self.0.rollouts().page(&self.1, after, ROLLOUTS_PER_PAGE).await?;
        Ok(RolloutsAnswer { rollouts: rollouts.into_iter().map(RolloutView::from).collect(), next })
    }

    async fn rollout(&self, request: op::Rollout) -> Result<RolloutView> {
        self.0.rollouts().get(&request.rollout, &self.1).await.map(RolloutView::from)
    }

    async fn releases(&self, request: op::Releases) -> Result<ReleasesAnswer> {
        history::releases(&self.0, request).await
    }

    async fn blame(&self, request: op::Blame) -> Result<BlameAnswer> {
        history::blame(&self.0, &self.1, request).await
    }

    async fn defaults(&self, _: op::ListDefaults) -> Result<DefaultsAnswer> {
        let mut defaults = self.0.workspaces().defaults().await?;
        defaults.retain(|defaults| self.1.has(Role::Reader, &defaults.on));
        Ok(DefaultsAnswer { defaults })
    }

    async fn job(&self, op::Job { workspace, id }: op::Job) -> Result<JobView> {
        let life = self.0.workspaces().any(&workspace).await?.life;
        let found = self.0.inbox().job(&workspace, &id).await?.filter(|job| job.life == life);
        Ok(found.map(JobView::from).ok_or(Refusal::not_found(format!(
            "no job `{id}` has reached `{workspace}` yet; one that could not be read is under the query `rejections`"
        )))?)
    }

    async fn rejections(&self, request: op::Rejections) -> Result<RejectionsAnswer> {
        let (mut rejections, next) = page::<JobView>(self.0.inbox().rejections(request.after, PAGE).await?);
        rejections
            .retain(|job| self.1.has(Role::Reader, &job.workspace.as_ref().map(Pattern::from).unwrap_or_default()));
        Ok(RejectionsAnswer { rejections, next })
    }

    async fn outputs(&self, request: op::Outputs) -> Result<OutputsAnswer> {
        inventory::outputs(&self.0, &request.workspace).await
    }

    async fn resources(&self, request: op::Resources) -> Result<ResourcesAnswer> {
        inventory::resources(&self.0, &self.1, request).await
    }

    async fn state_versions(&self, request: op::StateVersions) -> Result<StateVersionsAnswer> {
        let (states, name) = (self.0.states(), &request.workspace);
        let history = states.history(name, request.deleted == Some(op::Flag::True)).await?;
        let (versions, next) = page(states.page_of_history(name, &history, request.after, PAGE).await?);
        Ok(StateVersionsAnswer { versions, next })
    }

    async fn hold(&self, request: op::Hold) -> Result<HoldAnswer> {
        let workspace = self.0.workspaces().get(&request.workspace).await?;
        let Some(hold) = workspace.hold else { return Ok(HoldAnswer::default()) };
        let unrecorded = self.0.runs().outstanding(&hold, workspace.state).await?;
        let errored_state = self.0.views().has_open_errored_state(&hold).await?;
        Ok(HoldAnswer { held: true, run: Some(hold.run), reason: Some(hold.reason), unrecorded, errored_state })
    }

    async fn instances(&self, request: op::Instances) -> Result<InstancesAnswer> {
        instances::list(&self.0, request).await
    }

    async fn secrets(&self, request: op::Secrets) -> Result<SecretsAnswer> {
        let mut secrets = self.0.secrets().list(request.workspace.as_ref()).await?;
        if request.workspace.is_none() {
            secrets.retain(|secret| secret.on.as_ref().is_none_or(|on| self.1.has(Role::Reader, on)));
        }
        Ok(SecretsAnswer { secrets, next: None })
    }

    async fn policies(&self, op::Policies { workspace }: op::Policies) -> Result<PoliciesAnswer> {
        let mut policies = self.0.policies().all().await?;
        let concerns_caller = |on: &Pattern| self.1.has(Role::Reader, on) || self.1.lies_within(on);
        policies.retain(|set| workspace.as_ref().map_or_else(|| concerns_caller(&set.on), |name| set.on.matches(name)));
        Ok(PoliciesAnswer { policies })
    }

    async fn repositories(&self, _: op::Repositories) -> Result<RepositoriesAnswer> {
        let mut repositories = Vec::new();
        for connection in self.0.repositories().all().await?.into_iter().filter(|it| self.1.has(Role::Reader, &it.on)) {
            let tracking = self.0.repositories().tracking(&connection.id).await?;
            repositories.push(RepositoryView::new(connection, tracking));
        }
        Ok(RepositoriesAnswer { repositories })
    }

    async fn tools(&self, _: op::Tools) -> Result<ToolsAnswer> {
        Catalog(self.0.objects()).list().await.map(|tools| ToolsAnswer { tools }).map_err(ToolError::into_either)
    }

    async fn whoami(&self, _: op::Whoami) -> Result<WhoamiAnswer> {
        let who = &self.1.who;
        let grants = self.0.access().rights(who, true).await?.grants().unwrap_or_default().to_vec();
        let (principal, groups) = (who.lasting_name(), Bearer::of(&self.1).groups);
        Ok(WhoamiAnswer { name: who.actor(), id: who.id().to_owned(), principal, groups, grants })
    }

    async fn tokens(&self, _: op::Tokens) -> Result<TokensAnswer> {
        Ok(TokensAnswer { tokens: self.0.tokens().managed_by(&self.1).await?.into_iter().map(Into::into).collect() })
    }

    async fn grants(&self, op::Grants { workspace }: op::Grants) -> Result<GrantsAnswer> {
        let mut grants = self.0.access().grants().await?;
        grants.retain(|Grant { on, .. }| {
            workspace.as_ref().map_or(self.1.has(Role::Reader, on), |name| on.matches(name))
        });
        Ok(GrantsAnswer { grants })
    }

    async fn audit(&self, op::Audit { workspace, by, since, after }: op::Audit) -> Result<AuditAnswer> {
        let (mut entries, next) = self.0.audit().page(since, after).await?;
        entries.retain(|entry| {
            self.1.has(Role::Reader, &entry.on)
                && workspace.as_ref().is_none_or(|name| entry.on.matches(name))
                && by.as_ref().is_none_or(|who| entry.is_by(who))
        });
        Ok(AuditAnswer { entries, next })
    }
}

async fn find_run(ledger: &Ledger, id: &RunId, workspace: Option<WorkspaceName>) -> Result<Run> {
    match workspace.filter(|name| *name != id.workspace()) {
        Some(other) => Err(Refusal::not_found(format!("run {id} is not in the workspace `{other}`")).into()),
        None => ledger.runs().get(id).await,
    }
}

async fn view(ledger: &Ledger, workspace: &Workspace, run: Run) -> Result<RunView> {
    let unrecorded = ledger.runs().unrecorded(&run).await?;
    let mut view = RunView::new(run, workspace, ledger.now(), unrecorded);
    // An approval judges the plan again, so a denial by sets that have changed since is not the last word.
    if let Some(denial) = view.policy.as_ref().filter(|_| view.actions.contains(&RunAction::Override))
        && !denial.is_current(&ledger.policies().in_force(&view.workspace).await?)
    {
        view.actions.insert(0, RunAction::Approve);
    }
    Ok(view)
}

fn page<T>(keyed: Vec<(String, impl Into<T>)>) -> (Vec<T>, Option<String>) {
    let next = keyed.get(PAGE - 1).map(|(key, _)| key.clone());
    (keyed.into_iter().map(|(_, item)| item.into()).collect(), next)
}

fn offset(after: Option<String>) -> std::result::Result<usize, Refusal> {
    after.map_or(Ok(0), |text| text.parse().map_err(|_| Refusal::bad_cursor()))
}

fn text_page((text, next): (String, Option<usize>)) -> PlanAnswer {
    PlanAnswer { text, next: next.map(|offset| offset.to_string()) }
}
