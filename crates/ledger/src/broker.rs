//! Serves runners. Each request is checked against the lease as it is now, so a dead ticket does nothing.

mod amend;
mod copy;
mod keys;
mod objects;
mod scope;
#[cfg(test)]
mod tests;
mod upstreams;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use furrow_shared::model::{Judgement, Phase, Run, RunId, Status, WorkspaceName};
use furrow_shared::rules::{Change, Claimant, Outcome, Update, Work, beyond_ticket};
use furrow_shared::text::shorten;
use furrow_store::aws::{Aws, Resources};
use furrow_store::{Bucket, Transfer};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::scope::Scope;
use crate::port::{Body, Line};
use crate::transaction::Transaction;
use crate::{BrokerCall, Error, HeldLease, Leased, Ledger, Port, Request, Result, layout};

/// Lambda returns no more than 6 MB.
const LARGEST_ANSWER: usize = 5 << 20;

#[derive(Clone)]
pub struct Broker {
    ledger: Ledger,
    lease_time: Duration,
    /// The embedded home needs AWS only for some settings, so it looks for it only then.
    aws: Arc<OnceCell<Aws>>,
    stack: Option<Arc<Stack>>,
}

/// What the broker must know of a stack, to keep runners out of it.
pub struct Stack {
    pub resources: Resources,
    /// The ARNs that workspaces' roles trust for plans and for applies on Lambda.
    pub plan_role: String,
    pub apply_role: String,
}

/// The broker, serving whoever has shown this key for this run.
struct Served {
    broker: Broker,
    name: WorkspaceName,
    run: RunId,
    key: String,
}

impl Broker {
    pub fn new(ledger: Ledger, lease_time: Duration) -> Self {
        Self { ledger, lease_time, aws: Arc::default(), stack: None }
    }

    pub fn on_stack(self, aws: Aws, stack: Stack) -> Self {
        Self { aws: Arc::new(OnceCell::new_with(Some(aws))), stack: Some(Arc::new(stack)), ..self }
    }

    async fn aws(&self) -> Result<&Aws> {
        Ok(self.aws.get_or_try_init(Aws::from_environment).await?)
    }

    fn serve(&self, run: RunId, key: String) -> Served {
        Served { broker: self.clone(), name: run.workspace(), run, key }
    }

    /// Takes the lease for a job in this process. Nothing if the run needs no worker now.
    pub async fn claim(
        &self,
        run: &RunId,
        phase: Phase,
        holder: String,
        token: Option<String>,
    ) -> Result<Option<HeldLease>> {
        let served = self.serve(run.clone(), layout::random_key());
        let claimant = Claimant { phase, holder, lease_time: self.lease_time, token, key: served.key.clone() };
        Ok(served.claim(&claimant).await?.map(|leased| HeldLease::new(Port::new(served), leased)))
    }

    /// What the broker function returns for a runner's call.
    pub async fn answer(&self, BrokerCall { run, key, request }: BrokerCall) -> Value {
        let served = self.serve(run, key);
        let answer = async {
            let answer = served.ask(request).await?;
            let text = answer.to_string();
            if text.len() <= LARGEST_ANSWER {
                return Result::Ok(Body::Inline(answer));
            }
            let (objects, key) = (self.ledger.objects(), layout::staged_body(&served.run, &layout::random_id()));
            objects.put(Bucket::State, &key, text.into_bytes()).await?;
            Ok(Body::Link(objects.link(Bucket::State, &key, Transfer::Get).await?))
        };
        json!(answer.await)
    }
}

impl Served {
    fn ledger(&self) -> &Ledger {
        &self.broker.ledger
    }

    async fn claim(&self, claimant: &Claimant) -> Result<Option<Leased>> {
        let (ledger, lease_time) = (self.ledger(), self.broker.lease_time);
        let digest_key = ledger.digest_key(&self.name).await?;
        let granted = ledger.change_run(&self.run, |change| Ok(change.claim(&self.run, claimant)?)).await?;
        let clock = ledger.clock();
        Ok(granted.map(|(workspace, run)| Leased {
            workspace,
            run,
            clock,
            lease_time,
            digest_key,
            build_timeout: None,
        }))
    }

    /// Costs one read, or two for a speculative run, and writes nothing.
    async fn scope(&self) -> Result<Scope> {
        let mut change = self.ledger().change_of(self.ledger().subject(&self.name, Some(&self.run)).await?);
        change.expire();
        self.scope_in(&change)
    }

