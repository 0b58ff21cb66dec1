//! Finds and checks each task in turn, and decides whose each object is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use furrow_store::StoreError;

use crate::task::{Fault, Found, Result, Scene, WORKSPACE_TAG, refuse};
use crate::{Error, Ground, Lowered, Tasks};

impl Tasks {
    /// Looks nothing up. That serves `init`, and commands that only edit the state.
    pub fn outline(&self, ground: &Ground<'_>) -> Lowered {
        self.lower(ground, &BTreeMap::new(), Mutex::default())
    }

    /// `forgotten` are the addresses that this plan takes out of the state, whose objects are free to be adopted.
    pub async fn survey(&self, ground: &Ground<'_>, forgotten: &BTreeSet<String>) -> Result<Lowered, Error> {
        let (mut others, notes) = (BTreeMap::new(), Mutex::default());
        for task in &self.0 {
            let scene = Scene { ground, task, others: &others, notes: &notes };
            let found = self.examine(&scene, forgotten).await.map_err(|fault| match fault {
                Fault::Lookup(StoreError::Unavailable { action, cause }) => {
                    Error::Lookup(StoreError::Unavailable { action, cause: task.origin.error(cause).to_string() })
                }
                Fault::Lookup(other) => task.origin.error(other).into(),
                Fault::Refused(cause) => task.origin.error(cause).into(),
            })?;
            others.extend(found.map(|found| (task.key(), found)));
        }
        Ok(self.lower(ground, &others, notes))
    }

    async fn examine(&self, scene: &Scene<'_>, forgotten: &BTreeSet<String>) -> Result<Option<Found>> {
        let task = &scene.task.task;
        let found = match task.find(scene).await {
            // The state says what a destroy deletes.
            Err(Fault::Refused(_)) if scene.ground.is_destroying => return Ok(None),
            found if scene.ground.is_destroying => return found,
            found => found?,
        };
        match (&found, scene.task.address()) {
            (None, _) if scene.is_shared() => {
                return refuse("it is shared, and was not found; check its name or `id`, and the account and region");
            }
            (Some(found), Some(address)) => self.require_ours(found, &address, scene, forgotten)?,
            _ => {}
        }
        task.check(found.as_ref(), scene).map(|()| found)
    }

    fn require_ours(
        &self,
        found: &Found,
        address: &str,
        scene: &Scene<'_>,
        forgotten: &BTreeSet<String>,
    ) -> Result<()> {
        let (id, workspace, kind) = (&found.id, scene.ground.workspace, scene.task.kind);
        if found.tags.get(WORKSPACE_TAG).is_some_and(|owner| owner != workspace) {
            return refuse(format!(
                "{id} belongs to another workspace, which its tag {WORKSPACE_TAG} names; set `shared: true` to use it, or remove the tag once that workspace has let it go"
            ));
        }
        // The engine ignores an import at an address that the state has, and would make a second object.
        if let Some(recorded) = scene.recorded_id().filter(|recorded| recorded != id) {
            return refuse(format!(
                "it now describes {id}, and the state has {recorded} for it; forget that one with `furrow state rm -w {workspace} {address}`"
            ));
        }
        let mut managed = scene.ground.state.objects.iter().filter(|object| {
            let is_same = Some(object.r#type.as_str()) == kind.resource && object.id.as_ref() == Some(id);
            is_same && object.address != address && !forgotten.contains(&object.address)
        });
        let mut twins = self.0.iter().filter(|other| {
            other.kind.name == kind.name && scene.others.get(&other.key()).is_some_and(|theirs| theirs.id == *id)
        });
        match managed.next().map(|object| object.address.clone()).or_else(|| twins.find_map(|twin| twin.address())) {
            Some(other) => refuse(format!("{id} is managed as {other} already; refer to that, or set `shared: true`")),
            None => Ok(()),
        }
    }
}
