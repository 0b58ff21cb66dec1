//! The store's ports in memory, as one process sees them.

use std::path::Path;

use async_trait::async_trait;
use furrow_shared::model::{Detail, Event, Phase, ReleaseName, RunId, Status};
use furrow_store::{
    Bucket, Download, Events, Expect, Key, Objects, Queue, Queues, Range, Received, Record, Records, Result, Secrets,
    StoreError, Transfer, Write,
};
use serde::Deserialize;

use super::post;
use super::process::{Fault, Process, unavailable};
use super::world::{World, pause, spawn, trace, world};
use crate::layout;

#[async_trait]
impl Records for Process {
    async fn get(&self, key: &Key) -> Result<Option<Record>> {
        self.read_as_its_release(self.call("read a record", || world(|world| world.records.get(key).cloned())).await?)
    }

    async fn query(&self, range: &Range) -> Result<Vec<Record>> {
        let is_past = |sort: &String, after: &String| if range.descending { sort < after } else { sort > after };
        let is_wanted = |record: &&Record| {
            record.key.partition == range.partition
                && range.after.as_ref().is_none_or(|after| is_past(&record.key.sort, after))
        };
        let all = || world(|world| Vec::from_iter(world.records.values().filter(is_wanted).cloned()));
        let mut found = self.call("query records", all).await?;
        if range.descending {
            found.reverse();
        }
        found.truncate(range.limit);
        Ok(found)
    }

    async fn transact(&self, writes: &[Write]) -> Result<()> {
        let (process, writes) = (*self, &self.write_as_its_release(writes));
        match self.draw_fault(true) {
            Some(Fault::Conflict) => Err(StoreError::Conflict),
            Some(Fault::LateWrite) => {
                let writes = writes.to_vec();
                spawn(async move {
                    pause(1..120).await;
                    if fastrand::bool() {
                        pause(1..90_000).await;
                    }
                    trace(process, "the late write arrives");
                    world(|world| commit(world, process, &writes))
                });
                Err(unavailable("write records"))
            }
            fault => self.call_with(fault, "write records", || world(|world| commit(world, process, writes))).await?,
        }
    }
}

