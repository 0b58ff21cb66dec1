//! One module for each kind of task, and the table that says how each is read and what it becomes.

mod dns_name;
mod dns_zone;
mod ec2;
mod google_ip_address;
mod iam_instance_profile;
mod internet_gateway;
mod keypair;
mod load_balancer;
mod load_balancer_health_check;
mod secret;
mod ssh_key;
mod vpc;

use furrow_shared::specs::task_file::{Entry, TaskError};

use crate::fields::Entries;
use crate::task::Task;

type Read = Result<Box<dyn Task>, TaskError>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cloud {
    Aws,
    Google,
    None,
}

pub(crate) struct TaskKind {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    pub read: fn(&Entry, &Entries<'_>) -> Read,
    pub cloud: Cloud,
    pub resource: Option<&'static str>,
    /// With the task's name and its workspace.
    pub is_tagged: bool,
    /// What HCL can read, each with its expression. `@` stands for the resource, and `%` for the folder of a task's
    /// files, which a resource that a recovery has just imported does not know yet.
    pub attributes: &'static [(&'static str, &'static str)],
}

/// A task refers only to kinds that come before its own, so tasks alone can form no cycle.
pub(crate) const KINDS: [&TaskKind; 11] = [
    &vpc::KIND,
    &internet_gateway::KIND,
    &ssh_key::KIND,
    &dns_zone::KIND,
    &load_balancer::KIND,
    &load_balancer_health_check::KIND,
    &dns_name::KIND,
    &iam_instance_profile::KIND,
    &google_ip_address::KIND,
    &secret::KIND,
    &keypair::KIND,
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use furrow_shared::specs::task_file::CLOUD_KINDS;
    use serde_json::Value;

    use super::KINDS;

    #[test]
    fn the_schema_and_the_reader_know_the_same_kinds_and_fields() {
        let schema: Value = serde_json::from_str(include_str!("../../../schemas/tasks.schema.json")).unwrap();
        assert_eq!(BTreeSet::from(KINDS.map(|kind| kind.name)), CLOUD_KINDS.into());
        assert_eq!(schema["properties"]["tasks"]["items"]["oneOf"].as_array().unwrap().len(), KINDS.len());
        for kind in KINDS {
            let described = schema["$defs"][kind.name]["properties"].as_object().unwrap().keys().map(String::as_str);
            let read = kind.fields.iter().copied().chain(["kind", "name"]);
            assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(read), "{}", kind.name);
        }
    }
}
