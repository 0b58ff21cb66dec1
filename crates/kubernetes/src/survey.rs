//! Lists the chosen kinds, and keeps the objects that are to be imported.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use crate::catalog::Catalog;
use crate::cluster::{CONCURRENT_REQUESTS, Cluster};
use crate::error::invalid;
use crate::filter::Filter;
use crate::object::Object;
use crate::{ImportError, Reason, Result, Skipped, skip};

pub struct Selection {
    /// Names of kinds, or `*`.
    pub resources: Vec<String>,
    pub excluded: Vec<String>,
    /// None means all. They do not limit cluster-wide kinds.
    pub namespaces: Vec<String>,
    pub label_selector: Option<String>,
    pub filters: Vec<String>,
    pub include_defaults: bool,
}

pub(crate) struct Survey<'a> {
    /// In order of kind, namespace and name.
    pub objects: Vec<Object<'a>>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
}

impl Selection {
    /// Refuses what can be seen to be wrong without asking the cluster.
    pub(crate) fn check(&self) -> Result<Vec<Filter>> {
        let is_name = |name: &&String| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if let Some(name) = self.namespaces.iter().find(|name| !is_name(name)) {
            let cause = format!("`{name}` is no namespace's name; those have only a-z, 0-9 and `-`");
            return Err(invalid("namespace", cause));
        }
        self.filters.iter().map(|text| Filter::parse(text)).collect()
    }

    pub(crate) async fn survey<'a>(
        &self,
        cluster: &Cluster,
        catalog: &'a Catalog,
        filters: &[Filter],
    ) -> Result<Survey<'a>> {
        let kinds = catalog.select(&self.resources, &self.excluded)?;
        for name in &self.namespaces {
            // Someone who may not read the namespace itself may still read what is in it.
            let answer = cluster.get(&format!("/api/v1/namespaces/{name}")).await;
            if let Err(ImportError::Answered { code: 404, .. }) = answer {
                return Err(ImportError::NoNamespace(name.clone()));
            }
        }
        let list = async |kind| (kind, cluster.list(kind, &self.namespaces, self.label_selector.as_deref()).await);
        let lists: Vec<_> = stream::iter(kinds).map(list).buffered(CONCURRENT_REQUESTS).collect().await;

        let (mut objects, mut forbidden, mut counts) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (kind, list) in lists {
            match list {
                Ok(listed) => objects.extend(listed.into_iter().map(|json| Object { kind, json })),
                Err(ImportError::Answered { code: 403, message, .. }) => forbidden.push(message),
                Err(ImportError::Answered { code: 400, message, .. }) if self.label_selector.is_some() => {
                    return Err(invalid("selector", message));
                }
                Err(other) => return Err(other),
            }
        }
        if !forbidden.is_empty() {
            return Err(ImportError::Forbidden(forbidden));
        }
        let warnings = filters.iter().flat_map(|filter| filter.misses(&objects)).collect();
        objects.retain(|object| {
            let passes = filters.iter().all(|filter| filter.passes(object));
            let reason = if passes { skip::reason(object, self.include_defaults) } else { Some(Reason::Filtered) };
            reason.inspect(|reason| *counts.entry((*reason, object.kind.name.clone())).or_insert(0) += 1).is_none()
        });
        objects.sort_by_cached_key(|object| (&object.kind.name, object.id()));
        let skipped = counts.into_iter().map(|((reason, resource), count)| Skipped { resource, reason, count });
        Ok(Survey { objects, skipped: skipped.collect(), warnings })
    }
}