fn commit(world: &mut World, process: Process, writes: &[Write]) -> Result<()> {
    #[derive(Deserialize)]
    struct StoredRun {
        id: RunId,
        status: Status,
        release: Option<ReleaseName>,
    }

    furrow_store::check_limits(writes).unwrap();
    let holds = |write: &Write| match write {
        Write::Put(_, Expect::Revision(_)) if super::FENCE_REMOVED.get() => true,
        Write::Put(record, Expect::Absent) => !world.records.contains_key(&record.key),
        Write::Put(Record { key, .. }, Expect::Revision(revision)) | Write::Check(key, revision) => {
            world.records.get(key).is_some_and(|stored| stored.revision == *revision)
        }
        Write::Put(_, Expect::Anything) | Write::Delete(_) => true,
    };
    if !writes.iter().all(holds) {
        *world.tally.entry("race between writers").or_default() += 1;
        return Err(StoreError::Conflict);
    }
    // The witness knows a runner by its own process, whichever broker writes for it.
    let process = world.callers.get(&process).copied().unwrap_or(process);
    for write in writes {
        match write {
            Write::Check(..) => {}
            Write::Delete(key) => {
                if key.partition == layout::WORKSPACES {
                    world.witness(&key.sort).deleted();
                }
                world.records.remove(key);
            }
            Write::Put(record, _) => {
                if let Some(name) = record.key.partition.strip_prefix("states#") {
                    world.witness(name).state_stored(process);
                } else if let Some(name) = record.key.partition.strip_prefix("runs#") {
                    let run: StoredRun = layout::decode("a run", record.body.as_bytes()).unwrap();
                    world.witness(name).run_stored(run.id, run.release, run.status);
                }
                world.records.insert(record.key.clone(), record.clone());
            }
        }
    }
    if writes.iter().any(|write| matches!(write, Write::Put(record, _) if record.key.partition.starts_with("slots#"))) {
        let is_holder = |record: &&Record| record.key.sort == "workspace" || record.key.partition.starts_with("runs#");
        let items = || world.records.values().filter(is_holder);
        for phase in [Phase::Plan, Phase::Apply] {
            let runners = items().filter(|item| item.body.contains(&format!(r#""slot":{{"phase":"{phase}""#))).count();
            assert!(runners <= super::worker::SLOTS as usize, "{runners} runners {phase} at once");
        }
    }
    Ok(())
}

fn place(bucket: Bucket, key: &str) -> (u8, String) {
    (bucket as u8, key.to_owned())
}

#[async_trait]
impl Objects for Process {
    async fn get(&self, bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        self.call("read an object", || world(|world| world.objects.get(&place(bucket, key)).cloned())).await
    }

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> Result<()> {
        self.call("write an object", || world(|world| drop(world.objects.insert(place(bucket, key), body)))).await
    }

    async fn size(&self, bucket: Bucket, key: &str) -> Result<Option<u64>> {
        Ok(Objects::get(self, bucket, key).await?.map(|body| body.len() as u64))
    }

    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, u64)>> {
        let list = |world: &mut World| {
            let objects = world.objects.range(place(bucket, prefix)..);
            let below = objects.take_while(|((of, key), _)| *of == bucket as u8 && key.starts_with(prefix));
            let sized = below.map(|((_, key), body)| (key.clone(), body.len() as u64));
            sized.filter(|(key, _)| Some(key.as_str()) > after).take(limit).collect()
        };
        self.call("list objects", || world(list)).await
    }

    async fn delete(&self, bucket: Bucket, key: &str) -> Result<()> {
        self.call("delete an object", || world(|world| drop(world.objects.remove(&place(bucket, key))))).await
    }

    async fn get_range(&self, bucket: Bucket, key: &str, start: u64, _: u64) -> Result<Option<Vec<u8>>> {
        assert_eq!(start, 0, "no schedule reads a view in pages");
        Objects::get(self, bucket, key).await
    }

    async fn download(&self, _: Download<'_>, _: &Path) -> Result<bool> {
        unreachable!("the ledger touches no files")
    }

    async fn upload(&self, _: Bucket, _: &str, _: &Path) -> Result<()> {
        unreachable!("the ledger touches no files")
    }

    async fn link(&self, _: Bucket, _: &str, _: Transfer) -> Result<String> {
        unreachable!("the ledger makes no links")
    }

    fn address(&self, bucket: Bucket, key: &str) -> String {
        format!("{bucket:?}/{key}")
    }
}

#[async_trait]
impl Queues for Process {
    async fn send(&self, queue: Queue, _group: &str, body: &str) -> Result<()> {
        let Queue::Work(phase) = queue else { unreachable!("no repository is connected") };
        self.call("wake", || post::wake(phase, body)).await
    }

    async fn receive(&self, _: Queue) -> Result<Vec<Received>> {
        unreachable!("the post brings each message to a process of its own")
    }

    async fn acknowledge(&self, _: Queue, _: &str) -> Result<()> {
        unreachable!("the post brings each message to a process of its own")
    }
}

#[async_trait]
impl Events for Process {
    async fn publish(&self, events: &[Event]) -> Result<()> {
        let announce = |world: &mut World| {
            for Event { detail, .. } in events {
                let Detail::Run(detail) = detail else { continue };
                let step = (detail.run.clone(), detail.step, detail.status.to_string());
                world.witness(detail.workspace.as_str()).announced.insert(step);
            }
        };
        self.call("publish events", || world(announce)).await
    }
}

#[async_trait]
impl Secrets for Process {
    async fn get(&self, _: &str) -> Result<Option<String>> {
        unreachable!("no schedule has secrets")
    }

    async fn put(&self, _: &str, _: &str) -> Result<()> {
        unreachable!("no schedule has secrets")
    }

    async fn delete(&self, _: &str) -> Result<()> {
        unreachable!("no schedule has secrets")
    }
}
