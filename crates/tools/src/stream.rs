//! Unpacks and hashes a package while it is still arriving, so that a cold runner waits only for the slowest of the three.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Component, Path};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt;
use lz4_flex::frame::FrameDecoder;
use sha2::{Digest, Sha256};

use crate::hash;

const CHUNK_BYTES: u64 = 1 << 20;
const CHUNKS_AHEAD: usize = 8;
const PAUSE: Duration = Duration::from_millis(2);

/// A file that is being written, until the sender of `writing` is dropped.
pub(crate) struct Growing {
    pub file: fs_err::File,
    pub writing: Receiver<()>,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.file.read(buffer)? {
                0 if self.writing.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) => {}
                0 => return self.file.read(buffer),
                length => return Ok(length),
            }
        }
    }
}

/// Returns the digest of what it has put in `folder`. Only plain files are taken, so that is all there is.
pub(crate) fn unpack(archive: impl Read, folder: &Path) -> io::Result<String> {
    let mut sums = BTreeMap::new();
    fs_err::create_dir_all(folder)?;
    for entry in tar::Archive::new(FrameDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        let name = std::path::PathBuf::from_iter(entry.path()?.components());
        if !entry.header().entry_type().is_file() || !name.components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(io::Error::other(format!("{} is no plain file of the package", name.display())));
        }
        let (path, mode) = (folder.join(&name), entry.header().mode()? & 0o755);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        let file = fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
        sums.insert(name.to_string_lossy().into_owned(), copy_and_hash(&mut entry, file)?);
    }
    Ok(hash::of_listing(sums))
}

fn copy_and_hash(from: &mut impl Read, mut to: fs_err::File) -> io::Result<String> {
    let (chunks, received) = mpsc::sync_channel::<Vec<u8>>(CHUNKS_AHEAD);
    let hasher = std::thread::spawn(move || received.iter().fold(Sha256::new(), Digest::chain_update).finalize());
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
        if from.take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
            drop(chunks);
            return hasher.join().map(hex::encode).map_err(|_| io::Error::other("the package was not hashed"));
        }
        to.write_all(&chunk)?;
        chunks.send(chunk).map_err(io::Error::other)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_that_arrives_in_pieces_has_the_digest_of_its_files_and_one_that_is_cut_has_not() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        fs_err::create_dir_all(at("files/a")).unwrap();
        fs_err::write(at("files/a/b"), Vec::from_iter((0..3_000_000_u32).map(|it| (it % 251) as u8))).unwrap();
        fs_err::write(at("files/a.b"), "").unwrap();
        crate::archive::pack(&at("files"), &at("whole")).unwrap();
        let (whole, digest) = (fs_err::read(at("whole")).unwrap(), hash::digest(&at("files")).unwrap());

        let (mut file, (written, writing)) = (fs_err::File::create(at("part")).unwrap(), mpsc::channel());
        let (growing, folder) = (Growing { file: fs_err::File::open(at("part")).unwrap(), writing }, at("out"));
        let unpacking = std::thread::spawn(move || unpack(growing, &folder));
        for piece in whole.chunks(whole.len() / 3) {
            std::thread::sleep(3 * PAUSE);
            file.write_all(piece).unwrap();
        }
        drop(written);
        assert_eq!(
            [unpacking.join().unwrap().unwrap(), hash::digest(&at("out")).unwrap()],
            [digest.clone(), digest.clone()]
        );
        assert_ne!(unpack(&whole[..whole.len() / 2], &at("cut")).ok(), Some(digest));
    }
}
