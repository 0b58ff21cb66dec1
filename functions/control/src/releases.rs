//! A release that a caller has rendered. Its name comes from its contents, and its zips are checked against those before
//! they take that name, so nobody can pass off or spoil another's.

use std::path::Path;

use furrow_api::StagedRelease;
use furrow_ledger::{Ledger, Result, layout};
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::limits::UNPACKED_BYTES;
use furrow_shared::model::{ARCHIVE_FILE, Contents, Release, ReleaseName, SEALED_FILE, Site, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Download, StoreError, Transfer};

use crate::{link, require_digest};

pub async fn stage(
    ledger: &Ledger,
    workspace: &WorkspaceName,
    contents: &Contents,
    sealed: Option<&str>,
) -> Result<StagedRelease> {
    sealed.into_iter().chain([contents.sha256.as_str()]).try_for_each(require_digest)?;
    if contents.directory.split('/').any(|name| matches!(name, "" | "..")) {
        return Err(Refusal::invalid("`directory` is `.` or a path inside the zip, such as envs/prod").into());
    }
    let sealed = match sealed {
        Some(sha256) => Some(ledger.releases().seal(workspace, sha256).await?),
        None => None,
    };
    let contents = Contents { sealed, ..contents.clone() };
    let release = ledger.releases().claim(workspace, &ReleaseName::from_digest(&contents.digest()), &contents).await?;
    let upload = async |file, is_needed: bool| match is_needed && !release.published {
        true => link(ledger, &layout::staged_artifact(&release, file), Transfer::Put).await.map(Some),
        false => Ok(None),
    };
    Ok(StagedRelease {
        release: release.name.clone(),
        upload: upload(ARCHIVE_FILE, true).await?,
        upload_sealed: upload(SEALED_FILE, contents.sealed.is_some()).await?,
    })
}

pub async fn publish(ledger: &Ledger, site: &Site, workspace: &WorkspaceName, name: &ReleaseName) -> Result<()> {
    let missing = || Refusal::not_found(format!("release `{name}` has not been staged; call `stage-release` first"));
    let release = ledger.releases().find(workspace, name).await?.ok_or_else(missing)?;
    let mut result = if release.published { Ok(()) } else { take_staged(ledger, site, &release).await };
    // Someone with the same source may have published it meanwhile, and cleared the zips away.
    if result.is_err() && ledger.releases().find(workspace, name).await?.is_some_and(|release| release.published) {
        result = Ok(());
    }
    // The bucket's lifecycle removes them too, if this cannot.
    for file in [ARCHIVE_FILE, SEALED_FILE].into_iter().filter(|_| result.is_ok()) {
        let _ = ledger.objects().delete(Bucket::State, &layout::staged_artifact(&release, file)).await;
    }
    result
}

async fn take_staged(ledger: &Ledger, site: &Site, release: &Release) -> Result<()> {
    let scratch = tempfile::tempdir().map_err(|error| StoreError::unavailable("make a scratch folder", error))?;
    let (zip, sealed) = (scratch.path().join(ARCHIVE_FILE), scratch.path().join(SEALED_FILE));
    let mut is_whole = fetch(ledger, release, ARCHIVE_FILE, &zip).await? == release.contents.sha256;
    if let Some(expected) = &release.contents.sealed {
        let sha256 = fetch(ledger, release, SEALED_FILE, &sealed).await?;
        is_whole &= ledger.releases().seal(&release.workspace, &sha256).await? == *expected;
    }
    if !is_whole {
        let why = format!("what was uploaded is not release `{}`; stage it and upload it again", release.name);
        return Err(Refusal::conflict(why).into());
    }
    ledger.releases().store(release, &zip, release.contents.sealed.as_ref().map(|_| &*sealed), site).await
}

/// Returns its digest.
async fn fetch(ledger: &Ledger, release: &Release, file: &str, to: &Path) -> Result<String> {
    let key = &layout::staged_artifact(release, file);
    let what = Download { bucket: Bucket::State, key, version: None, at_most: 2 * UNPACKED_BYTES };
    if !ledger.objects().download(what, to).await? {
        return Err(Refusal::conflict(format!("the zip of release `{}` has not been uploaded", release.name)).into());
    }
    let digest = tokio::task::block_in_place(|| sha256_of_reader(std::fs::File::open(to)?));
    Ok(digest.map_err(|error| StoreError::unavailable("read the upload", error))?)
}
