//! Which objects a ticket reaches. `tests/stack/test_confinement.py` tries the same on a stack.

use furrow_shared::model::{Contents, Mode, ReleaseName, Site};
use furrow_shared::rules::{Intent, Outcome, Update, Verdict};
use furrow_store::StoreError;

use super::*;
use crate::direct_caller;
use crate::tests::{anyone, home};

const STATE: &str = r#"{"version":4,"serial":1,"lineage":"l","resources":[]}"#;

fn caller() -> furrow_shared::rules::Caller {
    direct_caller(&anyone().who, None, &json!(0)).expect("it has no id")
}

async fn claim(ledger: &Ledger, run: &RunId, phase: Phase) -> Result<HeldLease> {
    let broker = Broker::new(ledger.clone(), Duration::from_secs(600));
    broker.claim(run, phase, String::new(), None).await?.ok_or(Error::LeaseLost)
}

async fn planning(ledger: &Ledger, name: &WorkspaceName, mode: Mode) -> Result<HeldLease> {
    let release: ReleaseName = "v1".parse()?;
    let claimed = ledger.releases().claim(name, &release, &Contents::default()).await?;
    ledger.releases().publish(&claimed, &Site { account: "1".into(), region: "here".into() }).await?;
    let intent = Intent { mode, release: Some(release), ..Intent::default() };
    claim(ledger, &ledger.runs().submit(name, &intent, &caller()).await?, Phase::Plan).await
}

async fn editing(ledger: &Ledger, name: &WorkspaceName) -> Result<HeldLease> {
    let edit = furrow_shared::model::Edit::Push { sha256: String::new(), force: true, from: None };
    claim(ledger, &ledger.runs().submit_edit(name, &edit, Default::default(), &caller()).await?, Phase::Apply).await
}

fn is_refused<T>(result: furrow_store::Result<T>) -> bool {
    result.is_err_and(|error| error.to_string().contains("ticket does not let it"))
}

#[tokio::test]
async fn a_plan_reaches_its_own_release_and_the_current_state_and_nothing_of_an_applys() {
    for mode in [Mode::Preview, Mode::Deploy] {
        let (ledger, name, _folder) = home();
        let lease = planning(&ledger, &name, mode).await.unwrap();
        let (objects, other) = (lease.port.objects(), RunId::new(&name, ledger.now(), "other"));
        assert!(objects.get(Bucket::Artifacts, "w/v1/terraform-archive.zip").await.is_ok());
        assert!(is_refused(objects.get(Bucket::Artifacts, "w/v2/terraform-archive.zip").await));
        let others = [
            layout::state(&name, "earlier"),
            layout::debug_log(&other, 1),
            layout::snapshot(&other, 1),
            layout::log_chunk(&other, 1, 0),
            layout::errored_state(&lease.run.id),
            "sealed/w/0/v2.zip".to_owned(),
            "tools/../states/w/versions/earlier.tfstate".to_owned(),
            "instances/w-2/sets/a.json".to_owned(),
        ];
        for key in &others {
            assert!(is_refused(objects.get(Bucket::State, key).await), "{key}");
            assert!(is_refused(objects.put(Bucket::State, key, STATE.into()).await), "{key}");
            assert!(is_refused(objects.link(Bucket::State, key, Transfer::Put).await), "{key}");
            assert!(is_refused(objects.delete(Bucket::State, key).await), "{key}");
        }
        assert!(is_refused(objects.list(Bucket::State, "states/w/", None, 9).await));
        assert!(is_refused(objects.put(Bucket::State, "tools/index/pushed/a.json", Vec::new()).await));
        assert!(lease.publish_state(STATE.into()).await.is_err());

        let digest = lease.store_task_addresses(&["a.b".to_owned()].into()).await.unwrap().unwrap();
        let forged = layout::encode(&["c.d"]).unwrap().into_bytes();
        assert!(is_refused(objects.put(Bucket::State, &layout::task_addresses(&name, &digest), forged).await));
    }
}

#[tokio::test]
async fn an_apply_writes_a_state_only_once_it_has_begun_and_only_its_own_workspaces() {
    let (ledger, name, _folder) = home();
    let lease = editing(&ledger, &name).await.unwrap();
    assert!(lease.publish_state(STATE.into()).await.is_err());
    lease.begin_apply(false).await.unwrap();
    lease.publish_state(STATE.into()).await.unwrap();
    let key = layout::state(&"w2".parse().unwrap(), "a");
    assert!(is_refused(lease.port.objects().get(Bucket::State, &key).await));
    assert!(is_refused(lease.port.objects().put(Bucket::State, &key, Vec::new()).await));

    let outcome = Outcome::Failed { error: String::new(), may_pass: false };
    lease.port.update(Update::Finish { outcome, warning: None, measured: Default::default() }).await.unwrap();
    assert!(matches!(lease.state().await, Err(Error::LeaseLost)));
    assert!(matches!(lease.keep_errored_state(STATE.into()).await, Err(Error::LeaseLost)));
}

#[tokio::test]
async fn an_apply_whose_lease_ran_out_can_still_hand_in_its_last_state_and_nothing_else() {
    let (mut ledger, name, _folder) = home();
    let ahead = Arc::new(std::sync::atomic::AtomicU64::new(0));
    let seconds = ahead.clone();
    ledger.store.boot = None;
    ledger.store.clock = Arc::new(move || {
        furrow_shared::Timestamp::now() + Duration::from_secs(seconds.load(std::sync::atomic::Ordering::SeqCst))
    });
    let lease = editing(&ledger, &name).await.unwrap();
    lease.begin_apply(true).await.unwrap();
    ahead.store(601, std::sync::atomic::Ordering::SeqCst);
    assert!(matches!(lease.publish_state(STATE.into()).await, Err(Error::LeaseLost)));
    lease.keep_errored_state(STATE.into()).await.unwrap();

    let stranger = Broker::new(ledger, Duration::ZERO).serve(lease.run.id.clone(), "another key".into());
    let key = layout::errored_state(&lease.run.id);
    let put = furrow_store::Objects::put(&stranger, Bucket::State, &key, Vec::new()).await;
    assert!(matches!(put, Err(StoreError::LeaseLost)));
}

#[tokio::test]
async fn a_cancelled_plan_may_only_finish_its_log_and_leave() {
    let (ledger, name, _folder) = home();
    let lease = planning(&ledger, &name, Mode::Preview).await.unwrap();
    ledger.runs().decide(&lease.run.id, Verdict::Cancel, &caller()).await.unwrap();
    assert!(
        lease.port.secrets().await.is_err() && lease.store_plan(String::new(), String::new(), &[], &[]).await.is_err()
    );
    lease.store_log_chunk(0, &[]).await.unwrap();
    let finish = Update::Finish { outcome: Outcome::Applied, warning: None, measured: Default::default() };
    lease.port.update(finish).await.unwrap();
    assert_eq!(ledger.workspace_of(&lease.run.id).await.unwrap().lease, None);
}
