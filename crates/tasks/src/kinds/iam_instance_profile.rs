use async_trait::async_trait;
use serde_json::json;

use super::{Cloud, TaskKind};
use crate::block::{Block, text};
use crate::lookup::Service;
use crate::task::{Found, Result, Scene, Task, cannot_change};

pub(super) const KIND: TaskKind = TaskKind {
    name: "iam_instance_profile",
    fields: &["id", "shared"],
    read: |entry, _| Ok(Box::new(InstanceProfile { id: crate::fields::id(entry)? })),
    cloud: Cloud::Aws,
    resource: Some("aws_iam_instance_profile"),
    is_tagged: false,
    attributes: &[("id", "@.unique_id"), ("name", "@.name"), ("arn", "@.arn")],
};

struct InstanceProfile {
    /// IAM's unique id, which tells a profile from a later one of the same name.
    id: Option<String>,
}

#[async_trait]
impl Task for InstanceProfile {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let name = [("InstanceProfileName", scene.name())];
        let answer = scene.aws()?.ask_unless("NoSuchEntity", Service::Iam, "GetInstanceProfile", &name).await?;
        let profile = answer.iter().flat_map(|answer| answer.all("GetInstanceProfileResult/InstanceProfile")).next();
        Ok(profile.map(|profile| {
            let (name, arn) = (profile.text("InstanceProfileName"), profile.text("Arn"));
            let values = json!({"id": profile.text("InstanceProfileId"), "name": name, "arn": arn});
            Found { id: name.to_owned(), arn: Some(arn.to_owned()), values, ..Found::default() }
        }))
    }

    fn check(&self, found: Option<&Found>, _: &Scene<'_>) -> Result<()> {
        let actual = found.map_or("none, since it was not found", |found| found.text("id"));
        match &self.id {
            Some(id) if id != actual => cannot_change("id", id, actual),
            _ => Ok(()),
        }
    }

    fn lower(&self, found: Option<&Found>, scene: &Scene<'_>) -> Block {
        // IAM finds a name in any letter case, and the provider would replace a profile over that.
        let name = found.map_or(scene.name(), |found| &found.id);
        Block::keeping(&["path", "role", "tags"]).set("name", text(name))
    }
}
