//! What `furrow import kubernetes` prints.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use furrow_kubernetes::{Imported, Listing, Summary, Update};
use furrow_shared::text::plural;
use serde_json::json;

use crate::global::Global;
use crate::terminal::{print, print_json, print_table, warn};

pub fn listing(global: &Global, Listing { kinds, warnings }: &Listing) -> Result<()> {
    warnings.iter().for_each(warn);
    if global.json {
        return print_json(&json!({"resources": kinds, "warnings": warnings}));
    }
    let rows = kinds.iter().cloned().map(|each| {
        let scope = if each.namespaced { "namespace" } else { "cluster" };
        let remark = if each.only_when_named { " (only when named)" } else { "" };
        [each.name, each.kind, each.api_version, scope.into(), each.r#type + remark]
    });
    print_table(["NAME", "KIND", "API VERSION", "SCOPE", "TYPE"], rows)
}

pub fn summary(global: &Global, summary: &Summary) -> Result<()> {
    summary.warnings.iter().for_each(warn);
    if global.json { print_json(summary) } else { print(text(summary)) }?;
    if summary.failed.is_empty() {
        return Ok(());
    }
    let lines = summary.failed.iter().map(|each| format!("\n  {} {}: {}", each.resource, each.id, each.cause));
    Err(crate::unsuccessful(format!(
        "{} could not be imported. Remove the cause, or leave them out with --exclude or --filter:{}",
        plural(summary.failed.len(), "object"),
        String::from_iter(lines)
    )))
}

fn text(summary: &Summary) -> String {
    let (mut counts, mut skipped) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    summary.imported.iter().for_each(|each| *counts.entry(&each.resource).or_default() += 1);
    for each in &summary.skipped {
        skipped.entry(each.reason).or_default().push(format!("{} {}", each.count, each.resource));
    }
    let about = |each: &Imported, what: &str| format!("{} {}: {what}", each.resource, each.id);
    let manifests = summary.imported.iter().filter_map(|each| Some(about(each, each.manifest_because.as_ref()?)));
    let updates =
        Vec::from_iter(summary.imported.iter().filter_map(|each| Some(about(each, &effect(each.update.as_ref()?)))));
    let folders = BTreeSet::from_iter(summary.files.iter().filter_map(|file| file.parent()));
    let sections = [
        (
            format!("Skipped {}:", plural(summary.skipped.iter().map(|each| each.count).sum::<usize>(), "object")),
            skipped.iter().map(|(reason, counts)| format!("{}: {}", reason.explanation(), counts.join(", "))).collect(),
        ),
        ("Written as kubernetes_manifest:".into(), manifests.collect()),
        (format!("The first apply will update {}:", plural(updates.len(), "object")), updates),
        (
            "Next:".into(),
            folders.iter().map(|folder| format!("furrow plan {} -w WORKSPACE", folder.display())).collect(),
        ),
    ];

    let mut text = format!("Imported {} from {}", plural(summary.imported.len(), "object"), summary.server);
    text += if counts.is_empty() { ", so no file was written." } else { ":" };
    text.extend(counts.iter().map(|(resource, count)| format!("\n  {count} {resource}")));
    for (heading, lines) in sections.iter().filter(|(_, lines)| !Vec::<String>::is_empty(lines)) {
        text += &format!("\n\n{heading}\n  {}", lines.join("\n  "));
    }
    text
}

fn effect(update: &Update) -> String {
    let fields = BTreeSet::from_iter(update.defaults.iter().filter_map(|path| path.rsplit('.').next()));
    let what = match Vec::from_iter(fields).join(", ") {
        none if none.is_empty() => "records values that the cluster has already".into(),
        fields => format!("writes out the defaults of {fields}"),
    };
    format!("{what}; {}", if update.restarts_pods { "its pods restart" } else { "no pods restart" })
}
