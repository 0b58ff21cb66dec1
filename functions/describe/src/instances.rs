//! Instances, as their records and the state have them.

use std::collections::HashMap;

use furrow_runs::{Ledger, Result, Standing};
use furrow_shared::api::InstancesAnswer;
use furrow_shared::instance::{Description, LOGICAL_ID_TAG, Progress, has_tag};
use furrow_shared::name::{InstanceId, WorkspaceName};
use furrow_shared::run::Mode;
use furrow_shared::status::Status;

use crate::ANSWER_BYTES;

pub async fn list(
    ledger: &Ledger,
    name: &WorkspaceName,
    tag: Option<String>,
    id: Option<InstanceId>,
    after: Option<String>,
) -> Result<InstancesAnswer> {
    // A workspace is made by its first instance, and a client looks before it provisions.
    let Some(workspace) = ledger.find_workspace(name).await? else {
        return Ok(InstancesAnswer { instances: Vec::new(), next: None });
    };
    let mut records = match id {
        Some(id) => Vec::from_iter(ledger.instance(name, &id).await?),
        None => ledger.instances(name).await?,
    };
    records.retain(|found| {
        found.is_listed(&workspace)
            && after.as_deref().is_none_or(|after| found.instance.id.as_str() > after)
            && tag.as_ref().is_none_or(|tag| has_tag(&found.instance.tags, tag))
    });
    let resources = ledger
        .resources(name, workspace.state.as_ref())
        .await?
        .into_iter()
        .filter(|resource| resource.deposed.is_none());
    let mut made: HashMap<_, _> =
        resources.filter_map(|resource| Some((InstanceId::in_address(&resource.address)?, resource))).collect();
    let is_applying =
        workspace.open_runs.iter().any(|run| (run.mode, run.status) == (Mode::Instances, Status::Applying));
    let is_encrypted = workspace.state.as_ref().is_some_and(|state| state.is_encrypted());

    let (mut instances, mut bytes) = (Vec::<Description>::new(), 0);
    for Standing { instance, error } in records {
        if bytes > ANSWER_BYTES {
            return Ok(InstancesAnswer { next: instances.last().map(|last| last.id.to_string()), instances });
        }
        let resource = made.remove(&instance.id);
        let progress = match &resource {
            _ if error.is_some() => Progress::Failed,
            _ if instance.revision > workspace.instances.taken => Progress::Pending,
            Some(resource) if !resource.tainted => Progress::Applied,
            _ if is_applying => Progress::Applying,
            _ if is_encrypted => Progress::Applied,
            _ => Progress::Missing,
        };
        let (logical_id, cloud_id) =
            (instance.tags.get(LOGICAL_ID_TAG).cloned(), resource.and_then(|resource| resource.id));
        let description = Description {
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
