//! Objects in buckets that are not furrow's, and may be in any region.

use aws_sdk_s3::Client;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use super::{Aws, failed, s3};
use crate::{Result, StoreError};

const OWNER: &str = "furrow-workspace";

#[derive(Default)]
pub struct ForeignObject {
    pub body: Vec<u8>,
    pub etag: Option<String>,
    /// The workspace that published it.
    pub owner: Option<String>,
}

impl Aws {
    /// The SDK follows no redirect. S3 names a bucket's region to anyone, even when it refuses them.
    pub async fn near_bucket(&self, bucket: &str) -> Self {
        let region = match self.s3().head_bucket().bucket(bucket).send().await {
            Ok(answer) => answer.bucket_region,
            Err(error) => SdkError::raw_response(&error)
                .and_then(|response| response.headers().get("x-amz-bucket-region"))
                .map(str::to_owned),
        };
        self.in_region(region.as_deref().unwrap_or(self.region()))
    }

    fn s3(&self) -> Client {
        s3::client(&self.config)
    }

    /// S3 tells someone who may not list the bucket that a missing key is forbidden, so that reads as absent too, and
    /// [`Self::replace_object`] finds out.
    pub async fn foreign_object(&self, bucket: &str, key: &str) -> Result<Option<ForeignObject>> {
        let action = format!("read s3://{bucket}/{key}");
        match self.s3().get_object().bucket(bucket).key(key).send().await {
            Ok(object) => {
                let owner = object.metadata.and_then(|mut metadata| metadata.remove(OWNER));
                let body = object.body.collect().await.map_err(|error| StoreError::unavailable(action, error))?;
                Ok(Some(ForeignObject { body: body.to_vec(), etag: object.e_tag, owner }))
            }
            Err(error) if matches!(error.code(), Some("NoSuchKey" | "AccessDenied")) => Ok(None),
            Err(error) => Err(failed(action)(error)),
        }
    }

    /// Writes only over the object with `new`'s ETag or, with none, where there is no object.
    pub async fn replace_object(&self, bucket: &str, key: &str, new: ForeignObject) -> Result<()> {
        let ForeignObject { body, etag, owner } = new;
        let request =
            self.s3().put_object().bucket(bucket).key(key).body(body.into()).metadata(OWNER, owner.unwrap_or_default());
        match request.set_if_none_match(etag.is_none().then(|| "*".into())).set_if_match(etag).send().await {
            Ok(_) => Ok(()),
            Err(error) if error.code() == Some("PreconditionFailed") => Err(StoreError::Misconfigured(format!(
                "s3://{bucket}/{key} has just been changed, or furrow may not read it; allow s3:GetObject there, and \
                 kms:Decrypt if it has a key"
            ))),
            Err(error) => Err(failed(format!("write s3://{bucket}/{key}"))(error)),
        }
    }
}
