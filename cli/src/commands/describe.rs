//! `furrow describe`.

use anyhow::Result;
use furrow_shared::api::{Query, ResourceFilter, ResourceView, ResourcesAnswer};
use serde_json::json;

use crate::args::Global;
use crate::home::Home;
use crate::terminal::{or_dash, print_json, print_table};

#[derive(clap::Args)]
pub struct Options {
    /// Only resources of this type
    #[arg(long = "type", value_name = "T")]
    kind: Option<String>,
    /// Only resources with this tag, or with a bare key any value of it
    #[arg(long, value_name = "K=V")]
    tag: Vec<String>,
    /// Only the resource with this cloud id or ARN
    #[arg(long)]
    id: Option<String>,
}

pub async fn resources(home: &Home, filter: ResourceFilter) -> Result<Vec<ResourceView>> {
    Ok(home
        .pages::<ResourcesAnswer>(|after| Query::Resources(ResourceFilter { after, ..filter.clone() }))
        .await?
        .concat())
}

pub async fn run(global: &Global, Options { kind, tag: tags, id }: Options) -> Result<()> {
    let filter = ResourceFilter {
        workspace: global.workspace.clone(),
        r#type: kind,
        tag: tags.first().cloned(),
        id,
        after: None,
    };
    let mut found = resources(&Home::open(global).await?, filter).await?;
    found.retain(|view| tags.iter().all(|tag| view.resource.has_tag(tag)));
    if global.json {
        return print_json(&json!({ "resources": found }));
    }
    let row = |ResourceView { workspace, resource }| {
        let mark = match (resource.deposed, resource.tainted) {
            (Some(_), _) => " (deposed)",
            (None, true) => " (tainted)",
            (None, false) => "",
        };
        [workspace.to_string(), resource.address + mark, or_dash(resource.id), or_dash(resource.tags.get("Name"))]
    };
    print_table(["WORKSPACE", "ADDRESS", "ID", "NAME"], found.into_iter().map(row))
}
