//! The cloud keys that a run gets.

use furrow_shared::model::{ARCHIVE_FILE, MANIFEST_FILE, Phase};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Reach, reach_of_role};
use furrow_store::aws::{RoleKeys, SessionPolicy};
use serde_json::{Value, json};

use super::scope::Scope;
use super::{Served, Stack};
use crate::Result;

/// What a refresh needs beyond `ReadOnlyAccess`.
const READS_OF_SECRETS: [&str; 2] = ["secretsmanager:GetSecretValue", "kms:Decrypt"];

impl Served {
    pub(super) async fn keys(&self, scope: &Scope, role: &str) -> Result<RoleKeys> {
        let (stack, phase, session) = (self.broker.stack.as_deref(), scope.terms.phase, self.run.as_str());
        let is_furrows =
            stack.is_some_and(|stack| [&stack.plan_role, &stack.apply_role].iter().any(|own| *own == role));
        let reach = reach_of_role(&scope.workspace, role, phase).filter(|_| !is_furrows).ok_or_else(|| {
            Refusal::forbidden(format!("`{}` does not give {role} to this {phase}; check its settings", self.name))
        })?;
        let mut aws = self.broker.aws().await?.clone();
        // A workspace's role may trust only the worker of its phase. A build's must trust the broker itself.
        if let Some(stack) = stack.filter(|_| !scope.terms.in_codebuild) {
            let worker = if phase == Phase::Plan { &stack.plan_role } else { &stack.apply_role };
            aws = aws.acting_as(aws.assume_role(worker, session, SessionPolicy::default()).await?);
        }
        Ok(aws.assume_role(role, session, policy(role.split(':').nth(1).unwrap_or("aws"), reach, stack)).await?)
    }
}

fn statement(effect: &str, actions: impl serde::Serialize, resources: impl serde::Serialize) -> Value {
    json!({"Effect": effect, "Action": actions, "Resource": resources})
}

fn policy(partition: &str, reach: Reach, stack: Option<&Stack>) -> SessionPolicy {
    let mut statements = match (reach, stack) {
        (Reach::Whole, None) => return SessionPolicy::default(),
        (Reach::Whole, _) => vec![statement("Allow", "*", "*")],
        (Reach::ReadOnly, _) => {
            vec![statement("Allow", READS_OF_SECRETS, "*"), statement("Deny", "sts:AssumeRole", "*")]
        }
    };
    statements.extend(stack.into_iter().flat_map(|stack| stack.denials(partition)));
    SessionPolicy {
        managed: (reach == Reach::ReadOnly).then(|| format!("arn:{partition}:iam::aws:policy/ReadOnlyAccess")),
        inline: Some(json!({"Version": "2012-10-17", "Statement": statements})),
    }
}

impl Stack {
    /// A role in furrow's own account that may read everything must not read other workspaces' states and secrets.
    fn denials(&self, partition: &str) -> [Value; 2] {
        let (resources, account) = (&self.resources, self.plan_role.split(':').nth(4).unwrap_or("*"));
        let s3 = |path: String| format!("arn:{partition}:s3:::{path}");
        let arn = |service: &str, path: String| format!("arn:{partition}:{service}:*:{account}:{path}");
        let queue = |url: &str| arn("sqs", url.rsplit('/').next().unwrap_or_default().to_owned());
        let closed = [
            s3(format!("{}*", resources.state_bucket)),
            s3(format!("{}/*/{ARCHIVE_FILE}", resources.artifacts_bucket)),
            s3(format!("{}/*/{MANIFEST_FILE}", resources.artifacts_bucket)),
            arn("dynamodb", format!("table/{}*", resources.table)),
            arn("ssm", format!("parameter/furrow/{}*", resources.table)),
            // As CloudFormation names it. A build's variables hold its ticket.
            arn("codebuild", "project/BuildProject-*".to_owned()),
        ];
        // Whoever may read a path of parameters gets all below it, whatever is denied there.
        let above_the_secrets = ["", "furrow", "furrow/"].map(|path| arn("ssm", format!("parameter/{path}")));
        let inputs = [
            s3(format!("{}/*", resources.uploads_bucket)),
            queue(&resources.plan_queue),
            queue(&resources.apply_queue),
        ];
        let reads = ["s3:GetObject*", "sqs:ReceiveMessage", "ssm:GetParametersByPath"];
        [statement("Deny", "*", closed), statement("Deny", reads, [inputs, above_the_secrets].concat())]
    }
}
