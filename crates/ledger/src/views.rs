//! The objects of the state bucket that belong to a run or a state. Reading them needs no record.

use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::Resource;
use furrow_shared::model::{Edit, Run, StateVersion, WorkspaceName};
use furrow_store::{Bucket, Objects};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, Scan, layout};

#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub objects: &'a dyn Objects,
}

impl<'a> Views<'a> {
    /// An object that a record points to, and that therefore must exist.
    pub async fn required(self, key: &str) -> Result<Vec<u8>> {
        self.objects.get(Bucket::State, key).await?.ok_or_else(|| self.missing(key))
    }

    pub(crate) fn missing(self, key: &str) -> Error {
        let address = self.objects.address(Bucket::State, key);
        Error::Damaged(format!("{address} is missing; restore it from the bucket's versions or a backup"))
    }

    pub(crate) async fn optional<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        self.objects.get(Bucket::State, key).await?.map(|bytes| layout::decode(key, &bytes)).transpose()
    }

    pub(crate) async fn read<T: DeserializeOwned>(self, key: &str) -> Result<T> {
        layout::decode(key, &self.required(key).await?)
    }

    pub(crate) async fn write<T: Serialize>(self, key: &str, value: &T) -> Result<()> {
        Ok(self.objects.put(Bucket::State, key, layout::encode(value)?.into_bytes()).await?)
    }

    pub(crate) async fn delete(self, bucket: Bucket, keys: Vec<String>) -> Result<()> {
        let delete = async |key: String| self.objects.delete(bucket, &key).await;
        Ok(stream::iter(keys).map(delete).buffer_unordered(32).try_collect().await?)
    }

    pub async fn state_bytes(self, workspace: &WorkspaceName, state: &StateVersion) -> Result<Vec<u8>> {
        let bytes = self.required(&layout::state(workspace, &state.sha256)).await?;
        if sha256(&bytes) != state.sha256 {
            let message = format!("state version {} does not match its digest; restore it or roll back", state.version);
            return Err(Error::Damaged(message));
        }
        Ok(bytes)
    }

    /// Empty for an encrypted state, which callers tell by `state.resources`.
    pub async fn resources(self, workspace: &WorkspaceName, state: Option<&StateVersion>) -> Result<Vec<Resource>> {
        match state.filter(|state| !state.is_encrypted()) {
            Some(state) => self.read(&layout::resources(workspace, &state.sha256)).await,
            None => Ok(Vec::new()),
        }
    }

    /// From a byte of the list on. An encrypted state has none.
    pub fn scan_resources(
        self,
        workspace: &WorkspaceName,
        state: &StateVersion,
        offset: usize,
    ) -> Option<Scan<'a, Resource>> {
        (!state.is_encrypted()).then(|| Scan::new(self, layout::resources(workspace, &state.sha256), offset))
    }

    pub async fn edit_of(self, run: &Run) -> Result<Edit> {
        self.read(&layout::edit_of(run)).await
    }
}
