//! `furrow import`.

mod connection;
mod report;

use std::path::PathBuf;

use anyhow::{Result, bail};
use furrow_kubernetes::{Event, Format, Layout, Selection, Setting};
use indicatif::{ProgressBar, ProgressFinish};

use self::connection::ConnectionFlags;
use crate::global::{Global, embedded_home, path_variable};
use crate::interrupts;
use crate::progress::spin;
use crate::terminal::note;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write configuration for the objects of a live cluster, which is only read
    Kubernetes(Box<Options>),
}

#[derive(clap::Args)]
pub struct Options {
    /// Print the kinds that can be imported, and stop
    #[arg(long, conflicts_with_all = ["resources", "out"])]
    list: bool,
    /// Kinds, such as deployments,services; `*` is all but Secrets and custom kinds
    #[arg(short, long, value_name = "R,R", value_delimiter = ',', required_unless_present = "list")]
    resources: Vec<String>,
    /// Kinds to leave out
    #[arg(short = 'x', long, alias = "excludes", value_name = "R,R", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Take namespaced kinds from these namespaces only
    #[arg(short, long, value_name = "N,N", value_delimiter = ',', env = "KUBECTL_PLUGINS_GLOBAL_FLAG_NAMESPACE")]
    namespace: Vec<String>,
    /// A label selector, as for kubectl
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// TYPE=ID:ID, or [Type=TYPE;]Name=FIELD.PATH[;Value=V:V]; an object must pass every filter
    #[arg(long)]
    filter: Vec<String>,
    /// Also take what the cluster makes by itself, such as its default roles
    #[arg(long)]
    include_defaults: bool,
    /// The directory to write
    #[arg(long, value_name = "DIR", required_unless_present = "list")]
    out: Option<PathBuf>,
    /// Folders within it: {output}/{service} makes one for each kind
    #[arg(long, value_name = "PATTERN", default_value = "{output}")]
    path_pattern: String,
    /// The syntax of the files
    #[arg(long, value_parser = ["hcl", "json"], default_value = "hcl")]
    format: String,
    /// Put all resources in one file
    #[arg(long)]
    compact: bool,
    /// Overwrite existing files
    #[arg(long)]
    force: bool,
    /// Show the provider's log, which holds the objects that it reads, Secrets too
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn run(global: &Global, Command::Kubernetes(options): Command) -> Result<()> {
    let interrupt = interrupts::catch_next()?;
    // Dropping the work removes its folder, which holds credentials.
    tokio::select! {
        outcome = kubernetes(global, *options) => outcome,
        _ = interrupt => bail!("interrupted; nothing was written"),
    }
}

async fn kubernetes(global: &Global, options: Options) -> Result<()> {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let setting = Setting {
        overrides: options.connection.into_overrides()?,
        home: embedded_home()?,
        mirror: path_variable("FURROW_PROVIDER_MIRROR").map(std::path::absolute).transpose()?,
        verbose: options.verbose,
        on_event: &|event| show(&bar, event),
        on_log: &|line| {
            if options.verbose {
                bar.suspend(|| note(line));
            }
        },
    };
    let Some(out) = options.out else {
        let listing = setting.list().await?;
        bar.finish_and_clear();
        return report::listing(global, &listing);
    };
    let selection = Selection {
        resources: names(options.resources),
        excluded: names(options.exclude),
        namespaces: names(options.namespace),
        label_selector: options.selector,
        filters: options.filter,
        include_defaults: options.include_defaults,
    };
    if selection.resources.is_empty() {
        bail!("--resources names no kind; --list shows them, and '*' takes all");
    }
    let format = if options.format == "json" { Format::Json } else { Format::Hcl };
    let layout =
        Layout { out, path_pattern: options.path_pattern, format, compact: options.compact, overwrite: options.force };
    let summary = setting.import(&selection, &layout).await?;
    bar.finish_and_clear();
    report::summary(global, &summary)
}

/// Each once, and none empty.
fn names(given: Vec<String>) -> Vec<String> {
    let names = given.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
    std::collections::BTreeSet::from_iter(names).into_iter().collect()
}

fn show(bar: &ProgressBar, event: Event) {
    let (template, message) = match event {
        Event::Step(step) => ("{spinner} {elapsed:>3} {msg}", step),
        Event::Checked { done, total } => {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            ("{spinner} {elapsed:>3} {msg} {bar:30} {pos}/{len}", "Checking with the provider")
        }
    };
    bar.set_message(message);
    spin(bar, template);
}
