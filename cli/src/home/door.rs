//! A client of a front door, which needs a token and no AWS credentials.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use furrow_api::{Call, MEMBER_PREFIX};
use furrow_shared::model::{Hidden, WebAddress};
use furrow_store::StoreError;
use furrow_store::aws::{Links, Response, http_client_builder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire;
use crate::global::{Global, path_variable};

const CALL_TIME: Duration = Duration::from_secs(35);

/// What `furrow login` keeps.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub url: String,
    pub token: Hidden,
}

pub struct Door {
    pub login: Login,
    pub http: reqwest::Client,
}

impl Login {
    pub fn file() -> Result<PathBuf> {
        let folder = path_variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")));
        Ok(std::path::absolute(folder.context("there is no home directory; set XDG_CONFIG_HOME")?)?
            .join("furrow/login.json"))
    }

    pub fn saved() -> Result<Option<Self>> {
        let Some(file) = Self::file().ok().filter(|file| file.exists()) else { return Ok(None) };
        let damaged = || format!("{} is damaged; remove it, and run `furrow login`", file.display());
        serde_json::from_slice(&fs_err::read(&file)?).ok().with_context(damaged).map(Some)
    }

    /// A host's name alone will do, as it does for the engines.
    pub fn origin(typed: &str) -> Result<String> {
        let url = if typed.contains("://") { typed.to_owned() } else { format!("https://{}", typed.trim()) };
        Ok(WebAddress::parse(&url, "the front door's address")?.origin)
    }

    /// Nothing if the command is for no front door. A saved token goes only to its own.
    pub fn chosen(global: &Global) -> Result<Option<Self>> {
        let given = std::env::var("FURROW_TOKEN").ok().map(|token| Hidden(token.trim().to_owned()));
        let given = given.filter(|token| !token.0.is_empty());
        let Some(typed) = global.door.as_deref().filter(|url| !url.is_empty()) else {
            let saved = Self::saved()?;
            anyhow::ensure!(
                saved.is_some() || given.is_none(),
                "FURROW_TOKEN is set; name its front door in FURROW_URL"
            );
            return Ok(saved.map(|saved| Self { token: given.unwrap_or(saved.token), ..saved }));
        };
        let url = Self::origin(typed)?;
        let token = match given {
            Some(token) => Some(token),
            None => Self::saved()?.filter(|saved| saved.url == url).map(|saved| saved.token),
        };
        let token = token
            .with_context(|| format!("there is no token for {url}; run `furrow login {url}`, or set FURROW_TOKEN"))?;
        Ok(Some(Self { url, token }))
    }
}

impl Door {
    pub fn new(login: Login) -> Result<Self> {
        let is_sound = login.token.0.bytes().all(|byte| byte.is_ascii_graphic());
        anyhow::ensure!(is_sound, "a token is one word; give just what `furrow token create` printed");
        Ok(Self { login, http: http_client_builder().build()? })
    }

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<Response> {
        let exchange = async {
            let response = request.timeout(CALL_TIME).send().await?;
            reqwest::Result::Ok(Response { status: response.status().as_u16(), body: response.bytes().await?.into() })
        };
        Ok(exchange.await.map_err(|error| StoreError::unavailable(format!("reach {}", self.login.url), error))?)
    }

    pub async fn call(&self, call: &Call) -> Result<Value> {
        let (path, body) = wire::request(MEMBER_PREFIX, call);
        let request =
            self.http.request(call.route.method.clone(), self.absolute(&path)).bearer_auth(&self.login.token.0);
        let request = request.header("content-type", "application/json").body(body.unwrap_or_default());
        wire::answer(call, &self.send(request).await?, &self.login.url)
    }

    /// The embedded home's links are paths.
    pub fn absolute(&self, link: &str) -> String {
        if link.starts_with('/') { format!("{}{link}", self.login.url) } else { link.to_owned() }
    }

    pub fn links(&self) -> Links<'_> {
        Links { http: &self.http }
    }
}
