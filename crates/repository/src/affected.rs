//! Which workspaces' releases differ from those of an earlier commit. The render's own steps run on both.

use std::collections::BTreeSet;

use furrow_shared::model::WorkspaceName;
use furrow_source::{Files, Overrides, footprints, paths};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::listing::{ProjectFile, absolute};
use crate::member::Member;
use crate::modules::Modules;
use crate::project::Project;
use crate::{changes, edges};

const MOST_PATHS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Affected {
    pub name: WorkspaceName,
    /// Changed paths from the project's root, and other reasons in words.
    pub because: Vec<String>,
}

#[derive(Debug)]
pub struct Comparison {
    /// The reference, as people know it.
    pub since: String,
    /// Upstreams first.
    pub affected: Vec<Affected>,
    /// Those that the project file listed then, and does not now.
    pub unlisted: Vec<WorkspaceName>,
}

impl Project {
    /// Holds the working tree against the merge base of `since` and HEAD.
    pub fn compare(&self, since: Option<&str>) -> Result<Comparison> {
        let (since, base) = changes::base(&self.checkout()?, since)?;
        self.compare_with(&base, since)
    }

    fn checkout(&self) -> Result<Checkout> {
        let why = "only git can tell what has changed, and the project is in no checkout; choose with --all or --on";
        Checkout::around(&self.file.root).ok_or_else(|| Error::invalid(why))
    }

    /// Holds it against that very commit, which people know as `since`.
    pub fn compare_with(&self, commit: &str, since: String) -> Result<Comparison> {
        let past = changes::files_at(&self.checkout()?, commit)?.within(self.fence.as_deref());
        let earlier = match ProjectFile::in_folder(&past, &self.file.root) {
            Some(file) => edges::members(&file, &mut Modules::new(&past)).ok(),
            None => Some(Default::default()),
        };
        let (mut affected, mut names) = (Vec::new(), BTreeSet::new());
        for member in self.ordered() {
            let mut because = match earlier.as_ref().map(|all| all.get(&member.name)) {
                None => vec![format!("{} could not be read at {since}", self.file.name)],
                Some(None) => vec!["it is new".to_owned()],
                Some(Some(before)) => self.differences(member, before, &past),
            };
            let upstreams = member.upstreams.iter().filter(|upstream| names.contains(&upstream.workspace));
            because.extend(upstreams.map(|upstream| format!("upstream {}", upstream.workspace)));
            if !because.is_empty() {
                names.insert(&member.name);
                affected.push(Affected { name: member.name.clone(), because });
            }
        }
        let unlisted =
            earlier.unwrap_or_default().into_keys().filter(|name| !self.members.contains_key(name)).collect();
        Ok(Comparison { since, affected, unlisted })
    }

    fn differences(&self, member: &Member, before: &Member, past: &Files) -> Vec<String> {
        let (listed, mut because) = (&member.listed, Vec::new());
        if (&listed.entry, &listed.folder) != (&before.listed.entry, &before.listed.folder) {
            return vec![format!("its entry in {}", self.file.name)];
        }
        match footprints(&absolute(&listed.folder), &self.overrides(member, Overrides::default()), past) {
            [Err(error), _] => because.push(error.to_string()),
            [_, Err(_)] => because.push("it could not be rendered before".to_owned()),
            [Ok(now), Ok(then)] => {
                if let Some(changed) = now.differences(&then) {
                    because.extend(changed.iter().take(MOST_PATHS).map(|path| paths::relative(&self.file.root, path)));
                    match changed.len() {
                        0 => because.push("its files".to_owned()),
                        1..=MOST_PATHS => {}
                        count => because.push(format!("{} more files", count - MOST_PATHS)),
                    }
                }
            }
        }
        if member.upstreams != before.upstreams {
            because.push("its edges".to_owned());
        }
        because
    }
}
