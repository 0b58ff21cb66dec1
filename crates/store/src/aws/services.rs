//! Single calls to other AWS services.

use std::collections::BTreeMap;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sdk_codebuild::types::EnvironmentVariable;
use aws_sdk_s3::error::ProvideErrorMetadata;
use furrow_shared::model::{Phase, RunId};
use serde_json::Value;

use super::{Aws, failed, s3};
use crate::{Result, StoreError};

const CALL_SECONDS: u64 = 35;
const OWNER: &str = "furrow-workspace";

#[derive(Default)]
pub struct ForeignObject {
    pub body: Vec<u8>,
    pub etag: Option<String>,
    /// The workspace that published it.
    pub owner: Option<String>,
}

impl Aws {
    pub async fn stack_outputs(&self, stack: &str) -> Result<BTreeMap<String, String>> {
        let request = aws_sdk_cloudformation::Client::new(&self.impatient(CALL_SECONDS)).describe_stacks();
        let answer = request.stack_name(stack).send().await;
        let stacks = answer.map_err(failed(format!("find the stack `{stack}` in {}", self.region())))?.stacks;
        let outputs = stacks.into_iter().flatten().filter_map(|stack| stack.outputs).flatten();
        Ok(outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect())
    }

    /// Starts the build that will claim a handed-over run by its token.
    pub async fn start_build(&self, project: &str, phase: Phase, run: &RunId, token: &str) -> Result<()> {
        let variables = [("FURROW_PHASE", &*phase.to_string()), ("FURROW_RUN", run.as_str()), ("FURROW_TOKEN", token)]
            .map(|(name, value)| EnvironmentVariable::builder().name(name).value(value).build());
        let request = (aws_sdk_codebuild::Client::new(&self.impatient(CALL_SECONDS)).start_build())
            .set_environment_variables_override(Some(variables.into_iter().flatten().collect()));
        request.project_name(project).idempotency_token(token).send().await.map(drop).map_err(failed("start a build"))
    }

    /// The function's answer. It may be invoked more than once.
    pub async fn invoke(&self, function: &str, event: &Value) -> Result<Vec<u8>> {
        let request = aws_sdk_lambda::Client::new(&self.impatient(CALL_SECONDS)).invoke().function_name(function);
        let answer = request.payload(event.to_string().into_bytes().into()).send().await;
        Ok(answer.map_err(failed(format!("invoke {function}")))?.payload.unwrap_or_default().into_inner())
    }

    /// Keys that last an hour, the most that one role may ask of another.
    pub async fn assume_role(&self, role: &str, session: &str) -> Result<Credentials> {
        let session = &session[session.ceil_char_boundary(session.len().saturating_sub(64))..];
        let request = aws_sdk_sts::Client::new(&self.impatient(CALL_SECONDS)).assume_role().role_arn(role);
        let answer = request.role_session_name(session).send().await.map_err(failed(format!("assume {role}")))?;
        let keys =
            answer.credentials.ok_or_else(|| StoreError::Misconfigured(format!("STS gave no keys for {role}")))?;
        let expiry = SystemTime::try_from(keys.expiration).ok();
        Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), expiry, "a role"))
    }

    /// An object in a bucket that is not furrow's. S3 tells someone who may not list the bucket that a
    /// missing key is forbidden, so that reads as absent too, and [`Self::replace_object`] finds out.
    pub async fn foreign_object(&self, bucket: &str, key: &str) -> Result<Option<ForeignObject>> {
        let action = format!("read s3://{bucket}/{key}");
        match s3::client(&self.config).get_object().bucket(bucket).key(key).send().await {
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
        let request = s3::client(&self.config)
            .put_object()
            .bucket(bucket)
            .key(key)
            .body(body.into())
            .metadata(OWNER, owner.unwrap_or_default());
        match request.set_if_none_match(etag.is_none().then(|| "*".into())).set_if_match(etag).send().await {
            Ok(_) => Ok(()),
            Err(error) if error.code() == Some("PreconditionFailed") => Err(StoreError::Misconfigured(format!(
                "s3://{bucket}/{key} has just been changed, or furrow may not read it; allow s3:GetObject there"
            ))),
            Err(error) => Err(failed(format!("write s3://{bucket}/{key}"))(error)),
        }
    }
}
