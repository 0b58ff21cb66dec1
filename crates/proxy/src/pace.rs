//! What a plan's proxies and their worker tell each other about reads, through files in one folder.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use furrow_shared::model::{Calls, ReadLimits};
use serde::{Deserialize, Serialize};

/// Names the folder. Without it a proxy passes every read straight on.
pub const PACE_VARIABLE: &str = "FURROW_PACE";
/// What the engine is given when the proxies do the limiting. Each call under way may hold a connection and a thread,
/// of which Lambda allows 1,024.
pub const PARALLELISM: u32 = 256;

const ORDERS: &str = "orders";
const REPORT: &str = "report";

#[derive(Default, Serialize, Deserialize)]
pub struct Reads {
    pub calls: BTreeMap<String, Calls>,
    pub limits: ReadLimits,
}

pub struct Pace {
    pub folder: PathBuf,
    /// Where each service starts. Without it reads are only timed.
    pub learnt: Option<ReadLimits>,
}

impl Pace {
    pub fn announce(&self) -> io::Result<()> {
        let _ = std::fs::remove_dir_all(&self.folder);
        fs_err::create_dir_all(&self.folder)?;
        fs_err::write(self.folder.join(ORDERS), serde_json::to_vec(&self.learnt)?)
    }

    pub(crate) fn of_environment() -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os(PACE_VARIABLE)?);
        Some(Self { learnt: read(&folder.join(ORDERS))?, folder })
    }

    pub(crate) fn report(&self, reads: &Reads) -> io::Result<()> {
        fs_err::write(self.folder.join(format!("{}.{REPORT}", std::process::id())), serde_json::to_vec(reads)?)
    }

    /// Of all its proxies. Where two aliases differ on a service, the more careful one counts.
    pub fn reads(&self) -> Reads {
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut all = Reads::default();
        for Reads { calls, limits } in
            files.filter(|it| it.extension() == Some(REPORT.as_ref())).filter_map(|it| read(&it))
        {
            calls.into_iter().for_each(|(kind, more)| all.calls.entry(kind).or_default().add(more));
            for (service, limit) in limits {
                all.limits.entry(service).and_modify(|least| *least = limit.min(*least)).or_insert(limit);
            }
        }
        all
    }
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}
