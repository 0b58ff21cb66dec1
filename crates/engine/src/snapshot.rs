//! Carries the directory from the plan's worker to the apply's, with the modules and whatever the plan wrote.

use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use crate::{Directory, Result};

impl Directory {
    /// Providers are left out: they are large, and the run pins them by digest.
    pub fn save(&self, to: &Path) -> Result<()> {
        let providers = self.configuration().join(".terraform/providers");
        let mut archive =
            tar::Builder::new(GzEncoder::new(BufWriter::new(fs_err::File::create(to)?), Compression::fast()));
        archive.follow_symlinks(false);
        for entry in walkdir::WalkDir::new(self.path()).min_depth(1).into_iter().filter_entry(|e| e.path() != providers)
        {
            let entry = entry.map_err(std::io::Error::from)?;
            let kind = entry.file_type();
            if let (true, Ok(name)) =
                (kind.is_file() || kind.is_dir() || kind.is_symlink(), entry.path().strip_prefix(self.path()))
            {
                archive.append_path_with_name(entry.path(), name)?;
            }
        }
        Ok(archive.into_inner()?.finish()?.flush()?)
    }

    pub fn restore(&self, from: &Path) -> Result<()> {
        Ok(tar::Archive::new(GzDecoder::new(BufReader::new(fs_err::File::open(from)?))).unpack(self.path())?)
    }
}
