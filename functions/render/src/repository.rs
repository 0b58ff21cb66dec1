//! A git repository as a source.

use std::path::Path;
use std::time::Duration;

use furrow_git::{Credential, GitError};
use furrow_runs::Ledger;
use furrow_shared::name::WorkspaceName;
use furrow_shared::secret::Kind;

use crate::{Overrides, RenderError, Rendered};

/// Before each further try at a server that may come back.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// A failure that took this long is not tried again, because a render has a deadline.
const QUICK: Duration = Duration::from_secs(30);

pub struct Repository<'a> {
    pub url: &'a str,
    /// The default branch when absent.
    pub reference: Option<&'a str>,
    pub credentials: Vec<Credential>,
    /// The whole environment that git starts from.
    pub environment: furrow_git::Environment,
}

#[derive(Debug, thiserror::Error)]
pub enum RepositoryError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Render(#[from] RenderError),
}

pub async fn stored_credentials(ledger: &Ledger, workspace: &WorkspaceName) -> furrow_runs::Result<Vec<Credential>> {
    let values = ledger.secret_values(workspace, &[Kind::GitHost]).await?;
    Ok(values.into_iter().map(|((_, host), value)| Credential { host, value }).collect())
}

impl Repository<'_> {
    /// Checks out into `scratch`, and renders that.
    pub fn render(self, overrides: Overrides, scratch: &Path, zip: &Path) -> Result<Rendered, RepositoryError> {
        let environment = furrow_git::environment(&self.credentials, scratch, self.environment)?;
        let (started, mut pauses) = (std::time::Instant::now(), PAUSES.iter());
        let (tree, commit) = loop {
            let tree = scratch.join(format!("checkout-{}", pauses.len()));
            match (furrow_git::checkout(self.url, self.reference, &environment, &tree), pauses.next()) {
                (Err(error), Some(pause)) if error.may_pass() && started.elapsed() < QUICK => {
                    std::thread::sleep(*pause)
                }
                (result, _) => break (tree, result?),
            }
        };
        let mut rendered = crate::render(&tree, &Overrides { is_checkout: true, ..overrides }, zip)?;
        rendered.contents.commit = Some(commit);
        Ok(rendered)
    }
}
