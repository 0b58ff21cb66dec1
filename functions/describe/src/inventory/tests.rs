use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use furrow_ledger::{Broker, direct_caller};
use furrow_shared::model::{Edit, Phase, Principal};
use furrow_shared::rules::{Edited, Outcome, Update};
use furrow_store::{Key, Range, Record, Records, Store, StoreError, Write};
use serde_json::json;

use super::*;

/// Counts the items that pass, and refuses writes once it has made `most_written`.
struct Meter {
    inner: Arc<dyn Records>,
    read: AtomicUsize,
    written: AtomicUsize,
    most_written: AtomicUsize,
}

#[async_trait]
impl Records for Meter {
    async fn get(&self, key: &Key) -> furrow_store::Result<Option<Record>> {
        self.read.fetch_add(1, Ordering::SeqCst);
        self.inner.get(key).await
    }

    async fn query(&self, range: &Range) -> furrow_store::Result<Vec<Record>> {
        let found = self.inner.query(range).await?;
        self.read.fetch_add(found.len(), Ordering::SeqCst);
        Ok(found)
    }

    async fn transact(&self, writes: &[Write]) -> furrow_store::Result<()> {
        if self.written.fetch_add(writes.len(), Ordering::SeqCst) > self.most_written.load(Ordering::SeqCst) {
            return Err(StoreError::Misconfigured("a fault".into()));
        }
        self.inner.transact(writes).await
    }
}

fn anyone() -> Rights {
    Rights::unlimited(Principal::named("me"))
}

struct Home {
    ledger: Ledger,
    meter: Arc<Meter>,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = furrow_store::embedded::open(folder.path()).unwrap();
        let meter =
            Meter { inner: store.records.clone(), read: 0.into(), written: 0.into(), most_written: usize::MAX.into() };
        let meter = Arc::new(meter);
        Self { ledger: Ledger::new(Store { records: meter.clone(), ..store }), meter, _folder: folder }
    }

    /// One object for each id, all with the tag `team`. It is not indexed yet.
    async fn publish(&self, name: &str, team: &str, ids: std::ops::Range<u32>) -> WorkspaceName {
        let name: WorkspaceName = name.parse().unwrap();
        let object =
            |id| json!({"index_key": id, "attributes": {"id": format!("{name}-{id}"), "tags": {"team": team}}});
        let block = json!({"mode": "managed", "type": "t", "name": "n", "instances": Vec::from_iter(ids.map(object))});
        let state = json!({"version": 4, "serial": 1, "lineage": "l", "resources": [block]});
        let edit = Edit::Push { sha256: String::new(), force: true, from: None };
        let run = self
            .ledger
            .runs()
            .submit_edit(
                &name,
                &edit,
                Default::default(),
                &direct_caller(&Principal::named("me"), None, &json!(0)).unwrap(),
            )
            .await
            .unwrap();
        let broker = Broker::new(self.ledger.clone(), Duration::from_secs(600));
        let lease = broker.claim(&run, Phase::Apply, String::new(), None).await.unwrap().unwrap();
        lease.begin_apply(false).await.unwrap();
        lease.publish_state(state.to_string().into_bytes()).await.unwrap();
        let outcome = Outcome::Edited(Edited::State);
        lease.port.update(Update::Finish { outcome, warning: None, measured: Default::default() }).await.unwrap();
        name
    }

    async fn index(&self, name: &str, team: &str, ids: std::ops::Range<u32>) {
        self.ledger.index().update(&self.publish(name, team, ids).await).await.unwrap();
    }

    async fn resources(&self, fields: serde_json::Value) -> Result<ResourcesAnswer> {
        resources(&self.ledger, &anyone(), serde_json::from_value(fields).unwrap()).await
    }

    /// How many resources match, and how many items were read to find them.
    async fn find(&self, tag: Option<&str>, id: Option<&str>) -> (usize, usize) {
        self.meter.read.store(0, Ordering::SeqCst);
        let found = self.resources(json!({"tag": tag, "id": id})).await.unwrap();
        (found.resources.len(), self.meter.read.load(Ordering::SeqCst))
    }
}

