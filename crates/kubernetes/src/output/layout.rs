//! Which block goes into which file, and the writing of those files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use furrow_shared::specs::declarations::is_configuration_file;

use super::{Declaration, File, Format, Resource};
use crate::error::invalid;
use crate::{ImportError, Result};

pub struct Layout {
    pub out: PathBuf,
    /// With `{output}`, `{provider}` and `{service}`.
    pub path_pattern: String,
    pub format: Format,
    /// One file for all types.
    pub compact: bool,
    pub overwrite: bool,
}

impl Layout {
    pub(crate) fn check(&self) -> Result<()> {
        let rest = self.path_pattern.strip_prefix("{output}").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        if rest.is_none_or(|rest| rest.replace("{provider}", "").replace("{service}", "").contains(['{', '}'])) {
            let cause = "begin with {output}, and use no other placeholders than {provider} and {service}";
            return Err(invalid("path-pattern", cause));
        }
        if self.path_pattern.split('/').any(|part| part == "..") {
            return Err(invalid("path-pattern", "stay within --out, with no `..`"));
        }
        if self.out.exists() && !self.out.is_dir() {
            return Err(invalid("out", format!("{} is not a directory", self.out.display())));
        }
        Ok(())
    }

    fn folder(&self, service: &str) -> PathBuf {
        let below =
            self.path_pattern.replace("{output}", "").replace("{provider}", "kubernetes").replace("{service}", service);
        self.out.join(below.trim_matches('/'))
    }

    pub(crate) fn files(&self, mut resources: Vec<Resource>, provider: &[Declaration]) -> Vec<File> {
        resources.sort_by_cached_key(Resource::address);
        let mut contents = BTreeMap::<_, Vec<_>>::new();
        for resource in &resources {
            let folder = self.folder(&resource.service);
            let stem = if self.compact { "resources" } else { resource.draft.r#type.trim_start_matches("kubernetes_") };
            contents.entry(folder.join(stem)).or_default().extend(resource.blocks());
            contents.entry(folder.join("outputs")).or_default().push(resource.output());
            contents.entry(folder.join("provider")).or_insert_with(|| provider.to_vec());
        }
        contents.iter().map(|(stem, declarations)| self.format.file(stem, declarations)).collect()
    }

    /// Writes none if any would replace other content unasked. Returns the other configuration that lies beside them.
    pub(crate) fn write(&self, files: &[File]) -> Result<Vec<PathBuf>> {
        let is_in_the_way = |file: &&File| {
            file.path.symlink_metadata().is_ok()
                && std::fs::read(&file.path).ok().as_deref() != Some(file.text.as_bytes())
        };
        let clashes = Vec::from_iter(files.iter().filter(is_in_the_way).map(|file| file.path.display().to_string()));
        if !clashes.is_empty() && !self.overwrite {
            return Err(ImportError::Exists(clashes));
        }
        let mut others = BTreeSet::new();
        for File { path, text } in files {
            let folder = path.parent().unwrap_or(Path::new("."));
            let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
            // A temporary file is private from its first byte.
            let written = made.and_then(|()| tempfile::NamedTempFile::new_in(folder)).and_then(|mut file| {
                file.write_all(text.as_bytes())?;
                Ok(file.persist(path)?)
            });
            written.map_err(|error| std::io::Error::other(format!("cannot write {}: {error}", path.display())))?;
            let beside = fs_err::read_dir(folder)?.flatten();
            let configuration = beside.filter(|entry| is_configuration_file(&entry.file_name().to_string_lossy()));
            others.extend(configuration.map(|entry| entry.path()));
        }
        Ok(others.into_iter().filter(|other| files.iter().all(|file| file.path != *other)).collect())
    }
}
