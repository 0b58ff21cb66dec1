//! A git repository as a source.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use furrow_ledger::Ledger;
use furrow_shared::model::WorkspaceName;
use furrow_source::git::{self, Credential, GitError};
use tokio::task::block_in_place;

use crate::{Overrides, RenderError, Rendered};

/// A failure that took this long is not tried again, because a render has a deadline.
const QUICK: Duration = Duration::from_secs(30);

pub struct Repository<'a> {
    pub url: &'a str,
    /// The default branch when absent.
    pub reference: Option<&'a str>,
    /// The home and the workspace whose git credentials are used.
    pub stored: Option<(&'a Ledger, &'a WorkspaceName)>,
    /// The whole environment that git starts from.
    pub environment: git::Environment,
}

#[derive(Debug, thiserror::Error)]
pub enum RepositoryError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Render(#[from] RenderError),
    #[error(transparent)]
    Home(#[from] furrow_ledger::Error),
}

impl Repository<'_> {
    /// Checks out into `scratch`, and renders that.
    pub async fn render(self, overrides: Overrides, scratch: &Path, zip: &Path) -> Result<Rendered, RepositoryError> {
        let (mut credentials, mut host_keys) = (Vec::new(), BTreeMap::new());
        if let Some((ledger, workspace)) = self.stored {
            let values = ledger.secrets().for_git(workspace).await?;
            credentials.extend(values.into_iter().map(|(host, value)| Credential { host, value }));
            host_keys = ledger.secrets().host_keys(workspace).await?;
        }
        let environment = git::environment(&credentials, scratch, self.environment.clone())?;
        git::expect_host_keys(&environment, &host_keys)?;
        let rendered = block_in_place(|| self.check_out_and_render(&environment, overrides, scratch, zip));
        if let Some((ledger, workspace)) = self.stored {
            ledger.secrets().remember_host_keys(workspace, git::seen_host_keys(&environment)).await?;
        }
        rendered
    }

    fn check_out_and_render(
        &self,
        environment: &git::Environment,
        overrides: Overrides,
        scratch: &Path,
        zip: &Path,
    ) -> Result<Rendered, RepositoryError> {
        let (started, mut attempts) = (std::time::Instant::now(), 0..);
        let check_out = || {
            let tree = scratch.join(format!("checkout-{}", attempts.next().unwrap_or(0)));
            git::checkout(self.url, self.reference, environment, &tree).map(|commit| (tree, commit))
        };
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_factor(4.0).with_max_times(2);
        let (tree, commit) =
            check_out.retry(pauses).when(|error| error.may_pass() && started.elapsed() < QUICK).call()?;
        let mut rendered = crate::render(&tree, &Overrides { is_checkout: true, ..overrides }, zip)?;
        rendered.contents.commit = Some(commit);
        rendered.folder =
            furrow_source::folder_of(&format!("{}/{}", clone_name(self.url), rendered.contents.directory));
        Ok(rendered)
    }
}

/// The folder that `git clone` would make. It never holds the URL's user or password.
fn clone_name(url: &str) -> &str {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let authority = address.split('/').next().unwrap_or_default();
    let address = address[authority.rfind('@').map_or(0, |at| at + 1)..].trim_end().trim_end_matches('/');
    let address = address.strip_suffix("/.git").unwrap_or(address).trim_end_matches('/');
    let address = match address.rsplit_once(':') {
        Some((host, port)) if !address.contains('/') && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => address,
    };
    let name = address.rsplit(['/', ':']).next().unwrap_or_default();
    name.strip_suffix(".git").unwrap_or(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_repository_is_named_as_git_clone_names_it() {
        for url in [
            "https://example.com/team/infra.git",
            "https://example.com/infra/.git/",
            "ssh://git@example.com:22/infra/",
            "git@example.com:infra.git",
            "https://user:pass@word@infra:8443/",
        ] {
            assert_eq!(super::clone_name(url), "infra", "{url}");
        }
    }
}
