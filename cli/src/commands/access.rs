//! `furrow access` and `furrow whoami`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use furrow_api::{Call, op, routes};
use furrow_shared::model::{Grant, Pattern, Role};
use furrow_shared::refusal::Refusal;
use serde_json::json;

use crate::global::Global;
use crate::home::{Home, Stack};
use crate::terminal::{note, print_json, print_table};

const CONFINES_NOTHING: &str =
    "Whoever can open the embedded home may do everything in it; grants count at the front door of `furrow serve`";

#[derive(Subcommand)]
pub enum Command {
    /// Give a role to an IAM user or role that has the stack's member policy, or to those who sign in
    Grant(Named),
    /// Take a grant back
    Revoke(Named),
    /// List the grants, or with -w those that reach one workspace
    List,
}

#[derive(clap::Args)]
pub struct Named {
    /// reader, previewer, deployer, approver or administrator
    role: Role,
    /// The ARN or unique id of the user or role, user:ADDRESS or group:NAME
    principal: String,
    /// The workspaces, such as 'team-a-*' [default: that of -w, or else all]
    #[arg(long, value_name = "PATTERN")]
    on: Option<Pattern>,
}

/// `-w` is taken for `--on`, or what was meant for one workspace would open them all.
pub fn pattern(global: &Global, on: Option<Pattern>) -> Result<Pattern> {
    ensure!(on.is_none() || global.typed_workspace().is_none(), "name the workspaces with either --on or -w");
    Ok(on.or(global.workspace.as_ref().map(Pattern::from)).unwrap_or_default())
}

impl Named {
    fn grant(self, global: &Global) -> Result<Grant> {
        Ok(Grant { role: self.role, principal: self.principal, on: pattern(global, self.on)? })
    }
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let (call, done) = match command {
        Command::List => return list(global).await,
        Command::Grant(named) => (Call::of(&op::Give(named.grant(global)?)), "Granted"),
        Command::Revoke(named) => (Call::of(&op::Revoke(named.grant(global)?)), "Revoked"),
    };
    let home = Home::open_to_change(global).await?;
    let grant: Grant = serde_json::from_value(home.forward(&call).await?)?;
    if matches!(home, Home::Embedded(_)) {
        note(CONFINES_NOTHING);
    }
    global.print(&grant, format!("{done} the role {} on '{}' for {}", grant.role, grant.on, grant.principal))
}

async fn list(global: &Global) -> Result<()> {
    let grants = Home::open(global).await?.call(op::Grants { workspace: global.workspace.clone() }).await?.grants;
    let row = |Grant { role, principal, on }| [role.to_string(), principal, on.to_string()];
    global.print_list("grants", grants, ["ROLE", "PRINCIPAL", "ON"], row)
}

pub async fn whoami(global: &Global) -> Result<()> {
    let home = Home::open(global).await?;
    let me = home.call(op::Whoami {}).await?;
    let everywhere = match &home {
        Home::Embedded(_) => Role::ALL.to_vec(),
        Home::Stack(stack) => stack_wide_roles(stack).await?,
        Home::Door(_) => Vec::new(),
    };
    if global.json {
        let mut answer = json!(me);
        answer["policies"] = json!(everywhere);
        return print_json(&answer);
    }
    let facts = [("name", me.name.to_string()), ("id", me.id), ("principal", me.principal), ("home", home.name())];
    let is_greatest = |role: &&Role| everywhere.iter().all(|other| other == *role || !other.includes(**role));
    let policies = everywhere.iter().filter(is_greatest).map(|role| ("policy", format!("{role}, in every workspace")));
    let grants = me.grants.iter().map(|grant| ("grant", format!("{} on '{}'", grant.role, grant.on)));
    let mut roles = Vec::from_iter(policies.chain(grants));
    roles.extend(roles.is_empty().then(|| ("grant", "none; ask an administrator for one".to_owned())));
    print_table(
        ["", ""],
        facts
            .into_iter()
            .chain(me.groups.into_iter().map(|group| ("group", group)))
            .chain(roles)
            .map(|(label, text)| [label.to_owned(), text]),
    )
}

/// Only IAM knows them. So one operation of each role is sent with no fields, which furrow refuses if IAM does not.
async fn stack_wide_roles(stack: &Stack) -> Result<Vec<Role>> {
    let mut roles = Vec::new();
    for (role, route) in Role::ALL.into_iter().filter_map(|role| Some((role, routes().find(|it| it.roles == [role])?)))
    {
        match stack.send("/v1", &Call { route, fields: json!({}), by_grants: false }).await {
            Ok(None) => {}
            Err(error) if !error.is::<Refusal>() => return Err(error),
            _ => roles.push(role),
        }
    }
    Ok(roles)
}
