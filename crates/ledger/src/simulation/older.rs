//! A process of the release that knows only format 1. It refuses any other, and drops the fields that it does not know.

use furrow_store::{Record, Result, StoreError, Write};
use serde_json::{Value, json};

use super::process::Process;
use super::world::{count, world};
use crate::layout;

const WORKSPACE_FIELDS: &str = "name settings fence lease handover hold state last_state_version base_release
    destroyed_version has_unfinished_deploy instances instance_requesters drift drift_queued_at tasks indexed_states
    newest_deploy last_engine open_runs slow_types deleted";

fn is_item(record: &Record) -> bool {
    record.key.sort == "workspace"
}

impl Process {
    pub fn is_older(self) -> bool {
        world(|world| world.older.contains(&self))
    }

    pub fn read_as_its_release(self, record: Option<Record>) -> Result<Option<Record>> {
        let Some(item) = record.as_ref().filter(|record| self.is_older() && is_item(record)) else { return Ok(record) };
        if item.body.starts_with(r#"{"format":1,"#) {
            return Ok(record);
        }
        let holder = format!(r#""holder":"{}""#, self.1);
        assert!(!item.body.contains(&holder), "an older worker was shut out while it held the lease");
        count("older process shut out");
        Err(StoreError::Misconfigured("a newer format".into()))
    }

    pub fn write_as_its_release(self, writes: &[Write]) -> Vec<Write> {
        let convert = |write: &Write| match write {
            _ if !self.is_older() => Some(write.clone()),
            Write::Put(record, _) if record.key.partition == layout::ALL_RUNS => None,
            Write::Put(record, expect) if is_item(record) => {
                Some(Write::Put(Record { body: in_format_1(&record.body), ..record.clone() }, expect.clone()))
            }
            _ => Some(write.clone()),
        };
        writes.iter().filter_map(convert).collect()
    }
}

fn in_format_1(body: &str) -> String {
    let mut item: Value = serde_json::from_str(body).unwrap();
    let workspace = item["value"]["workspace"].as_object_mut().unwrap();
    let needed = [&workspace["settings"]["var"], &workspace["instances"]["declined"], &workspace["life"]];
    assert_eq!(json!(needed), json!([{}, null, 0]), "an older worker erased what a newer release had stored");
    workspace.retain(|field, _| WORKSPACE_FIELDS.split_whitespace().any(|known| known == field));
    workspace["lease"].as_object_mut().map(|lease| lease.remove("format"));
    format!(r#"{{"format":1,"value":{}}}"#, item["value"])
}
