//! Releases. A name is claimed before its artifacts are written, so two renders can never mix theirs.

use std::path::Path;
use std::time::Duration;

use furrow_shared::model::{
    ARCHIVE_FILE, Contents, MANIFEST_FILE, RESULT_FILE, Release, ReleaseName, RenderResult, Site, Workspace,
    WorkspaceName, deployment_yaml, seal,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::refuse_while_purging;
use furrow_store::{Bucket, Expect, StoreError};

use crate::Result;
use crate::layout::{self, put};
use crate::ledger::Releases;

/// A prune that has not finished with a release by then has died.
const PRUNING_TIME: Duration = Duration::from_secs(15 * 60);

pub(crate) fn usable(
    found: Option<Release>,
    workspace: &Workspace,
    name: &ReleaseName,
) -> std::result::Result<Release, Refusal> {
    let missing = || Refusal::not_found(format!("`{}` has no release `{name}`; upload it first", workspace.name));
    found.filter(|release| release.published && release.life == workspace.life).ok_or_else(missing)
}

impl Releases<'_> {
    pub async fn find(self, workspace: &WorkspaceName, name: &ReleaseName) -> Result<Option<Release>> {
        let life = self.ledger.workspaces().any(workspace).await?.life;
        let found: Option<Release> = self.ledger.read(&layout::release(workspace, name)).await?;
        Ok(found.filter(|release| release.life == life && release.pruning_since.is_none()))
    }

    /// A published release.
    pub async fn get(self, workspace: &Workspace, name: &ReleaseName) -> Result<Release> {
        Ok(usable(self.ledger.read(&layout::release(&workspace.name, name)).await?, workspace, name)?)
    }

    /// By name, those that are not usable included.
    pub async fn page(self, workspace: &WorkspaceName, after: Option<String>, limit: usize) -> Result<Vec<Release>> {
        self.ledger.read_values(&layout::ascending(layout::releases(workspace), after, limit)).await
    }

    /// Claims the name, or finds it claimed for the same contents.
    pub async fn claim(self, workspace: &WorkspaceName, name: &ReleaseName, contents: &Contents) -> Result<Release> {
        let key = layout::release(workspace, name);
        let existing = loop {
            let found = self.ledger.workspaces().any(workspace).await?;
            refuse_while_purging(&found)?;
            let record = self.ledger.store.records.get(&key).await?;
            let existing =
                record.as_ref().map(|record| layout::decode::<Release>(name.as_str(), record.body.as_bytes()));
            match existing.transpose()? {
                Some(Release { pruning_since: Some(since), .. }) if self.ledger.now() < since + PRUNING_TIME => {
                    let message = format!("release `{name}` is being pruned; send it again in a moment");
                    return Err(Refusal::conflict(message).into());
                }
                Some(existing @ Release { pruning_since: None, .. }) if existing.life >= found.life => break existing,
                _ => {}
            }
            let new = Release::new(workspace.clone(), name.clone(), contents.clone());
            let new = Release { life: found.life, claimed_at: Some(self.ledger.now()), ..new };
            let expect = record.map_or(Expect::Absent, |record| Expect::Revision(record.revision));
            match self.ledger.store.records.transact(&[put(key.clone(), &new, expect)?]).await {
                Err(StoreError::Conflict) => {}
                other => return Ok(other.map(|()| new)?),
            }
        };
        if existing.contents != *contents {
            let (old, new) = (existing.contents.digest(), contents.digest());
            let message = format!(
                "release `{name}` is {old}, and this upload is {new}; a release never changes, so give it a new name"
            );
            return Err(Refusal::conflict(message).into());
        }
        Ok(existing)
    }

    /// Stores what this process has rendered. `sealed` is its sealed part, with that file's SHA-256. Without a name, the
    /// release is named after its contents.
    pub async fn add(
        self,
        (workspace, name): (&WorkspaceName, Option<&ReleaseName>),
        mut contents: Contents,
        (zip, sealed): (&Path, Option<(&Path, &str)>),
        site: &Site,
    ) -> Result<Release> {
        if let Some((_, sha256)) = sealed {
            contents.sealed = Some(self.seal(workspace, sha256).await?);
        }
        let name = name.cloned().unwrap_or_else(|| ReleaseName::from_digest(&contents.digest()));
        let release = self.claim(workspace, &name, &contents).await?;
        if !release.published {
            self.store(&release, zip, sealed.map(|(path, _)| path), site).await?;
        }
        Ok(release)
    }

    /// Takes files that are known to have the release's digests.
    pub async fn store(self, release: &Release, zip: &Path, sealed: Option<&Path>, site: &Site) -> Result<()> {
        if let Some(sealed) = sealed {
            self.ledger.objects().upload(Bucket::State, &layout::sealed_part(release), sealed).await?;
        }
        let key = layout::artifact(&release.workspace, &release.name, ARCHIVE_FILE);
        self.ledger.objects().upload(Bucket::Artifacts, &key, zip).await?;
        self.publish(release, site).await
    }

    /// The keyed digest of a sealed part with this SHA-256.
    pub async fn seal(self, workspace: &WorkspaceName, sha256: &str) -> Result<String> {
        Ok(seal(&self.ledger.digest_key(workspace).await?, workspace, sha256))
    }

    /// Writes the manifest and the result beside the zip, and makes the release usable.
    pub(crate) async fn publish(self, release: &Release, site: &Site) -> Result<()> {
        let objects = self.ledger.objects();
        let key = |file| layout::artifact(&release.workspace, &release.name, file);
        let manifest = deployment_yaml(release, site, &objects.address(Bucket::Artifacts, &key(ARCHIVE_FILE)));
        objects.put(Bucket::Artifacts, &key(MANIFEST_FILE), manifest.into_bytes()).await?;
        let result =
            RenderResult::Succeeded { manifest_address: &objects.address(Bucket::Artifacts, &key(MANIFEST_FILE)) };
        objects.put(Bucket::Artifacts, &key(RESULT_FILE), result.to_json().into_bytes()).await?;

        let published = Release { published: true, ..release.clone() };
        let write = put(layout::release(&release.workspace, &release.name), &published, Expect::Anything)?;
        self.ledger.write(&[write]).await
    }

    /// Writes a failed render's result, unless a good render has the name.
    pub async fn report_failed_render(
        self,
        workspace: &WorkspaceName,
        name: &ReleaseName,
        result: &RenderResult<'_>,
        site: &Site,
    ) -> Result<()> {
        let published = async || Result::Ok(self.find(workspace, name).await?.filter(|release| release.published));
        if published().await?.is_some() {
            return Ok(());
        }
        let key = layout::artifact(workspace, name, RESULT_FILE);
        self.ledger.objects().put(Bucket::Artifacts, &key, result.to_json().into_bytes()).await?;
        // A good render may have finished in between.
        match published().await? {
            Some(release) => self.publish(&release, site).await,
            None => Ok(()),
        }
    }
}
