//! The buckets, as far as one lease reaches.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use furrow_shared::digest::sha256;
use furrow_shared::limits::STATE_BYTES;
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Download, Objects, StoreError, Transfer};
use serde_json::{Value, json};

use super::Served;
use super::scope::{Scope, Use};
use crate::layout::{self, TOOLS};
use crate::port::{Access, Body};
use crate::{Error, Result};

const LARGEST_INLINE: u64 = 1 << 20;
const LARGEST_STAGED: u64 = 2 * STATE_BYTES;

impl Served {
    fn all(&self) -> &dyn Objects {
        self.ledger().objects()
    }

    /// The keys under which the object may lie.
    fn places(&self, scope: &Scope, r#use: Use, bucket: Bucket, key: &str) -> Result<Vec<String>> {
        scope.require(r#use, bucket, key)?;
        Ok(match key.strip_prefix(TOOLS).filter(|_| bucket == Bucket::State && self.broker.stack.is_some()) {
            Some(rest) => scope.shelves(key).into_iter().map(|shelf| shelf + rest).collect(),
            None => vec![key.to_owned()],
        })
    }

    /// The one to use.
    async fn place(&self, r#use: Use, bucket: Bucket, key: &str) -> Result<String> {
        let mut places = self.places(&self.scope().await?, r#use, bucket, key)?;
        while r#use == Use::Read && places.len() > 1 && self.all().size(bucket, &places[0]).await?.is_none() {
            places.remove(0);
        }
        Ok(places.swap_remove(0))
    }

    /// `body` is absent while it is still to be staged.
    async fn place_to_put(&self, bucket: Bucket, key: &str, body: Option<&[u8]>) -> Result<String> {
        let scope = match self.scope().await {
            Err(Error::LeaseLost) if bucket == Bucket::State && self.is_last_word(key).await? => return Ok(key.into()),
            scope => scope?,
        };
        let place = self.places(&scope, Use::Put, bucket, key)?.swap_remove(0);
        body.map_or(Ok(()), |body| scope.require_true_name(key, body))?;
        Ok(place)
    }

    /// An apply that has lost its lease may still hand in the state that it could not save, for as long as its run is
    /// unsettled. Nothing uses that state unless an administrator accepts it.
    async fn is_last_word(&self, key: &str) -> Result<bool> {
        if ![layout::errored_state, layout::errored_mark].iter().any(|of| key == of(&self.run)) {
            return Ok(false);
        }
        let workspace = self.ledger().workspaces().any(&self.name).await?;
        let is_unsettled =
            workspace.open_run(&self.run).is_some() || workspace.hold.is_some_and(|hold| hold.run == self.run);
        Ok(is_unsettled
            && self.ledger().runs().get(&self.run).await?.applier_sha256 == Some(sha256(self.key.as_bytes())))
    }

    pub(super) async fn access(&self, bucket: Bucket, key: &str, access: Access) -> Result<Value> {
        let staged = || layout::staged_body(&self.run, &sha256(format!("{} {key}", self.key).as_bytes()));
        Ok(match access {
            Access::Get => json!(self.body(bucket, &self.place(Use::Read, bucket, key).await?).await?),
            Access::Put(text) => {
                let body = BASE64_STANDARD.decode(text).map_err(|_| Refusal::invalid("a body is sent in base64"))?;
                json!(self.put(bucket, key, body).await?)
            }
            Access::Stage => {
                self.place_to_put(bucket, key, None).await?;
                json!(self.all().link(Bucket::State, &staged(), Transfer::Put).await?)
            }
            Access::PutStaged => json!(self.put_staged(bucket, key, &staged()).await?),
            Access::Link(transfer) => json!(self.link(bucket, key, transfer).await?),
            Access::Size => json!(self.size(bucket, key).await?),
            Access::Sizes { after, limit } => json!(self.sizes(bucket, key, after.as_deref(), limit).await?),
            Access::Delete => json!(self.delete(bucket, key).await?),
        })
    }

    async fn body(&self, bucket: Bucket, place: &str) -> Result<Option<Body<String>>> {
        Ok(match self.all().get_range(bucket, place, 0, LARGEST_INLINE + 1).await? {
            Some(start) if start.len() as u64 > LARGEST_INLINE => {
                Some(Body::Link(self.all().link(bucket, place, Transfer::Get).await?))
            }
            whole => whole.map(|bytes| Body::Inline(BASE64_STANDARD.encode(bytes))),
        })
    }

    /// What was staged stays for a repeat of this call, until the bucket's lifecycle removes it.
    async fn put_staged(&self, bucket: Bucket, key: &str, staged: &str) -> Result<()> {
        self.place_to_put(bucket, key, None).await?;
        match self.all().get_range(Bucket::State, staged, 0, LARGEST_STAGED + 1).await? {
            Some(body) if body.len() as u64 <= LARGEST_STAGED => Ok(self.put(bucket, key, body).await?),
            Some(_) => Err(StoreError::TooLarge(format!("{key} is over {} MiB", LARGEST_STAGED >> 20)).into()),
            None => Err(Refusal::invalid(format!("nothing was staged for {key}")).into()),
        }
    }
}

#[async_trait]
impl Objects for Served {
    async fn get(&self, bucket: Bucket, key: &str) -> furrow_store::Result<Option<Vec<u8>>> {
        self.all().get(bucket, &self.place(Use::Read, bucket, key).await?).await
    }

    async fn get_range(
        &self,
        bucket: Bucket,
        key: &str,
        start: u64,
        length: u64,
    ) -> furrow_store::Result<Option<Vec<u8>>> {
        self.all().get_range(bucket, &self.place(Use::Read, bucket, key).await?, start, length).await
    }

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> furrow_store::Result<()> {
        let place = self.place_to_put(bucket, key, Some(&body)).await?;
        self.all().put(bucket, &place, body).await
    }

    async fn download(&self, what: Download<'_>, to: &Path) -> furrow_store::Result<bool> {
        let key = &self.place(Use::Read, what.bucket, what.key).await?;
        self.all().download(Download { key, ..what }, to).await
    }

    async fn upload(&self, bucket: Bucket, key: &str, from: &Path) -> furrow_store::Result<()> {
        self.all().upload(bucket, &self.place(Use::Upload, bucket, key).await?, from).await
    }

    async fn size(&self, bucket: Bucket, key: &str) -> furrow_store::Result<Option<u64>> {
        self.all().size(bucket, &self.place(Use::Read, bucket, key).await?).await
    }

    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> furrow_store::Result<Vec<(String, u64)>> {
        let mut found = BTreeMap::new();
        for place in self.places(&self.scope().await?, Use::Read, bucket, prefix)?.iter().rev() {
            let after = after.map(|after| after.replacen(prefix, place, 1));
            let there = self.all().sizes(bucket, place, after.as_deref(), limit).await?;
            found.extend(there.into_iter().map(|(key, size)| (key.replacen(place, prefix, 1), size)));
        }
        Ok(found.into_iter().take(limit).collect())
    }

    async fn delete(&self, bucket: Bucket, key: &str) -> furrow_store::Result<()> {
        self.all().delete(bucket, &self.place(Use::Delete, bucket, key).await?).await
    }

    async fn link(&self, bucket: Bucket, key: &str, transfer: Transfer) -> furrow_store::Result<String> {
        let r#use = if transfer == Transfer::Get { Use::Read } else { Use::Upload };
        self.all().link(bucket, &self.place(r#use, bucket, key).await?, transfer).await
    }

    fn address(&self, bucket: Bucket, key: &str) -> String {
        self.all().address(bucket, key)
    }
}
