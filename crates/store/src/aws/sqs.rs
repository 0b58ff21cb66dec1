//! Queues in SQS.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::MessageSystemAttributeName::{SenderId, SentTimestamp};
use furrow_shared::model::{Delivery, Phase};

use super::{Resources, failed};
use crate::ports::HIDDEN_SECONDS;
use crate::{Queue, Queues, Received, Result, StoreError};

pub struct SqsQueues {
    client: Client,
    resources: Resources,
}

impl SqsQueues {
    pub fn new(config: &SdkConfig, resources: &Resources) -> Self {
        Self { client: Client::new(config), resources: resources.clone() }
    }

    fn url(&self, queue: Queue) -> Result<&String> {
        let url = match queue {
            Queue::Work(Phase::Plan) => Some(&self.resources.plan_queue),
            Queue::Work(Phase::Apply) => Some(&self.resources.apply_queue),
            Queue::DeadLetters(Phase::Plan) => self.resources.dead_plans.as_ref(),
            Queue::DeadLetters(Phase::Apply) => self.resources.dead_applies.as_ref(),
            Queue::DeadUploads => self.resources.dead_uploads.as_ref(),
            Queue::Sync => self.resources.sync_queue.as_ref(),
        };
        url.ok_or_else(|| StoreError::Misconfigured(format!("this function was not given the queue {queue:?}")))
    }
}

#[async_trait]
impl Queues for SqsQueues {
    async fn send(&self, queue: Queue, group: &str, body: &str) -> Result<()> {
        let request = (self.client.send_message().queue_url(self.url(queue)?).message_body(body))
            .message_group_id(group)
            .message_deduplication_id(uuid::Uuid::new_v4().to_string());
        let name = if let Queue::Work(phase) = queue { phase.to_string() } else { "sync".to_owned() };
        request.send().await.map(drop).map_err(failed(format!("send to the {name} queue")))
    }

    async fn receive(&self, queue: Queue) -> Result<Vec<Received>> {
        let request = (self.client.receive_message().queue_url(self.url(queue)?))
            .max_number_of_messages(10)
            .visibility_timeout(HIDDEN_SECONDS)
            .set_message_system_attribute_names(Some(vec![SenderId, SentTimestamp]));
        let answer = request.send().await.map_err(failed("receive messages"))?;
        let received = |message: aws_sdk_sqs::types::Message| {
            let attribute = |name| message.attributes.as_ref()?.get(&name).map(String::as_str);
            let (id, body) = (message.message_id(), message.body());
            let delivery = Delivery::from_sqs(id, body, attribute(SenderId), attribute(SentTimestamp));
            Received { delivery, receipt: message.receipt_handle.unwrap_or_default() }
        };
        Ok(answer.messages.into_iter().flatten().map(received).collect())
    }

    async fn acknowledge(&self, queue: Queue, receipt: &str) -> Result<()> {
        let request = self.client.delete_message().queue_url(self.url(queue)?).receipt_handle(receipt);
        request.send().await.map(drop).map_err(failed("acknowledge a message"))
    }
}
