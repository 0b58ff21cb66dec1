//! Who may work at a workspace's own path, on a disk that runs share.
//!
//! A run with the lease always may. A speculative run borrows the path while none is there, and leaves when one comes.
//! Both locks end with their holders.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::time::{sleep, timeout};

const GLANCE: Duration = Duration::from_millis(50);

pub(crate) struct Turns {
    /// Shared by the runs with the lease, of which all but one are frozen.
    claimed: File,
    borrowed: File,
}

impl Turns {
    pub fn new(folder: &Path, name: &str) -> io::Result<Self> {
        fs_err::create_dir_all(folder)?;
        let open =
            |kind| fs_err::OpenOptions::new().create(true).append(true).open(folder.join(format!("{name}.{kind}")));
        Ok(Self { claimed: open("claimed")?.into_file(), borrowed: open("borrowed")?.into_file() })
    }

    /// A borrower that has not left after `patience` is frozen, and its guardian has killed its engine.
    pub async fn claim(&self, patience: Duration) -> io::Result<()> {
        until(|| self.claimed.try_lock_shared().is_ok()).await;
        let _ = timeout(patience, until(|| self.borrowed.try_lock_shared().is_ok())).await;
        self.borrowed.unlock()
    }

    /// It asks twice, because whoever else asks holds the lock for a moment.
    pub async fn is_claimed(&self) -> bool {
        let is_free = || self.claimed.try_lock().is_ok_and(|()| self.claimed.unlock().is_ok());
        if is_free() {
            return false;
        }
        sleep(GLANCE).await;
        !is_free()
    }

    /// Nothing if a run with the lease is there, or comes. `job` is then dropped before the path is given up.
    pub async fn borrow<T>(&self, job: impl Future<Output = T>) -> io::Result<Option<T>> {
        until(|| self.borrowed.try_lock().is_ok()).await;
        let claimed = async {
            while !self.is_claimed().await {
                sleep(GLANCE).await;
            }
        };
        let result = match self.is_claimed().await {
            true => None,
            false => tokio::select! { result = job => Some(result), () = claimed => None },
        };
        self.borrowed.unlock().map(|()| result)
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(GLANCE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_borrower_gives_way_to_a_claim_and_waits_for_other_borrowers() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other, leased] = [(); 3].map(|()| Turns::new(folder.path(), "w").unwrap());
        let (start, second) = (tokio::time::Instant::now(), Duration::from_secs(1));
        let job = async || sleep(second).await;
        let (first, next) = tokio::join!(one.borrow(job()), other.borrow(job()));
        assert!(first.unwrap().and(next.unwrap()).is_some() && start.elapsed() >= 2 * second);

        let (evicted, claimed) = tokio::join!(one.borrow(std::future::pending::<()>()), leased.claim(60 * second));
        assert!(evicted.unwrap().is_none() && claimed.is_ok() && start.elapsed() < 3 * second);
        assert!(other.borrow(async {}).await.unwrap().is_none());
        drop(leased);
        assert!(other.borrow(async {}).await.unwrap().is_some());
    }
}
