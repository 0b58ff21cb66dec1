use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use furrow_shared::digest::sha256;
use furrow_store::{Bucket, Store};
use tempfile::TempDir;

use crate::catalog::archive_key;
use crate::*;

pub struct Site {
    pub folder: TempDir,
    pub store: Store,
}

impl Site {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: furrow_store::embedded::open(&folder.path().join("home")).unwrap(), folder }
    }

    pub fn worker(&self, name: &str) -> Cache<'_> {
        self.limited(name, Limits::default())
    }

    fn limited(&self, name: &str, limits: Limits) -> Cache<'_> {
        Cache::new(&*self.store.objects, &self.folder.path().join(name), limits)
    }
}

pub fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

fn program(version: &str) -> Vec<u8> {
    version.repeat(200).into_bytes()
}

/// Serves every version of `tofu`, and counts the zips that it sends. Version 6.6.6 has a wrong checksum.
fn releases() -> (Releases, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = Some(format!("http://user:hunter2@{}/", listener.local_addr().unwrap()));
    let downloads = Arc::new(AtomicUsize::new(0));
    let counter = downloads.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(|l| l.ok().filter(|l| !l.is_empty())).collect();
            let path: Vec<_> = head[0].split(' ').nth(1).unwrap().split('/').collect();
            let (zip, name) = (zipped("tofu", &program(path[2])), format!("tofu_{}_{}.zip", path[2], host_platform()));
            let sum = sha256(if path[2] == "6.6.6" { b"other" } else { &zip });
            let (status, body) = if path[3] == name {
                counter.fetch_add(1, Ordering::SeqCst);
                (200, zip)
            } else if path[3] == format!("tofu_{}_SHA256SUMS", path[2]) {
                (200, format!("{}  another.zip\n{sum}  {name}\n", sha256(&zip)).into_bytes())
            } else {
                (404, Vec::new())
            };
            write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    (Releases { mirror }, downloads)
}

fn read(path: &Path) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_engine_is_downloaded_once_however_many_workers_want_it() {
    let (site, (releases, downloads)) = (Site::new(), releases());
    let caches: Vec<_> = (0..10).map(|_| site.worker("first")).collect();
    let engines = futures::future::join_all(caches.iter().map(|cache| cache.engine("opentofu", "1.0.0", &releases)));
    let second = site.worker("second");
    for engine in engines.await.into_iter().chain([second.engine("opentofu", "1.0.0", &releases).await]) {
        assert_eq!(read(&engine.unwrap().path), program("1.0.0"));
    }
    assert_eq!(downloads.load(Ordering::SeqCst), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_download_is_refused_and_nothing_of_it_is_kept() {
    let (site, (releases, _)) = (Site::new(), releases());
    let cases = [
        ("opentofu", "6.6.6", "published checksum"),
        ("terraform", "1.0.0", "HTTP 404"),
        ("opentofu", "../1", "names no tool"),
        ("a/b/c", "1.0.0", "is no engine"),
    ];
    for (name, version, cause) in cases {
        let error = site.worker("w").engine(name, version, &releases).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    assert_eq!(site.worker("w").catalog.list().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_copy_on_disk_or_in_the_bucket_is_replaced() {
    let (site, (releases, downloads)) = (Site::new(), releases());
    let get = async |worker| site.worker(worker).engine("opentofu", "1.0.0", &releases).await.unwrap().path;
    std::fs::write(get("first").await, "changed").unwrap();
    assert_eq!(read(&get("first").await), program("1.0.0"));
    assert_eq!(downloads.load(Ordering::SeqCst), 1);

    let objects = &site.store.objects;
    site.worker("first").engine("opentofu", "2.0.0", &releases).await.unwrap();
    let keys: Vec<_> =
        Catalog(&**objects).list().await.unwrap().iter().map(|e| archive_key(&e.digest).unwrap()).collect();
    let another = objects.get(Bucket::State, &keys[1]).await.unwrap().unwrap();
    for (worker, damaged) in [("second", another), ("third", b"not an archive".to_vec())] {
        objects.put(Bucket::State, &keys[0], damaged).await.unwrap();
        assert_eq!(read(&get(worker).await), program("1.0.0"));
    }
    assert_eq!(downloads.load(Ordering::SeqCst), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_oldest_tools_are_evicted_unless_they_are_in_use() {
    let (site, (releases, _)) = (Site::new(), releases());
    let cache = site.limited("w", Limits { disk: 2500, bucket: 1 });
    let in_use = cache.engine("opentofu", "1.0.0", &releases).await.unwrap();
    let unused = cache.engine("opentofu", "2.0.0", &releases).await.unwrap().path;
    assert!(unused.exists());
    let newest = cache.engine("opentofu", "3.0.0", &releases).await.unwrap().path;
    assert_eq!([&in_use.path, &unused, &newest].map(|path| path.exists()), [true, false, true]);

    let stored = cache.catalog.list().await.unwrap();
    assert_eq!(stored.iter().map(|entry| &entry.tool.version).collect::<Vec<_>>(), ["3.0.0"]);
    assert_eq!(site.store.objects.list(Bucket::State, "tools/packages/", None, 9).await.unwrap().len(), 1);
}
