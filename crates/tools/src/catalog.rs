//! The bucket's share of the cache: archives named by digest, and an index from names to digests.
//!
//! The index is only advice. Whoever unpacks an archive checks it against its digest.

use std::collections::BTreeSet;

use furrow_shared::digest::is_sha256;
use furrow_store::{Bucket, Objects, Transfer};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{CachedTool, Origin, Result, Tool, ToolError};

const FORMAT: u64 = 1;
const INDEX: &str = "tools/index/";

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    value: CachedTool,
}

#[derive(Clone, Copy)]
pub struct Catalog<'a>(pub &'a dyn Objects);

pub(crate) fn archive_key(digest: &str) -> Result<String> {
    match is_sha256(digest) {
        true => Ok(format!("tools/packages/{digest}.tar.lz4")),
        false => Err(ToolError::invalid("a tool's digest takes 64 lower-case hexadecimal digits")),
    }
}

pub(crate) fn schemas_prefix(digest: &str) -> String {
    format!("tools/schemas/{digest}/")
}

fn index_key(origin: Origin, tool: &Tool) -> Result<String> {
    tool.check()?;
    let origin = if origin == Origin::Pushed { "pushed" } else { "fetched" };
    Ok(format!("{INDEX}{origin}/{}/{}/{}.json", tool.platform, tool.name, tool.version))
}

fn read_index_key(key: &str) -> Option<(Origin, Tool)> {
    let (origin, rest) = key.strip_prefix(INDEX)?.strip_suffix(".json")?.split_once('/')?;
    let (platform, rest) = rest.split_once('/')?;
    let (name, version) = rest.rsplit_once('/')?;
    let tool = Tool { name: name.into(), version: version.into(), platform: platform.into() };
    let origin = if origin == "pushed" { Origin::Pushed } else { Origin::Fetched };
    (index_key(origin, &tool).ok()? == key).then_some((origin, tool))
}

impl Catalog<'_> {
    /// Costs one listing, and reads no entry.
    pub(crate) async fn names(self) -> Result<Vec<(Origin, Tool)>> {
        let keys = self.0.list(Bucket::State, INDEX, None, usize::MAX).await?;
        Ok(keys.iter().filter_map(|key| read_index_key(key)).collect())
    }

    /// An entry that is damaged, or from a newer furrow, counts as absent.
    pub(crate) async fn entry(self, origin: Origin, tool: &Tool) -> Result<Option<CachedTool>> {
        let body = self.0.get(Bucket::State, &index_key(origin, tool)?).await?;
        let stored = body.and_then(|body| serde_json::from_slice::<Stored>(&body).ok());
        Ok(stored.filter(|stored| stored.format == FORMAT && is_sha256(&stored.value.digest)).map(|s| s.value))
    }

    pub async fn list(self) -> Result<Vec<CachedTool>> {
        let reads =
            self.names().await?.into_iter().map(|(origin, tool)| async move { self.entry(origin, &tool).await });
        let entries: Vec<_> = stream::iter(reads).buffered(16).try_collect().await?;
        let mut entries: Vec<_> = entries.into_iter().flatten().collect();
        entries.sort_by(|a, b| (&a.tool, a.origin).cmp(&(&b.tool, b.origin)));
        Ok(entries)
    }

    /// Where to send the archive of a package. Sending it again repairs a damaged one.
    pub async fn upload_link(self, digest: &str) -> Result<String> {
        Ok(self.0.link(Bucket::State, &archive_key(digest)?, Transfer::Put).await?)
    }

    /// Gives a name to an archive that has been stored.
    pub async fn publish(self, entry: &CachedTool) -> Result<()> {
        let key = index_key(entry.origin, &entry.tool)?;
        if self.0.size(Bucket::State, &archive_key(&entry.digest)?).await? != Some(entry.bytes) {
            return Err(ToolError::invalid(format!("{} was not uploaded whole; push it again", entry.tool)));
        }
        let body = serde_json::json!(Stored { format: FORMAT, value: entry.clone() });
        Ok(self.0.put(Bucket::State, &key, body.to_string().into_bytes()).await?)
    }

    /// Removes the oldest fetched tools until the rest of them fit in `limit`. The newest always stays.
    pub(crate) async fn trim(self, limit: u64) -> Result<()> {
        let (mut fetched, pushed): (Vec<_>, Vec<_>) =
            self.list().await?.into_iter().partition(|entry| entry.origin == Origin::Fetched);
        fetched.sort_by_key(|entry| std::cmp::Reverse(entry.added_at));
        let mut needed: BTreeSet<_> = pushed.into_iter().map(|entry| entry.digest).collect();
        let mut total = 0;
        for (rank, entry) in fetched.into_iter().enumerate() {
            if needed.contains(&entry.digest) {
                continue;
            }
            total += entry.bytes;
            if rank == 0 || total <= limit {
                needed.insert(entry.digest);
                continue;
            }
            self.0.delete(Bucket::State, &index_key(entry.origin, &entry.tool)?).await?;
            self.0.delete(Bucket::State, &archive_key(&entry.digest)?).await?;
            for schema in self.0.list(Bucket::State, &schemas_prefix(&entry.digest), None, usize::MAX).await? {
                self.0.delete(Bucket::State, &schema).await?;
            }
        }
        Ok(())
    }
}
