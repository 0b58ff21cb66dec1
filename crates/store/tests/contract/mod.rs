//! One suite for both homes.

use furrow_shared::model::Phase;
use furrow_store::*;
use futures::future::join_all;

/// Declares each claim as a test. `$open` gives a new store, and whatever must live as long as that.
#[macro_export]
macro_rules! contract {
    ($open:path) => {
        contract!(
            $open:
            a_failed_condition_writes_nothing
            one_of_many_racing_writers_wins
            queries_page_in_byte_order_within_one_partition
            objects_round_trip_and_absence_is_no_error
            listings_are_sorted_and_go_on_after_a_key
            a_message_sent_twice_arrives_twice
            a_secret_is_replaced_and_deleted_by_its_exact_path
        );
    };
    ($open:path: $($claim:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $claim() {
            let (store, _place) = $open().await;
            contract::$claim(store).await;
        }
    )*};
}

fn key(sort: &str) -> Key {
    Key { partition: "p".into(), sort: sort.into() }
}

fn put(sort: &str, revision: &str, expect: Expect) -> Write {
    Write::Put(Record { key: key(sort), revision: revision.into(), body: format!("é {revision}") }, expect)
}

pub async fn a_failed_condition_writes_nothing(Store { records, .. }: Store) {
    records.transact(&[put("a", "1", Expect::Absent), put("c", "1", Expect::Anything)]).await.unwrap();
    for (sort, expect) in
        [("a", Expect::Absent), ("a", Expect::Revision("0".into())), ("z", Expect::Revision("1".into()))]
    {
        let writes = [put("b", "2", Expect::Anything), Write::Delete(key("c")), put(sort, "2", expect)];
        assert!(matches!(records.transact(&writes).await, Err(StoreError::Conflict)));
    }
    let checked = |sort, revision: &str| [put(sort, "1", Expect::Anything), Write::Check(key("a"), revision.into())];
    assert!(matches!(records.transact(&checked("b", "0")).await, Err(StoreError::Conflict)));
    records.transact(&checked("d", "1")).await.unwrap();
    assert_eq!(records.get(&key("b")).await.unwrap(), None);
    assert!(records.get(&key("c")).await.unwrap().is_some());
    records.transact(&[put("a", "2", Expect::Revision("1".into())), Write::Delete(key("c"))]).await.unwrap();
    assert_eq!(records.get(&key("a")).await.unwrap().unwrap().body, "é 2");
    assert_eq!(records.get(&key("c")).await.unwrap(), None);

    let large = Record { key: key("large"), revision: "1".into(), body: "x".repeat(410 << 10) };
    assert!(matches!(records.transact(&[Write::Put(large, Expect::Anything)]).await, Err(StoreError::TooLarge(_))));
}

pub async fn one_of_many_racing_writers_wins(Store { records, .. }: Store) {
    let mut current = Expect::Absent;
    for round in 0..5 {
        let writes: Vec<_> = (0..8).map(|writer| [put("a", &format!("{round}-{writer}"), current.clone())]).collect();
        let results = join_all(writes.iter().map(|writes| records.transact(writes))).await;
        let winners: Vec<_> =
            (0..8).filter(|writer| results[*writer].is_ok()).map(|w| format!("{round}-{w}")).collect();
        let revision = records.get(&key("a")).await.unwrap().unwrap().revision;
        assert_eq!(winners, std::slice::from_ref(&revision));
        current = Expect::Revision(revision);
    }
}

pub async fn queries_page_in_byte_order_within_one_partition(Store { records, .. }: Store) {
    let stranger =
        Record { key: Key { partition: "pp".into(), sort: "a".into() }, revision: "1".into(), body: "x".into() };
    let mut writes = ["b", "a-1", "B", "a_1"].map(|sort| put(sort, "1", Expect::Absent)).to_vec();
    writes.push(Write::Put(stranger, Expect::Absent));
    records.transact(&writes).await.unwrap();
    let page = async |after: Option<&str>, descending, limit| {
        let range = Range { partition: "p".into(), after: after.map(Into::into), descending, limit };
        records.query(&range).await.unwrap().into_iter().map(|record| record.key.sort).collect::<Vec<_>>()
    };
    assert_eq!(page(None, false, 3).await, ["B", "a-1", "a_1"]);
    assert_eq!(page(Some("a_1"), false, 3).await, ["b"]);
    assert_eq!(page(Some("a_1"), true, 9).await, ["a-1", "B"]);
    assert_eq!(page(Some("az"), true, 1).await, ["a_1"]);
}

