//! The contract, against an emulator of AWS.

#![cfg(test)]

mod contract;

use aws_sdk_dynamodb::types::{AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType};
use aws_sdk_sqs::types::QueueAttributeName;
use furrow_store::aws::{Aws, Resources};
use furrow_store::{Bucket, Store, StoreError};

contract!(open);

async fn open() -> (Store, ()) {
    let (aws, resources) = emulated().await;
    (aws.store(&resources), ())
}

async fn emulated() -> (Aws, Resources) {
    let endpoint =
        std::env::var("FURROW_TEST_AWS_ENDPOINT").expect("run through `make test-store`, which starts an emulator");
    let keys = furrow_store::aws::Credentials::new("test", "test", None, None, "test");
    let loader = aws_config::defaults(aws_config::BehaviorVersion::latest());
    let aws = Aws::load(loader.endpoint_url(endpoint).region("us-east-1").credentials_provider(keys)).await.unwrap();
    let name = format!("contract-{}", uuid::Uuid::new_v4().simple());

    let mut table = aws_sdk_dynamodb::Client::new(&aws.config).create_table().table_name(&name);
    for (key, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
        let attribute = AttributeDefinition::builder().attribute_name(key).attribute_type(ScalarAttributeType::S);
        let element = KeySchemaElement::builder().attribute_name(key).key_type(role);
        table = table.attribute_definitions(attribute.build().unwrap()).key_schema(element.build().unwrap());
    }
    table.billing_mode(BillingMode::PayPerRequest).send().await.unwrap();
    let bucket = async |purpose: &str| {
        let bucket = format!("{name}-{purpose}");
        furrow_store::aws::s3::client(&aws.config).create_bucket().bucket(&bucket).send().await.unwrap();
        bucket
    };
    let queue = async |purpose: &str| {
        let request = aws_sdk_sqs::Client::new(&aws.config).create_queue().queue_name(format!("{name}-{purpose}.fifo"));
        request.attributes(QueueAttributeName::FifoQueue, "true").send().await.unwrap().queue_url.unwrap()
    };
    let resources = Resources {
        stack: "contract".into(),
        event_bus: "default".into(),
        table: name.clone(),
        uploads_bucket: bucket("uploads").await,
        artifacts_bucket: bucket("artifacts").await,
        state_bucket: bucket("state").await,
        plan_queue: queue("plan").await,
        apply_queue: queue("apply").await,
        sync_queue: None,
        dead_plans: None,
        dead_applies: None,
        dead_uploads: None,
    };
    (aws, resources)
}

#[tokio::test]
async fn a_missing_bucket_is_not_a_missing_object() {
    let (aws, resources) = emulated().await;
    let store = aws.store(&Resources { state_bucket: "no-such-bucket".into(), ..resources });
    assert!(store.objects.get(Bucket::State, "k").await.is_err());
}

#[tokio::test]
async fn a_role_that_may_not_be_assumed_is_a_denial() {
    let error = emulated()
        .await
        .0
        .assume_role("arn:aws:iam::000000000000:role/absent", "test", Default::default())
        .await
        .unwrap_err();
    assert!(matches!(error, StoreError::Denied { .. }), "{error}");
}
