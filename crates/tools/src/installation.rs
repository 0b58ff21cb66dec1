//! Lets the engine's own `init` choose a run's providers, without its reading or hashing any that furrow has.
//!
//! `init` is shown a small placeholder for each, and a lock file without their hashes. Once it has chosen, each real
//! package is checked against the user's lock file here, before anything of it runs. The first `init` sees only what
//! needs no network. If that is not enough, the next one asks the registry, and what it downloads joins the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use furrow_shared::engine::phrases::Problem;

use crate::lock_file::LockFile;
use crate::mirror::{self, Mirrored};
use crate::providers::{place, program_stem};
use crate::{Cache, Origin, Provider, Result, Tool, ToolError, host_platform};

const PLACEHOLDER: &[u8] = b"furrow puts the provider here after init\n";

/// Where one `init` gets providers.
#[derive(Debug)]
pub struct Supply {
    /// If set, the only place to look.
    pub mirror: Option<PathBuf>,
    /// The engine must trust it without hashes.
    pub plugin_cache: PathBuf,
}

/// Providers on the worker's own disk.
pub struct Mirror {
    pub folder: PathBuf,
    /// Otherwise a registry is asked for what it lacks.
    pub replaces_registries: bool,
}

enum Offer {
    Mirrored(Mirrored),
    Cached(Origin),
}

pub struct Installation<'a> {
    cache: &'a Cache<'a>,
    configuration: PathBuf,
    shelf: PathBuf,
    /// The user's.
    lock_file: LockFile,
    offers: BTreeMap<Tool, Offer>,
    /// Providers that the source brings along. They are its own builds, whatever they are called.
    vendored: BTreeSet<String>,
    has_mirror: bool,
    is_offline: bool,
    /// Cached providers that the lock file does not vouch for.
    doubted: Vec<Tool>,
}

impl<'a> Installation<'a> {
    /// `shelf` is a path that this may use, for as long as the `init`s take.
    pub async fn new(
        cache: &'a Cache<'a>,
        mirror: Option<&Mirror>,
        configuration: &Path,
        shelf: PathBuf,
    ) -> Result<Self> {
        let lock_file = LockFile::read(configuration)?;
        let has_mirror = mirror.is_some_and(|mirror| mirror.replaces_registries);
        let vendored = mirror::search(&configuration.join("terraform.d/plugins")).into_keys().map(|tool| tool.name);
        let vendored: BTreeSet<_> = vendored.filter(|_| !has_mirror).collect();
        let mut names = cache.catalog.names().await?;
        // Later offers replace earlier ones.
        names.sort_by_key(|(origin, _)| *origin == Origin::Pushed);
        let cached = names.into_iter().map(|(origin, tool)| (tool, Offer::Cached(origin)));
        let mirrored = mirror.into_iter().flat_map(|mirror| mirror::search(&mirror.folder));
        let mirrored = mirrored.map(|(tool, copy)| (tool, Offer::Mirrored(copy)));
        let is_usable = |tool: &Tool| {
            let is_allowed = lock_file.providers.get(&tool.name).is_none_or(|lock| lock.version == tool.version);
            is_allowed && !tool.is_engine() && tool.platform == host_platform() && !vendored.contains(&tool.name)
        };
        let offers = cached.chain(mirrored).filter(|(tool, _)| is_usable(tool)).collect();
        let configuration = configuration.to_owned();
        let mut installation = Self {
            cache,
            configuration,
            shelf,
            lock_file,
            offers,
            vendored,
            has_mirror,
            is_offline: true,
            doubted: vec![],
        };
        installation.is_offline = has_mirror || installation.shown().next().is_some();
        Ok(installation)
    }

    /// A fetched version that is not locked is never chosen offline, since the registry may have a newer one.
    fn shown(&self) -> impl Iterator<Item = &Tool> {
        let is_settled = |tool: &Tool, offer: &Offer| {
            !matches!(offer, Offer::Cached(Origin::Fetched)) || self.lock_file.providers.contains_key(&tool.name)
        };
        self.offers
            .iter()
            .filter(move |(tool, offer)| !self.is_offline || is_settled(tool, offer))
            .map(|(tool, _)| tool)
    }

    /// Sets the directory up for the next `init`.
    pub fn prepare(&self) -> Result<Supply> {
        self.clear_installed();
        let _ = std::fs::remove_dir_all(&self.shelf);
        let (mirror, plugin_cache) = (self.shelf.join("mirror"), self.shelf.join("cache"));
        [&mirror, &plugin_cache].into_iter().try_for_each(fs_err::create_dir_all)?;
        for tool in self.shown() {
            let folder = place(if self.is_offline { &mirror } else { &plugin_cache }, tool);
            let program = folder.join(program_stem(tool));
            fs_err::create_dir_all(folder)?;
            fs_err::write(&program, PLACEHOLDER)?;
            fs_err::set_permissions(program, PermissionsExt::from_mode(0o755))?;
        }
        self.lock_file.write(&self.configuration, |address| self.shown().any(|tool| tool.name == address))?;
        Ok(Supply { mirror: self.is_offline.then_some(mirror), plugin_cache })
    }

