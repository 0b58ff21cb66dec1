//! The stored form of a package: a tar in LZ4, which unpacks several times faster than the makers' zips.

use std::io::{self, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use crate::{Result, ToolError, hash};

/// Returns the archive's size.
pub(crate) fn pack(folder: &Path, to: &Path) -> io::Result<u64> {
    let frame = FrameInfo::new().block_size(BlockSize::Max4MB).block_checksums(true);
    let mut archive = tar::Builder::new(FrameEncoder::with_frame_info(frame, fs_err::File::create(to)?));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.sparse(false);
    for (name, path) in hash::files(folder)? {
        archive.append_path_with_name(path, name)?;
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(fs_err::metadata(to)?.len())
}

pub(crate) fn unzip(from: &Path, folder: &Path) -> Result<()> {
    let file = BufReader::with_capacity(1 << 18, fs_err::File::open(from)?);
    let unzipped = zip::ZipArchive::new(file).and_then(|mut archive| archive.extract(folder));
    unzipped.map_err(|cause| ToolError::Unzip { path: from.display().to_string(), cause })?;
    // Zips that were made on Windows have no modes.
    for (name, path) in hash::files(folder)? {
        if name.starts_with("terraform") || name == "tofu" {
            fs_err::set_permissions(path, PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
