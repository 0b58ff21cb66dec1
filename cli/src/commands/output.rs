//! `furrow output`.

use anyhow::{Context, Result, bail};
use furrow_shared::engine::tfstate::{Outputs, State};
use furrow_shared::model::WorkspaceName;

use crate::global::Global;
use crate::home::Home;
use crate::terminal::{print, print_bytes, print_json};

#[derive(clap::Args)]
pub struct Options {
    /// Show only this output: text as it is, anything else as JSON
    name: Option<String>,
    /// Add no line end
    #[arg(long, requires = "name", conflicts_with = "json")]
    raw: bool,
    /// Show sensitive values too
    #[arg(long)]
    show_sensitive: bool,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let workspace = global.workspace()?;
    let home = Home::open(global).await?;
    let mut outputs = home.redacted_outputs(&workspace).await?;
    if options.show_sensitive && outputs.values().any(|output| output.sensitive) {
        outputs = State::parse(&home.state(&workspace, None, false).await?)?.contents.unwrap_or_default().outputs;
    }
    let Some(name) = options.name else {
        return if global.json { print_json(&outputs) } else { print_lines(&outputs, options.show_sensitive) };
    };
    let output = outputs
        .get(&name)
        .with_context(|| format!("there is no output `{name}`; `furrow output -w {workspace}` lists them"))?;
    if output.sensitive && !options.show_sensitive {
        bail!("the output `{name}` is sensitive; add --show-sensitive");
    }
    if global.json {
        return print_json(&output.value);
    }
    let text = output.value.as_str().map_or_else(|| output.value.to_string(), str::to_owned);
    print_bytes((text + if options.raw { "" } else { "\n" }).as_bytes())
}

pub async fn print_all(home: &Home, workspace: &WorkspaceName) -> Result<()> {
    print_lines(&home.redacted_outputs(workspace).await?, false)
}

fn print_lines(outputs: &Outputs, show_sensitive: bool) -> Result<()> {
    outputs.iter().try_for_each(|(name, output)| match output.sensitive && !show_sensitive {
        true => print(format!("{name} = (sensitive)")),
        false => print(format!("{name} = {}", output.value)),
    })
}
