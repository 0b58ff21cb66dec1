//! A regional Google address. The provider finds it, inside the plan, since only the provider has Google's credentials.

use async_trait::async_trait;
use furrow_shared::formats::hcl::string;
use furrow_shared::specs::task_file::Entry;
use serde_json::json;

use super::{Cloud, Read, TaskKind};
use crate::block::{Block, expression, text};
use crate::fields::Entries;
use crate::task::{Found, Result, Scene, Task, cannot_change, refuse};

pub(super) const KIND: TaskKind = TaskKind {
    name: "google_ip_address",
    fields: &["address", "project", "region"],
    read,
    cloud: Cloud::Google,
    resource: Some("google_compute_address"),
    is_tagged: false,
    attributes: &[("id", "@.id"), ("address", "@.address")],
};

struct IpAddress {
    address: Option<String>,
    project: Option<String>,
    region: Option<String>,
}

fn read(entry: &Entry, _: &Entries<'_>) -> Read {
    let name = &entry.origin.name;
    let is_part = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if !name.starts_with(|first: char| first.is_ascii_lowercase()) || !name.chars().all(is_part) {
        return Err(entry.error("name", "takes lower-case letters, digits and `-`, and starts with a letter"));
    }
    let address = entry.parsed::<std::net::IpAddr>("address", "an IP address")?.map(|address| address.to_string());
    Ok(Box::new(IpAddress { address, project: entry.text("project")?, region: entry.text("region")? }))
}

impl IpAddress {
    fn region<'a>(&'a self, scene: &'a Scene<'_>) -> Option<&'a str> {
        self.region.as_deref().or(scene.ground.google_region.as_deref())
    }
}

#[async_trait]
impl Task for IpAddress {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let recorded =
            scene.task.address().and_then(|address| scene.ground.state.attributes(&address)).zip(scene.recorded_id());
        Ok(recorded.map(|(values, id)| Found { id: id.to_owned(), values: values.clone(), ..Found::default() }))
    }

    fn check(&self, found: Option<&Found>, scene: &Scene<'_>) -> Result<()> {
        if self.region(scene).is_none() {
            return refuse("Field is required: region, because neither the google provider nor GOOGLE_REGION sets one");
        }
        let Some(found) = found else { return Ok(()) };
        [("address", self.address.as_deref()), ("project", self.project.as_deref()), ("region", self.region(scene))]
            .into_iter()
            .filter_map(|(field, expected)| Some((field, expected?)))
            .filter(|(field, expected)| found.text(field) != *expected)
            .try_for_each(|(field, expected)| cannot_change(field, expected, found.text(field)))
    }

    fn lower(&self, _: Option<&Found>, scene: &Scene<'_>) -> Block {
        let (name, label, region) = (scene.name(), &scene.task.label, self.region(scene));
        let place = json!({"project": self.project.as_deref().map(text), "region": region.map(text)});
        // Google can change nothing of an address but its labels.
        let mut block = Block::keeping(&[
            "address",
            "address_type",
            "description",
            "ip_version",
            "ipv6_endpoint_type",
            "labels",
            "network",
            "network_tier",
            "prefix_length",
            "purpose",
            "subnetwork",
        ])
        .set("name", name)
        .set("address", self.address.clone())
        .set("project", place["project"].clone())
        .set("region", place["region"].clone());
        let Some(region) = region.filter(|_| !scene.ground.is_destroying) else { return block };

        let mut search = place;
        search["filter"] = format!("name = \"{name}\"").into();
        block.beside.insert("data".into(), json!({"google_compute_addresses": { format!("task_{label}"): search }}));
        let existing = format!(
            "[for each in data.google_compute_addresses.task_{label}.addresses : each.address if each.name == \"{name}\"]"
        );
        let id = Vec::from_iter(self.project.as_deref().into_iter().chain([region, name])).join("/");
        let import =
            json!({"for_each": expression(format!("toset({existing})")), "to": scene.task.address(), "id": text(&id)});
        block.beside.insert("import".into(), json!([import]));
        match &self.address {
            Some(address) => {
                block.fix("address", format!("length(setsubtract({existing}, [{}])) == 0", string(address)), "another")
            }
            None => block,
        }
    }
}
