//! A balancer's health check, which the provider keeps inside the balancer's resource.

use async_trait::async_trait;
use furrow_shared::specs::task_file::Entry;
use serde_json::{Map, Value, json};

use super::{Cloud, Read, TaskKind};
use crate::block::{Block, text};
use crate::fields::{self, Entries, Reference};
use crate::lookup::Element;
use crate::task::{Found, Result, Scene, Task, refuse, required};

pub(super) const KIND: TaskKind = TaskKind {
    name: "load_balancer_health_check",
    fields: &["load_balancer", "target", "healthy_threshold", "unhealthy_threshold", "interval", "timeout"],
    read,
    cloud: Cloud::Aws,
    resource: None,
    is_tagged: false,
    attributes: &[],
};

/// Each field, what AWS calls it, the value that AWS gives a new balancer, and its bounds.
const NUMBERS: [(&str, &str, u32, [u32; 2]); 4] = [
    ("healthy_threshold", "HealthyThreshold", 10, [2, 10]),
    ("unhealthy_threshold", "UnhealthyThreshold", 2, [2, 10]),
    ("interval", "Interval", 30, [5, 300]),
    ("timeout", "Timeout", 5, [2, 60]),
];

struct HealthCheck {
    balancer: Reference,
    given: Map<String, Value>,
}

fn read(entry: &Entry, all: &Entries<'_>) -> Read {
    let (balancer, its_entry) = all.required(entry, "load_balancer", "load_balancer")?;
    if fields::is_shared(its_entry)? {
        return Err(entry.error("load_balancer", "is shared, so furrow will not change its health check"));
    }
    let is_rival = |other: &&Entry| {
        other.origin.kind == KIND.name
            && other.origin != entry.origin
            && other.text("load_balancer") == entry.text("load_balancer")
    };
    if let Some(rival) = all.0.iter().find(is_rival) {
        return Err(entry.error("load_balancer", format!("has the health check `{}` too; keep one", rival.origin.name)));
    }
    let mut given = Map::from_iter(entry.text("target")?.map(|target| ("target".to_owned(), text(target.trim()))));
    for (field, _, _, [least, most]) in NUMBERS {
        let expected = format!("a whole number from {least} to {most}");
        match entry.parsed::<u32>(field, &expected)? {
            Some(number) if !(least..=most).contains(&number) => {
                return Err(entry.error(field, format!("must be {expected}")));
            }
            number => given.extend(number.map(|number| (field.to_owned(), number.into()))),
        }
    }
    Ok(Box::new(HealthCheck { balancer, given }))
}

pub(super) fn defaults(instance_port: u16) -> Map<String, Value> {
    let numbers = NUMBERS.map(|(field, _, default, _)| (field.to_owned(), default.into()));
    numbers.into_iter().chain([("target".to_owned(), json!(format!("TCP:{instance_port}")))]).collect()
}

/// Empty when the balancer has no check.
pub(super) fn describe(balancer: &Element) -> Map<String, Value> {
    let target = balancer.text("HealthCheck/Target");
    let number = |(field, name, ..): (&str, &str, _, _)| {
        Some((field.to_owned(), balancer.text(&format!("HealthCheck/{name}")).parse::<u32>().ok()?.into()))
    };
    let values = NUMBERS.into_iter().filter_map(number).chain([("target".to_owned(), text(target))]);
    values.filter(|_| !target.is_empty()).collect()
}

impl HealthCheck {
    /// AWS takes only all five at once.
    fn whole(&self, found: Option<&Found>) -> Map<String, Value> {
        let mut check = defaults(80);
        check.extend(found.and_then(|found| found.values.as_object().cloned()).into_iter().flatten());
        check.extend(self.given.clone());
        check
    }
}

#[async_trait]
impl Task for HealthCheck {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let of = |balancer: &Found| Found { values: balancer.values["health_check"].clone(), ..Found::default() };
        Ok(scene.others.get(&self.balancer.key).map(of).filter(|check| !check.text("target").is_empty()))
    }

    fn check(&self, found: Option<&Found>, _: &Scene<'_>) -> Result<()> {
        required("target", found.is_some() || self.given.contains_key("target"))?;
        // AWS would refuse only once the balancer has been made.
        let check = self.whole(found);
        match (&check["timeout"], &check["interval"]) {
            (timeout, interval) if timeout.as_u64() < interval.as_u64() => Ok(()),
            (timeout, interval) => refuse(format!("`timeout` ({timeout}) must be less than `interval` ({interval})")),
        }
    }

    fn lower(&self, found: Option<&Found>, _: &Scene<'_>) -> Block {
        Block { host: Some(self.balancer.key.clone()), ..Block::default() }.set("health_check", self.whole(found))
    }
}
