//! Batches from an SQS event source.

use aws_lambda_events::sqs::SqsEvent;
use furrow_shared::model::Delivery;
use serde::Deserialize;
use serde_json::Value;

use crate::InvocationError;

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
