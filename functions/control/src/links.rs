//! Links, by which callers send and fetch what is too large for the API.

use furrow_api::Link;
use furrow_ledger::{Ledger, Result};
use furrow_shared::digest::is_sha256;
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Transfer};

pub async fn link(ledger: &Ledger, key: &str, transfer: Transfer) -> Result<Link> {
    Ok(Link { url: ledger.objects().link(Bucket::State, key, transfer).await? })
}

/// It becomes part of a key.
pub fn require_digest(text: &str) -> std::result::Result<(), Refusal> {
    if is_sha256(text) { Ok(()) } else { Err(Refusal::invalid("`sha256` takes 64 lower-case hexadecimal digits")) }
}
