//! Releases. A name is claimed before its artifacts are written, so two renders can never mix theirs.

use furrow_shared::manifest::{self, RenderResult, Site};
use furrow_shared::name::{ReleaseName, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::release::{ARCHIVE_FILE, Contents, MANIFEST_FILE, RESULT_FILE, Release};
use furrow_store::{Bucket, Expect, StoreError};

use crate::transaction::put;
use crate::{Ledger, Result, layout};

impl Ledger {
    pub async fn find_release(&self, workspace: &WorkspaceName, name: &ReleaseName) -> Result<Option<Release>> {
        self.read(&layout::release(workspace, name)).await
    }

    /// A published release.
    pub async fn release(&self, workspace: &WorkspaceName, name: &ReleaseName) -> Result<Release> {
        let missing = || Refusal::not_found(format!("`{workspace}` has no release `{name}`; upload it first"));
        Ok(self.find_release(workspace, name).await?.filter(|release| release.published).ok_or_else(missing)?)
    }

    /// Claims the name, or finds it claimed for the same contents.
    pub async fn claim_release(
        &self,
        workspace: &WorkspaceName,
        name: &ReleaseName,
        contents: &Contents,
    ) -> Result<Release> {
        let new =
            Release { workspace: workspace.clone(), name: name.clone(), contents: contents.clone(), published: false };
        match self.store.records.transact(&[put(layout::release(workspace, name), &new, Expect::Absent)?]).await {
            Err(StoreError::Conflict) => {}
            other => return Ok(other.map(|()| new)?),
        }
        let existing = self.find_release(workspace, name).await?.ok_or(StoreError::Conflict)?;
        if existing.contents != *contents {
            let (old, new) = (existing.contents.digest(), contents.digest());
            let message = format!(
                "release `{name}` is {old}, and this upload is {new}; a release never changes, so give it a new name"
            );
            return Err(Refusal::conflict(message).into());
        }
        Ok(existing)
    }

    /// Writes the manifest and the result beside the zip, and makes the release usable.
    pub async fn publish_release(&self, release: &Release, site: &Site) -> Result<()> {
        let objects = self.objects();
        let key = |file| layout::artifact(&release.workspace, &release.name, file);
        if objects.size(Bucket::Artifacts, &key(ARCHIVE_FILE)).await?.is_none() {
            return Err(
                Refusal::conflict(format!("the zip of release `{}` has not been uploaded", release.name)).into()
            );
        }
        let manifest =
            manifest::deployment_yaml(release, site, &objects.address(Bucket::Artifacts, &key(ARCHIVE_FILE)));
        objects.put(Bucket::Artifacts, &key(MANIFEST_FILE), manifest.into_bytes()).await?;
        let result =
            RenderResult::Succeeded { manifest_address: &objects.address(Bucket::Artifacts, &key(MANIFEST_FILE)) };
        objects.put(Bucket::Artifacts, &key(RESULT_FILE), result.to_json().into_bytes()).await?;

        let published = Release { published: true, ..release.clone() };
        let write = put(layout::release(&release.workspace, &release.name), &published, Expect::Anything)?;
        Ok(self.store.records.transact(&[write]).await?)
    }

    /// Writes a failed render's result, unless a good render has the name.
    pub async fn report_failed_render(
        &self,
        workspace: &WorkspaceName,
        name: &ReleaseName,
        result: &RenderResult<'_>,
        site: &Site,
    ) -> Result<()> {
        let published =
            async || Result::Ok(self.find_release(workspace, name).await?.filter(|release| release.published));
        if published().await?.is_some() {
            return Ok(());
        }
        let key = layout::artifact(workspace, name, RESULT_FILE);
        self.objects().put(Bucket::Artifacts, &key, result.to_json().into_bytes()).await?;
        // A good render may have finished in between.
        match published().await? {
            Some(release) => self.publish_release(&release, site).await,
            None => Ok(()),
        }
    }
}
