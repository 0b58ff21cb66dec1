//! Batches from SQS, and S3's notifications, which come directly or through a queue.

use aws_lambda_events::s3::{S3Event, S3EventRecord};
use aws_lambda_events::sqs::SqsEvent;
use furrow_shared::Timestamp;
use furrow_shared::model::{Delivery, Notice};
use serde::Deserialize;
use serde_json::Value;

use crate::InvocationError;

pub fn notices_of_any_trigger(event: &Value) -> Result<Vec<Notice>, InvocationError> {
    if event["Records"][0]["eventSource"] != "aws:sqs" {
        return notices(event);
    }
    Ok(deliveries(event)?.iter().map(notices_in).collect::<Result<Vec<_>, _>>()?.concat())
}

fn notices(event: &Value) -> Result<Vec<Notice>, InvocationError> {
    // S3 sends this when a notification is set up.
    if event["Event"] == "s3:TestEvent" {
        return Ok(Vec::new());
    }
    let event =
        S3Event::deserialize(event).map_err(|error| InvocationError::bad_event(format!("not an S3 event: {error}")))?;
    Ok(event.records.into_iter().filter_map(notice).collect())
}

pub fn notices_in(delivery: &Delivery) -> Result<Vec<Notice>, InvocationError> {
    notices(&serde_json::from_str(&delivery.body).map_err(InvocationError::bad_event)?)
}

fn notice(record: S3EventRecord) -> Option<Notice> {
    record.event_name.filter(|name| name.contains("ObjectCreated"))?;
    // The key is form-encoded. A raw `=` or `&` in it is not a separator.
    let encoded = record.s3.object.key?.replace('=', "%3D").replace('&', "%26");
    Some(Notice {
        key: form_urlencoded::parse(encoded.as_bytes()).next()?.0.into_owned(),
        version: record.s3.object.version_id.filter(|version| !version.is_empty()),
        at: Timestamp::from_millisecond(record.event_time.timestamp_millis()).ok()?,
        uploader: record.principal_id.principal_id.unwrap_or_else(|| "unknown".into()),
    })
}

pub fn deliveries(event: &Value) -> Result<Vec<Delivery>, InvocationError> {
    let batch = SqsEvent::deserialize(event)
        .map_err(|error| InvocationError::bad_event(format!("not an SQS event: {error}")))?;
    let delivery = |message: &aws_lambda_events::sqs::SqsMessage| {
        let attribute = |name| message.attributes.get(name).map(String::as_str);
        Delivery::from_sqs(
            message.message_id.as_deref(),
            message.body.as_deref(),
            attribute("SenderId"),
            attribute("SentTimestamp"),
        )
    };
    Ok(batch.records.iter().map(delivery).collect())
}
