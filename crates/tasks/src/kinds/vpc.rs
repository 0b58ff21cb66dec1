use async_trait::async_trait;
use furrow_shared::specs::task_file::Entry;
use serde_json::json;

use super::ec2::Listing;
use super::{Cloud, Read, TaskKind};
use crate::block::{Block, expression};
use crate::fields::{self, Entries, Given};
use crate::lookup::Service;
use crate::task::{Found, Result, Scene, Task, cannot_change, required, verify};

pub(super) const KIND: TaskKind = TaskKind {
    name: "vpc",
    fields: &["id", "cidr", "enable_dns_support", "enable_dns_hostnames", "shared"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_vpc"),
    is_tagged: true,
    attributes: &[("id", "@.id"), ("cidr", "@.cidr_block")],
};

const LISTING: Listing = Listing {
    action: "DescribeVpcs",
    items: "vpcSet/item",
    id_filter: "vpc-id",
    values: |item| json!({"id": item.text("vpcId"), "cidr": item.text("cidrBlock")}),
};

/// Each field, and what EC2 calls it.
const DNS: [(&str, &str); 2] =
    [("enable_dns_support", "enableDnsSupport"), ("enable_dns_hostnames", "enableDnsHostnames")];

struct Vpc {
    id: Option<String>,
    cidr: Option<Given>,
    dns: [Option<bool>; 2],
}

fn read(entry: &Entry, _: &Entries<'_>) -> Read {
    let cidr = Given::read(entry, "cidr")?;
    if matches!(cidr, Some(Given::Hcl(_))) && fields::is_shared(entry)? {
        return Err(entry.error("cidr", "of a shared VPC is verified before the plan, so give it as plain text"));
    }
    Ok(Box::new(Vpc { id: fields::id(entry)?, cidr, dns: [entry.flag(DNS[0].0)?, entry.flag(DNS[1].0)?] }))
}

#[async_trait]
impl Task for Vpc {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let Some(mut found) = LISTING.find(scene, self.id.as_deref()).await? else { return Ok(None) };
        // Those of an owned one are the engine's to compare.
        for (field, attribute) in DNS.into_iter().filter(|_| scene.is_shared()) {
            let fields = [("VpcId", found.id.as_str()), ("Attribute", attribute)];
            let answer = scene.aws()?.ask(Service::Ec2, "DescribeVpcAttribute", &fields).await?;
            found.values[field] = answer.text(&format!("{attribute}/value")).trim().eq_ignore_ascii_case("true").into();
        }
        Ok(Some(found))
    }

    fn check(&self, found: Option<&Found>, scene: &Scene<'_>) -> Result<()> {
        let Some(found) = found else { return required("cidr", self.cidr.is_some()) };
        if let Some(cidr) = self.cidr.as_ref().and_then(Given::text).filter(|cidr| *cidr != found.text("cidr")) {
            return cannot_change("cidr", cidr, found.text("cidr"));
        }
        let mut shared = DNS.into_iter().zip(self.dns).filter(|_| scene.is_shared());
        shared.try_for_each(|((field, _), expected)| verify(field, expected, found.values[field] == true))
    }

    fn lower(&self, _: Option<&Found>, _: &Scene<'_>) -> Block {
        Block::keeping(&[
            "instance_tenancy",
            "assign_generated_ipv6_cidr_block",
            "ipv4_ipam_pool_id",
            "ipv4_netmask_length",
            "ipv6_ipam_pool_id",
            "ipv6_netmask_length",
        ])
        .set_or_keep("cidr_block", self.cidr.as_ref().map(|cidr| expression(cidr.hcl())))
        .set_or_keep(DNS[0].0, self.dns[0])
        .set_or_keep(DNS[1].0, self.dns[1])
    }
}
