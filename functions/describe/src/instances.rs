//! Instances, as their records and the state have them.

use std::collections::HashMap;

use furrow_api::{InstanceView, InstancesAnswer, op};
use furrow_ledger::{Ledger, Result};
use furrow_shared::engine::tfstate::has_tag;
use furrow_shared::model::{InstanceId, InstanceProgress, LOGICAL_ID_TAG, Mode, Status};
use furrow_shared::rules::Standing;

use crate::ANSWER_BYTES;

pub async fn list(ledger: &Ledger, request: op::Instances) -> Result<InstancesAnswer> {
    let op::Instances { workspace: ref name, tag, id, after } = request;
    // A workspace is made by its first instance, and a client looks before it provisions.
    let Some(workspace) = ledger.workspaces().find(name).await? else {
        return Ok(InstancesAnswer { instances: Vec::new(), next: None });
    };
    let mut records = match id {
        Some(id) => Vec::from_iter(ledger.instances().get(name, &id).await?),
        None => ledger.instances().all(name).await?,
    };
    records.retain(|found| {
        found.is_listed(&workspace)
            && after.as_deref().is_none_or(|after| found.instance.id.as_str() > after)
            && tag.as_ref().is_none_or(|tag| has_tag(&found.instance.tags, tag))
    });
    let resources = ledger.views().resources(name, workspace.state.as_ref()).await?;
    let resources = resources.into_iter().filter(|resource| resource.deposed.is_none());
    let mut made: HashMap<_, _> =
        resources.filter_map(|resource| Some((InstanceId::in_address(&resource.address)?, resource))).collect();
    let is_applying =
        workspace.open_runs.iter().any(|run| (run.mode, run.status) == (Mode::Instances, Status::Applying));
    let is_encrypted = workspace.state.as_ref().is_some_and(|state| state.is_encrypted());

    let (mut instances, mut bytes) = (Vec::<InstanceView>::new(), 0);
    for Standing { instance, error } in records {
        if bytes > ANSWER_BYTES {
            return Ok(InstancesAnswer { next: instances.last().map(|last| last.id.to_string()), instances });
        }
        let resource = made.remove(&instance.id);
        let progress = match &resource {
            _ if error.is_some() => InstanceProgress::Failed,
            _ if instance.revision > workspace.instances.taken => InstanceProgress::Pending,
            Some(resource) if !resource.tainted => InstanceProgress::Applied,
            _ if is_applying => InstanceProgress::Applying,
            _ if is_encrypted => InstanceProgress::Applied,
            _ => InstanceProgress::Missing,
        };
        let (logical_id, cloud_id) =
            (instance.tags.get(LOGICAL_ID_TAG).cloned(), resource.and_then(|resource| resource.id));
        let description = InstanceView {
            id: instance.id,
            logical_id,
            tags: instance.tags,
            r#type: instance.r#type,
            progress,
            cloud_id,
            error,
        };
        bytes += serde_json::json!(description).to_string().len();
        instances.push(description);
    }
    Ok(InstancesAnswer { instances, next: None })
}
