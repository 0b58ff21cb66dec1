//! Writes each task as a file of Terraform JSON: its resource, its import, and a local value with its attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use furrow_shared::engine::{Capability, EngineChoice};
use furrow_shared::formats::hcl::string;
use furrow_shared::specs::task_file::Origin;
use serde_json::{Map, Value, json};

use crate::block::{Block, expression, text};
use crate::kinds::Cloud;
use crate::task::{Found, Scene, WORKSPACE_TAG};
use crate::{Declared, Ground, Need, Tasks, fields, need};

const ACCOUNT: &str = "furrow_tasks";

#[derive(Default)]
pub struct Lowered {
    /// Names and contents, for the configuration directory.
    pub files: Vec<(String, String)>,
    pub needs: Vec<Need>,
    /// The type, and the id or ARN, of each object that the plan imports. No other workspace may have one.
    pub adopted: Vec<(Origin, &'static str, String)>,
    /// For the run's log.
    pub notes: Vec<String>,
}

impl Tasks {
    pub(crate) fn lower(
        &self,
        ground: &Ground<'_>,
        found: &BTreeMap<String, Found>,
        notes: Mutex<Vec<String>>,
    ) -> Lowered {
        let mut blocks: BTreeMap<String, Block> = BTreeMap::new();
        for task in &self.0 {
            let block = task.task.lower(found.get(&task.key()), &Scene { ground, task, others: found, notes: &notes });
            match block.host.as_ref().and_then(|host| blocks.get_mut(host)) {
                Some(host) => {
                    host.kept.retain(|name| !block.arguments.contains_key(name));
                    host.arguments.extend(block.arguments);
                }
                None => drop(blocks.insert(task.key(), block)),
            }
        }
        let mut lowered =
            Lowered { notes: notes.into_inner().unwrap_or_else(PoisonError::into_inner), ..Lowered::default() };
        for (task, block) in self.0.iter().filter_map(|task| Some((task, blocks.remove(&task.key())?))) {
            let file = task.to_file(block, found.get(&task.key()), ground, &mut lowered);
            lowered.files.push((task.file(), format!("{file:#}\n")));
        }
        // Shared tasks alone need no provider, so `init` has installed none.
        let needs_provider = self.0.iter().any(|task| task.kind.cloud == Cloud::Aws && task.address().is_some());
        if needs_provider && let Some(aws) = &ground.aws {
            lowered.files.push(("task.account.tf.json".into(), same_account(&aws.account)));
        }
        lowered
    }
}

impl Declared {
    fn to_file(&self, mut block: Block, found: Option<&Found>, ground: &Ground<'_>, lowered: &mut Lowered) -> Value {
        let locals = |value: &dyn Fn(&str, &str) -> Value| {
            let attributes = self.kind.attributes.iter().map(|&(name, source)| (name.to_owned(), value(name, source)));
            json!({ fields::local(self.kind.name, &self.origin.name): Map::from_iter(attributes) })
        };
        let Some(address) = self.address() else {
            let locals = locals(&|name, _| text(found.map_or("", |found| found.text(name))));
            return json!({ "locals": locals });
        };
        let (mut file, folder) = (std::mem::take(&mut block.beside), need::folder(&self.key()));
        let locals = locals(&|_, source| expression(source.replace('@', &address).replace('%', &folder)));
        file.insert("locals".into(), locals);
        lowered.needs.extend(block.need.take());
        if let Some(found) = found.filter(|_| !ground.is_destroying && ground.state.object(&address).is_none()) {
            file.insert("import".into(), json!([{"to": address, "id": text(&found.id)}]));
            let id = found.arn.as_ref().unwrap_or(&found.id).clone();
            lowered.adopted.push((self.origin.clone(), self.kind.resource.unwrap_or_default(), id));
        }
        if self.kind.is_tagged {
            let ours = json!({"Name": text(&self.origin.name), WORKSPACE_TAG: ground.workspace});
            let theirs = found.iter().flat_map(|found| found.tags.keys());
            let theirs = theirs.filter(|key| ours.get(key).is_none() && !ground.state.is_default_tag(&address, key));
            block.kept.extend(theirs.map(|key| format!("tags[{}]", string(key))));
            block = block.set("tags", ours);
        }
        if self.kind.cloud == Cloud::Aws && ground.aws.is_some() {
            block = block.set("depends_on", [format!("data.aws_caller_identity.{ACCOUNT}")]);
        }
        if ground.is_destroying {
            block.conditions.clear();
        }
        let (resource, label) = address.split_once('.').unwrap_or_default();
        file.insert("resource".into(), json!({ resource: { label: block.into_body() } }));
        file.into()
    }
}

/// A provider that works in another account would make a second copy of everything that was not found.
fn same_account(account: &str) -> String {
    let error = format!(
        "Tasks were looked up in the account {account}, and the aws provider works in ${{self.account_id}}. Give the workspace a `role` in place of the provider's `assume_role` or keys."
    );
    let condition =
        json!({"condition": expression(format!("self.account_id == {}", string(account))), "error_message": error});
    json!({"data": {"aws_caller_identity": {ACCOUNT: {"lifecycle": {"postcondition": [condition]}}}}}).to_string()
}

/// A file that takes addresses out of the state, and leaves their objects alone.
pub fn forgetting(addresses: &BTreeSet<String>, engine: &EngineChoice) -> (String, String) {
    let removed = |address| match engine.can(Capability::RemovedLifecycle) {
        true => json!({"from": address, "lifecycle": {"destroy": false}}),
        false => json!({ "from": address }),
    };
    ("task.forgotten.tf.json".into(), json!({"removed": Vec::from_iter(addresses.iter().map(removed))}).to_string())
}
