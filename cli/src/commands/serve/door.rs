//! The front door of `furrow serve`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use furrow_door::{Door, Provider};
use furrow_ledger::Ledger;
use furrow_shared::model::{Hidden, WebAddress};

use super::transfers::Transfers;
use crate::home::Embedded;

const REQUESTS_PER_SECOND: u32 = 500;

#[derive(clap::Args)]
#[group(id = "door_options")]
pub struct Options {
    /// The address that people reach it at, such as https://furrow.example.com
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Let people sign in at this OpenID provider
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// What that provider calls furrow
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// A file with that client's secret, if it has one
    #[arg(long, value_name = "F", requires = "oidc_issuer")]
    oidc_client_secret_file: Option<PathBuf>,
    /// The claim that lists a person's groups
    #[arg(long, value_name = "NAME", default_value = "groups")]
    oidc_groups_claim: String,
}

impl Options {
    fn provider(&self) -> Result<Option<Provider>> {
        let Some((issuer, client_id)) = self.oidc_issuer.clone().zip(self.oidc_client_id.clone()) else {
            return Ok(None);
        };
        WebAddress::parse(&issuer, "--oidc-issuer")?;
        let read = |file| furrow_shared::text::decode(&fs_err::read(file)?).context("the client's secret must be text");
        let secret = self.oidc_client_secret_file.as_ref().map(read).transpose()?.map(Hidden);
        Ok(Some(Provider { issuer, client_id, secret, groups_claim: self.oidc_groups_claim.clone() }))
    }

    /// `own` is the address that the server listens at. From here on, the home's events and comments link to its pages.
    pub fn router(&self, home: &mut Embedded, own: &str) -> Result<Router> {
        let public = self.public_url.as_deref().map(|url| WebAddress::parse(url, "--public-url")).transpose()?;
        ensure!(public.as_ref().is_none_or(|url| url.path.is_empty()), "--public-url takes a host with no path");
        let (provider, mut origin) = (self.provider()?, public.map(|url| url.origin));
        if provider.is_some() {
            let usable = WebAddress::parse(own, "").ok().filter(|_| !own.contains("//0.0.0.0")).map(|url| url.origin);
            origin = Some(
                origin.or(usable).context("the provider needs an address to send people back to; add --public-url")?,
            );
            home.ledger.dashboard = origin.as_deref().map(Into::into);
        }
        let transfers = Transfers::new();
        let mut ledger = Ledger::new(furrow_store::embedded::open_linked(&home.path, Some(transfers.linker()))?);
        ledger.dashboard = home.ledger.dashboard.clone();
        let door = Door { ledger, site: Embedded::site(), label: "furrow serve".to_owned(), origin, provider };
        let router = throttled(furrow_door::router(door).merge(transfers.router(home.ledger.clone())));
        Ok(router.layer(from_fn(announce_closing)))
    }
}

/// A refusal may leave the body unread, which ends the connection. Unless told so, a client sends its next call there.
async fn announce_closing(request: Request, next: Next) -> Response {
    let may_have_body = request.method() != Method::GET;
    let mut response = next.run(request).await;
    if may_have_body && response.status().is_client_error() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A flood must leave the home's own work some time.
fn throttled(router: Router) -> Router {
    let window = Arc::new(Mutex::new((Instant::now(), 0)));
    router.layer(from_fn(move |request: Request, next: Next| {
        let mut window = window.lock().unwrap_or_else(PoisonError::into_inner);
        *window =
            if window.0.elapsed() < Duration::from_secs(1) { (window.0, window.1 + 1) } else { (Instant::now(), 1) };
        let is_over = window.1 > REQUESTS_PER_SECOND;
        async move {
            match is_over {
                true => {
                    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], "too many requests").into_response()
                }
                false => next.run(request).await,
            }
        }
    }))
}
