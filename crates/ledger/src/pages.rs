//! Reads a large view from any place in it, so that all its pages together cost no more than the whole.

use std::marker::PhantomData;

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::Resource;
use furrow_shared::model::{Run, StateVersion, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::Bucket;
use serde::de::DeserializeOwned;

use crate::layout::{self, LIST_START};
use crate::{Error, Result, Views};

/// Each read is twice the last, so a page reads little that it does not need, and a search makes few requests.
const FIRST_READ: usize = 128 << 10;
const LARGEST_READ: usize = 8 << 20;

/// The items of a stored list, from the one at some byte on.
pub struct Scan<'a, T> {
    views: Views<'a>,
    key: String,
    /// What has been read from `start` on, and how much of that is used up.
    buffer: Vec<u8>,
    start: usize,
    used: usize,
    next_read: usize,
    item: PhantomData<T>,
}

fn bad_cursor() -> Error {
    Refusal::bad_cursor().into()
}

impl<'a, T: DeserializeOwned> Scan<'a, T> {
    /// `offset` is 0, or one that came with an item.
    pub(crate) fn new(views: Views<'a>, key: String, offset: usize) -> Self {
        let start = offset.max(LIST_START.len());
        Self { views, key, buffer: Vec::new(), start, used: 0, next_read: FIRST_READ, item: PhantomData }
    }

    /// The next item, and its offset.
    pub async fn next(&mut self) -> Result<Option<(usize, T)>> {
        loop {
            self.used += usize::from(self.buffer.get(self.used) == Some(&b','));
            let (offset, rest) = (self.start + self.used, &self.buffer[self.used..]);
            if rest.starts_with(b"]") {
                return Ok(None);
            }
            let mut items = serde_json::Deserializer::from_slice(rest).into_iter();
            match items.next() {
                Some(Ok(item)) => {
                    self.used += items.byte_offset();
                    return Ok(Some((offset, item)));
                }
                Some(Err(error)) if !error.is_eof() => return Err(self.fault().await),
                _ => {}
            }
            self.buffer.drain(..self.used);
            (self.start, self.used) = (offset, 0);
            let more =
                self.views.part_of_view(&self.key, offset.saturating_add(self.buffer.len()), self.next_read).await?;
            if more.is_empty() {
                return Err(self.fault().await);
            }
            self.buffer.extend(more);
            self.next_read = (2 * self.next_read).min(LARGEST_READ);
        }
    }

    /// The view's, if it cannot be read whole, and otherwise the cursor's.
    async fn fault(&self) -> Error {
        self.views.read::<Vec<T>>(&self.key).await.err().unwrap_or_else(bad_cursor)
    }
}

impl<'a> Views<'a> {
    /// All that the plan's text names.
    pub fn scan_plan(self, run: &Run, offset: usize) -> Option<Scan<'a, PlannedChange>> {
        run.plan.as_ref().map(|plan| Scan::new(self, layout::changes(&run.id, plan.fence), offset))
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

    async fn part_of_view(self, key: &str, start: usize, length: usize) -> Result<Vec<u8>> {
        let start = u32::try_from(start).map_err(|_| bad_cursor())?;
        self.objects.get_range(Bucket::State, key, start.into(), length as u64).await?.ok_or_else(|| self.missing(key))
    }

    /// At most `length` bytes of whole characters, and the offset of the rest if there is more.
    pub(crate) async fn page_of_text(self, key: &str, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        let bytes = self.part_of_view(key, offset, length + 1).await?;
        let text = bytes[..bytes.len().min(length)].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if text.is_empty() && offset > 0 {
            return Err(bad_cursor());
        }
        Ok((text.to_owned(), (text.len() < bytes.len()).then_some(offset + text.len())))
    }
}
