//! What other objects decide about a workload: whether its pods get a token, and who sets its size.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::object::{Object, pod_spec_pointer, text};
use crate::{ImportError, Result};

#[derive(Default)]
pub(crate) struct Neighbours {
    /// By namespace and name. Absent if the accounts may not be read.
    mounts_token: Option<BTreeMap<(String, String), bool>>,
    /// Namespace, kind and name.
    autoscaled: BTreeSet<[String; 3]>,
    pub warning: Option<String>,
}

impl Neighbours {
    pub async fn read(
        cluster: &Cluster,
        catalog: &Catalog,
        namespaces: &[String],
        objects: &[Object<'_>],
    ) -> Result<Self> {
        let has_replicas = objects.iter().any(|object| !object.json["spec"]["replicas"].is_null());
        if !has_replicas && objects.iter().all(|object| pod_spec_pointer(object.built_in_kind()).is_none()) {
            return Ok(Self::default());
        }
        let list = async |kind| {
            let Some(kind) = catalog.built_in(kind) else { return Ok(None) };
            match cluster.list(kind, namespaces, None).await {
                Ok(listed) => Ok(Some(listed.into_iter().map(move |json| Object { kind, json }))),
                Err(ImportError::Answered { code: 403, .. }) => Ok(None),
                Err(other) => Err(other),
            }
        };
        let mounts = |account: Object| {
            let key = (account.namespace().to_owned(), account.name().to_owned());
            (key, account.json["automountServiceAccountToken"] != false)
        };
        let target = |scaler: Object| {
            let target = &scaler.json["spec"]["scaleTargetRef"];
            [scaler.namespace(), text(&target["kind"]), text(&target["name"])].map(str::to_owned)
        };
        let scalers = list("HorizontalPodAutoscaler").await?;
        let is_blind = scalers.is_none() && has_replicas;
        let warning = "you may not list horizontalpodautoscalers, so every workload has its `replicas` written; remove that where an autoscaler sets it";
        Ok(Self {
            warning: is_blind.then(|| warning.to_owned()),
            mounts_token: list("ServiceAccount").await?.map(|accounts| accounts.map(mounts).collect()),
            autoscaled: scalers.into_iter().flatten().map(target).collect(),
        })
    }

    /// What a pod of this account does when it does not say.
    pub fn mounts_token(&self, namespace: &str, account: &str) -> Option<bool> {
        let accounts = self.mounts_token.as_ref()?;
        Some(accounts.get(&(namespace.to_owned(), account.to_owned())).copied().unwrap_or(true))
    }

    pub fn is_autoscaled(&self, object: &Object) -> bool {
        self.autoscaled.contains(&[object.namespace(), &object.kind.kind, object.name()].map(str::to_owned))
    }
}
