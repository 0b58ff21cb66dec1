//! `furrow instance`. It prints JSON with or without `--json`, in InfraKit's spelling.

mod plugin;
mod socket;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use furrow_api::{InstanceView, JobView, Operation, op};
use furrow_shared::engine::tfstate::{Tags, has_tag};
use furrow_shared::limits::SPEC_BYTES;
use furrow_shared::model::{InstanceId, InstanceProgress, JobId, Status, WorkspaceName};
use furrow_shared::specs::instance::{Spec, check_tags};
use serde_json::{Value, json};

use crate::follow::Follower;
use crate::global::Global;
use crate::home::{ALL, Home, new_job_id};
use crate::terminal::{note, print_json};
use crate::unsuccessful;

#[derive(Subcommand)]
pub enum Command {
    /// Check a spec, and change nothing
    Validate { file: PathBuf },
    /// Ask for one more resource like the spec, and print its id
    Provision {
        /// `-` reads stdin
        file: PathBuf,
        #[command(flatten)]
        manner: Manner,
    },
    /// Add or overwrite an instance's tags
    Label {
        id: InstanceId,
        #[arg(required = true, value_name = "K=V")]
        labels: Vec<String>,
        #[command(flatten)]
        manner: Manner,
    },
    /// Destroy an instance
    Destroy {
        id: InstanceId,
        #[command(flatten)]
        manner: Manner,
    },
    /// List instances, with their progress and cloud ids
    List {
        /// Only those with this tag, or with a bare key any value of it
        #[arg(long, value_name = "K=V")]
        tag: Vec<String>,
    },
    /// Be an InfraKit instance plugin for the workspace
    Serve(socket::Options),
}

#[derive(clap::Args)]
pub struct Manner {
    /// Only record and queue the change
    #[arg(long)]
    no_wait: bool,
    /// Show what would be recorded, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Makes the command safe to repeat
    #[arg(long, value_name = "ID")]
    job_id: Option<JobId>,
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::Validate { file } => {
            let spec = Spec::validate(&read_spec(&file)?).with_context(|| file.display().to_string())?;
            print_json(&json!({"OK": true, "Type": spec.r#type}))
        }
        Command::Provision { file, manner } => {
            let (workspace, spec) = (global.workspace()?, read_spec(&file)?);
            let parsed = Spec::parse(&spec).with_context(|| file.display().to_string())?;
            if manner.dry_run {
                let id = InstanceId::numbered(0);
                return print_json(
                    &json!({"ID": id, "Tags": parsed.described_tags(&id), "File": parsed.file(&id, &Tags::new())?}),
                );
            }
            manner.request(global, |id| op::Provision { workspace, spec, id }).await
        }
        Command::Label { id: instance, labels, manner } => {
            let pair = |text: &String| {
                let (key, value) =
                    text.split_once('=').with_context(|| format!("a label is given as KEY=VALUE, not {text:?}"))?;
                Ok((key.to_owned(), value.to_owned()))
            };
            let (workspace, labels) = (global.workspace()?, labels.iter().map(pair).collect::<Result<Tags>>()?);
            if manner.dry_run {
                let mut tags = existing(global, &instance).await?.tags;
                tags.extend(labels);
                check_tags(&tags)?;
                return print_json(&json!({"ID": instance, "Tags": tags}));
            }
            manner.request(global, |id| op::Label { workspace, instance, labels, id }).await
        }
        Command::Destroy { id, manner } if manner.dry_run => print_json(&existing(global, &id).await?),
        Command::Destroy { id: instance, manner } => {
            let workspace = global.workspace()?;
            manner.request(global, |id| op::DestroyInstance { workspace, instance, id }).await
        }
        Command::List { tag: tags } => {
            let workspace = global.workspace()?;
            let mut found = list(&Home::open(global).await?, &workspace, tags.first().cloned(), None).await?;
            found.retain(|instance| tags.iter().all(|tag| has_tag(&instance.tags, tag)));
            print_json(&found)
        }
        Command::Serve(options) => socket::serve(global, options).await,
    }
}

fn read_spec(file: &Path) -> Result<Value> {
    Spec::decode(&crate::terminal::read_input(file, 2 * SPEC_BYTES)?).with_context(|| file.display().to_string())
}

async fn list(
    home: &Home,
    workspace: &WorkspaceName,
    tag: Option<String>,
    id: Option<InstanceId>,
) -> Result<Vec<InstanceView>> {
    home.list(op::Instances { workspace: workspace.clone(), tag, id, after: None }, ALL, |page| page.instances).await
}

async fn existing(global: &Global, id: &InstanceId) -> Result<InstanceView> {
    let workspace = global.workspace()?;
    let found = list(&Home::open(global).await?, &workspace, None, Some(id.clone())).await?.pop();
    found.with_context(|| format!("there is no {id}; `furrow instance list -w {workspace}` shows the instances"))
}

impl Manner {
    /// Fails if its own instance does, whatever becomes of the others in the run.
    async fn request<O: Operation<Answer = JobView>>(
        self,
        global: &Global,
        command: impl FnOnce(Option<JobId>) -> O,
    ) -> Result<()> {
        let home = Home::open_to_change(global).await?;
        let job = home.call(command(self.job_id.or_else(new_job_id))).await?;
        let (id, run) = job.instance.zip(job.run).context("that job id was used for something else; choose another")?;
        print_json(&json!({ "ID": id }))?;
        if self.no_wait {
            return Ok(());
        }
        let mut follower = Follower::new(&home);
        // The run carries other people's requests too.
        follower.owns_run = false;
        let run = follower.until_rest(&run).await.map_err(|error| unsuccessful(format!("{error:#}")))?;
        match (list(&home, &run.workspace, None, Some(id.clone())).await?.pop(), run.status) {
            (Some(InstanceView { error: Some(error), .. }), _) => {
                Err(unsuccessful(format!("{id} was set aside: {error}")))
            }
            (_, Status::Planned) if let Some(denial) = crate::judgement::denial(&run) => Err(unsuccessful(denial)),
            (_, Status::Planned) => {
                note(format!("Run {0} waits for approval: furrow run approve {0}", run.id));
                Ok(())
            }
            (Some(InstanceView { progress: InstanceProgress::Applied, .. }), _)
            | (_, Status::Applied | Status::NoChanges) => Ok(()),
            _ => Err(unsuccessful(follower.ending(&run))),
        }
    }
}
