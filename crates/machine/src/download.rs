//! A file at a URL, which is trusted only through its hash.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use furrow_shared::limits::{MIB, UNPACKED_BYTES};
use furrow_shared::specs::task_file::{self, Entry};
use reqwest::Url;
use sha2::Digest;

use crate::cloud_config::Script;
use crate::root::inspect;
use crate::{Failure, Result};

const ATTEMPTS: u32 = 3;

struct Algorithm {
    digits: usize,
    program: &'static str,
    of_file: fn(&Path) -> io::Result<String>,
}

const ALGORITHMS: [Algorithm; 3] = [
    Algorithm { digits: 32, program: "md5sum", of_file: digest::<md5::Md5> },
    Algorithm { digits: 40, program: "sha1sum", of_file: digest::<sha1::Sha1> },
    Algorithm { digits: 64, program: "sha256sum", of_file: digest::<sha2::Sha256> },
];

fn digest<D: Digest>(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, fs_err::File::open(file)?), D::new());
    while let block @ [_, ..] = reader.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

pub struct Download {
    url: Url,
    hash: String,
    algorithm: &'static Algorithm,
}

enum Setback {
    MayPass(String),
    Final(String),
}

impl Download {
    /// From the fields `source` and `hash`.
    pub fn read(entry: &Entry) -> task_file::Result<Option<Self>> {
        const URL: &str = "an http:// or https:// URL";
        let hash = entry.text("hash")?;
        let Some(url) = entry.parsed::<Url>("source", URL)? else {
            return hash.map_or(Ok(None), |_| Err(entry.error("hash", "is that of a `source`; add one, or remove it")));
        };
        if !["http", "https"].contains(&url.scheme()) {
            return Err(entry.error("source", format!("must be {URL}")));
        }
        let hash = entry.required("hash", hash)?.trim().to_ascii_lowercase();
        let algorithm = ALGORITHMS.iter().find(|known| known.digits == hash.len() && hex::decode(&hash).is_ok());
        let unknown = || entry.error("hash", "must be hexadecimal: 64 digits for SHA-256, 40 for SHA-1 or 32 for MD5");
        Ok(Some(Self { url, algorithm: algorithm.ok_or_else(unknown)?, hash }))
    }

    /// Without the parts that may be credentials.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub fn is_at(&self, file: &Path) -> Result<bool> {
        Ok(inspect(file)?.is_some_and(|found| found.is_file()) && (self.algorithm.of_file)(file)? == self.hash)
    }

    /// `draft` is a file that nobody uses yet, since it holds the wrong bytes after a failure.
    pub fn fetch(&self, draft: &Path) -> Result<()> {
        let failed = |cause| Failure::Download { url: self.address(), cause };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for attempt in 1.. {
            match runtime.block_on(self.get(fs_err::File::create(draft)?)) {
                Ok(()) => break,
                Err(Setback::MayPass(_)) if attempt < ATTEMPTS => std::thread::sleep(Duration::from_secs(1) * attempt),
                Err(Setback::MayPass(cause) | Setback::Final(cause)) => return Err(failed(cause)),
            }
        }
        match (self.algorithm.of_file)(draft)? {
            found if found == self.hash => Ok(()),
            found => Err(failed(format!("its hash is {found}, not {}; check `source` and `hash`", self.hash))),
        }
    }

    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what furrow's other clients use too")]
    async fn get(&self, mut file: fs_err::File) -> Result<(), Setback> {
        // Fails only when a provider is installed already.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let patience = Duration::from_secs(30);
        let client = reqwest::Client::builder().connect_timeout(patience).read_timeout(patience).build()?;
        let mut response = client.get(self.url.clone()).send().await?;
        match response.status() {
            status if status.is_success() => {}
            status if status.is_server_error() => return Err(Setback::MayPass(format!("HTTP {status}"))),
            status => return Err(Setback::Final(format!("HTTP {status}; check `source`"))),
        }
        let mut length = 0;
        while let Some(chunk) = response.chunk().await? {
            length += chunk.len() as u64;
            if length > UNPACKED_BYTES {
                return Err(Setback::Final(format!("it is larger than the limit of {} MiB", UNPACKED_BYTES / MIB)));
            }
            file.write_all(&chunk).map_err(|error| Setback::Final(error.to_string()))?;
        }
        Ok(())
    }

    /// The same in shell. `settle` gets the draft, to prepare it before it takes the place of `path`.
    pub fn add_to(&self, script: &mut Script, path: &str, settle: impl FnOnce(&str) -> String) {
        let (path, url, hash) = (script.word(path), script.word(self.url.as_str()), script.word(&self.hash));
        let is_right = |file: &str| format!("[ \"$({} < {file})\" = {hash}'  -' ]", self.algorithm.program);
        let steps = [
            format!("draft=$(mktemp \"$(dirname {path})/.furrow-XXXXXX\")"),
            "trap 'rm -f \"$draft\"' EXIT".to_owned(),
            format!("curl -fsSLg --retry 3 -o \"$draft\" {url}"),
            format!("{} || {{ echo {path}: wrong hash >&2; exit 1; }}", is_right("\"$draft\"")),
            settle("\"$draft\""),
            format!("mv -fT \"$draft\" {path}"),
        ];
        script.line(format!("if ! {{ [ -f {path} ] && {}; }}; then {}; fi", is_right(&path), steps.join("; ")));
    }
}

impl From<reqwest::Error> for Setback {
    fn from(error: reqwest::Error) -> Self {
        Self::MayPass(furrow_shared::text::root_cause(&error.without_url()))
    }
}
