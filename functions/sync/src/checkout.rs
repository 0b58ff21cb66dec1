//! Fetches what is to be planned.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_shared::model::{Commit, Pull, WorkspaceName};
use furrow_source::git::{self, Credential, Environment, Mirror};
use tokio::task::block_in_place;

use crate::session::{Checked, Result, Session, local};

pub enum Source<'a> {
    /// What merging it into the default branch would give, with the workspaces that it has applied to already.
    Merge(&'a Pull, &'a BTreeSet<WorkspaceName>),
    Branch {
        tip: &'a Commit,
        /// Workspaces whose earlier rollouts have not got to them yet.
        unfinished: BTreeSet<WorkspaceName>,
    },
}

/// Returns the commit to compare with.
pub async fn check_out(session: &Session<'_>, source: &Source<'_>, root: &Path) -> Checked<Option<Commit>> {
    let (address, private) = (&session.connection.address, tempfile::tempdir().map_err(local)?);
    let url = format!("{}.git", address.url());
    let environment = |credentials: &[Credential]| -> Result<Environment> {
        let isolated = furrow_shared::environment::isolated(std::env::vars_os(), private.path());
        Ok(git::environment(credentials, private.path(), isolated)?)
    };
    let own =
        Credential { host: address.host().to_owned(), value: format!("x-access-token:{}", session.forge.token().0) };
    let mirror = Mirror::new(&url, &environment(&[own])?, root)?;
    let earlier = match source {
        Source::Merge(pull, _) => {
            let branch = &session.about.default_branch;
            let base = session.forge.tip(branch).await?;
            if let Some(conflicts) = block_in_place(|| mirror.merge(&base, &pull.head))? {
                let paths = String::from_iter(conflicts.iter().map(|path| format!("\n{path}")));
                return Ok(Err(format!("it conflicts with `{branch}`; merge that branch into it, and push{paths}")));
            }
            Some(base)
        }
        Source::Branch { tip, .. } => {
            let earlier = session.tracking.base.as_ref();
            let is_fetched = block_in_place(|| mirror.check_out(tip, earlier))?;
            earlier.filter(|_| is_fetched).cloned()
        }
    };
    // A submodule could name any repository that the connection's credential can read.
    let shared = session.ledger.secrets().for_git_on(&session.connection.on).await?;
    let shared = environment(&Vec::from_iter(shared.into_iter().map(|(host, value)| Credential { host, value })))?;
    match block_in_place(|| Mirror::new(&url, &shared, root)?.fetch_submodules()) {
        // No comment can ask for the branch again.
        Err(error) if error.may_pass() && matches!(source, Source::Branch { .. }) => Err(error.into()),
        fetched => Ok(fetched.map(|()| earlier).map_err(|error| format!("a submodule cannot be fetched: {error}"))),
    }
}
