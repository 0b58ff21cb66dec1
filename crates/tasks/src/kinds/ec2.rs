//! Finds a VPC or a gateway, whose name is only a tag that many may have.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::lookup::{Element, Service};
use crate::task::{Found, Result, Scene, WORKSPACE_TAG, at_most_one, refuse};

pub(super) struct Listing {
    pub action: &'static str,
    pub items: &'static str,
    pub id_filter: &'static str,
    /// Gives an object with an `id`.
    pub values: fn(&Element) -> Value,
}

pub(super) fn tags(item: &Element) -> BTreeMap<String, String> {
    item.all("tagSet/item").iter().map(|tag| (tag.text("key").to_owned(), tag.text("value").to_owned())).collect()
}

impl Listing {
    pub async fn matching(&self, scene: &Scene<'_>, filter: &str, value: &str) -> Result<Vec<Found>> {
        // `*` and `?` match more than was meant, which the callers narrow. A backslash would match less.
        let fields = [("Filter.1.Name", filter), ("Filter.1.Value.1", &value.replace('\\', "?"))];
        let answer = scene.aws()?.ask(Service::Ec2, self.action, &fields).await?;
        let found = |item: &Element| {
            let values = (self.values)(item);
            Found { id: values["id"].as_str().unwrap_or_default().to_owned(), arn: None, tags: tags(item), values }
        };
        Ok(answer.all(self.items).into_iter().map(found).collect())
    }

    async fn by_id(&self, scene: &Scene<'_>, id: &str) -> Result<Option<Found>> {
        Ok(self.matching(scene, self.id_filter, id).await?.into_iter().find(|found| found.id == id))
    }

    pub async fn find(&self, scene: &Scene<'_>, id: Option<&str>) -> Result<Option<Found>> {
        if let Some(id) = id {
            return match self.by_id(scene, id).await? {
                None => refuse(format!("{id} was not found; check `id`, and the account and region")),
                found => Ok(found),
            };
        }
        // Its tags may have been changed from outside.
        if let Some(recorded) = scene.recorded_id()
            && let found @ Some(_) = self.by_id(scene, recorded).await?
        {
            return Ok(found);
        }
        let mut named = self.matching(scene, "tag:Name", scene.name()).await?;
        named.retain(|found| found.tags.get("Name").is_some_and(|name| name == scene.name()));
        let owned_by = |owner: Option<&str>| {
            let owned = named.iter().filter(|found| found.tags.get(WORKSPACE_TAG).map(String::as_str) == owner);
            Vec::from_iter(owned.cloned())
        };
        let (ours, nobodys) = (owned_by(Some(scene.ground.workspace)), owned_by(None));
        let matches = match nobodys.first() {
            _ if scene.is_shared() => named,
            Some(_) if ours.is_empty() && scene.ground.import_existing => nobodys,
            Some(Found { id, .. }) if ours.is_empty() => {
                scene.note(format!("{id} has this name too; to adopt it, give its `id` or set `import_existing`"));
                ours
            }
            _ => ours,
        };
        at_most_one(matches, "give the `id` of the one that you mean")
    }
}
