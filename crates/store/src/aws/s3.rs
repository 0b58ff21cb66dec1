//! Objects in S3.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::RequestChecksumCalculation;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::primitives::ByteStream;
use tokio::io::AsyncReadExt;

use super::{Resources, failed};
use crate::{Bucket, Download, Objects, Result, StoreError, Transfer};

const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub struct Buckets {
    client: Client,
    resources: Resources,
}

pub fn client(config: &SdkConfig) -> Client {
    let mut builder = aws_sdk_s3::config::Builder::from(config);
    if config.endpoint_url().is_some() {
        // Emulators have no host for each bucket, and not all of them read trailing checksums.
        builder = builder.force_path_style(true).request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
    }
    Client::from_conf(builder.build())
}

impl Buckets {
    pub fn new(config: &SdkConfig, resources: &Resources) -> Self {
        Self { client: client(config), resources: resources.clone() }
    }

    fn name(&self, bucket: Bucket) -> &str {
        match bucket {
            Bucket::Uploads => &self.resources.uploads_bucket,
            Bucket::Artifacts => &self.resources.artifacts_bucket,
            Bucket::State => &self.resources.state_bucket,
        }
    }

    fn action(&self, verb: &str, bucket: Bucket, key: &str) -> String {
        format!("{verb} {}", self.address(bucket, key))
    }

    async fn collect(&self, body: ByteStream, bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        let bytes = body.collect().await.map(|bytes| Some(bytes.to_vec()));
        bytes.map_err(|error| StoreError::unavailable(self.action("read", bucket, key), error))
    }

    async fn open(&self, bucket: Bucket, key: &str, version: Option<&str>) -> Result<Option<ByteStream>> {
        let request = self.client.get_object().bucket(self.name(bucket)).key(key);
        match request.set_version_id(version.map(str::to_owned)).send().await {
            Ok(object) => Ok(Some(object.body)),
            // Not any 404, and never a 403: a missing bucket or right must not read as "no state".
            Err(error) if matches!(error.code(), Some("NoSuchKey" | "NoSuchVersion")) => Ok(None),
            Err(error) => Err(failed(self.action("read", bucket, key))(error)),
        }
    }

    async fn write(&self, bucket: Bucket, key: &str, body: ByteStream) -> Result<()> {
        let request = self.client.put_object().bucket(self.name(bucket)).key(key).body(body);
        request.send().await.map(drop).map_err(failed(self.action("write", bucket, key)))
    }
}

#[async_trait]
impl Objects for Buckets {
    async fn get(&self, bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        let Some(body) = self.open(bucket, key, None).await? else { return Ok(None) };
        self.collect(body, bucket, key).await
    }

    async fn get_range(&self, bucket: Bucket, key: &str, start: u64, length: u64) -> Result<Option<Vec<u8>>> {
        let range = format!("bytes={start}-{}", start.saturating_add(length.saturating_sub(1)));
        match self.client.get_object().bucket(self.name(bucket)).key(key).range(range).send().await {
            Ok(object) => self.collect(object.body, bucket, key).await,
            Err(error) if error.code() == Some("InvalidRange") => Ok(Some(Vec::new())),
            Err(error) if error.code() == Some("NoSuchKey") => Ok(None),
            Err(error) => Err(failed(self.action("read", bucket, key))(error)),
        }
    }

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> Result<()> {
        self.write(bucket, key, body.into()).await
    }

    async fn download(&self, what: Download<'_>, to: &Path) -> Result<bool> {
        let Some(body) = self.open(what.bucket, what.key, what.version).await? else { return Ok(false) };
        let copy = async {
            let mut file = tokio::fs::File::create(to).await?;
            tokio::io::copy_buf(&mut body.into_async_read().take(what.at_most), &mut file).await
        };
        let action = self.action("download", what.bucket, what.key);
        copy.await.map(|_| true).map_err(|error| StoreError::unavailable(action, error))
    }

    async fn upload(&self, bucket: Bucket, key: &str, from: &Path) -> Result<()> {
        let body = ByteStream::from_path(from).await;
        let body = body.map_err(|error| StoreError::unavailable(self.action("upload", bucket, key), error))?;
        self.write(bucket, key, body).await
    }

    async fn size(&self, bucket: Bucket, key: &str) -> Result<Option<u64>> {
        match self.client.head_object().bucket(self.name(bucket)).key(key).send().await {
            Ok(object) => Ok(Some(object.content_length.unwrap_or_default().unsigned_abs())),
            Err(error) if error.as_service_error().is_some_and(|error| error.is_not_found()) => Ok(None),
            Err(error) => Err(failed(self.action("look for", bucket, key))(error)),
        }
    }

    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, u64)>> {
        let request = self.client.list_objects_v2().bucket(self.name(bucket)).prefix(prefix);
        let request = request.set_start_after(after.map(str::to_owned)).max_keys(limit.min(1000) as i32);
        let mut pages = request.into_paginator().send();
        let mut keys = Vec::new();
        while keys.len() < limit
            && let Some(page) = pages.try_next().await.map_err(failed(self.action("list", bucket, prefix)))?
        {
            let objects = page.contents.into_iter().flatten();
            keys.extend(objects.filter_map(|object| Some((object.key?, object.size?.unsigned_abs()))));
        }
        keys.truncate(limit);
        Ok(keys)
    }

    async fn delete(&self, bucket: Bucket, key: &str) -> Result<()> {
        let request = self.client.delete_object().bucket(self.name(bucket)).key(key);
        request.send().await.map(drop).map_err(failed(self.action("delete", bucket, key)))
    }

    async fn link(&self, bucket: Bucket, key: &str, transfer: Transfer) -> Result<String> {
        let (name, action) = (self.name(bucket), self.action("sign", bucket, key));
        let time =
            PresigningConfig::expires_in(LINK_LIFETIME).map_err(|error| StoreError::unavailable(&action, error))?;
        let client = &self.client;
        let request = match transfer {
            Transfer::Get => client.get_object().bucket(name).key(key).presigned(time).await.map_err(failed(action))?,
            Transfer::Put => client.put_object().bucket(name).key(key).presigned(time).await.map_err(failed(action))?,
        };
        Ok(request.uri().to_owned())
    }

    fn address(&self, bucket: Bucket, key: &str) -> String {
        format!("s3://{}/{key}", self.name(bucket))
    }
}
