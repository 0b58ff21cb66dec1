use furrow_shared::model::is_name;
use furrow_shared::specs::task_file::{Entry, TaskError};

use super::{Cloud, TaskKind};
use crate::Need;
use crate::block::Block;
use crate::task::{Found, Scene, Task};

pub(super) const KIND: TaskKind = TaskKind {
    name: "secret",
    fields: &[],
    read: |entry, _| require_storable_name(entry).map(|()| Box::new(Secret) as _),
    cloud: Cloud::None,
    resource: Some("terraform_data"),
    is_tagged: false,
    attributes: &[("value", r#"sensitive(file("${try(@.output.folder, "%")}/value"))"#)],
};

struct Secret;

pub(super) fn require_storable_name(entry: &Entry) -> Result<(), TaskError> {
    match is_name(&entry.origin.name) {
        true => Ok(()),
        false => Err(entry.error("name", "takes at most 64 letters, digits, `_` and `-`")),
    }
}

impl Task for Secret {
    fn lower(&self, _: Option<&Found>, scene: &Scene<'_>) -> Block {
        let is_new = scene.ground.vault.current(&scene.task.key()).is_none();
        Need::block(scene, None, is_new.then_some("there is none yet"))
    }
}
