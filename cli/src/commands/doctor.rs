//! `furrow doctor`.

use anyhow::Result;
use furrow_api::op;
use furrow_shared::model::{Finding, Health, Phase, WorkspaceName};
use furrow_store::StoreError;
use serde_json::json;

use crate::global::Global;
use crate::home::{Home, Stack};
use crate::terminal::{print_json, print_table};

pub async fn run(global: &Global) -> Result<()> {
    let findings =
        examine(global).await.unwrap_or_else(|error| vec![Finding::new("home", Health::Problem, format!("{error:#}"))]);
    let problems = findings.iter().filter(|finding| finding.status == Health::Problem).count();
    if global.json {
        print_json(&json!({"ok": problems == 0, "checks": findings}))?;
    } else {
        let row = |finding: Finding| [format!("{:?}", finding.status).to_lowercase(), finding.check, finding.detail];
        print_table(["", "", ""], findings.into_iter().map(row))?;
    }
    if problems == 0 { Ok(()) } else { Err(crate::unsuccessful(format!("{problems} of the checks found a problem"))) }
}

async fn examine(global: &Global) -> Result<Vec<Finding>> {
    let home = Home::open(global).await?;
    home.call(op::Workspaces { after: None }).await?;
    let mut findings = vec![Finding::new("home", Health::Ok, home.name())];
    for phase in [Phase::Plan, Phase::Apply] {
        let workspace = global.workspace.as_ref();
        let found = match &home {
            Home::Embedded(embedded) => embedded.worker()?.check_up(&embedded.ledger, phase, workspace).await,
            Home::Door(_) => {
                let why = "not checked; run this with --stack, or on the machine of `furrow serve`";
                vec![Finding::new(format!("{phase} worker"), Health::Warning, why)]
            }
            Home::Stack(stack) => ask_worker(stack, phase, workspace).await.unwrap_or_else(|error| {
                let (status, why) = match error.downcast_ref() {
                    Some(StoreError::Denied { .. }) => {
                        (Health::Warning, "not checked; only the stack's AdministratorPolicyArn allows that".to_owned())
                    }
                    _ => (Health::Problem, format!("it is throttled or failing: {error:#}")),
                };
                vec![Finding::new(format!("{phase} worker"), status, why)]
            }),
        };
        for finding in found {
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }
    for repository in home.call(op::Repositories {}).await?.repositories {
        let (health, detail) =
            repository.problem.map_or((Health::Ok, "connected".to_owned()), |why| (Health::Problem, why));
        findings.push(Finding::new(repository.name, health, detail));
    }
    Ok(findings)
}

/// Only a worker knows what its image holds and which roles trust it.
async fn ask_worker(stack: &Stack, phase: Phase, workspace: Option<&WorkspaceName>) -> Result<Vec<Finding>> {
    let function = stack.output(if phase == Phase::Plan { "PlanFunction" } else { "ApplyFunction" })?;
    let answer = stack.aws.function(function).invoke(&json!({"check_up": {"workspace": workspace}})).await?;
    let mut findings: Vec<Finding> = serde_json::from_slice(&answer).unwrap_or_else(|_| {
        vec![Finding::new(format!("{phase} worker"), Health::Problem, String::from_utf8_lossy(&answer))]
    });
    let is_about_role = |found: &&mut Finding| found.check.ends_with("role") && found.status == Health::Problem;
    for finding in findings.iter_mut().filter(is_about_role) {
        let worker = stack.output(if phase == Phase::Plan { "PlanRoleArn" } else { "ApplyRoleArn" })?;
        let build = stack.output("BuildRoleArn")?;
        finding.detail += &format!("; the role must exist, match WorkspaceRoles, and trust {worker} and {build}");
    }
    Ok(findings)
}
