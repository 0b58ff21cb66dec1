//! Secrets. The table lists them, so that listing needs no right to read one; their values are behind another port.

use std::collections::BTreeMap;

use furrow_shared::model::{Secret, SecretKind, WorkspaceName, check_secret_value};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, Write};
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::layout::{self, put};
use crate::subjects::Secrets;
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
        self.ledger.store.records.transact(&[self.store_value(&secret, &value).await?]).await?;
        Ok(secret)
    }

    /// Returns the write that lists it.
    pub(crate) async fn store_value(self, secret: &Secret, value: &impl Serialize) -> Result<Write> {
        let stored = layout::encode(value)?.replace("{{", "{\\u007b");
        self.ledger.store.secrets.put(&layout::secret_value(secret), &stored).await?;
        put(layout::secret(secret), secret, Expect::Anything)
    }

    pub(crate) async fn value<T: DeserializeOwned>(self, secret: &Secret) -> Result<T> {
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
    pub(crate) async fn erase(self, secret: &Secret) -> Result<()> {
        self.ledger.store.secrets.delete(&layout::secret_value(secret)).await?;
        let keys = [layout::secret(secret)]
            .into_iter()
            .chain((secret.kind == SecretKind::GitHost).then(|| layout::host_key(secret)));
        Ok(self.ledger.store.records.transact(&Vec::from_iter(keys.map(Write::Delete))).await?)
    }

    /// The shared secrets, then the workspace's own.
    pub async fn list(self, workspace: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        let scopes = std::iter::once(None).chain(workspace.map(Some));
        Ok(try_join_all(scopes.map(|scope| self.of(scope))).await?.concat())
    }

    pub(crate) async fn of(self, scope: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        Ok(self.ledger.read_partition(layout::secrets(scope)).await?.into_iter().map(|(_, secret)| secret).collect())
    }

    pub(crate) async fn winning(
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