pub async fn objects_round_trip_and_absence_is_no_error(Store { objects, .. }: Store) {
    let (key, body) = ("w/a b+c=1/x.zip", (0..=255).cycle().take(300_000).collect::<Vec<u8>>());
    let file = tempfile::NamedTempFile::new().unwrap();
    let download = |bucket, at_most| objects.download(Download { bucket, key, version: None, at_most }, file.path());
    objects.put(Bucket::State, key, body.clone()).await.unwrap();
    assert!(download(Bucket::State, 10).await.unwrap());
    assert_eq!(std::fs::read(&file).unwrap(), body[..10]);
    assert!(download(Bucket::State, u64::MAX).await.unwrap());
    objects.upload(Bucket::Artifacts, key, file.path()).await.unwrap();
    assert_eq!(objects.get(Bucket::Artifacts, key).await.unwrap(), Some(body));
    assert_eq!(objects.size(Bucket::Artifacts, key).await.unwrap(), Some(300_000));
    assert_eq!(objects.sizes(Bucket::Artifacts, "w/", None, 9).await.unwrap(), [(key.to_owned(), 300_000)]);
    for (start, length) in [(0, 10), (299_995, 5), (300_000, 0)] {
        assert_eq!(objects.get_range(Bucket::Artifacts, key, start, 10).await.unwrap().unwrap().len(), length);
    }

    for _ in 0..2 {
        objects.delete(Bucket::State, key).await.unwrap();
    }
    assert_eq!(objects.get(Bucket::State, key).await.unwrap(), None);
    assert_eq!(objects.size(Bucket::State, key).await.unwrap(), None);
    assert!(!download(Bucket::State, 10).await.unwrap());
}

pub async fn listings_are_sorted_and_go_on_after_a_key(Store { objects, .. }: Store) {
    for key in ["log/2", "log/1/x", "log/1-y", "logs/0"] {
        objects.put(Bucket::State, key, Vec::new()).await.unwrap();
    }
    assert_eq!(objects.list(Bucket::State, "log/", None, 2).await.unwrap(), ["log/1-y", "log/1/x"]);
    assert_eq!(objects.list(Bucket::State, "log/", Some("log/1/x"), 9).await.unwrap(), ["log/2"]);
    assert!(objects.list(Bucket::State, "none/", None, 9).await.unwrap().is_empty());
}

pub async fn a_message_sent_twice_arrives_twice(Store { queues, clock, .. }: Store) {
    let queue = Queue::Work(Phase::Apply);
    for _ in 0..2 {
        queues.send(Queue::Work(Phase::Apply), "group", "wake").await.unwrap();
    }
    assert!(queues.receive(Queue::Work(Phase::Plan)).await.unwrap().is_empty());
    let mut bodies = Vec::new();
    for _ in 0..3 {
        for Received { delivery, receipt } in queues.receive(queue).await.unwrap() {
            assert!(clock().duration_since(delivery.sent_at).as_secs().abs() < 600);
            queues.acknowledge(queue, &receipt).await.unwrap();
            bodies.push(delivery.body);
        }
    }
    assert_eq!(bodies, ["wake", "wake"]);
}

pub async fn a_secret_is_replaced_and_deleted_by_its_exact_path(store: Store) {
    let secrets = store.secrets;
    for (path, value) in [("w/env/TOKEN", "old"), ("w/env/TOKEN", "né\n\"w"), ("w/env/token", "other")] {
        secrets.put(path, value).await.unwrap();
    }
    for _ in 0..2 {
        secrets.delete("w/env/token").await.unwrap();
    }
    assert_eq!(secrets.get("w/env/TOKEN").await.unwrap().as_deref(), Some("né\n\"w"));
    assert_eq!(secrets.get("w/env/token").await.unwrap(), None);
}