#[tokio::test]
async fn other_workspaces_add_nothing_to_the_items_that_a_query_reads() {
    let home = Home::new();
    home.index("wanted", "data", 0..20).await;
    let alone = home.find(Some("team=data"), None).await;
    for number in 0..199 {
        home.index(&format!("other-{number}"), "web", 0..3).await;
    }
    assert_eq!((alone, home.find(Some("team=data"), None).await), ((20, 2), (20, 2)));
}

#[tokio::test]
async fn only_what_changed_is_rewritten() {
    let home = Home::new();
    home.index("w", "data", 0..500).await;
    let name = home.publish("w", "data", 1..501).await;
    home.meter.written.store(0, Ordering::SeqCst);
    home.ledger.index().update(&name).await.unwrap();
    // One id in and one out, the workspace's item, and its mark as unindexed.
    assert_eq!(home.meter.written.load(Ordering::SeqCst), 4);
    assert_eq!(home.find(None, Some("w-0")).await, (0, 0));
}

#[tokio::test]
async fn answers_are_right_before_during_and_after_an_indexing_that_stops() {
    let home = Home::new();
    home.index("w", "old", 0..200).await;
    let name = home.publish("w", "new", 200..210).await;
    home.meter.written.store(0, Ordering::SeqCst);
    home.meter.most_written.store(50, Ordering::SeqCst);
    home.ledger.index().update(&name).await.unwrap_err();
    home.meter.most_written.store(usize::MAX, Ordering::SeqCst);
    assert_eq!((home.find(Some("team=new"), None).await.0, home.find(Some("team=old"), None).await.0), (10, 0));

    // A rollback, to the state some of whose terms have just been deleted.
    home.index("w", "old", 0..200).await;
    for id in 0..210 {
        assert_eq!(home.find(None, Some(&format!("w-{id}"))).await, if id < 200 { (1, 2) } else { (0, 0) });
    }
}

#[tokio::test]
async fn an_indexing_that_keeps_being_cut_off_still_ends() {
    let home = Home::new();
    let name = home.publish("w", "data", 0..500).await;
    home.meter.most_written.store(100, Ordering::SeqCst);
    for _ in 0..3 {
        home.meter.written.store(0, Ordering::SeqCst);
        let _ = home.ledger.index().update(&name).await;
    }
    assert!(home.ledger.workspaces().get(&name).await.unwrap().is_indexed());
    for id in 0..500 {
        assert_eq!(home.find(None, Some(&format!("w-{id}"))).await.0, 1);
    }
}

#[tokio::test]
async fn a_page_of_all_runs_reads_as_much_however_many_workspaces_there_are() {
    let (home, mut read) = (Home::new(), Vec::new());
    for number in 0..40 {
        home.publish(&format!("w{number}"), "data", 0..0).await;
        home.ledger.runs().list_all_earlier().await.unwrap();
        home.meter.read.store(0, Ordering::SeqCst);
        assert_eq!(home.ledger.runs().page(None, &anyone(), None, 1).await.unwrap().0.len(), 1);
        read.push(home.meter.read.load(Ordering::SeqCst));
    }
    assert_eq!(read, [read[0]; 40]);
}

#[tokio::test]
async fn pages_give_each_resource_once_and_refuse_a_cursor_that_is_made_up() {
    let home = Home::new();
    let workspace = Some(home.publish("w", "é", 0..4500).await);
    let page = async |after: Option<String>| home.resources(json!({"workspace": workspace, "after": after})).await;
    let (mut ids, mut after) = (Vec::new(), None);
    while ids.is_empty() || after.is_some() {
        let answer = page(after).await.unwrap();
        ids.extend(answer.resources.into_iter().flat_map(|view| view.resource.id));
        after = answer.next;
    }
    assert_eq!(ids, Vec::from_iter((0..4500).map(|id| format!("w-{id}"))));
    for offset in [25, 9_999_999, usize::MAX] {
        assert!(page(Some(format!("w.1.{offset}"))).await.unwrap_err().to_string().contains("`after` takes"));
    }
}

#[tokio::test]
async fn pages_stay_with_the_version_that_they_began_in() {
    let home = Home::new();
    home.index("w", "old", 0..1500).await;
    let first = home.resources(json!({"tag": "team=old"})).await.unwrap();
    home.index("w", "new", 0..1).await;
    let second = home.resources(json!({"tag": "team=old", "after": first.next})).await.unwrap();
    assert_eq!((first.resources.len(), second.resources.len(), second.next), (1000, 500, None));
}
