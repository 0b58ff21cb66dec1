//! What no schedule of the simulation reaches, on an embedded home.

use furrow_shared::model::{Delivery, Edit, JobStatus, Phase, Principal, Rights, WorkspaceName};
use furrow_shared::rules::Caller;
use furrow_store::{Bucket, Expect, Record, Write};
use serde_json::{Value, json};

use crate::{Ledger, layout};

pub fn anyone() -> Rights {
    Rights::unlimited(Principal::named("me"))
}

pub fn home() -> (Ledger, WorkspaceName, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Ledger::new(furrow_store::embedded::open(folder.path()).unwrap()), "w".parse().unwrap(), folder)
}

fn push(sha256: &str) -> (Edit, Caller) {
    let edit = Edit::Push { sha256: sha256.into(), force: false, from: None };
    let caller =
        crate::direct_caller(&Principal::named("me"), Some("one-id".parse().unwrap()), &serde_json::json!(edit))
            .unwrap();
    (edit, caller)
}

#[tokio::test]
async fn the_fields_of_a_later_release_outlive_a_change() {
    let ((ledger, name, _folder), (edit, caller)) = (home(), push("a"));
    ledger.runs().submit_edit(&name, &edit, Default::default(), &caller).await.unwrap();
    let item = async || ledger.store.records.get(&layout::workspace(&name)).await.unwrap().unwrap();
    let places = ["", "/settings", "/open_runs/0"].map(|place| format!("/value/workspace{place}"));
    let (record, later) = (item().await, json!({"count": 7, "share": 0.5}));
    let mut body: Value = serde_json::from_str(&record.body).unwrap();
    places.iter().for_each(|place| body.pointer_mut(place).unwrap()["later"] = later.clone());
    ledger.write(&[Write::Put(Record { body: body.to_string(), ..record }, Expect::Anything)]).await.unwrap();

    ledger.workspaces().configure(&name, &[("retries".into(), "5".into())].into(), &anyone()).await.unwrap();
    let body: Value = serde_json::from_str(&item().await.body).unwrap();
    assert_eq!((&body["format"], &body["value"]["workspace"]["settings"]["retries"]), (&json!(2), &json!(5)));
    assert!(places.iter().all(|place| body.pointer(place).unwrap()["later"] == later));
}

#[tokio::test]
async fn of_two_edits_with_one_id_the_one_that_was_accepted_is_carried_out() {
    let (ledger, name, _folder) = home();
    let submit = async |(edit, caller): (Edit, Caller)| {
        Some((ledger.runs().submit_edit(&name, &edit, Default::default(), &caller).await.ok()?, edit))
    };
    let answers = futures::future::join_all(["a", "b", "c", "d"].map(push).map(submit)).await;
    let [(run, edit)] = &Vec::from_iter(answers.into_iter().flatten())[..] else { panic!("not just one was accepted") };
    assert_eq!(ledger.views().edit_of(&ledger.runs().get(run).await.unwrap()).await.unwrap(), *edit);
}

#[tokio::test]
async fn a_dead_letter_whose_job_was_accepted_is_not_carried_out_again() {
    let (ledger, name, _folder) = home();
    let spec = json!({"Properties": {"type": "terraform_data", "value": {"input": 1}}});
    let body = json!({"id": "a", "action": "provision", "workspace": name, "spec": spec}).to_string();
    let delivery = Delivery::from_sqs(Some("1"), Some(&body), None, None);
    ledger.inbox().receive(Phase::Plan, &delivery).await.unwrap();
    let specs = async || ledger.objects().list(Bucket::State, "instances/", None, 9).await.unwrap();
    ledger.views().delete(Bucket::State, specs().await).await.unwrap();

    ledger.inbox().receive_dead_letter(Phase::Plan, &delivery).await.unwrap();
    assert_eq!((specs().await.len(), ledger.inbox().rejections(None, 9).await.unwrap().len()), (0, 0));
    assert_eq!(ledger.inbox().job(&name, &"a".parse().unwrap()).await.unwrap().unwrap().status, JobStatus::Accepted);
}
