//! The keys that SSH hosts first showed. Storing a host's credential again forgets its key.

use std::collections::BTreeMap;

use furrow_shared::Timestamp;
use furrow_shared::model::{SecretKind, WorkspaceName};
use furrow_store::Expect;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::layout::{self, put};
use crate::subjects::Secrets;

#[derive(Serialize, Deserialize)]
struct Seen {
    credential_set_at: Timestamp,
    known_hosts: String,
}

impl Secrets<'_> {
    /// Lines of `known_hosts`, by the name of the credential.
    pub async fn host_keys(self, workspace: &WorkspaceName) -> Result<BTreeMap<String, String>> {
        let mut keys = BTreeMap::new();
        for credential in self.winning(workspace, &[SecretKind::GitHost]).await?.into_values() {
            let seen = self.ledger.read::<Seen>(&layout::host_key(&credential)).await?;
            let seen = seen.filter(|seen| seen.credential_set_at == credential.set_at);
            keys.extend(seen.map(|seen| (credential.name, seen.known_hosts)));
        }
        Ok(keys)
    }

    /// Only ever adds to what is known.
    pub async fn remember_host_keys(self, workspace: &WorkspaceName, seen: BTreeMap<String, String>) -> Result<()> {
        if seen.is_empty() {
            return Ok(());
        }
        let known = self.host_keys(workspace).await?;
        for credential in self.winning(workspace, &[SecretKind::GitHost]).await?.into_values() {
            let before = known.get(&credential.name).map_or("", String::as_str);
            if let Some(text) = seen.get(&credential.name).filter(|text| *text != before && text.starts_with(before)) {
                let seen = Seen { credential_set_at: credential.set_at, known_hosts: text.clone() };
                self.ledger
                    .store
                    .records
                    .transact(&[put(layout::host_key(&credential), &seen, Expect::Anything)?])
                    .await?;
            }
        }
        Ok(())
    }
}
