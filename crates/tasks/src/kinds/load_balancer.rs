//! A classic load balancer.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use async_trait::async_trait;
use furrow_shared::formats::document::{Node, Value as Yaml};
use furrow_shared::specs::task_file::{Entry, TaskError};
use serde_json::{Map, Value, json};

use super::{Cloud, Read, TaskKind, load_balancer_health_check as health_check};
use crate::block::{Block, expression, text};
use crate::fields::{self, Entries, Ids};
use crate::lookup::{Element, Service};
use crate::task::{Found, Result, Scene, Task, at_most_one, cannot_change, refuse, required, verify};

pub(super) const KIND: TaskKind = TaskKind {
    name: "load_balancer",
    fields: &["id", "subnets", "security_groups", "listeners", "shared"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_elb"),
    is_tagged: true,
    attributes: &[("id", "@.id"), ("dns_name", "@.dns_name"), ("hosted_zone_id", "@.zone_id")],
};

/// The instances' port for each of the balancer's.
type Listeners = BTreeMap<u16, u16>;

struct LoadBalancer {
    /// Its name at AWS.
    id: String,
    subnets: Option<Ids>,
    groups: Option<Ids>,
    listeners: Option<Listeners>,
}

fn read(entry: &Entry, _: &Entries<'_>) -> Read {
    let ids = |field| match Ids::read(entry, field)? {
        Some(ids) if ids.listing().is_none() && fields::is_shared(entry)? => {
            Err(entry.error(field, "of a shared balancer are verified before the plan, so give them as plain text"))
        }
        ids => Ok(ids),
    };
    Ok(Box::new(LoadBalancer {
        id: fields::id(entry)?.unwrap_or_else(|| entry.origin.name.clone()),
        subnets: ids("subnets")?,
        groups: ids("security_groups")?,
        listeners: entry.node("listeners").map(|node| read_listeners(entry, node)).transpose()?,
    }))
}

fn read_listeners(entry: &Entry, node: &Node) -> Result<Listeners, TaskError> {
    let port = |text: &str| text.trim().parse::<NonZeroU16>().ok().map(u16::from);
    let listener = |(outer, inner): &(String, Node)| {
        let inner = match &inner.value {
            Yaml::Map(pairs)
                if let [(key, inner)] = &pairs[..]
                    && key == "instance_port" =>
            {
                inner
            }
            _ => inner,
        };
        port(outer).zip(port(inner.text()?))
    };
    let listeners = node.entries("").ok().and_then(|pairs| pairs.iter().map(listener).collect());
    listeners.ok_or_else(|| entry.error("listeners", "must map ports to the instances' ports, such as `{443: 8443}`"))
}

fn describe(balancer: &Element) -> Value {
    let listener = |listener: &Element| {
        let certificate = Some(listener.text("SSLCertificateId")).filter(|id| id.starts_with("arn:"));
        let port = |name| listener.text(name).parse::<u16>().unwrap_or_default();
        let protocol = |name| Some(listener.text(name)).filter(|text| !text.is_empty()).unwrap_or("tcp").to_lowercase();
        let value = json!({
            "lb_port": port("LoadBalancerPort"),
            "lb_protocol": protocol("Protocol"),
            "instance_port": port("InstancePort"),
            "instance_protocol": protocol("InstanceProtocol"),
            "ssl_certificate_id": certificate.map(text),
        });
        (port("LoadBalancerPort").to_string(), value)
    };
    json!({
        "id": balancer.text("LoadBalancerName"),
        "dns_name": balancer.text("DNSName"),
        "hosted_zone_id": balancer.text("CanonicalHostedZoneNameID"),
        "subnets": balancer.texts("Subnets/member"),
        "security_groups": balancer.texts("SecurityGroups/member"),
        "listeners": Map::from_iter(balancer.all("ListenerDescriptions/member/Listener").into_iter().map(listener)),
        "health_check": health_check::describe(balancer),
    })
}

fn actual_ids(found: &Found, field: &str) -> Ids {
    Ids::of(found.values[field].as_array().into_iter().flatten().filter_map(Value::as_str))
}

fn actual_listeners(found: &Found) -> Listeners {
    let port = |value: &Value| u16::try_from(value.as_u64()?).ok();
    let listeners = found.values["listeners"].as_object().into_iter().flat_map(Map::values);
    listeners.filter_map(|listener| port(&listener["lb_port"]).zip(port(&listener["instance_port"]))).collect()
}

#[async_trait]
impl Task for LoadBalancer {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let (aws, name) = (scene.aws()?, [("LoadBalancerNames.member.1", self.id.as_str())]);
        let ask = async |action| aws.ask_unless("LoadBalancerNotFound", Service::Elb, action, &name).await;
        let Some(answer) = ask("DescribeLoadBalancers").await? else { return Ok(None) };
        let tags = ask("DescribeTags").await?.unwrap_or_default();
        let tags = tags.all("DescribeTagsResult/TagDescriptions/member/Tags/member");
        let found = |balancer: &Element| Found {
            id: balancer.text("LoadBalancerName").to_owned(),
            arn: Some(aws.arn(Service::Elb, &format!("loadbalancer/{}", self.id))),
            tags: tags.iter().map(|tag| (tag.text("Key").to_owned(), tag.text("Value").to_owned())).collect(),
            values: describe(balancer),
        };
        let balancers = answer.all("DescribeLoadBalancersResult/LoadBalancerDescriptions/member");
        at_most_one(balancers.into_iter().map(found).collect(), "give its `id`")
    }

    fn check(&self, found: Option<&Found>, scene: &Scene<'_>) -> Result<()> {
        let emptiness = [
            ("security_groups", self.groups.as_ref().map(Ids::is_empty)),
            ("subnets", self.subnets.as_ref().map(Ids::is_empty)),
            ("listeners", self.listeners.as_ref().map(Listeners::is_empty)),
        ];
        let Some(found) = found else {
            return emptiness.into_iter().try_for_each(|(field, is_empty)| required(field, is_empty == Some(false)));
        };
        let listings = |field, ids: &Option<Ids>| {
            (ids.as_ref().and_then(Ids::listing), actual_ids(found, field).listing().unwrap_or_default())
        };
        if let (Some(expected), actual) = listings("subnets", &self.subnets)
            && expected != actual
        {
            return cannot_change("subnets", expected, actual);
        }
        if scene.is_shared() {
            let (expected, actual) = listings("security_groups", &self.groups);
            verify("security_groups", expected, actual)?;
            let show = |listeners: &Listeners| format!("{listeners:?}");
            return verify("listeners", self.listeners.as_ref().map(show), show(&actual_listeners(found)));
        }
        match emptiness.into_iter().find(|(_, is_empty)| *is_empty == Some(true)) {
            Some((field, _)) => {
                refuse(format!("`{field}` cannot be emptied; leave it out to keep what the object has"))
            }
            None => Ok(()),
        }
    }

    fn lower(&self, found: Option<&Found>, _: &Scene<'_>) -> Block {
        let mut block = Block::keeping(&[
            "access_logs",
            "connection_draining",
            "connection_draining_timeout",
            "cross_zone_load_balancing",
            "desync_mitigation_mode",
            "health_check",
            "idle_timeout",
        ])
        .set("name", text(&self.id))
        .set_or_keep("subnets", self.subnets.as_ref().map(|ids| expression(ids.hcl())))
        .set_or_keep("security_groups", self.groups.as_ref().map(|ids| expression(ids.hcl())));
        if let Some((found, subnets)) = found.zip(self.subnets.as_ref().filter(|ids| ids.listing().is_none())) {
            let actual = actual_ids(found, "subnets");
            let condition = format!("{} == {}", subnets.hcl(), actual.hcl());
            block = block.fix("subnets", condition, &actual.listing().unwrap_or_default());
        }
        // The provider wants a listener even where they are all kept.
        let listeners = self.listeners.clone().filter(|listeners| !listeners.is_empty());
        block.kept.extend(listeners.is_none().then(|| "listener".to_owned()));
        let listeners = listeners.unwrap_or_else(|| [(80, 80)].into());
        let listener = |(&port, &instance_port): (&u16, &u16)| {
            // A task names no protocol, so a listener that exists keeps its own, and its certificate.
            let actual = found.and_then(|found| found.values["listeners"].get(port.to_string())).cloned();
            let mut listener =
                actual.unwrap_or_else(|| json!({"lb_port": port, "lb_protocol": "tcp", "instance_protocol": "tcp"}));
            listener["instance_port"] = instance_port.into();
            listener
        };
        let first_check = health_check::defaults(listeners.values().next().copied().unwrap_or(80));
        block.set("listener", Vec::from_iter(listeners.iter().map(listener))).set("health_check", first_check)
    }
}
