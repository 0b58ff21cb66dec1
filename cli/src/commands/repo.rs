//! `furrow repo`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Subcommand;
use furrow_api::{RepositoryView, op};
use furrow_shared::model::{ConnectionId, ForgeKind, Pattern, WebAddress};

use super::secret::read_value;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{note, or_dash, time, warn};

const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Subcommand)]
pub enum Command {
    /// Preview its pull requests and deploy its default branch from now on. The credential comes on stdin
    Connect(Connect),
    /// List the connected repositories, and what is wrong with them
    List,
    /// Remove its webhook and its credential. Its workspaces stay as they are
    Disconnect { url: String },
}

#[derive(clap::Args)]
pub struct Connect {
    /// As a browser shows it, such as https://github.com/acme/infra
    url: String,
    /// github, gitlab or gitea
    #[arg(long)]
    forge: ForgeKind,
    /// The workspaces that it may touch, such as 'team-a-*' [default: as before, or else all]
    #[arg(long, value_name = "PATTERN")]
    on: Option<Pattern>,
    /// Where the forge reaches the gateway or `furrow serve`. '' means no webhook [default: as before, or else the stack's GatewayUrl]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Sign in as this GitHub App, whose private key is the credential
    #[arg(long, value_name = "ID")]
    app_id: Option<String>,
    /// Taken so that clap does not quote a credential that was put here by mistake
    #[arg(hide = true)]
    stray: Vec<String>,
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::Connect(options) => connect(global, options).await,
        Command::List => list(global).await,
        Command::Disconnect { url } => disconnect(global, url).await,
    }
}

async fn find(home: &Home, address: &WebAddress) -> Result<Option<RepositoryView>> {
    let all = home.call(op::Repositories {}).await?.repositories;
    Ok(all.into_iter().find(|found| found.name.eq_ignore_ascii_case(&address.repository())))
}

/// Until the sync function has seen to it, or for as long as one can wait.
async fn settled(home: &Home, address: &WebAddress) -> Result<Option<RepositoryView>> {
    if let Home::Embedded(embedded) = home {
        embedded.sync(&ConnectionId::of(&address.repository()), true).await?;
    }
    let started = Instant::now();
    loop {
        match find(home, address).await? {
            Some(found) if (found.is_leaving || found.looked_at.is_none()) && started.elapsed() < PATIENCE => {}
            found => return Ok(found),
        }
        tokio::time::sleep(PAUSE).await;
    }
}

async fn connect(global: &Global, Connect { url, forge, on, public_url, app_id, stray }: Connect) -> Result<()> {
    ensure!(
        stray.is_empty(),
        "the credential comes on stdin, because a command line is seen by others and kept in history"
    );
    ensure!(global.typed_workspace().is_none(), "name the workspaces with --on, and not -w");
    ensure!(
        app_id.is_none() || forge == ForgeKind::Github,
        "--app-id is for a GitHub App; leave it out, and give a token"
    );
    let (address, credential) = (WebAddress::of_repository(&url)?, read_value()?);
    let home = Home::open_aloud(global).await?;
    // Tried first, so that a wrong credential never replaces one that works.
    match async { furrow_forge::open(forge, &address, app_id.as_deref(), &credential).await?.about().await }.await {
        Err(error) if error.may_pass() && !matches!(home, Home::Embedded(_)) => {
            warn(format!("from this machine, {error}"))
        }
        checked => drop(checked?),
    }
    // A new credential that forgot --on must not open every workspace.
    let (earlier_on, earlier_hook) =
        find(&home, &address).await?.map(|earlier| (earlier.on, earlier.webhook)).unwrap_or_default();
    let earlier_url =
        earlier_hook.and_then(|hook| Some(hook.rsplit_once(furrow_shared::model::HOOKS_PATH)?.0.to_owned()));
    let gateway =
        if let Home::Stack(stack) = &home { stack.output("GatewayUrl").ok().map(str::to_owned) } else { None };
    let (on, public_url) =
        (on.unwrap_or(earlier_on), public_url.or(earlier_url).or(gateway).filter(|url| !url.is_empty()));
    home.call(op::ConnectRepository { url, forge, on, credential, app_id, public_url }).await?;

    let Some(found) = settled(&home, &address).await? else { bail!("it has been disconnected meanwhile") };
    match (&found.problem, found.looked_at) {
        (Some(_), _) if matches!(home, Home::Embedded(_)) => bail!("it is connected, and furrow keeps trying that"),
        (Some(problem), _) => bail!("{} is connected, but: {problem}", found.name),
        (None, None) => warn("the sync function has not looked at it yet; `furrow repo list` shows when it has"),
        (None, Some(_)) => {}
    }
    match (&home, &found.webhook) {
        (Home::Embedded(_), Some(_)) => note("Keep `furrow serve` running at that address."),
        (Home::Embedded(_), None) => {
            note("Keep `furrow serve` running. Without --public-url it asks the forge each minute.")
        }
        (_, None) => {
            note("It has no webhook, so furrow asks the forge each minute. PublicGateway=true makes that instant.")
        }
        (_, Some(_)) => {}
    }
    global.print(
        &found,
        format!("Connected {} on '{}'. Nothing is applied until its default branch changes.", found.name, found.on),
    )
}

async fn disconnect(global: &Global, url: String) -> Result<()> {
    let home = Home::open_aloud(global).await?;
    let named = home.call(op::Repositories {}).await?.repositories.into_iter().find(|found| found.name == url);
    let address = WebAddress::of_repository(&named.map_or(url, |found| found.url))?;
    let on = find(&home, &address).await?.map(|found| found.on);
    let left = home.call(op::DisconnectRepository { url: address.url(), on }).await?;
    if settled(&home, &address).await?.is_some() {
        warn("its webhook and its credential are still to be removed; `furrow repo list` shows it until then");
    }
    global.print(&left, format!("Disconnected {}", left.name))
}

async fn list(global: &Global) -> Result<()> {
    let repositories = Home::open(global).await?.call(op::Repositories {}).await?.repositories;
    for RepositoryView { name, problem, commit_problem, commit_notes, .. } in
        repositories.iter().filter(|_| !global.json)
    {
        problem.iter().for_each(|problem| warn(format!("{name}: {problem}")));
        commit_problem
            .iter()
            .chain(commit_notes)
            .for_each(|text| warn(format!("{name}, at its latest commit: {text}")));
    }
    let row = |found: RepositoryView| {
        let status = match found {
            RepositoryView { is_leaving: true, .. } => "leaving",
            RepositoryView { problem: Some(_), .. } => "failing",
            RepositoryView { webhook: None, .. } => "polled",
            _ => "connected",
        };
        let (commit, looked) =
            (or_dash(found.commit.as_ref().map(|it| it.short())), or_dash(found.looked_at.map(time)));
        [
            found.url,
            found.forge.to_string(),
            found.on.to_string(),
            status.to_owned(),
            looked,
            commit,
            or_dash(found.rollout),
        ]
    };
    global.print_list(
        "repositories",
        repositories,
        ["REPOSITORY", "FORGE", "ON", "STATUS", "LOOKED", "COMMIT", "ROLLOUT"],
        row,
    )
}