    fn scope_in(&self, change: &Change) -> Result<Scope> {
        let terms = change.terms(&self.run, &self.key);
        Ok(Scope::new(change.workspace.clone(), self.run.clone(), terms.ok_or(Error::LeaseLost)?.clone()))
    }

    /// Makes a change only if the lease still holds when it lands.
    async fn change<T>(&self, decide: impl Fn(&mut Transaction) -> Result<T>) -> Result<T> {
        self.ledger().change_run(&self.run, |change| self.scope_in(change).and_then(|_| decide(change))).await
    }

    /// What the policies say, if the update hands a plan in or begins its apply.
    async fn check_plan(&self, update: &Update) -> Result<Option<Option<Judgement>>> {
        let handed_in = match update {
            Update::Finish { outcome: Outcome::Planned { plan, changes }, .. } => Some((plan, changes)),
            Update::BeginApply { .. } => None,
            _ => return Ok(None),
        };
        let (scope, sets) = futures::try_join!(self.scope(), self.ledger().policies().in_force(&self.name))?;
        let run = match (scope.workspace.open_run(&self.run).cloned(), handed_in) {
            (Some(run), Some((plan, changes))) if run.status == Status::Planning => {
                Run { plan: Some(plan.clone()), changes: Some(*changes), ..run }
            }
            (Some(run), None) if run.status == Status::Approved => {
                self.ledger().runs().check_pins(&run).await?;
                run
            }
            _ => return Ok(None),
        };
        self.ledger().policies().judge(&run, &sets).await.map(Some)
    }

    async fn look_up(&self, request: Request) -> Result<Value> {
        let (ledger, name, scope) = (self.ledger(), &self.name, self.scope().await?);
        Ok(match request {
            Request::Workspace => json!(scope.workspace),
            // A runner that has been stopped must not be told of a failure that is none.
            Request::PublishCopy if scope.work < Work::Plan => Value::Null,
            _ if scope.work == Work::Leaving => return Err(scope.refusal("go on").into()),
            Request::Run(id) if id.workspace() == *name => json!(ledger.runs().get(&id).await?),
            Request::Release(release) => json!(ledger.releases().get(&scope.workspace, &release).await?),
            Request::StateVersion(version) => json!(ledger.states().in_history(name, Some(version), false).await?),
            Request::Instances => json!(ledger.instances().all(name).await?),
            Request::Secrets => json!(ledger.secrets().for_run(name, scope.terms.phase).await?),
            Request::IsManagedElsewhere { r#type, id } => json!(ledger.index().is_managed(&r#type, &id, name).await?),
            Request::Upstream { name, wanted } => json!(self.upstream(&scope, &name, wanted).await?),
            Request::Abandoned(start) if !start.is_empty() => {
                json!(self.abandoned(&scope, &shorten(&start, 200)).await?)
            }
            Request::Keys { role } => json!(self.keys(&scope, &role).await?),
            Request::PublishCopy => json!(self.publish_copy(&scope.workspace).await?),
            Request::Amend(amendment) => json!(self.amend(&scope, amendment).await?),
            _ => return Err(beyond_ticket("read another workspace's run").into()),
        })
    }
}

#[async_trait]
impl Line for Served {
    async fn ask(&self, request: Request) -> Result<Value> {
        let lease_time = self.broker.lease_time;
        match request {
            Request::Claim { phase, token, holder, build } => {
                let claimant = Claimant { phase, holder, lease_time, token: Some(token), key: self.key.clone() };
                let mut leased = self.claim(&claimant).await?;
                if let Some((leased, build)) = leased.as_mut().zip(build) {
                    // Without it the build goes by its project's limit.
                    leased.build_timeout = self.broker.aws().await?.build_timeout(&build).await.unwrap_or_default();
                }
                Ok(json!(leased))
            }
            Request::Update { number, update } => {
                let checked = Box::pin(self.check_plan(&update)).await?;
                let signal = self.change(|change| {
                    checked.iter().for_each(|judgement| change.record_judgement(&self.run, judgement.clone()));
                    Ok(change.update(&self.run, lease_time, number, update.clone())?)
                });
                Ok(json!(signal.await?.ok_or(Error::LeaseLost)?))
            }
            Request::Object(bucket, key, access) => self.access(bucket, &key, access).await,
            other => self.look_up(other).await,
        }
    }
}
