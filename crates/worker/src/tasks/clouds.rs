//! Looks for tasks' objects with the keys, and in the region, that the providers will have.

use std::ffi::OsStr;

use furrow_shared::specs::declarations::Declaration;
use furrow_store::aws::{Credentials, Keys};
use furrow_tasks::Lookup;

use super::Source;
use crate::credentials::keys_of;
use crate::{Initialised, JobError, Result};

impl Initialised<'_> {
    fn variable(&self, names: &[&str]) -> Option<String> {
        let value =
            |name: &&str| self.engine.environment.get(OsStr::new(name))?.to_str().filter(|text| !text.is_empty());
        names.iter().find_map(value).map(str::to_owned)
    }

    /// An argument of the root module's default configuration of a provider.
    async fn provider_argument(&self, source: &Source, wanted: [&str; 2]) -> Result<Option<String>> {
        let template = source.declarations.iter().rev().find_map(|declaration| match declaration {
            Declaration::ProviderArgument { provider, name, template } if [provider, name] == wanted => Some(template),
            _ => None,
        });
        let template = template.filter(|template| !template.is_empty());
        let Some(template) = template.filter(|template| template.contains('{')) else { return Ok(template.cloned()) };
        self.engage_proxy().await?;
        let answer = self.session.check("console", self.engine.evaluate(template).await?)?.stdout;
        match serde_json::from_str::<String>(String::from_utf8_lossy(&answer).lines().last().unwrap_or_default()) {
            Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
            Err(_) => Err(JobError::failed(format!(
                "tasks are found before the plan, when the {} provider's `{}` is not known; set it from a variable",
                wanted[0], wanted[1]
            ))),
        }
    }

    pub(super) async fn connect_to_aws(&self, source: &Source) -> Result<Lookup> {
        let region = self.provider_argument(source, ["aws", "region"]).await?;
        let profile = self.provider_argument(source, ["aws", "profile"]).await?;
        let fixed = self.variable(&["AWS_ACCESS_KEY_ID"]).zip(self.variable(&["AWS_SECRET_ACCESS_KEY"]));
        let is_isolated = self.session.host.is_isolated;
        let keys = match (fixed, &self.role) {
            _ if profile.is_some() && !is_isolated => Keys::Profile(profile),
            (Some((id, secret)), _) => {
                Keys::Fixed(Credentials::new(id, secret, self.variable(&["AWS_SESSION_TOKEN"]), None, "the engine's"))
            }
            (None, Some(arn)) => Keys::Fixed(keys_of(&self.session.lease, arn).await?.into()),
            (None, None) if !is_isolated => Keys::Profile(self.variable(&["AWS_PROFILE"])),
            // The worker's own keys are never lent to a source.
            (None, None) => {
                let name = &self.session.lease.workspace.name;
                return Err(JobError::failed(format!(
                    "AWS tasks need credentials; run `furrow workspace set -w {name} role=ARN`"
                )));
            }
        };
        let variables = (self.engine.environment.iter())
            .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())));
        let region = region.or_else(|| self.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
        Ok(Lookup::connect(keys, region, variables.collect()).await?)
    }

    pub(super) async fn google_region(&self, source: &Source) -> Result<Option<String>> {
        let region = self.provider_argument(source, ["google", "region"]).await?;
        Ok(region.or_else(|| self.variable(&["GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"])))
    }
}
