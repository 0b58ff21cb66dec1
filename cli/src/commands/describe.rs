//! `furrow describe`.

use anyhow::Result;
use clap::ValueEnum;
use furrow_api::{ResourceView, op};
use furrow_shared::engine::tfstate::has_tag;
use serde_json::json;

use crate::global::Global;
use crate::home::{ALL, Home};
use crate::terminal::{or_dash, print_bytes, print_json, print_table};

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
    /// Only resources at or under this address, such as aws_subnet.private
    #[arg(long, value_name = "PREFIX")]
    address: Option<String>,
    /// Only resources in this module, or in those that it calls
    #[arg(long, value_name = "NAME", conflicts_with = "address")]
    module: Option<String>,
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub async fn run(global: &Global, Options { kind, tag: tags, id, address, module, format }: Options) -> Result<()> {
    let address = address.or(module.map(|name| match name.contains("module.") || name.contains('[') {
        true => format!("module.{}", name.trim_start_matches("module.")),
        false => format!("module.{}", name.replace('.', ".module.")),
    }));
    let (workspace, tag) = (global.workspace.clone(), tags.first().cloned());
    let request = op::Resources { workspace, r#type: kind, tag, id, address, after: None };
    let mut found = Home::open(global).await?.list(request, ALL, |page| page.resources).await?;
    found.retain(|view| tags.iter().all(|tag| has_tag(&view.resource.tags, tag)));
    match if global.json { Format::Json } else { format } {
        Format::Json => print_json(&json!({ "resources": found })),
        Format::Table => print_table(["WORKSPACE", "ADDRESS", "ID", "NAME"], found.into_iter().map(table_row)),
        Format::Csv => {
            let heading = "workspace,address,type,id,arn,tags\n".to_owned();
            print_bytes(std::iter::once(heading).chain(found.into_iter().map(csv_row)).collect::<String>().as_bytes())
        }
    }
}

fn table_row(ResourceView { workspace, resource }: ResourceView) -> [String; 4] {
    let mark = match (resource.deposed, resource.tainted) {
        (Some(_), _) => " (deposed)",
        (None, true) => " (tainted)",
        (None, false) => "",
    };
    [workspace.to_string(), resource.address + mark, or_dash(resource.id), or_dash(resource.tags.get("Name"))]
}

fn csv_row(ResourceView { workspace, resource }: ResourceView) -> String {
    let cell = |text: String| {
        // A spreadsheet would run it as a formula.
        let text = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text };
        if text.contains(['"', ',', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    };
    let (id, arn, tags) =
        (resource.id.unwrap_or_default(), resource.arn.unwrap_or_default(), json!(resource.tags).to_string());
    [workspace.to_string(), resource.address, resource.r#type, id, arn, tags].map(cell).join(",") + "\n"
}
