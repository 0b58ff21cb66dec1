use async_trait::async_trait;
use furrow_shared::specs::task_file::{Entry, TaskError};
use serde_json::json;

use super::{Cloud, Read, TaskKind};
use crate::block::{Block, text};
use crate::fields::{self, Entries};
use crate::lookup::{Element, Service};
use crate::task::{Found, Result, Scene, Task, at_most_one, cannot_change, refuse};

pub(super) const KIND: TaskKind = TaskKind {
    name: "dns_zone",
    fields: &["id", "domain", "shared"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_route53_zone"),
    is_tagged: false,
    attributes: &[("id", "@.zone_id"), ("domain", "@.name")],
};

struct DnsZone {
    id: Option<String>,
    domain: String,
}

fn read(entry: &Entry, _: &Entries<'_>) -> Read {
    let id = fields::id(entry)?.map(|id| bare_id(&id).to_owned());
    if id.as_ref().is_some_and(|id| !id.chars().all(|c| c.is_ascii_alphanumeric())) {
        return Err(entry.error("id", "must be a hosted zone's id, such as Z0123456789ABC"));
    }
    Ok(Box::new(DnsZone { id, domain: domain(entry)? }))
}

/// The `domain` of a zone or a name, which is the task's own name unless it is given.
pub(super) fn domain(entry: &Entry) -> Result<String, TaskError> {
    let domain = normal(&entry.text("domain")?.unwrap_or_else(|| entry.origin.name.clone()));
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_*/".contains(c));
    match domain.split('.').all(is_label) {
        true => Ok(domain),
        false => Err(entry.origin.error(format!("{domain:?} is no DNS name; give one in ASCII or Punycode"))),
    }
}

/// In lower case, with no last dot, and without Route 53's octal escapes.
pub(super) fn normal(domain: &str) -> String {
    domain.trim().trim_end_matches('.').to_lowercase().replace(r"\052", "*").replace(r"\057", "/")
}

/// The spelling that Route 53 sorts by.
pub(super) fn escaped(domain: &str) -> String {
    format!("{}.", domain.replace('*', r"\052").replace('/', r"\057"))
}

fn bare_id(id: &str) -> &str {
    id.trim_start_matches("/hostedzone/")
}

fn found(zone: &Element) -> Found {
    let id = bare_id(zone.text("Id"));
    Found { id: id.to_owned(), values: json!({"id": id, "domain": normal(zone.text("Name"))}), ..Found::default() }
}

async fn by_id(scene: &Scene<'_>, id: &str) -> Result<Option<Found>> {
    let answer =
        scene.aws()?.ask_unless("NoSuchHostedZone", Service::Route53, &format!("hostedzone/{id}"), &[]).await?;
    Ok(answer.iter().flat_map(|answer| answer.all("HostedZone")).map(found).next())
}

#[async_trait]
impl Task for DnsZone {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        if let Some(id) = self.id.as_deref().or(scene.recorded_id()) {
            match by_id(scene, id).await? {
                None if self.id.is_some() => return refuse(format!("{id} was not found; check `id` and the account")),
                None => {}
                found => return Ok(found),
            }
        }
        let (start, mut next, mut zones) = (escaped(&self.domain), String::new(), Vec::new());
        loop {
            let fields = [("dnsname", start.as_str()), ("hostedzoneid", &next)];
            let fields = &fields[..if next.is_empty() { 1 } else { 2 }];
            let page = scene.aws()?.ask(Service::Route53, "hostedzonesbyname", fields).await?;
            let listed = page.all("HostedZones/HostedZone").into_iter().map(found);
            zones.extend(listed.filter(|zone| zone.text("domain") == self.domain));
            if page.text("IsTruncated") != "true" || normal(page.text("NextDNSName")) != self.domain {
                return at_most_one(zones, "give the `id` of the one that you mean");
            }
            next = page.text("NextHostedZoneId").to_owned();
        }
    }

    fn check(&self, found: Option<&Found>, _: &Scene<'_>) -> Result<()> {
        match found.map(|found| found.text("domain")) {
            Some(actual) if actual != self.domain => cannot_change("domain", &self.domain, actual),
            _ => Ok(()),
        }
    }

    fn lower(&self, _: Option<&Found>, _: &Scene<'_>) -> Block {
        Block::keeping(&["comment", "vpc", "tags", "delegation_set_id", "force_destroy"])
            .set("name", text(&self.domain))
    }
}
