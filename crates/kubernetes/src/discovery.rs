//! Asks the cluster, once, which kinds it serves.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::catalog::Served;
use crate::cluster::{CONCURRENT_REQUESTS, Cluster, api_path};
use crate::object::{items, text};
use crate::{ImportError, Kind, Result};

/// An extension's server may hang. kubectl waits as long.
const PATIENCE: Duration = Duration::from_secs(32);

pub(crate) async fn discover(cluster: &Cluster) -> Result<Served> {
    let groups = cluster.get("/apis").await?;
    let versions = items(&groups["groups"]).flat_map(|group| {
        let preferred = &group["preferredVersion"];
        let others = items(&group["versions"]).filter(move |version| *version != preferred);
        std::iter::once(preferred).chain(others).map(|version| text(&version["groupVersion"]))
    });
    let is_well_formed = |version: &&str| version.split('/').map(str::is_empty).eq([false, false]);
    let versions = Vec::from_iter(std::iter::once("v1").chain(versions.filter(is_well_formed)));
    let ask = async |version| (version, tokio::time::timeout(PATIENCE, cluster.get(&api_path(version))).await);
    let answers: Vec<_> = stream::iter(versions).map(ask).buffered(CONCURRENT_REQUESTS).collect().await;

    let (mut served, mut seen) = (Served { kinds: Vec::new(), unavailable: Vec::new() }, BTreeSet::new());
    for (version, answer) in answers {
        let cause = match answer {
            Ok(Ok(list)) => {
                let kinds = items(&list["resources"]).filter_map(|resource| listable(version, resource));
                served.kinds.extend(kinds.filter(|kind| seen.insert(kind.qualified_name())));
                continue;
            }
            Ok(Err(error)) if version == "v1" => return Err(error),
            Ok(Err(ImportError::Answered { code, message, .. })) => format!("{code} {message}"),
            Ok(Err(ImportError::Unreachable { cause, .. })) => cause,
            Ok(Err(error)) => return Err(error),
            Err(_) => format!("no answer in {PATIENCE:?}"),
        };
        served.unavailable.push((version.to_owned(), cause));
    }
    Ok(served)
}

fn listable(api_version: &str, resource: &Value) -> Option<Kind> {
    let (plural, kind) = (text(&resource["name"]), text(&resource["kind"]));
    let can = |verb: &str| items(&resource["verbs"]).any(|each| each == verb);
    let aliases = items(&resource["shortNames"]).map(text).chain([kind, plural]).map(str::to_lowercase);
    (can("list") && can("patch") && !plural.contains('/')).then(|| Kind {
        name: plural.to_owned(),
        kind: kind.to_owned(),
        api_version: api_version.to_owned(),
        namespaced: resource["namespaced"] == true,
        r#type: String::new(),
        only_when_named: false,
        plural: plural.to_owned(),
        aliases: aliases.collect(),
    })
}
