//! Keeps the files that an apply writes in its directory, and gives later runs those that the state names.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use furrow_engine::{Inventory, Written};
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::kept::{KEPT_BYTES, KEPT_FILES, KeptFile};
use furrow_shared::limits::MIB;
use furrow_shared::release::Release;
use furrow_shared::tfstate::mentions;
use tokio::task::block_in_place;

use crate::{Result, Workbench};

/// Linux takes no longer path.
const PATH_BYTES: usize = 4096;

impl Workbench<'_> {
    /// Call it after `init`, which fetches the modules that some files lie in.
    pub async fn restore_files(&self) -> Result<()> {
        let (directory, carried) = (&self.engine.directory, self.session.tenure.carried_files().await?);
        if carried.is_empty() {
            return Ok(());
        }
        let named = self.paths_in_state().await?;
        for KeptFile { path, mode, content, source_sha256 } in carried {
            let Some(path) = directory.resolve(&path).filter(|path| named.contains(path)) else { continue };
            if std::fs::File::open(&path).and_then(sha256_of_reader).ok() == source_sha256 {
                directory.replace_file(&path, &content)?;
                fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
            }
        }
        Ok(())
    }

    /// Call it after an apply, however that went.
    pub async fn keep_files(&self, before: &Inventory, release: Option<&Release>) -> Result<()> {
        let (session, directory) = (self.session, &self.engine.directory);
        let earlier = HashSet::<_>::from_iter(session.tenure.carried_files().await?.into_iter().map(|file| file.path));
        let mut found = block_in_place(|| directory.written_since(before, |path| earlier.contains(path)));
        if found.is_empty() && earlier.is_empty() {
            return Ok(());
        }
        // What the apply wrote is kept even if the state cannot be read.
        let named = self.paths_in_state().await.ok();
        let is_named = |file: &Written| {
            named.as_ref().is_none_or(|named| directory.resolve(&file.path).is_some_and(|path| named.contains(&path)))
        };
        found.retain(|file| file.is_new || is_named(file));
        found.sort_by_key(|file| (!is_named(file), file.bytes));
        let fits = found.iter().scan(0, |bytes, file| {
            *bytes += file.bytes;
            Some(*bytes <= KEPT_BYTES)
        });
        let dropped = found.split_off(fits.take(KEPT_FILES).take_while(|fits| *fits).count());
        if let Some(first) = dropped.first() {
            session.warn(format!(
                "{} of the files that the apply wrote were not kept, such as {}: the limit is {KEPT_FILES} files and {} MiB. Write them somewhere that lasts",
                dropped.len(),
                first.path,
                KEPT_BYTES / MIB
            ));
        }

        found.sort_by(|one, other| one.path.cmp(&other.path));
        let files = self.read_files(&found, release).await?;
        let those = |is_wanted: &dyn Fn(&Written) -> bool| {
            Vec::from_iter(found.iter().zip(&files).filter(|(file, _)| is_wanted(file)).map(|(_, kept)| kept))
        };
        let written = those(&|file| file.is_new);
        session.tenure.keep_files(&written, &those(&is_named)).await?;
        if let Some(first) = written.first() {
            let more = if written.len() > 1 { format!(" and {} more", written.len() - 1) } else { String::new() };
            let id = &session.tenure.run.id;
            session.say(format!("The apply wrote {}{more}. To fetch: furrow run files {id} --out DIR", first.path));
        }
        Ok(())
    }

    async fn read_files(&self, found: &[Written], release: Option<&Release>) -> Result<Vec<KeptFile>> {
        let (directory, mut digests) = (&self.engine.directory, Vec::new());
        if let Some(release) = release.filter(|_| !found.is_empty()) {
            let zip = self.scratch_file("release");
            self.session.fetch_release(release, &zip).await?;
            digests =
                directory.digests_in_release(&zip, &Vec::from_iter(found.iter().map(|file| file.path.as_str())))?;
        }
        let read = |(at, Written { path, mode, .. }): (usize, &Written)| {
            let content = fs_err::read(directory.configuration().join(path))?;
            Ok(KeptFile { path: path.clone(), mode: *mode, content, source_sha256: digests.get(at).cloned().flatten() })
        };
        found.iter().enumerate().map(read).collect()
    }

    async fn paths_in_state(&self) -> Result<HashSet<PathBuf>> {
        let state = self.readable_state().await?.unwrap_or_default();
        let texts = mentions::texts(&state).filter(|text| text.len() <= PATH_BYTES);
        Ok(texts.filter_map(|text| self.engine.directory.resolve(&text)).collect())
    }
}
