//! HTTP calls that no SDK crate makes: to furrow's own API, to presigned URLs, and the look-ups of tasks.

use std::path::Path;
use std::time::{Duration, SystemTime};

use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use backon::{ExponentialBuilder, Retryable};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Client, RequestBuilder};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{Aws, Credentials};
use crate::{Result, StoreError};

const DOWNLOAD: &str = "download from S3";
const UPLOAD: &str = "upload to S3";

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// Emulators give each API a name under `.localhost`, which not every system resolver knows to be loopback.
struct LocalhostResolver;

impl Resolve for LocalhostResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let host = if name.as_str().ends_with(".localhost") { "127.0.0.1" } else { name.as_str() }.to_owned();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what the SDK clients here use too")]
pub fn client_builder() -> reqwest::ClientBuilder {
    // Fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().dns_resolver(LocalhostResolver).connect_timeout(Duration::from_secs(10))
}

pub fn client() -> Result<Client> {
    client_builder().build().map_err(|error| StoreError::unavailable("set up HTTPS", error))
}

/// A presigned URL is a credential, so it stays out of errors.
fn broken(action: &str) -> impl Fn(reqwest::Error) -> StoreError {
    move |error| StoreError::unavailable(action, error.without_url())
}

async fn read(action: &str, response: reqwest::Response) -> Result<Response> {
    Ok(Response { status: response.status().as_u16(), body: response.bytes().await.map_err(broken(action))?.into() })
}

async fn send(action: &str, request: RequestBuilder) -> Result<Response> {
    read(action, request.send().await.map_err(broken(action))?).await
}

fn pauses() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(3).with_jitter()
}

impl Response {
    pub fn error_code(&self) -> Option<String> {
        if self.status == 200 { None } else { self.xml_text("Code") }
    }

    fn xml_text(&self, element: &str) -> Option<String> {
        let text = String::from_utf8_lossy(&self.body);
        let xml = roxmltree::Document::parse(text.trim_start()).ok()?;
        Some(xml.descendants().find(|node| node.has_tag_name(element))?.text()?.to_owned())
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.status, 429 | 500..) || self.error_code().is_some_and(|code| code.starts_with("Throttling"))
    }

    pub fn success(self, action: &str) -> Result<Vec<u8>> {
        let whole = || furrow_shared::text::shorten(&String::from_utf8_lossy(&self.body), 500);
        let cause = || format!("HTTP {}: {}", self.status, self.xml_text("Message").unwrap_or_else(whole));
        match self.status {
            200 => Ok(self.body),
            _ if self.may_pass() => Err(StoreError::Unavailable { action: action.into(), cause: cause() }),
            403 => Err(StoreError::Denied { action: action.into(), cause: cause() }),
            _ => Err(StoreError::Misconfigured(format!("cannot {action}: {}", cause()))),
        }
    }
}

impl Aws {
    /// A GET, or with a body a POST. It is tried again after a throttle or an outage, so it must be idempotent.
    pub async fn call(
        &self,
        service: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<&[u8]>,
    ) -> Result<Response> {
        let attempt = || async {
            let request = self.sign(service, url, headers, body).await.map_err(Err)?.timeout(Duration::from_secs(35));
            match send(&format!("reach {}", url.split('?').next().unwrap_or(url)), request).await {
                Ok(answer) if !answer.may_pass() => Ok(answer),
                passing => Err(passing),
            }
        };
        attempt.retry(pauses()).await.or_else(|last| last)
    }

    async fn sign(
        &self,
        service: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<&[u8]>,
    ) -> Result<RequestBuilder> {
        let identity = self.credentials().await?.into();
        let parameters = (SigningParams::builder().identity(&identity).region(self.region()).name(service))
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|error| StoreError::unavailable("sign a request", error))?;
        let (method, request) = match body {
            Some(body) => ("POST", self.http.post(url).body(body.to_vec())),
            None => ("GET", self.http.get(url)),
        };
        let signature =
            SignableRequest::new(method, url, headers.iter().copied(), SignableBody::Bytes(body.unwrap_or_default()))
                .and_then(|signable| sign(signable, &parameters.into()))
                .map_err(|error| StoreError::unavailable("sign a request", error))?;
        let headers = headers.iter().copied().chain(signature.output().headers());
        Ok(headers.fold(request, |request, (name, value)| request.header(name, value)))
    }

    /// Kept until they are about to expire, because finding them may run a program or call STS.
    pub(super) async fn credentials(&self) -> Result<Credentials> {
        let mut cached = self.credentials.lock().await;
        let soon = SystemTime::now() + Duration::from_secs(120);
        if let Some(credentials) = cached.as_ref().filter(|known| known.expiry().is_none_or(|expiry| expiry > soon)) {
            return Ok(credentials.clone());
        }
        let provider = self.config.credentials_provider();
        let provider = provider.ok_or_else(|| StoreError::Misconfigured("there are no AWS credentials".into()))?;
        let found = provider.provide_credentials().await;
        let found = found.map_err(|error| StoreError::unavailable("find AWS credentials (set AWS_PROFILE)", error))?;
        Ok(cached.insert(found).clone())
    }

    pub fn links(&self) -> Links<'_> {
        Links { http: &self.http }
    }
}

/// Transfers by links, which need no credentials.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    pub http: &'a Client,
}

impl Links<'_> {
    /// Nothing if there is no such object.
    async fn open_link(self, url: &str) -> Result<Option<reqwest::Response>> {
        let attempt = || async {
            let response = self.http.get(url).send().await.map_err(broken(DOWNLOAD))?;
            if response.status() == 200 {
                return Ok(Some(response));
            }
            match read(DOWNLOAD, response).await? {
                // Not any 404: a missing bucket must not read as "no state".
                answer if answer.error_code().as_deref() == Some("NoSuchKey") => Ok(None),
                answer => answer.success(DOWNLOAD).map(|_| None),
            }
        };
        attempt.retry(pauses()).when(StoreError::may_pass).await
    }

    pub async fn get_link(self, url: &str) -> Result<Option<Vec<u8>>> {
        let Some(response) = self.open_link(url).await? else { return Ok(None) };
        Ok(Some(read(DOWNLOAD, response).await?.body))
    }

    /// False when there is no such object.
    pub async fn download_link(self, url: &str, to: &Path) -> Result<bool> {
        let Some(mut response) = self.open_link(url).await? else { return Ok(false) };
        let failed = |error| StoreError::unavailable(format!("write {}", to.display()), error);
        let mut file = BufWriter::with_capacity(1 << 20, tokio::fs::File::create(to).await.map_err(failed)?);
        while let Some(chunk) = response.chunk().await.map_err(broken(DOWNLOAD))? {
            file.write_all(&chunk).await.map_err(failed)?;
        }
        file.flush().await.map(|()| true).map_err(failed)
    }

    pub async fn put_link(self, url: &str, body: Vec<u8>) -> Result<()> {
        send(UPLOAD, self.http.put(url).body(body)).await?.success(UPLOAD).map(drop)
    }

    pub async fn upload_link(self, url: &str, from: &Path) -> Result<()> {
        let failed = |error| StoreError::Misconfigured(format!("cannot read {}: {error}", from.display()));
        let attempt = || async {
            let file = tokio::fs::File::open(from).await.map_err(failed)?;
            let length = file.metadata().await.map_err(failed)?.len();
            send(UPLOAD, self.http.put(url).header(CONTENT_LENGTH, length).body(file)).await?.success(UPLOAD).map(drop)
        };
        attempt.retry(pauses()).when(StoreError::may_pass).await
    }
}
