//! Any bytes either render into zips whose names stay inside them, or are refused as the sender's fault.

#![no_main]

use std::fs;

use furrow_source::{Overrides, render};

const TAR_BLOCK: usize = 512;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let (source, zip) = (folder.path().join("source"), folder.path().join("release.zip"));
    fs::write(&source, with_tar_checksums(bytes)).expect("a scratch file");
    match render(&source, &Overrides::default(), &zip) {
        Ok(rendered) => {
            for zip in rendered.sealed.map(|sealed| sealed.path).into_iter().chain([zip]) {
                let mut part = zip::ZipArchive::new(fs::File::open(zip).expect("a release")).expect("a sound zip");
                for index in 0..part.len() {
                    let entry = part.by_index(index).expect("a sound entry");
                    let name = entry.name().expect("a sound name");
                    assert!(!name.starts_with('/') && !name.split('/').any(|part| part == ".."), "{name}");
                }
            }
        }
        Err(error) => assert!(!error.is_local_fault() && !zip.exists(), "{error}"),
    }
});

/// Otherwise nearly every change to a header would stop at its checksum.
fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for block in bytes.chunks_exact_mut(TAR_BLOCK).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    bytes
}
