//! Reads the cluster. Every request is a GET.

use std::time::Duration;

use furrow_shared::text::root_cause;
use kube::client::AuthError;
use serde_json::Value;

use crate::connection::Connection;
use crate::{ImportError, Kind, Result};

const PAGE_SIZE: &str = "500";
const TOO_MANY_REQUESTS: u16 = 429;
const RETRIES_WHEN_THROTTLED: u32 = 6;
pub(crate) const CONCURRENT_REQUESTS: usize = 8;

pub(crate) struct Cluster {
    client: kube::Client,
    pub server: String,
    timeout: Option<Duration>,
}

impl Cluster {
    pub async fn connect(connection: &Connection, timeout: Option<Duration>) -> Result<Self> {
        let mut config = connection.client_config().await?;
        // The library would retry an unavailable API group for minutes.
        config.default_retry = false;
        let url = config.cluster_url.to_string();
        // It is shown in errors and summaries, and may have a password in it.
        let login = config.cluster_url.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        let server = login.map_or_else(|| url.clone(), |(login, _)| url.replacen(&format!("{login}@"), "", 1));
        let server = server.trim_end_matches('/').to_owned();
        let client = kube::Client::try_from(config).map_err(|error| match error {
            kube::Error::Auth(error) => credentials(&error),
            other => connection.unusable(other.to_string()),
        })?;
        Ok(Self { client, server, timeout })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        let mut retries = 0;
        loop {
            match self.get_once(path).await {
                Err(ImportError::Answered { code: TOO_MANY_REQUESTS, .. }) if retries < RETRIES_WHEN_THROTTLED => {
                    tokio::time::sleep(Duration::from_millis(250 << retries)).await;
                    retries += 1;
                }
                answer => return answer,
            }
        }
    }

    async fn get_once(&self, path: &str) -> Result<Value> {
        let unreachable = |cause| ImportError::Unreachable { server: self.server.clone(), cause };
        let request = http::Request::get(path).body(Vec::new()).map_err(|error| unreachable(error.to_string()))?;
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let answer = tokio::time::timeout(limit, self.client.request(request)).await;
        let answer = answer.map_err(|_| unreachable(format!("no answer within the --request-timeout of {limit:?}")))?;
        answer.map_err(|error| match error {
            kube::Error::Api(status) if status.code == 401 => ImportError::Unauthorized { server: self.server.clone() },
            kube::Error::Api(status) => {
                let path = path.split('?').next().unwrap_or(path).to_owned();
                ImportError::Answered { path, code: status.code, message: status.message }
            }
            kube::Error::Auth(error) => credentials(&error),
            kube::Error::SerdeError(_) => unreachable("what answers there is no Kubernetes API".into()),
            other => unreachable(root_cause(&other)),
        })
    }

    /// Every object of `kind` that `selector` matches. No `namespaces` means all of them.
    pub async fn list(&self, kind: &Kind, namespaces: &[String], selector: Option<&str>) -> Result<Vec<Value>> {
        let mut scopes = Vec::from_iter(namespaces.iter().map(|name| format!("/namespaces/{name}")));
        if scopes.is_empty() || !kind.namespaced {
            scopes = vec![String::new()];
        }
        let mut objects = Vec::new();
        for scope in scopes {
            let mut next_page = String::new();
            loop {
                let pairs = [("limit", PAGE_SIZE), ("continue", &next_page), ("labelSelector", selector.unwrap_or(""))];
                let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                let mut page =
                    self.get(&format!("{}{scope}/{}?{query}", api_path(&kind.api_version), kind.plural)).await?;
                if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                    objects.extend(items.into_iter().filter(|item| item["metadata"]["name"].is_string()));
                }
                next_page = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
                if next_page.is_empty() {
                    break;
                }
            }
        }
        Ok(objects)
    }
}

pub(crate) fn api_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn credentials(error: &AuthError) -> ImportError {
    ImportError::Credentials(match error {
        // The library's own text holds the plugin's environment and output.
        AuthError::AuthExecRun { out, .. } => {
            let stderr = String::from_utf8_lossy(&out.stderr);
            format!("the kubeconfig's `exec` plugin ended with {}. {}", out.status, stderr.trim())
        }
        AuthError::AuthExecParse(_) => {
            "the kubeconfig's `exec` plugin printed something other than an ExecCredential; run it by hand to see"
                .to_owned()
        }
        AuthError::AuthExecStart(cause) => format!("cannot start the kubeconfig's `exec` plugin: {cause}; install it"),
        other => other.to_string(),
    })
}
