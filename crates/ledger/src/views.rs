//! The objects of the state bucket that belong to a run or a state. Reading them needs no record.

use furrow_shared::digest::sha256;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::Resource;
use furrow_shared::model::{Edit, Entry, Run, RunId, StateVersion, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Objects};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, layout};

/// Chunks are at most 256 KiB, so that this many fit in one Lambda answer.
const CHUNKS_PER_PAGE: usize = 16;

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

    pub(crate) async fn exists(self, key: &str) -> Result<bool> {
        Ok(self.objects.size(Bucket::State, key).await?.is_some())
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

    pub async fn edit_of(self, run: &Run) -> Result<Edit> {
        self.read(&layout::edit_of(run)).await
    }

    /// The entries after a cursor, the cursor after them, and whether more may be stored already.
    pub async fn log_page(self, run: &RunId, after: Option<&str>) -> Result<(Vec<Entry>, Option<String>, bool)> {
        if after.is_some_and(|cursor| cursor.len() > 32 || cursor.contains(|c| !matches!(c, '0'..='9' | '-'))) {
            return Err(Refusal::bad_cursor().into());
        }
        let prefix = layout::log(run);
        let after_key = after.map(|cursor| format!("{prefix}{cursor}"));
        let keys = self.objects.list(Bucket::State, &prefix, after_key.as_deref(), CHUNKS_PER_PAGE).await?;
        let chunks = try_join_all(keys.iter().map(|key| self.read::<Vec<Entry>>(key))).await?;
        let cursor = keys.last().and_then(|key| key.strip_prefix(&prefix)).or(after).map(str::to_owned);
        Ok((chunks.concat(), cursor, keys.len() == CHUNKS_PER_PAGE))
    }

    pub(crate) async fn whole_log(self, run: &RunId) -> Result<Vec<Entry>> {
        let (mut entries, mut cursor, mut more) = (Vec::new(), None, true);
        while more {
            let page;
            (page, cursor, more) = self.log_page(run, cursor.as_deref()).await?;
            entries.extend(page);
        }
        Ok(entries)
    }

    pub async fn plan_text(self, run: &Run) -> Result<Option<String>> {
        let Some(plan) = &run.plan else { return Ok(None) };
        let bytes = self.required(&layout::plan_text(&run.id, plan.fence)).await?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// One page of it, and the offset of the next.
    pub async fn plan_page(self, run: &Run, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        match &run.plan {
            Some(plan) => self.page_of_text(&layout::plan_text(&run.id, plan.fence), offset, length).await,
            None => Ok((run.error.clone().unwrap_or_default(), None)),
        }
    }

    pub async fn plan_json_page(self, run: &Run, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        let (id, status) = (&run.id, run.status);
        let plan =
            run.plan.as_ref().ok_or_else(|| Refusal::not_found(format!("run {id} is {status}, and has no plan")))?;
        let key = layout::plan_json(id, plan.fence);
        if offset == 0 && !self.exists(&key).await? {
            return Err(
                Refusal::not_found(format!("the plan of run {id} was stored without its JSON; plan again")).into()
            );
        }
        self.page_of_text(&key, offset, length).await
    }

    /// A page of what the engine wrote for a person besides a plan: generated configuration, or an object of the state.
    pub async fn engine_output(self, run: &RunId, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        let key = layout::engine_output(run);
        if !self.exists(&key).await? {
            let message = format!("run {run} has generated no configuration, and shown no object");
            return Err(Refusal::not_found(message).into());
        }
        self.page_of_text(&key, offset, length).await
    }

    pub async fn plan_warnings(self, run: &Run) -> Result<Vec<String>> {
        match run.plan.as_ref().filter(|plan| plan.warnings > 0) {
            Some(plan) => self.read(&layout::warnings(&run.id, plan.fence)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Of managed objects only.
    pub async fn planned_changes(self, run: &Run) -> Result<Vec<PlannedChange>> {
        Ok(self.all_changes(run).await?.into_iter().filter(PlannedChange::changes_an_object).collect())
    }

    /// All that its plan's text names.
    pub async fn all_changes(self, run: &Run) -> Result<Vec<PlannedChange>> {
        let Some(plan) = &run.plan else { return Ok(Vec::new()) };
        self.read(&layout::changes(&run.id, plan.fence)).await
    }
}
