//! `furrow secret`.

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use furrow_api::{MaterialAnswer, op};
use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::{Hidden, Material, Pattern, Secret, SecretKind, WorkspaceName};
use serde_json::json;

use super::workspace;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{can_ask, note, print, print_json, read_input, time};

#[derive(Subcommand)]
pub enum Command {
    /// Store a secret, whose value comes on stdin
    Set {
        #[command(flatten)]
        named: Named,
        /// Keep this environment variable from plans and previews, until the secret is deleted
        #[arg(long)]
        apply_only: bool,
    },
    /// List secrets without their values: all of them, or those that one workspace gets
    List {
        /// Only those of every workspace
        #[arg(long, conflicts_with = "workspace")]
        shared: bool,
    },
    /// Delete a secret. What a task made, such as `keypair.api`, is made anew by the next apply
    Delete(Named),
    /// Print what a task made: `secret.NAME`, or `keypair.NAME.` and certificate, private_key or authority
    Show { material: Material },
}

#[derive(clap::Args)]
pub struct Named {
    /// The environment variable, the variable or the host
    name: String,
    /// For every workspace, and not only that of -w
    #[arg(long)]
    shared: bool,
    /// Share it only with the workspaces that match, such as 'team-a-*'
    #[arg(long, value_name = "PATTERN", requires = "shared")]
    on: Option<Pattern>,
    /// An environment variable of the engine and the hooks
    #[arg(long, group = "kind")]
    env: bool,
    /// The value of a variable of the configuration
    #[arg(long, group = "kind")]
    var: bool,
    /// A token, USER:PASSWORD or an SSH key for this git host
    #[arg(long, group = "kind")]
    git_host: bool,
    /// Taken so that clap does not quote a value that was put here by mistake
    #[arg(hide = true)]
    stray: Vec<String>,
}

impl Named {
    fn scope(&self, global: &Global) -> Result<Option<WorkspaceName>> {
        if !self.stray.is_empty() {
            bail!("a secret's value comes on stdin, because a command line is seen by others and kept in history");
        }
        let workspace = if self.shared { global.typed_workspace() } else { global.workspace.as_ref() };
        if self.shared == workspace.is_some() {
            bail!("say whose secret it is, with either `-w NAME` or `--shared`");
        }
        Ok(workspace.cloned())
    }

    fn kind(&self) -> Option<SecretKind> {
        [(self.env, SecretKind::Env), (self.var, SecretKind::Var), (self.git_host, SecretKind::GitHost)]
            .into_iter()
            .find_map(|(is, kind)| is.then_some(kind))
    }
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let (answer, done) = match command {
        Command::List { shared } => return list(global, shared).await,
        Command::Show { material } => return show(global, material).await,
        Command::Set { named, apply_only } => {
            let workspace = named.scope(global)?;
            let kind = named.kind().context("say how it is used, with --env, --var or --git-host")?;
            let name = kind.check_name(&named.name)?;
            let request = op::SetSecret { workspace, on: named.on, kind, name, value: read_value()?, apply_only };
            let home = Home::open_to_change(global).await?;
            if let Some(name) = &request.workspace {
                workspace::confirm_if_new(&home, name).await?;
            }
            let stored = home.call(request).await?;
            (json!(stored), if stored.apply_only { "Stored the secret, for applies only" } else { "Stored the secret" })
        }
        Command::Delete(named) => {
            let (workspace, kind) = (named.scope(global)?, named.kind());
            let request = op::DeleteSecret { workspace, on: named.on, kind, name: named.name };
            (json!(Home::open_to_change(global).await?.call(request).await?), "Deleted the secret")
        }
    };
    global.print(&answer, done)
}

async fn show(global: &Global, material: Material) -> Result<()> {
    let material = Home::open(global).await?.material(&global.workspace()?, &[material]).await?;
    if global.json {
        return print_json(&MaterialAnswer { material });
    }
    material.values().try_for_each(|value| print(value.trim_end()))
}

pub fn read_value() -> Result<Hidden> {
    let terminal = console::Term::stderr();
    if can_ask() && terminal.is_term() {
        note("Type the value, which is not shown. Pipe in one of several lines.");
        return Ok(Hidden(terminal.read_secure_line()?));
    }
    let bytes = read_input("-".as_ref(), DOCUMENT_BYTES)?;
    let text = furrow_shared::text::decode(&bytes).context("the secret is not text; store it in base64")?;
    // `echo` ends a token with a line end that is no part of it. A key of several lines needs its last one.
    let line =
        text.strip_suffix('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)).filter(|line| !line.contains('\n'));
    Ok(Hidden(line.unwrap_or(&text).to_owned()))
}

async fn list(global: &Global, only_shared: bool) -> Result<()> {
    let home = Home::open(global).await?;
    let of = async |workspace| anyhow::Ok(home.call(op::Secrets { workspace }).await?.secrets);
    let mut secrets = of(global.workspace.clone()).await?;
    if global.workspace.is_none() && !only_shared {
        for workspace in workspace::all(&home).await? {
            secrets.extend(of(Some(workspace.name)).await?.into_iter().filter(|secret| secret.workspace.is_some()));
        }
    }
    let row = |secret: Secret| {
        let shared = secret.on.map_or("(shared)".to_owned(), |on| format!("(shared on {on})"));
        let only = if secret.apply_only { ", apply only" } else { "" };
        [
            secret.workspace.map_or(shared, |name| name.to_string()),
            format!("{}{only}", secret.kind),
            secret.name,
            time(secret.set_at),
            secret.set_by,
        ]
    };
    global.print_list("secrets", secrets, ["WORKSPACE", "KIND", "NAME", "SET", "BY"], row)
}
