//! What `furrow doctor` asks of a worker: whether it has what a workspace's runs need. It changes nothing.

use furrow_engine::{Surroundings, environment};
use furrow_ledger::Ledger;
use furrow_shared::model::{Finding, Health, Phase, Workspace, WorkspaceName};
use furrow_shared::rules::choose_role;

use crate::Host;

impl Host {
    pub async fn check_up(&self, ledger: &Ledger, phase: Phase, name: Option<&WorkspaceName>) -> Vec<Finding> {
        let found = match name {
            Some(name) => ledger.workspaces().get(name).await.map(Some),
            None => Ok(None),
        };
        let workspace = found.as_ref().ok().and_then(Option::as_ref);
        let (host, environment) = (self, &environment::inherited());
        let cache = host.cache(ledger.objects());
        let surroundings = Surroundings { directory: &host.work_root, environment, memory: &cache.notes() };
        let engine = host.engine(&cache, workspace, &[], &surroundings).await;
        let engine = engine.map(|(engine, _)| format!("{} at {}", engine.identity, engine.path.display()));
        let mut findings = vec![
            Finding::of("engine", engine),
            match which::which("git") {
                Ok(path) => Finding::new("git", Health::Ok, path.display()),
                Err(_) => Finding::new("git", Health::Warning, "not on PATH, so git sources and modules will fail"),
            },
        ];
        findings.extend(
            host.mirror.iter().map(|mirror| Finding::new("provider mirror", Health::Ok, mirror.folder.display())),
        );
        findings.extend(cache.check_disk().err().map(|error| Finding::new("tool cache", Health::Problem, error)));
        findings.extend(found.as_ref().err().map(|error| Finding::new("workspace", Health::Problem, error)));
        if let Some(workspace) = workspace {
            findings.push(condition(workspace));
            let secrets = ledger.secrets().for_run(&workspace.name, Phase::Apply).await;
            findings.push(Finding::of("secrets", secrets.map(|found| format!("{} can be read", found.values.len()))));
            findings.extend(self.check_roles(phase, workspace).await);
        }
        findings
    }

    async fn check_roles(&self, phase: Phase, workspace: &Workspace) -> Vec<Finding> {
        let check = format!("{phase} role");
        let askable = workspace.settings.allowed_roles.iter().map(|role| Some(role.as_str()));
        let mut findings = Vec::new();
        for asked in std::iter::once(None).chain(askable) {
            findings.push(match choose_role(workspace, asked, phase) {
                Err(refusal) => Finding::new(format!("{phase} roles"), Health::Problem, refusal),
                Ok(None) if self.is_isolated => {
                    let advice = format!(
                        "none, so the engine gets no AWS keys; `furrow workspace set -w {} role=ARN` names one",
                        workspace.name
                    );
                    Finding::new(&check, Health::Warning, advice)
                }
                Ok(None) => Finding::new(&check, Health::Ok, "none, so the engine uses your own credentials"),
                Ok(Some(role)) => {
                    let keys = async { self.aws().await?.assume_role(role, "furrow-doctor", Default::default()).await };
                    Finding::of(&check, keys.await.map(|_| format!("{role} can be assumed")))
                }
            });
        }
        findings
    }
}

fn condition(workspace: &Workspace) -> Finding {
    let name = &workspace.name;
    let (status, detail) = match &workspace.hold {
        Some(hold) => (Health::Problem, format!("held, because {}; run `furrow recover -w {name}`", hold.reason)),
        None if workspace.settings.paused => {
            (Health::Warning, format!("paused until `furrow workspace set -w {name} paused=false`"))
        }
        None => (Health::Ok, format!("`{name}` can take runs")),
    };
    Finding::new("workspace", status, detail)
}
