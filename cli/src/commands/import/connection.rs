//! kubectl's connection flags. Each is also a variable, as kubectl passes them to its plugins.

use anyhow::{Context, Result};
use furrow_kubernetes::Overrides;

const PREFIX: &str = "KUBECTL_PLUGINS_GLOBAL_FLAG_";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection (each also as KUBECTL_PLUGINS_GLOBAL_FLAG_<NAME>)")]
pub struct ConnectionFlags {
    /// This file, and not those in KUBECONFIG or ~/.kube/config
    #[arg(long, alias = "config", value_name = "FILE")]
    kubeconfig: Option<String>,
    /// This context, and not the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// This cluster of the kubeconfig, and not the context's
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// This user of the kubeconfig, and not the context's
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, value_name = "URL")]
    server: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Accept any server certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// The authority that signed the server's certificate
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// Your certificate
    #[arg(long, value_name = "FILE")]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE")]
    client_key: Option<String>,
    /// A bearer token
    #[arg(long)]
    token: Option<String>,
    /// A name for basic authentication
    #[arg(long)]
    username: Option<String>,
    /// Its password
    #[arg(long)]
    password: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; repeat it for more. The variable holds a JSON array
    #[arg(long, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The limit for each of furrow's own requests, such as 30, 500ms or 1m30s; 0 is none
    #[arg(long, value_name = "DURATION")]
    request_timeout: Option<String>,
}

impl ConnectionFlags {
    pub fn into_overrides(self) -> Result<Overrides> {
        let groups = match variable("AS_GROUP").filter(|_| self.as_group.is_empty()) {
            None => self.as_group,
            Some(json) => serde_json::from_str(&json).ok().with_context(|| {
                format!(r#"invalid --as-group: {PREFIX}AS_GROUP holds `{json}`; write a JSON array such as ["dev"]"#)
            })?,
        };
        let either = |flag: Option<String>, name| flag.filter(|value| !value.is_empty()).or_else(|| variable(name));
        Ok(Overrides {
            kubeconfig: either(self.kubeconfig, "CONFIG").or_else(|| variable("KUBECONFIG")).map(Into::into),
            context: either(self.context, "CONTEXT"),
            cluster: either(self.cluster, "CLUSTER"),
            user: either(self.user, "USER"),
            server: either(self.server, "SERVER"),
            tls_server_name: either(self.tls_server_name, "TLS_SERVER_NAME"),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify
                || variable("INSECURE_SKIP_TLS_VERIFY").is_some_and(|value| value == "true"),
            certificate_authority: either(self.certificate_authority, "CERTIFICATE_AUTHORITY"),
            client_certificate: either(self.client_certificate, "CLIENT_CERTIFICATE"),
            client_key: either(self.client_key, "CLIENT_KEY"),
            token: either(self.token, "TOKEN"),
            username: either(self.username, "USERNAME"),
            password: either(self.password, "PASSWORD"),
            impersonate: either(self.impersonate, "AS"),
            impersonate_groups: groups,
            request_timeout: either(self.request_timeout, "REQUEST_TIMEOUT"),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("{PREFIX}{name}")).ok().filter(|value| !value.is_empty())
}
