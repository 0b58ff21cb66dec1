//! The contract, against the embedded home.

#![cfg(test)]

mod contract;

contract!(open);

async fn open() -> (furrow_store::Store, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    (furrow_store::embedded::open(home.path()).unwrap(), home)
}
