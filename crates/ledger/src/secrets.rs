//! Secrets. The table lists them, so that listing needs no right to read one; their values are behind another port.

use std::collections::BTreeMap;

use furrow_shared::Timestamp;
use furrow_shared::model::{Made, Secret, SecretKind, Vault, WorkspaceName, check_secret_value};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, Write};
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Secrets;
use crate::{Error, Result, RunSecrets};

impl Secrets<'_> {
    /// The value is stored first, so that whatever is listed can be read.
    pub async fn set(
        self,
        workspace: Option<&WorkspaceName>,
        kind: SecretKind,
        name: &str,
        value: &str,
        by: &str,
    ) -> Result<Secret> {
        let name = kind.check_name(name)?;
        check_secret_value(value)?;
        if let Some(workspace) = workspace {
            self.ledger.workspaces().configure(workspace, &BTreeMap::new()).await?;
        }
        let secret =
            Secret { workspace: workspace.cloned(), kind, name, set_at: self.ledger.now(), set_by: by.to_owned() };
        self.ledger.write(&[self.store_value(&secret, &value).await?]).await?;
        Ok(secret)
    }

    /// Returns the write that lists it.
    pub(crate) async fn store_value(self, secret: &Secret, value: &impl Serialize) -> Result<Write> {
        let stored = layout::encode(value)?.replace("{{", "{\\u007b");
        self.ledger.store.secrets.put(&layout::secret_value(secret), &stored).await?;
        put(layout::secret(secret), secret, Expect::Anything)
    }

    async fn value<T: DeserializeOwned>(self, secret: &Secret) -> Result<T> {
        let damaged =
            || Error::Damaged(format!("the value of the secret `{}` is gone; set it again, or delete it", secret.name));
        let stored = self.ledger.store.secrets.get(&layout::secret_value(secret)).await?.ok_or_else(damaged)?;
        // The decoder's own message might quote the value.
        layout::decode("a secret", stored.as_bytes()).map_err(|_| damaged())
    }

    /// Without a kind, the name must be of one secret only.
    pub async fn delete(
        self,
        workspace: Option<&WorkspaceName>,
        kind: Option<SecretKind>,
        name: &str,
    ) -> Result<Secret> {
        if let Some(workspace) = workspace.filter(|_| matches!(kind, None | Some(SecretKind::Task)))
            && let Some(current) = self.erase_material(workspace, name).await?
        {
            return Ok(current);
        }
        let mut found = self.of(workspace).await?;
        found.retain(|secret| {
            kind.is_none_or(|kind| kind == secret.kind) && secret.kind.check_name(name).as_ref() == Ok(&secret.name)
        });
        match &found[..] {
            [secret] => self.erase(secret).await.map(|()| secret.clone()),
            [] => Err(Refusal::not_found("there is no such secret there; `furrow secret list` shows them").into()),
            _ => Err(Refusal::conflict("several secrets have that name; add --env, --var or --git-host").into()),
        }
    }

    /// A later workspace of the same name must not inherit them.
    pub(crate) async fn delete_all_of(self, workspace: &WorkspaceName) -> Result<()> {
        // One at a time, because Parameter Store takes few writes a second.
        for secret in self.of(Some(workspace)).await? {
            self.erase(&secret).await?;
        }
        Ok(())
    }

    /// The value goes first, so that a deletion that stops halfway is still listed and can be repeated.
    async fn erase(self, secret: &Secret) -> Result<()> {
        self.ledger.store.secrets.delete(&layout::secret_value(secret)).await?;
        let mut writes = vec![Write::Delete(layout::secret(secret))];
        if secret.kind == SecretKind::GitHost {
            writes.push(Write::Delete(layout::host_key(secret)));
        }
        self.ledger.write(&writes).await
    }

    /// The shared secrets, then the workspace's own.
    pub async fn list(self, workspace: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        let scopes = std::iter::once(None).chain(workspace.map(Some));
        Ok(try_join_all(scopes.map(|scope| self.of(scope))).await?.concat())
    }

    pub(crate) async fn of(self, scope: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        self.ledger.read_values(&layout::ascending(layout::secrets(scope), None, NO_LIMIT)).await
    }

    async fn winning(
        self,
        workspace: &WorkspaceName,
        kinds: &[SecretKind],
    ) -> Result<BTreeMap<(SecretKind, String), Secret>> {
        let wanted = self.list(Some(workspace)).await?.into_iter().filter(|secret| kinds.contains(&secret.kind));
        Ok(wanted.map(|secret| ((secret.kind, secret.name.clone()), secret)).collect())
    }

    /// All that a run of the workspace gets.
    pub async fn for_run(self, name: &WorkspaceName) -> Result<RunSecrets> {
        let values = self.values(name, &[SecretKind::Env, SecretKind::Var, SecretKind::GitHost]).await?;
        let has = |wanted| values.keys().any(|(kind, _)| *kind == wanted);
        let host_keys = if has(SecretKind::GitHost) { self.host_keys(name).await? } else { BTreeMap::new() };
        let own = if has(SecretKind::Var) { self.of(Some(name)).await? } else { Vec::new() };
        let own_variables = own.into_iter().filter(|each| each.kind == SecretKind::Var).map(|each| each.name).collect();
        Ok(RunSecrets { values, own_variables, host_keys, vault: self.vault(name).await? })
    }

    /// The values that a workspace's runs get, by kind and name. Its own beat the shared ones.
    pub async fn values(
        self,
        workspace: &WorkspaceName,
        kinds: &[SecretKind],
    ) -> Result<BTreeMap<(SecretKind, String), String>> {
        let winners = self.winning(workspace, kinds).await?;
        let read = async |(key, secret): ((SecretKind, String), Secret)| Result::Ok((key, self.value(&secret).await?));
        Ok(try_join_all(winners.into_iter().map(read)).await?.into_iter().collect())
    }
}

// The secrets and keypairs that a workspace's tasks have made.
impl Secrets<'_> {
    pub async fn vault(self, workspace: &WorkspaceName) -> Result<Vault> {
        let versions = self.material_versions(workspace).await?;
        let values = try_join_all(versions.iter().map(|(.., secret)| self.value::<Made>(secret))).await?;
        let mut vault = Vault::default();
        for ((task, serial, _), made) in versions.iter().zip(values) {
            vault.insert(task, *serial, made);
        }
        Ok(vault)
    }

    /// Deletes each version of a task such as `keypair.api`, or the one version with this stored name.
    /// The oldest goes first, so that one that stops halfway leaves the current value current.
    pub async fn erase_material(self, workspace: &WorkspaceName, name: &str) -> Result<Option<Secret>> {
        let mut last = None;
        for (task, _, secret) in self.material_versions(workspace).await? {
            if task == name || secret.name == name {
                self.erase(&secret).await?;
                last = Some(secret);
            }
        }
        Ok(last)
    }

    /// Each one's task and serial, oldest first.
    async fn material_versions(self, workspace: &WorkspaceName) -> Result<Vec<(String, u64, Secret)>> {
        let made = self.of(Some(workspace)).await?.into_iter().filter(|secret| secret.kind == SecretKind::Task);
        let mut versions = Vec::from_iter(made.filter_map(|secret| {
            let (task, serial) = Vault::split_name(&secret.name)?;
            Some((task.to_owned(), serial, secret))
        }));
        versions.sort_by_key(|(_, serial, _)| *serial);
        Ok(versions)
    }
}

/// The key that an SSH host first showed. Storing the host's credential again forgets it.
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
                self.ledger.write(&[put(layout::host_key(&credential), &seen, Expect::Anything)?]).await?;
            }
        }
        Ok(())
    }
}
