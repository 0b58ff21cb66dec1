//! Single calls to other AWS services. Whole SDK crates for them would double the build.

use std::collections::BTreeMap;

use aws_config::sts::AssumeRoleProvider;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_s3::error::ProvideErrorMetadata;
use furrow_shared::name::RunId;
use furrow_shared::run::Phase;
use serde_json::{Value, json};

use super::{Aws, Response, s3};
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
    fn service_url(&self, service: &str) -> String {
        let domain = if self.region().starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match self.endpoint() {
            Some(endpoint) => format!("{}/", endpoint.trim_end_matches('/')),
            None => format!("https://{service}.{}.{domain}/", self.region()),
        }
    }

    pub async fn stack_outputs(&self, stack: &str) -> Result<BTreeMap<String, String>> {
        let action = format!("find the stack `{stack}` in {}", self.region());
        let fields = [("Action", "DescribeStacks"), ("Version", "2010-05-15"), ("StackName", stack)];
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        let url = self.service_url("cloudformation");
        let answer = self.call("cloudformation", &url, &headers, Some(body.as_bytes())).await?.success(&action)?;
        let text = String::from_utf8_lossy(&answer);
        let xml = roxmltree::Document::parse(&text).map_err(|error| StoreError::unavailable(action, error))?;
        let output = |node: roxmltree::Node| {
            let field = |name| Some(node.children().find(|child| child.has_tag_name(name))?.text()?.to_owned());
            Some((field("OutputKey")?, field("OutputValue")?))
        };
        Ok(xml.descendants().filter_map(output).collect())
    }

    /// Starts the build that will claim a handed-over run by its token.
    pub async fn start_build(&self, project: &str, phase: Phase, run: &RunId, token: &str) -> Result<()> {
        let variable = |name, value: &str| json!({"name": name, "value": value, "type": "PLAINTEXT"});
        let request = json!({
            "projectName": project,
            "idempotencyToken": token,
            "environmentVariablesOverride": [
                variable("FURROW_PHASE", &phase.to_string()),
                variable("FURROW_RUN", run.as_str()),
                variable("FURROW_TOKEN", token),
            ],
        });
        self.call_json("codebuild", "CodeBuild_20161006.StartBuild", &request).await?.success("start a build").map(drop)
    }

    pub(super) async fn call_json(&self, service: &str, target: &str, request: &Value) -> Result<Response> {
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        self.call(service, &self.service_url(service), &headers, Some(request.to_string().as_bytes())).await
    }

    /// The function's answer. It may be invoked more than once.
    pub async fn invoke(&self, function: &str, event: &Value) -> Result<Vec<u8>> {
        let url = format!("{}2015-03-31/functions/{function}/invocations", self.service_url("lambda"));
        self.call("lambda", &url, &[], Some(event.to_string().as_bytes())).await?.success(&format!("invoke {function}"))
    }

    /// Keys that last an hour, the most that one role may ask of another.
    pub async fn assume_role(&self, role: &str, session: &str) -> Result<Credentials> {
        let session = &session[session.ceil_char_boundary(session.len().saturating_sub(64))..];
        let provider = AssumeRoleProvider::builder(role).session_name(session).configure(&self.config).build().await;
        provider.provide_credentials().await.map_err(|error| StoreError::unavailable(format!("assume {role}"), error))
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
            Err(error) => Err(StoreError::unavailable(action, error)),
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
            Err(error) => Err(StoreError::unavailable(format!("write s3://{bucket}/{key}"), error)),
        }
    }
}
