//! Puts a source's tasks beside its HCL: an outline before `init`, and what was found before the plan.

mod clouds;
mod guards;
mod material;

use std::collections::BTreeSet;

use furrow_shared::Timestamp;
use furrow_shared::engine::Capability;
use furrow_shared::model::Release;
use furrow_shared::specs::declarations::{self, Declaration};
use furrow_shared::specs::task_file::{Origin, is_task_file};
use furrow_tasks::{Ground, Lowered, Recorded, Tasks};
use tokio::task::block_in_place;

use crate::{Initialised, JobError, Result, Workbench};

pub(crate) struct Source {
    tasks: Tasks,
    /// What the HCL of the root module says.
    declarations: Vec<Declaration>,
}

/// What a plan must know of its tasks.
#[derive(Default)]
pub struct Survey {
    /// The digest of the addresses that are tasks' until the plan has been applied.
    pub addresses: Option<String>,
    /// Secrets and keypairs that the apply will make.
    due: Vec<String>,
    /// Addresses that are no task's any more, and whose objects must stay.
    forgotten: BTreeSet<String>,
    /// What may be replaced: objects whose creation failed, and those that the run names.
    replaceable: Vec<String>,
}

impl Source {
    fn hcl_addresses(&self) -> BTreeSet<String> {
        let address = |declaration: &Declaration| match declaration {
            Declaration::Address(address) => Some(address.clone()),
            _ => None,
        };
        self.declarations.iter().filter_map(address).collect()
    }
}

impl Workbench<'_> {
    /// Gives `init` the providers that tasks need, and the HCL something to refer to.
    pub(crate) async fn outline_tasks(&self) -> Result<Option<Source>> {
        let directory = &self.engine.directory;
        let files = directory.files(is_task_file)?;
        if files.is_empty() && self.session.lease.workspace.tasks.is_none() {
            return Ok(None);
        }
        let hcl = directory.files(declarations::is_configuration_file)?;
        let mut source =
            Source { tasks: Tasks::default(), declarations: block_in_place(|| declarations::read_all(&hcl)) };
        source.tasks = Tasks::read(&files, &source.hcl_addresses()).map_err(JobError::failed)?;
        let outline = source.tasks.outline(&self.bare_ground().await?);
        if let Some((name, _)) = hcl.iter().find(|(name, _)| name.starts_with("task.") && name.ends_with(".tf.json")) {
            return Err(JobError::failed(format!(
                "the source has a file `{name}`, and such names are for tasks; rename it"
            )));
        }
        self.write_lowered(&outline).await.map(|()| Some(source))
    }

    async fn bare_ground(&self) -> Result<Ground<'_>> {
        let lease = &self.session.lease;
        Ok(Ground {
            workspace: lease.workspace.name.as_str(),
            import_existing: false,
            is_destroying: lease.run.options.destroys(lease.run.mode),
            aws: None,
            google_region: None,
            state: Recorded::default(),
            vault: &self.session.secrets().await?.vault,
            now: Timestamp::now(),
        })
    }

    async fn write_lowered(&self, lowered: &Lowered) -> Result<()> {
        let folder = self.engine.directory.configuration();
        lowered.files.iter().try_for_each(|(name, text)| fs_err::write(folder.join(name), text))?;
        self.write_needs(&lowered.needs, &self.session.secrets().await?.vault)
    }
}

impl Initialised<'_> {
    /// Finds and checks each task, and writes what the plan is to do about it.
    pub async fn survey_tasks(&self, release: Option<&Release>) -> Result<Survey> {
        let Some(source @ Source { tasks, .. }) = &self.tasks else { return Ok(Survey::default()) };
        let lease = &self.session.lease;
        let ground = Ground {
            import_existing: release.is_some_and(|release| release.contents.import_existing),
            aws: if tasks.use_aws() { Some(self.connect_to_aws(source).await?) } else { None },
            google_region: if tasks.use_google() { self.google_region(source).await? } else { None },
            state: self.readable_state().await?.as_deref().map(Recorded::parse).transpose()?.unwrap_or_default(),
            ..self.bare_ground().await?
        };
        let (current, taken) = (tasks.addresses(), source.hcl_addresses());
        let mut forgotten = lease.task_addresses().await?;
        forgotten.retain(|old| !current.contains(old) && !taken.contains(old) && ground.state.object(old).is_some());

        let mut lowered = tasks.survey(&ground, &forgotten).await?;
        for (origin, r#type, id) in &lowered.adopted {
            self.require_unmanaged(origin, r#type, id).await?;
        }
        if let Some(first) = forgotten.first() {
            let engine = self.engine.binary.identity.release();
            let what = format!("{first} is no task any more. Unless `furrow state rm` forgets it first, doing so");
            engine.require(Capability::RemovedBlocks, &what)?;
            lowered.files.push(furrow_tasks::forgetting(&forgotten, &engine));
        }
        lowered.notes.iter().for_each(|note| self.session.say(note));
        self.write_lowered(&lowered).await?;
        let tainted = ground.state.objects.iter().filter(|object| object.tainted).map(|object| object.address.clone());
        Ok(Survey {
            addresses: lease.store_task_addresses(&(&current | &forgotten)).await?,
            due: lowered.needs.iter().filter(|need| need.is_due()).map(|need| need.address.clone()).collect(),
            replaceable: tainted.chain(lease.run.options.replace.iter().cloned()).collect(),
            forgotten,
        })
    }

    /// Zones and profiles carry no tag of furrow's, and nor does what another workspace's HCL made.
    async fn require_unmanaged(&self, origin: &Origin, r#type: &str, id: &str) -> Result<()> {
        // Which one is not said, because whoever reads this may have no right to know.
        match self.session.lease.port.is_managed_elsewhere(r#type, id).await? {
            true => Err(JobError::failed(origin.error(format!(
                "{id} belongs to another workspace, which `furrow describe --id {id}` names; set `shared: true` to use it, or take it out of that workspace first"
            )))),
            false => Ok(()),
        }
    }
}
