//! `furrow cache`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Subcommand;
use furrow_api::op;
use furrow_shared::engine::EngineChoice;
use furrow_shared::model::{CachedTool, Origin, Tool, host_platform};
use furrow_tools::{Pushable, Releases};

use crate::global::{Global, path_variable};
use crate::home::{Home, Login, plain};
use crate::terminal::{note, time};

/// Lambda has both, and the stack does not say which it runs on.
const STACK_PLATFORMS: [&str; 2] = ["linux_amd64", "linux_arm64"];

#[derive(Subcommand)]
pub enum Command {
    /// Put providers and engines in the cache, for workers that cannot download them
    Push(Push),
    /// List the cached providers and engines
    List,
}

#[derive(clap::Args)]
pub struct Push {
    /// What `tofu providers mirror` wrote, an unpacked mirror, or a directory after `init` [default: $FURROW_PROVIDER_MIRROR]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Download this engine here, and push it
    #[arg(long, value_name = "NAME@VERSION")]
    engine: Vec<EngineChoice>,
    /// The workers' platform [default: this machine's, or for a stack linux_amd64 and linux_arm64]
    #[arg(long, value_name = "OS_ARCH")]
    platform: Vec<String>,
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let tools = match command {
        Command::List => Home::open(global).await?.call(op::Tools {}).await?.tools,
        Command::Push(options) => push(global, options.find(global)?).await?,
    };
    let row = |CachedTool { tool, origin, digest, bytes, added_at, .. }| {
        let origin = if origin == Origin::Pushed { "pushed" } else { "fetched" };
        let size = format!("{} MB", u64::div_ceil(bytes, 1_000_000));
        [tool.name, tool.version, tool.platform, origin.into(), size, digest.chars().take(12).collect(), time(added_at)]
    };
    global.print_list("tools", tools, ["NAME", "VERSION", "PLATFORM", "ORIGIN", "SIZE", "DIGEST", "ADDED"], row)
}

impl Push {
    fn find(mut self, global: &Global) -> Result<Vec<Pushable>> {
        if self.folders.is_empty() && self.engine.is_empty() {
            let Some(mirror) = path_variable("FURROW_PROVIDER_MIRROR") else {
                bail!("name a folder that `tofu providers mirror DIR` has filled, or an engine with --engine");
            };
            self.folders.push(mirror);
        }
        if self.platform.is_empty() {
            let is_elsewhere = global.stack().is_some() || Login::chosen(global)?.is_some();
            self.platform = if is_elsewhere { STACK_PLATFORMS.map(Into::into).into() } else { vec![host_platform()] };
        }
        let mut found = Vec::new();
        for folder in &self.folders {
            fs_err::read_dir(folder)?;
            let mut providers = Pushable::providers(folder);
            providers.retain(|provider| self.platform.contains(&provider.tool.platform));
            if providers.is_empty() {
                let flags: String = self.platform.iter().map(|platform| format!("-platform={platform} ")).collect();
                let (folder, platforms) = (folder.display(), self.platform.join(" or "));
                bail!(
                    "{folder} has no providers for {platforms}; fill a folder with `tofu providers mirror {flags}DIR`"
                );
            }
            found.extend(providers);
        }
        for EngineChoice { name, version } in &self.engine {
            for platform in &self.platform {
                let tool = Tool { platform: platform.clone(), ..Tool::for_host(name, version) };
                found.push(Pushable::engine(tool, Releases::from_environment()));
            }
        }
        Ok(found)
    }
}

async fn push(global: &Global, found: Vec<Pushable>) -> Result<Vec<CachedTool>> {
    let home = Home::open_to_change(global).await?;
    let mut pushed = Vec::new();
    for pushable in found {
        note(format!("Pushing {}", pushable.tool));
        let packed = pushable.pack().await.map_err(plain)?;
        let link = home.call(op::StageTool { digest: packed.entry.digest.clone() }).await?;
        home.upload(&link, &packed.archive).await?;
        pushed.push(home.call(op::PublishTool { entry: packed.entry.clone() }).await?);
    }
    Ok(pushed)
}
