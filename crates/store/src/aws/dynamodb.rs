//! Records in DynamoDB.

use std::collections::HashMap;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem};

use super::failed;
use crate::{Expect, Key, Range, Record, Records, Result, StoreError, Write};

type Item = HashMap<String, AttributeValue>;

pub struct Table {
    client: Client,
    name: String,
}

impl Table {
    pub fn new(config: &SdkConfig, name: &str) -> Self {
        Self { client: Client::new(config), name: name.to_owned() }
    }

    fn request(&self, write: &Write) -> std::result::Result<TransactWriteItem, BuildError> {
        let request = TransactWriteItem::builder();
        let (record, expect) = match write {
            Write::Put(record, expect) => (record, expect),
            Write::Check(key, revision) => {
                let check = (ConditionCheck::builder().table_name(&self.name).set_key(Some(key_item(key))))
                    .condition_expression("#revision = :revision")
                    .expression_attribute_names("#revision", "revision")
                    .expression_attribute_values(":revision", text(revision));
                return Ok(request.condition_check(check.build()?).build());
            }
            Write::Delete(key) => {
                let delete = Delete::builder().table_name(&self.name).set_key(Some(key_item(key))).build()?;
                return Ok(request.delete(delete).build());
            }
        };
        let put = Put::builder().table_name(&self.name).set_item(Some(key_item(&record.key)));
        let put = put.item("revision", text(&record.revision)).item("body", text(&record.body));
        let put = match expect {
            Expect::Anything => put,
            Expect::Absent => put.condition_expression("attribute_not_exists(pk)"),
            Expect::Revision(revision) => (put.condition_expression("#revision = :revision"))
                .expression_attribute_names("#revision", "revision")
                .expression_attribute_values(":revision", text(revision)),
        };
        Ok(request.put(put.build()?).build())
    }
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.to_owned())
}

fn key_item(key: &Key) -> Item {
    HashMap::from([("pk".to_owned(), text(&key.partition)), ("sk".to_owned(), text(&key.sort))])
}

fn record(mut item: Item) -> Result<Record> {
    let mut field = |name| match item.remove(name) {
        Some(AttributeValue::S(value)) => Ok(value),
        _ => Err(StoreError::Misconfigured(format!("an item of the table has no `{name}`; furrow did not write it"))),
    };
    Ok(Record {
        key: Key { partition: field("pk")?, sort: field("sk")? },
        revision: field("revision")?,
        body: field("body")?,
    })
}

#[async_trait]
impl Records for Table {
    async fn get(&self, key: &Key) -> Result<Option<Record>> {
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key_item(key))).consistent_read(true);
        let answer = request.send().await.map_err(failed("read a record"))?;
        answer.item.map(record).transpose()
    }

    async fn query(&self, range: &Range) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut start = range.after.clone().map(|sort| key_item(&Key { partition: range.partition.clone(), sort }));
        // A page also ends at 1 MB.
        while records.len() < range.limit {
            let request = (self.client.query().table_name(&self.name).consistent_read(true))
                .key_condition_expression("pk = :pk")
                .expression_attribute_values(":pk", text(&range.partition))
                .scan_index_forward(!range.descending)
                .limit((range.limit - records.len()).min(1000) as i32)
                .set_exclusive_start_key(start);
            let page = request.send().await.map_err(failed("list records"))?;
            for item in page.items.into_iter().flatten() {
                records.push(record(item)?);
            }
            start = page.last_evaluated_key;
            if start.is_none() {
                break;
            }
        }
        Ok(records)
    }

    async fn transact(&self, writes: &[Write]) -> Result<()> {
        crate::check_limits(writes)?;
        let items = writes.iter().map(|write| self.request(write)).collect::<std::result::Result<_, _>>();
        let items = items.map_err(|error| StoreError::unavailable("write records", error))?;
        let Err(error) = self.client.transact_write_items().set_transact_items(Some(items)).send().await else {
            return Ok(());
        };
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) = error.as_service_error() {
            let mut codes = cancelled.cancellation_reasons().iter().filter_map(|reason| reason.code());
            if codes.any(|code| matches!(code, "ConditionalCheckFailed" | "TransactionConflict")) {
                return Err(StoreError::Conflict);
            }
        }
        Err(failed("write records")(error))
    }
}
