//! Settles on one cluster and one user, as kubectl would, for furrow's own client and the provider alike.

use std::path::PathBuf;

use furrow_shared::text::root_cause;
use kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use serde_json::{Value, json};

use crate::{ImportError, Overrides, Result};

pub(crate) struct Connection {
    /// Those that were merged, first definition first.
    pub files: Vec<PathBuf>,
    pub context: Option<String>,
    cluster: Cluster,
    user: AuthInfo,
}

impl Connection {
    pub fn resolve(overrides: &Overrides) -> Result<Self> {
        let files = kubeconfig_files(overrides)?;
        let merged = files.iter().try_fold(Kubeconfig::default(), merge)?;
        let context = overrides.context.clone().or(merged.current_context.clone());
        let mut connection = Self { files, context, cluster: Cluster::default(), user: AuthInfo::default() };

        let contexts = merged.contexts.iter().map(|each| (&each.name, &each.context));
        let context = connection.entry("context", connection.context.as_ref(), contexts)?;
        let name = overrides.cluster.as_ref().or(Some(&context.cluster));
        let clusters = merged.clusters.iter().map(|each| (&each.name, &each.cluster));
        connection.cluster = connection.entry("cluster", name, clusters)?;
        let users = merged.auth_infos.iter().map(|each| (&each.name, &each.auth_info));
        connection.user = connection.entry("user", overrides.user.as_ref().or(context.user.as_ref()), users)?;

        overrides.apply_to_cluster(&mut connection.cluster)?;
        overrides.apply_to_user(&mut connection.user)?;
        connection.settle_token()?;
        if connection.cluster.server.as_ref().is_none_or(String::is_empty) {
            return Err(connection.unusable("it leads to no server; choose a --context, or give --server"));
        }
        Ok(connection)
    }

    /// The library would send a token's line end in a header, and panics at that.
    fn settle_token(&mut self) -> Result<()> {
        let inline = json!(self.user)["token"].as_str().map(str::to_owned);
        let read =
            |file: String| std::fs::read_to_string(&file).map_err(|error| format!("its tokenFile {file}: {error}"));
        let in_file = self.user.token_file.take().map(read).transpose().map_err(|cause| self.unusable(cause))?;
        let token = in_file.or(inline).map(|token| token.trim().to_owned());
        if token.as_ref().is_some_and(|token| token.contains(|c: char| !c.is_ascii() || c.is_control())) {
            return Err(self.unusable("the token is not one line of plain text; check it, or --token"));
        }
        self.user.token = token.map(Into::into);
        Ok(())
    }

    fn entry<'a, T: Clone + Default + 'a>(
        &self,
        what: &str,
        wanted: Option<&String>,
        entries: impl Iterator<Item = (&'a String, &'a Option<T>)> + Clone,
    ) -> Result<T> {
        let Some(wanted) = wanted.filter(|name| !name.is_empty()) else { return Ok(T::default()) };
        let found = entries.clone().find(|(name, _)| *name == wanted).map(|(_, entry)| entry.clone());
        found.map(Option::unwrap_or_default).ok_or_else(|| {
            let names = Vec::from_iter(entries.map(|(name, _)| name.as_str()));
            self.unusable(format!("it has no {what} `{wanted}`; choose with --{what} among [{}]", names.join(", ")))
        })
    }

    /// A kubeconfig that holds this connection alone, overrides and credentials included.
    pub fn flattened(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "import",
            "contexts": [{"name": "import", "context": {"cluster": "import", "user": "import"}}],
            "clusters": [{"name": "import", "cluster": self.cluster}],
            "users": [{"name": "import", "user": self.user}],
        })
    }

    pub async fn client_config(&self) -> Result<kube::Config> {
        let kubeconfig = serde_json::from_value(self.flattened()).map_err(|error| self.unusable(error.to_string()))?;
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        let mut config = config.map_err(|error| self.unusable(error.to_string()))?;
        // kubectl and the provider never send loopback traffic to the environment's proxy.
        let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        if is_loopback && self.cluster.proxy_url.is_none() {
            config.proxy_url = None;
        }
        Ok(config)
    }

    pub fn unusable(&self, cause: impl Into<String>) -> ImportError {
        let files = Vec::from_iter(self.files.iter().map(|file| file.display().to_string()));
        let files = if files.is_empty() { "given by flags".into() } else { files.join(", ") };
        ImportError::Unusable { files, cause: cause.into() }
    }
}

/// A file that is named alone must exist. In a list, and with `--server`, a missing one is passed over.
fn kubeconfig_files(overrides: &Overrides) -> Result<Vec<PathBuf>> {
    if let Some(file) = &overrides.kubeconfig {
        return Ok(vec![std::path::absolute(file)?]);
    }
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files = Vec::from_iter(std::env::split_paths(&listed).flat_map(std::path::absolute));
    if files.is_empty() {
        files.push(std::env::home_dir().unwrap_or_default().join(".kube/config"));
    }
    if overrides.server.is_some() || files.iter().any(|file| file.exists()) {
        files.retain(|file| file.exists());
    }
    Ok(files)
}

fn merge(earlier: Kubeconfig, file: &PathBuf) -> Result<Kubeconfig> {
    let unloadable = |error: KubeconfigError| {
        // After its first line the parser quotes the file, credentials and all.
        let cause = root_cause(&error).lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
        ImportError::Unloadable { file: file.clone(), cause }
    };
    let mut later = Kubeconfig::read_from(file).map_err(unloadable)?;
    // kubectl writes an empty name when no context is current.
    later.current_context.take_if(|name| name.is_empty());
    earlier.merge(later).map_err(unloadable)
}
