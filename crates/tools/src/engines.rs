//! Gets an engine of an exact version: from the cache, or else from its makers' releases.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use furrow_shared::digest::{sha256, sha256_of_reader};
use tokio::io::AsyncWriteExt;
use tokio::task::block_in_place;

use crate::{Cache, Origin, Package, Result, Tool, ToolError, archive};

const LARGEST_DOWNLOAD: usize = 1 << 30;

/// Where engines are downloaded from.
#[derive(Clone, Debug, Default)]
pub struct Releases {
    /// A base URL that replaces the makers' sites. It serves `<tofu or terraform>/<version>/<their file names>`.
    pub mirror: Option<String>,
}

/// An engine that stays on disk for as long as this lives.
#[derive(Debug)]
pub struct EngineProgram {
    pub path: PathBuf,
    _package: Package,
}

fn program_name(engine: &Tool) -> &'static str {
    if engine.name == "opentofu" { "tofu" } else { "terraform" }
}

impl Cache<'_> {
    /// `name` is `opentofu` or `terraform`.
    pub async fn engine(&self, name: &str, version: &str, releases: &Releases) -> Result<EngineProgram> {
        let tool = Tool::for_host(name, version);
        let held =
            |package: Package| EngineProgram { path: package.folder.join(program_name(&tool)), _package: package };
        if let Some(package) = self.named(&tool).await? {
            return Ok(held(package));
        }
        let workshop = self.disk.workshop(&sha256(tool.to_string().as_bytes())).await?;
        if let Some(package) = self.named(&tool).await? {
            return Ok(held(package));
        }
        let package = self.take(&releases.download(&tool, &workshop.path("")).await?).await?;
        self.share(&tool, &package, BTreeSet::new()).await?;
        Ok(held(package))
    }

    async fn named(&self, tool: &Tool) -> Result<Option<Package>> {
        for origin in [Origin::Pushed, Origin::Fetched] {
            if let Some(entry) = self.catalog.entry(origin, tool).await?
                && let Some(package) = self.package(&entry.digest).await?
            {
                return Ok(Some(package));
            }
        }
        Ok(None)
    }
}

impl Releases {
    pub fn from_environment() -> Self {
        Self { mirror: std::env::var("FURROW_ENGINE_MIRROR").ok().filter(|url| !url.is_empty()) }
    }

    fn site(&self, engine: &Tool) -> String {
        let (program, version) = (program_name(engine), &engine.version);
        match (&self.mirror, program) {
            (Some(mirror), _) => format!("{}/{program}/{version}", mirror.trim_end_matches('/')),
            (None, "tofu") => format!("https://github.com/opentofu/opentofu/releases/download/v{version}"),
            (None, _) => format!("https://releases.hashicorp.com/terraform/{version}"),
        }
    }

    /// Returns the folder in `scratch` that holds the release's files.
    pub(crate) async fn download(&self, engine: &Tool, scratch: &Path) -> Result<PathBuf> {
        if !engine.is_engine() || engine.check().is_err() {
            return Err(ToolError::invalid(format!("`{engine}` is no engine; name one such as opentofu@1.11.5")));
        }
        let (site, stem) = (self.site(engine), format!("{}_{}", program_name(engine), engine.version));
        let (sums, zip, files) = (scratch.join("sums"), scratch.join("release.zip"), scratch.join("files"));
        let name = format!("{stem}_{}.zip", engine.platform);
        let url = format!("{site}/{name}");
        get(&format!("{site}/{stem}_SHA256SUMS"), &sums).await?;
        get(&url, &zip).await?;

        block_in_place(|| {
            let found = sha256_of_reader(fs_err::File::open(&zip)?)?;
            let published = fs_err::read(sums)?;
            if !String::from_utf8_lossy(&published).lines().any(|line| line.split_whitespace().eq([&found, &name])) {
                return Err(ToolError::BadChecksum { url: without_password(&url) });
            }
            archive::unzip(&zip, &files)?;
            fs_err::metadata(files.join(program_name(engine)))?;
            Ok(files)
        })
    }
}

fn without_password(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else { return "from FURROW_ENGINE_MIRROR".into() };
    let _ = (url.set_password(None), url.set_username(""));
    url.into()
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what furrow's other clients use too")]
async fn get(url: &str, to: &Path) -> Result<()> {
    let failed = |cause: String| ToolError::Download { url: without_password(url), cause };
    let broken = |error: reqwest::Error| failed(furrow_shared::text::root_cause(&error.without_url()));
    // Fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
    let client = client.read_timeout(Duration::from_secs(60)).build().map_err(broken)?;
    let mut response = client.get(url).send().await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(failed(format!("HTTP {}", response.status())));
    }
    let (mut file, mut length) = (tokio::io::BufWriter::new(tokio::fs::File::create(to).await?), 0);
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        length += chunk.len();
        if length > LARGEST_DOWNLOAD {
            return Err(failed("it is larger than 1 GiB".into()));
        }
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}