    fn clear_installed(&self) {
        let _ = std::fs::remove_dir_all(self.configuration.join(".terraform/providers"));
    }

    /// After an `init` that failed: whether another may do better, because it can ask the registry.
    pub fn widen(&mut self, errors: &[Problem]) -> bool {
        !self.has_mirror && errors.iter().any(Problem::is_missing_provider) && std::mem::take(&mut self.is_offline)
    }

    /// What furrow can add to the errors of the last `init`.
    pub fn explain(&self, errors: &[Problem]) -> Vec<String> {
        let blames = |tool: &Tool| {
            let short = tool.name.split_once('/').map_or("", |(_, short)| short);
            errors.iter().any(|error| error.is_wrong_checksum() && error.text.contains(short))
        };
        let locked = self.lock_file.providers.iter().map(|(address, lock)| Tool::for_host(address, &lock.version));
        let refused = locked.filter(|tool| blames(tool) || self.doubted.contains(tool));
        let mut notes: Vec<_> = refused.map(|tool| ToolError::NotLocked(tool).to_string()).collect();
        if errors.iter().any(Problem::is_missing_provider) {
            let place = if self.has_mirror { "put it in FURROW_PROVIDER_MIRROR, or " } else { "" };
            notes.push(format!("If no registry can supply the provider, {place}add it with `furrow cache push`"));
        }
        notes
    }

    /// After an `init` that succeeded: the providers that it chose, each one checked. The run's lock file is left with
    /// no hashes and `.terraform/providers` is gone. `None` asks for another `init`, with one offer fewer.
    pub async fn conclude(&mut self) -> Result<Option<Vec<Provider>>> {
        let chosen = LockFile::read(&self.configuration)?;
        let mut providers = Vec::new();
        for (address, lock) in &chosen.providers {
            let tool = Tool::for_host(address, &lock.version);
            tool.check()?;
            // Some engines keep the entry of a provider that is no longer needed.
            let Ok(installed) = place(&self.configuration.join(".terraform/providers"), &tool).canonicalize() else {
                continue;
            };
            let was_shown = self.shown().any(|shown| *shown == tool);
            let provider = match was_shown {
                true => self.offered(&tool).await?,
                false if self.is_offline => {
                    return Err(ToolError::invalid(format!("name the folder or zip of {tool} by that whole version")));
                }
                false => Some(self.downloaded(tool.clone(), &installed, &chosen).await?),
            };
            let Some(provider) = provider else {
                self.offers.remove(&tool);
                self.is_offline = self.has_mirror;
                return Ok(None);
            };
            providers.push(provider);
        }
        chosen.write(&self.configuration, |_| true)?;
        self.clear_installed();
        Ok(Some(providers))
    }

    /// `None` when the cached copy will not do, but another might.
    async fn offered(&mut self, tool: &Tool) -> Result<Option<Provider>> {
        if let Some(Offer::Mirrored(copy)) = self.offers.get(tool) {
            let (package, zip_hashes) = self.cache.mirrored(copy).await?;
            self.lock_file.check(tool, &package.digest, &zip_hashes)?;
            return Ok(Some(Provider { tool: tool.clone(), package }));
        }
        for origin in [Origin::Pushed, Origin::Fetched] {
            let Some(entry) = self.cache.catalog.entry(origin, tool).await? else { continue };
            if self.lock_file.check(tool, &entry.digest, &entry.zip_hashes).is_err() {
                self.doubted.push(tool.clone());
            } else if let Some(package) = self.cache.package(&entry.digest).await? {
                self.doubted.retain(|doubted| doubted != tool);
                return Ok(Some(Provider { tool: tool.clone(), package }));
            }
        }
        Ok(None)
    }

    async fn downloaded(&self, tool: Tool, folder: &Path, chosen: &LockFile) -> Result<Provider> {
        // Anything else is a link to an unpacked folder of the user's, which the engine passes on any `zh:` hash.
        let was_zipped = folder.starts_with(self.shelf.canonicalize()?);
        let package = self.cache.adopt(folder, was_zipped).await?;
        let mut zip_hashes = BTreeSet::new();
        if !was_zipped {
            self.lock_file.check(&tool, &package.digest, &zip_hashes)?;
        } else if !self.lock_file.has_digest(&tool.name, &package.digest) {
            // The engine took these from the registry, or matched the zip against them.
            zip_hashes.extend(chosen.hashes(&tool.name).into_iter().filter(|hash| hash.starts_with("zh:")));
        }
        if was_zipped && !self.vendored.contains(&tool.name) {
            self.cache.share(&tool, &package, zip_hashes).await?;
        } else {
            // The apply needs it, but no other source may get it by its name.
            let private = Tool { version: format!("0.0.0+local.{}", &package.digest[..16]), ..tool.clone() };
            if self.cache.catalog.entry(Origin::Fetched, &private).await?.is_none() {
                self.cache.share(&private, &package, zip_hashes).await?;
            }
        }
        Ok(Provider { tool, package })
    }
}
