//! A runner's side of the broker function. Small objects travel in its calls, and large ones by a link.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use base64::prelude::{BASE64_STANDARD, Engine};
use furrow_shared::model::{RunId, Ticket};
use furrow_store::aws::Aws;
use furrow_store::{Bucket, Download, Objects, StoreError, Transfer};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::port::{Access, Body, Line, typed};
use crate::{BrokerCall, HeldLease, Leased, Port, Request, Result, layout};

/// Lambda takes 6 MB, and base64 adds a third.
const LARGEST_INLINE: usize = 3 << 20;

/// What carries calls to the broker.
#[async_trait]
pub trait Wire: Send + Sync + 'static {
    /// After an error, the call may or may not arrive.
    async fn send(&self, call: &BrokerCall) -> furrow_store::Result<Vec<u8>>;

    /// For following links.
    fn aws(&self) -> &Aws;
}

pub struct Remote<W> {
    wire: W,
    run: RunId,
    key: String,
}

fn unreadable(error: impl std::error::Error) -> StoreError {
    StoreError::unavailable("read the broker's answer", error)
}

impl<W: Wire> Remote<W> {
    /// Nothing if the ticket is spent, or its run needs no runner any more.
    pub async fn claim(wire: W, ticket: Ticket, holder: String, build: Option<String>) -> Result<Option<HeldLease>> {
        let Ticket { run, phase, token } = ticket;
        let remote = Self { wire, run, key: layout::random_key() };
        let leased: Option<Leased> = typed(remote.ask(Request::Claim { phase, token, holder, build }).await?)?;
        Ok(leased.map(|leased| HeldLease::new(Port::new(remote), leased)))
    }

    async fn object<T: DeserializeOwned>(&self, bucket: Bucket, key: &str, access: Access) -> furrow_store::Result<T> {
        Ok(typed(self.ask(Request::Object(bucket, key.to_owned(), access)).await?)?)
    }
}

#[async_trait]
impl<W: Wire> Line for Remote<W> {
    async fn ask(&self, request: Request) -> Result<Value> {
        let call = BrokerCall { run: self.run.clone(), key: self.key.clone(), request };
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(4).with_jitter();
        let answer = (|| self.wire.send(&call)).retry(pauses).when(StoreError::may_pass).await?;
        match serde_json::from_slice::<Result<Body<Value>>>(&answer).map_err(unreadable)?? {
            Body::Inline(answer) => Ok(answer),
            Body::Link(url) => {
                let answer = self.wire.aws().links().get_link(&url).await?.unwrap_or_default();
                Ok(serde_json::from_slice(&answer).map_err(unreadable)?)
            }
        }
    }
}

#[async_trait]
impl<W: Wire> Objects for Remote<W> {
    async fn get(&self, bucket: Bucket, key: &str) -> furrow_store::Result<Option<Vec<u8>>> {
        match self.object::<Option<Body<String>>>(bucket, key, Access::Get).await? {
            Some(Body::Inline(text)) => BASE64_STANDARD.decode(text).map(Some).map_err(unreadable),
            Some(Body::Link(url)) => self.wire.aws().links().get_link(&url).await,
            None => Ok(None),
        }
    }

    async fn get_range(
        &self,
        bucket: Bucket,
        key: &str,
        start: u64,
        length: u64,
    ) -> furrow_store::Result<Option<Vec<u8>>> {
        let whole = self.get(bucket, key).await?;
        Ok(whole.map(|bytes| bytes.into_iter().skip(start as usize).take(length as usize).collect()))
    }

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> furrow_store::Result<()> {
        if body.len() <= LARGEST_INLINE {
            return self.object(bucket, key, Access::Put(BASE64_STANDARD.encode(body))).await;
        }
        let url: String = self.object(bucket, key, Access::Stage).await?;
        self.wire.aws().links().put_link(&url, body).await?;
        self.object(bucket, key, Access::PutStaged).await
    }

    async fn download(&self, what: Download<'_>, to: &Path) -> furrow_store::Result<bool> {
        self.wire.aws().links().download_link(&self.link(what.bucket, what.key, Transfer::Get).await?, to).await
    }

    async fn upload(&self, bucket: Bucket, key: &str, from: &Path) -> furrow_store::Result<()> {
        self.wire.aws().links().upload_link(&self.link(bucket, key, Transfer::Put).await?, from).await
    }

    async fn size(&self, bucket: Bucket, key: &str) -> furrow_store::Result<Option<u64>> {
        self.object(bucket, key, Access::Size).await
    }

    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> furrow_store::Result<Vec<(String, u64)>> {
        let (after, limit) = (after.map(str::to_owned), limit.min(layout::NO_LIMIT));
        self.object(bucket, prefix, Access::Sizes { after, limit }).await
    }

    async fn delete(&self, bucket: Bucket, key: &str) -> furrow_store::Result<()> {
        self.object(bucket, key, Access::Delete).await
    }

    async fn link(&self, bucket: Bucket, key: &str, transfer: Transfer) -> furrow_store::Result<String> {
        self.object(bucket, key, Access::Link(transfer)).await
    }

    fn address(&self, bucket: Bucket, key: &str) -> String {
        format!("{key} in the {} bucket", format!("{bucket:?}").to_lowercase())
    }
}
