use async_trait::async_trait;
use furrow_shared::formats::hcl::string;
use furrow_shared::specs::task_file::Entry;
use serde_json::json;

use super::ec2::Listing;
use super::{Cloud, Read, TaskKind};
use crate::block::{Block, expression};
use crate::fields::{self, Entries, Given, Reference};
use crate::task::{Found, Result, Scene, Task, at_most_one, cannot_change, refuse, required};

pub(super) const KIND: TaskKind = TaskKind {
    name: "internet_gateway",
    fields: &["id", "vpc", "shared"],
    read,
    cloud: Cloud::Aws,
    resource: Some("aws_internet_gateway"),
    is_tagged: true,
    attributes: &[("id", "@.id")],
};

const LISTING: Listing = Listing {
    action: "DescribeInternetGateways",
    items: "internetGatewaySet/item",
    id_filter: "internet-gateway-id",
    values: |item| json!({"id": item.text("internetGatewayId"), "vpc": item.text("attachmentSet/item/vpcId")}),
};

struct InternetGateway {
    id: Option<String>,
    vpc: Option<Vpc>,
}

enum Vpc {
    Task(Reference),
    Hcl(String),
}

fn read(entry: &Entry, all: &Entries<'_>) -> Read {
    let vpc = match Given::read(entry, "vpc")? {
        Some(Given::Text(name)) => Some(Vpc::Task(all.resolve(entry, "vpc", "vpc", &name)?.0)),
        Some(Given::Hcl(_)) if fields::is_shared(entry)? => {
            return Err(entry.error("vpc", "of a shared gateway is needed before the plan, so name a vpc task"));
        }
        Some(Given::Hcl(hcl)) => Some(Vpc::Hcl(hcl)),
        None => None,
    };
    let id = fields::id(entry)?;
    if id.is_none() && fields::is_shared(entry)? {
        entry.required("vpc", vpc.as_ref())?;
    }
    Ok(Box::new(InternetGateway { id, vpc }))
}

impl InternetGateway {
    /// The id of the task's VPC, if that is a task and exists.
    fn vpc_id<'a>(&self, scene: &'a Scene<'_>) -> Option<&'a str> {
        let Some(Vpc::Task(vpc)) = &self.vpc else { return None };
        scene.others.get(&vpc.key).map(|found| found.id.as_str())
    }

    async fn attached(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        let Some(vpc) = self.vpc_id(scene) else { return Ok(None) };
        at_most_one(LISTING.matching(scene, "attachment.vpc-id", vpc).await?, "give the `id` of the one that you mean")
    }
}

#[async_trait]
impl Task for InternetGateway {
    async fn find(&self, scene: &Scene<'_>) -> Result<Option<Found>> {
        if scene.is_shared() && self.id.is_none() {
            return self.attached(scene).await;
        }
        let found = LISTING.find(scene, self.id.as_deref()).await?;
        // A VPC takes one gateway, so the apply would fail and leave an unattached one behind.
        if found.as_ref().is_none_or(|found| found.text("vpc").is_empty())
            && let Some(Found { id, .. }) = self.attached(scene).await?
        {
            return refuse(format!("its VPC has the gateway {id} already; adopt it with `id`, or set `shared: true`"));
        }
        Ok(found)
    }

    fn check(&self, found: Option<&Found>, scene: &Scene<'_>) -> Result<()> {
        let Some(actual) = found.map(|found| found.text("vpc")) else { return required("vpc", self.vpc.is_some()) };
        let can_attach = actual.is_empty() && !scene.is_shared();
        match &self.vpc {
            Some(Vpc::Task(_)) if !can_attach && self.vpc_id(scene) != Some(actual) => {
                let expected = self.vpc_id(scene).unwrap_or("a VPC that is still to be made");
                cannot_change("vpc", expected, if actual.is_empty() { "none" } else { actual })
            }
            _ => Ok(()),
        }
    }

    fn lower(&self, found: Option<&Found>, _: &Scene<'_>) -> Block {
        let attached = found.map(|found| found.text("vpc")).filter(|vpc| !vpc.is_empty());
        let block = Block::default();
        match (&self.vpc, attached) {
            (None, _) => block.keep("vpc_id"),
            (Some(Vpc::Task(vpc)), _) => block.set("vpc_id", expression(vpc.attribute("id"))),
            (Some(Vpc::Hcl(hcl)), None) => block.set("vpc_id", expression(hcl)),
            (Some(Vpc::Hcl(hcl)), Some(actual)) => {
                block.set("vpc_id", expression(hcl)).fix("vpc", format!("{hcl} == {}", string(actual)), actual)
            }
        }
    }
}
