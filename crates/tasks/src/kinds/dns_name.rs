use async_trait::async_trait;
use furrow_shared::specs::task_file::Entry;
use serde_json::json;

use super::dns_zone::{domain, escaped, normal};
use super::{Cloud, Read, TaskKind};
use crate::block::{Block, expression, text};
use crate::fields::{Entries, Reference};
use crate::lookup::{Lookup, Service};
use crate::task::{Found, Result, Scene, Task, cannot_change, refuse};

pub(super) const KIND: TaskKind = TaskKind {
    name: "dns_name",
    fields: &["domain", "zone", "type", "load_balancer"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_route53_record"),
    is_tagged: false,
    attributes: &[("domain", "@.name")],
};

struct DnsName {
    domain: String,
    zone: Reference,
    r#type: String,
    balancer: Reference,
}

fn read(entry: &Entry, all: &Entries<'_>) -> Read {
    let (zone, zone_entry) = all.required(entry, "zone", "dns_zone")?;
    let (given, apex) = (domain(entry)?, domain(zone_entry)?);
    let is_whole = given == apex || given.ends_with(&format!(".{apex}"));
    let r#type = entry.text("type")?.map_or("A".to_owned(), |kind| kind.trim().to_uppercase());
    if !matches!(r#type.as_str(), "A" | "AAAA") {
        return Err(entry.error("type", "must be A or AAAA, the types that can point at a load balancer"));
    }
    let balancer = all.required(entry, "load_balancer", "load_balancer")?.0;
    Ok(Box::new(DnsName { domain: if is_whole { given } else { format!("{given}.{apex}") }, zone, r#type, balancer }))
}

#[async_trait]
impl Task for DnsName {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let Some(Found { id: zone, .. }) = scene.others.get(&self.zone.key) else { return Ok(None) };
        let (path, start) = (format!("hostedzone/{zone}/rrset"), escaped(&self.domain));
        let fields = [("name", start.as_str()), ("type", &self.r#type), ("maxitems", "1")];
        let page = scene.aws()?.ask(Service::Route53, &path, &fields).await?;
        let mut records = page.all("ResourceRecordSets/ResourceRecordSet").into_iter();
        match records.find(|record| normal(record.text("Name")) == self.domain && record.text("Type") == self.r#type) {
            Some(record) if !record.text("SetIdentifier").is_empty() => {
                refuse("the match is ambiguous: the name has a routing policy; manage its records in HCL")
            }
            found => Ok(found.map(|record| Found {
                id: format!("{zone}_{}_{}", self.domain, self.r#type),
                values: json!({"evaluates_health": record.text("AliasTarget/EvaluateTargetHealth") == "true"}),
                ..Found::default()
            })),
        }
    }

    fn check(&self, found: Option<&Found>, scene: &Scene<'_>) -> Result<()> {
        // The provider would delete the earlier record in an update, which a task never does.
        let zone = scene.others.get(&self.zone.key).map(|zone| format!("{}_", zone.id));
        let earlier = scene.recorded_id().and_then(|id| id.strip_prefix(&zone?)?.rsplit_once('_'));
        match earlier.filter(|_| found.is_none()) {
            Some((_, kind)) if kind != self.r#type => cannot_change("type", &self.r#type, kind),
            Some((domain, _)) if normal(domain) != self.domain => cannot_change("domain", &self.domain, domain),
            _ => Ok(()),
        }
    }

    fn lower(&self, found: Option<&Found>, scene: &Scene<'_>) -> Block {
        let (mut block, mut zone) = (Block::keeping(&["health_check_id"]), self.balancer.attribute("hosted_zone_id"));
        // An emulator's balancers have no zone. The provider's table has one for each region that it knows.
        if scene.ground.aws.as_ref().is_some_and(Lookup::is_redirected) {
            let label = format!("task_{}", scene.task.label);
            zone = format!("coalesce({zone}, data.aws_elb_hosted_zone_id.{label}.id)");
            block.beside.insert("data".into(), json!({"aws_elb_hosted_zone_id": {label: {}}}));
        }
        let alias = json!({
            "name": expression(self.balancer.attribute("dns_name")),
            "zone_id": expression(zone),
            "evaluate_target_health": found.is_some_and(|found| found.values["evaluates_health"] == true),
        });
        block
            .set("zone_id", expression(self.zone.attribute("id")))
            .set("name", text(&self.domain))
            .set("type", self.r#type.as_str())
            .set("alias", alias)
    }
}
