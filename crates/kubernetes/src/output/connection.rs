//! The provider's file, which says where the cluster is and holds no credentials.

use std::path::Path;

use serde_json::json;

use super::{Declaration, Item};
use crate::connection::Connection;
use crate::{Overrides, Result};

const ADVICE: [&str; 2] = [
    "Where no such kubeconfig exists, as on a stack, the provider reads KUBE_HOST, KUBE_TOKEN and",
    "KUBE_CLUSTER_CA_CERT_DATA. Store them with `furrow secret set NAME --env`.",
];

/// The context is written down, so that switching kubectl to another cluster never takes these files along.
pub(crate) fn provider_blocks(
    version: &str,
    connection: &Connection,
    overrides: &Overrides,
) -> Result<Vec<Declaration>> {
    let requirement =
        Item::literal("kubernetes", json!({"source": "hashicorp/kubernetes", "version": format!("~> {version}")}));
    let providers = Item::Block("required_providers".into(), vec![requirement]);
    let mut blocks = vec![Declaration::new("terraform", &[], vec![providers])];
    let mut provider = Vec::from(ADVICE.map(|line| Item::Comment(line.into())));
    provider.extend(overrides.server_url()?.map(|server| Item::literal("host", server)));

    let files = Vec::from_iter(connection.files.iter().filter(|file| file.is_file()).map(|file| portable(file)));
    if !files.is_empty() {
        blocks.push(Declaration::new("variable", &["kubeconfigs"], vec![Item::literal("default", files)]));
        provider.push(Item::expression("config_path", "length(local.kubeconfigs) == 1 ? local.kubeconfigs[0] : null"));
        provider.push(Item::expression("config_paths", "length(local.kubeconfigs) > 1 ? local.kubeconfigs : null"));
        let choices = [
            ("context", "config_context", &connection.context),
            ("cluster", "config_context_cluster", &overrides.cluster),
            ("user", "config_context_auth_info", &overrides.user),
        ];
        for (variable, argument, choice) in choices {
            let Some(choice) = choice else { continue };
            blocks.push(Declaration::new("variable", &[variable], vec![Item::literal("default", choice.as_str())]));
            provider.push(Item::expression(argument, format!("length(local.kubeconfigs) > 0 ? var.{variable} : null")));
        }
        let found = "[for file in var.kubeconfigs : file if fileexists(pathexpand(file))]";
        blocks.push(Declaration::new("locals", &[], vec![Item::expression("kubeconfigs", found)]));
    }
    blocks.push(Declaration::new("provider", &["kubernetes"], provider));
    Ok(blocks)
}

fn portable(file: &Path) -> String {
    let in_home = std::env::home_dir().and_then(|home| Some(Path::new("~").join(file.strip_prefix(home).ok()?)));
    in_home.as_deref().unwrap_or(file).display().to_string()
}
