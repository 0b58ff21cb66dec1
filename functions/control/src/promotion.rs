//! Makes a release of one workspace's source and another's own variables, labels, role and edges.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use furrow_api::PromotedRelease;
use furrow_api::op::PromoteRelease;
use furrow_ledger::{Error, Ledger, Result, layout};
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::model::{ARCHIVE_FILE, Contents, ENVIRONMENT_FILE, Release, SEALED_FILE, Site, VARIABLES_FILE};
use furrow_shared::refusal::Refusal;
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::variables::is_automatic_file;
use furrow_store::{Bucket, Download, StoreError};
use tokio::task::block_in_place;
use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

/// One of a release's two zips.
#[derive(Default)]
struct Part {
    zip: Option<ZipArchive<File>>,
    names: Vec<String>,
    /// The configuration directory's, with its slash.
    prefix: String,
}

fn failed(error: impl std::error::Error + 'static) -> Error {
    StoreError::unavailable("repack the release", error).into()
}

impl Part {
    async fn fetch(ledger: &Ledger, release: Option<&Release>, is_sealed: bool) -> Result<Self> {
        let Some(release) = release.filter(|it| !is_sealed || it.contents.sealed.is_some()) else {
            return Ok(Self::default());
        };
        let (bucket, key) = match is_sealed {
            true => (Bucket::State, layout::sealed_part(release)),
            false => (Bucket::Artifacts, layout::artifact(&release.workspace, &release.name, ARCHIVE_FILE)),
        };
        let copy = tempfile::NamedTempFile::new().map_err(failed)?.into_temp_path();
        if !ledger.objects().download(Download { bucket, key: &key, version: None, at_most: u64::MAX }, &copy).await? {
            return Err(Error::Damaged(format!("{key} is missing; restore it, or deploy its source again")));
        }
        let mut zip = ZipArchive::new(File::open(&copy).map_err(failed)?).map_err(failed)?;
        let names = (0..zip.len()).map(|index| Ok(zip.by_index_raw(index)?.name()?.into_owned()));
        let names = names.collect::<ZipResult<_>>().map_err(failed)?;
        let prefix = Some(&release.contents.directory).filter(|it| *it != ".").map(|it| format!("{it}/"));
        Ok(Self { zip: Some(zip), names, prefix: prefix.unwrap_or_default() })
    }

    /// The entry's own name, if the engine reads variables from it.
    fn variable_file<'a>(&self, name: &'a str) -> Option<&'a str> {
        let own = name.strip_prefix(&self.prefix).filter(|own| !own.contains('/'));
        own.filter(|own| *own == VARIABLES_FILE || is_automatic_file(own))
    }
}

fn is_configuration(name: &str) -> bool {
    is_configuration_file(name.rsplit('/').next().unwrap_or(name))
}

/// `entries` has, by its new name, each entry's part and its place there. Returns the zip's digest.
fn write(to: &Path, parts: &mut [Part], entries: BTreeMap<String, (usize, usize)>) -> ZipResult<String> {
    let mut zip = ZipWriter::new(File::create(to)?);
    for (name, (part, index)) in entries {
        if let Some(from) = &mut parts[part].zip {
            zip.raw_copy_file_rename(from.by_index_raw(index)?, name)?;
        }
    }
    zip.finish()?;
    Ok(sha256_of_reader(File::open(to)?)?)
}

pub async fn promote(ledger: &Ledger, site: &Site, request: PromoteRelease) -> Result<PromotedRelease> {
    let PromoteRelease { workspace: name, from, release } = request;
    let (other, target) = (ledger.workspaces().get(&from).await?, ledger.workspaces().any(&name).await?);
    let source = ledger.releases().get(&other, &release).await?;
    let refuse = |why: String| Err(Refusal::conflict(format!("{why}; deploy `{name}` from its own source")).into());
    match other.settings.directory.as_ref().zip(target.settings.directory.as_ref()) {
        _ if source.contents.terragrunt => return refuse("a Terragrunt unit holds its own values".to_owned()),
        Some((theirs, own)) if theirs != own => {
            return refuse(format!("`{from}` is of `{theirs}`, and `{name}` of `{own}`"));
        }
        _ => {}
    }
    let base = match &target.base_release {
        Some(base) => Some(ledger.releases().get(&target, base).await?),
        // The variables' defaults would stand in for its values, and could destroy what it has.
        None if target.settings.var.is_empty() => {
            return refuse(format!("`{name}` has no deploy to take variables from"));
        }
        None => None,
    };
    let (theirs, their_sealed) =
        (Part::fetch(ledger, Some(&source), false).await?, Part::fetch(ledger, Some(&source), true).await?);
    if let Some(file) = their_sealed.names.iter().find(|name| is_configuration(name)) {
        return refuse(format!("`{file}` is sealed, because git ignores it or it holds a sensitive default"));
    }
    let (own, own_sealed) =
        (Part::fetch(ledger, base.as_ref(), false).await?, Part::fetch(ledger, base.as_ref(), true).await?);

    let (mut open, mut sealed) = (BTreeMap::new(), BTreeMap::new());
    let carried = theirs.names.iter().enumerate().filter(|(_, name)| theirs.variable_file(name).is_none());
    open.extend(carried.map(|(index, name)| (name.clone(), (0, index))));
    let moved = |part: &Part, name: &str| Some(format!("{}{}", theirs.prefix, part.variable_file(name)?));
    open.extend(own.names.iter().enumerate().filter_map(|(index, name)| Some((moved(&own, name)?, (1, index)))));
    for (index, name) in own_sealed.names.iter().enumerate() {
        // An earlier copy of a file must not hide the new source's.
        let is_private = name == ENVIRONMENT_FILE || !(open.contains_key(name) || is_configuration(name));
        sealed.extend(moved(&own_sealed, name).or(is_private.then(|| name.clone())).map(|name| (name, (2, index))));
    }
    let mut left_out = their_sealed.names.clone();
    left_out.retain(|name| name != ENVIRONMENT_FILE && their_sealed.variable_file(name).is_none());
    // The new configuration would run with the target's old copy of a template, or with none.
    if let Some(file) = left_out.first().filter(|_| source.contents.unsorted) {
        return refuse(format!("`{file}` is sealed, because an engine uploaded that release"));
    }

    let scratch = tempfile::tempdir().map_err(failed)?;
    let (zip, sealed_zip) = (scratch.path().join(ARCHIVE_FILE), scratch.path().join(SEALED_FILE));
    let (mut parts, has_sealed) = ([theirs, own, own_sealed], !sealed.is_empty());
    let sha256 = block_in_place(|| write(&zip, &mut parts, open)).map_err(failed)?;
    let seal = block_in_place(|| write(&sealed_zip, &mut parts, sealed)).map_err(failed)?;
    let Contents { directory, backend, commit, .. } = source.contents;
    let parameters =
        base.map_or(Contents { labels: Some(BTreeMap::new()), ..Contents::default() }, |base| base.contents);
    let contents =
        Contents { sha256, directory, backend, commit, sealed: None, terragrunt: false, unsorted: false, ..parameters };
    let files = (&*zip, has_sealed.then_some((&*sealed_zip, &*seal)));
    let release = ledger.releases().add((&name, None), contents, files, site).await?;
    Ok(PromotedRelease { release: release.name, left_out })
}
