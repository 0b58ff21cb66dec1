//! Keeps the files that an apply writes in its directory, and gives them to later runs, as a working copy would.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use furrow_engine::{Inventory, Written};
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::engine::tfstate::{marks, mentions};
use furrow_shared::limits::MIB;
use furrow_shared::mask::MASK;
use furrow_shared::model::{KEPT_BYTES, KEPT_FILES, KeptFile, Release};
use tokio::task::block_in_place;

use crate::{Initialised, Result, Session};

/// Linux takes no longer path.
const PATH_BYTES: usize = 4096;

impl Session<'_> {
    /// Makes all that earlier applies wrote this run's files. The bare engine would plan to write them again.
    pub async fn hand_out_files(&self) -> Result<()> {
        let carried = self.lease.carried_files().await?;
        if !carried.is_empty() {
            let (files, id) = (Vec::from_iter(&carried), &self.lease.run.id);
            self.lease.keep_files(&files, &["(all that applies wrote)"], &files).await?;
            self.say(format!(
                "Applies wrote files that your checkout lacks. To fetch: furrow run files {id} --out DIR"
            ));
        }
        Ok(())
    }
}

impl Initialised<'_> {
    /// Some lie in the modules that `init` has fetched.
    pub async fn restore_files(&self) -> Result<()> {
        let (directory, carried) = (&self.engine.directory, self.session.lease.carried_files().await?);
        for KeptFile { path, mode, content, source_sha256 } in carried {
            let Some(path) = directory.resolve(&path) else { continue };
            if std::fs::File::open(&path).and_then(sha256_of_reader).ok() == source_sha256 {
                directory.replace_file(&path, &content)?;
                fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
            }
        }
        Ok(())
    }

    /// Keeps what an apply has written since `before`, however that apply went.
    pub async fn keep_files(&self, before: &Inventory, release: Option<&Release>) -> Result<()> {
        let (session, directory) = (self.session, &self.engine.directory);
        let earlier = HashSet::<_>::from_iter(session.lease.carried_files().await?.into_iter().map(|file| file.path));
        let mut found = block_in_place(|| directory.written_since(before, |path| earlier.contains(path)));
        if found.is_empty() && earlier.is_empty() {
            return Ok(());
        }
        // What the apply wrote is kept even if the state cannot be read.
        let state = self.readable_state().await.ok().flatten().unwrap_or_default();
        let paths = |texts: Vec<String>| -> HashSet<PathBuf> {
            texts.iter().filter(|text| text.len() <= PATH_BYTES).filter_map(|text| directory.resolve(text)).collect()
        };
        let is_among =
            |paths: &HashSet<PathBuf>, path: &str| directory.resolve(path).is_some_and(|path| paths.contains(&path));
        let (named, marked) = (paths(mentions::texts(&state).collect()), paths(marks::marked_texts(&state, None)));
        let is_named = |file: &Written| is_among(&named, &file.path);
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
                if is_among(&marked, &first.path) { MASK } else { &first.path },
                KEPT_BYTES / MIB
            ));
        }

        found.sort_by(|one, other| one.path.cmp(&other.path));
        let files = self.read_files(&found, release).await?;
        let those = |is_wanted: &dyn Fn(&Written) -> bool| {
            Vec::from_iter(found.iter().zip(&files).filter(|(file, _)| is_wanted(file)).map(|(_, kept)| kept))
        };
        let written = those(&|file| file.is_new);
        // Half of what a command wrote, such as half of its packages, is worse for the next run than none.
        let mut carried = those(&|file| dropped.is_empty() || is_named(file));
        // Every preview would find it.
        for file in carried.extract_if(.., |file| session.lease.holds_withheld(&file.content)) {
            let path = if is_among(&marked, &file.path) { MASK } else { &file.path };
            session.warn(format!(
                "{path} holds the role's keys or a secret that is for applies only, so later runs will not find it"
            ));
        }
        let names = written.iter().map(|file| if is_among(&marked, &file.path) { MASK } else { &file.path });
        let names = Vec::from_iter(names);
        session.lease.keep_files(&written, &names, &carried).await?;
        if let Some(first) = names.first() {
            let more = if written.len() > 1 { format!(" and {} more", written.len() - 1) } else { String::new() };
            let id = &session.lease.run.id;
            session.say(format!("The apply wrote {first}{more}. To fetch: furrow run files {id} --out DIR"));
        }
        Ok(())
    }

    async fn read_files(&self, found: &[Written], release: Option<&Release>) -> Result<Vec<KeptFile>> {
        let (directory, mut digests) = (&self.engine.directory, Vec::new());
        if let Some(release) = release.filter(|_| !found.is_empty()) {
            let paths = Vec::from_iter(found.iter().map(|file| file.path.as_str()));
            for zip in self.session.fetch_release(release, &self.scratch_file("")).await? {
                let earlier = digests.into_iter().chain(std::iter::repeat(None));
                let later = directory.digests_in_release(&zip, &paths)?.into_iter();
                digests = later.zip(earlier).map(|(later, earlier)| later.or(earlier)).collect();
            }
        }
        let read = |(at, Written { path, mode, .. }): (usize, &Written)| {
            let content = fs_err::read(directory.configuration().join(path))?;
            Ok(KeptFile { path: path.clone(), mode: *mode, content, source_sha256: digests.get(at).cloned().flatten() })
        };
        found.iter().enumerate().map(read).collect()
    }
}
