//! Secrets. The table lists them, so that listing needs no right to read one; their values are behind another port.

use std::collections::BTreeMap;

use furrow_shared::Timestamp;
use furrow_shared::model::{
    EventType, Made, Pattern, Phase, Principal, Rights, Secret, SecretKind, Vault, WorkspaceName, check_secret_value,
};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, Write};
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Secrets;
use crate::{Error, Result, RunSecrets};

impl Secrets<'_> {
    /// The value is stored first, so that whatever is listed can be read. A secret that was kept from plans stays so, or
    /// a rotation that forgot to say it would hand the new value to every preview.
    pub async fn set(self, mut secret: Secret, value: &str, by: &Rights) -> Result<Secret> {
        secret.name = secret.kind.check_name(&secret.name)?;
        check_secret_value(value)?;
        if secret.apply_only && secret.kind != SecretKind::Env {
            let why =
                "only an environment variable can be kept from plans, which fix the variables and fetch the modules";
            return Err(Refusal::invalid(why).into());
        }
        if let Some(workspace) = &secret.workspace {
            self.ledger.workspaces().configure(workspace, &BTreeMap::new(), by).await?;
        }
        let earlier: Option<Secret> = self.ledger.read(&layout::secret(&secret)).await?;
        secret.apply_only |= earlier.as_ref().is_some_and(|earlier| earlier.apply_only);
        let listing = self.store_value(&secret, &value).await?;
        self.write_audited(vec![listing], "set-secret", &secret, &by.who).await?;
        if let Some(earlier) = earlier.filter(|earlier| earlier.apply_only != secret.apply_only) {
            self.ledger.store.secrets.delete(&layout::secret_value(&earlier)).await?;
        }
        Ok(secret)
    }

    async fn write_audited(self, writes: Vec<Write>, action: &str, secret: &Secret, by: &Principal) -> Result<()> {
        let (audit, only) = (self.ledger.audit(), if secret.apply_only { " (apply only)" } else { "" });
        let entry = audit.entry(by, action, secret.reach(), &format!("{} {}{only}", secret.kind, secret.name));
        audit.write(writes, entry, EventType::Secret).await
    }

    /// Returns the write that lists it.
    pub(crate) async fn store_value(self, secret: &Secret, value: &impl Serialize) -> Result<Write> {
        self.put_value(&layout::secret_value(secret), value).await?;
        put(layout::secret(secret), secret, Expect::Anything)
    }

    pub(crate) async fn put_value(self, path: &str, value: &impl Serialize) -> Result<()> {
        Ok(self.ledger.store.secrets.put(path, &layout::encode(value)?.replace("{{", "{\\u007b")).await?)
    }

    async fn read_values<T: DeserializeOwned>(self, secrets: &[&Secret]) -> Result<Vec<T>> {
        let paths = Vec::from_iter(secrets.iter().map(|secret| layout::secret_value(secret)));
        let decode = |(secret, stored): (&&Secret, Option<String>)| {
            decode_value(stored).ok_or_else(|| {
                Error::Damaged(format!("the value of the secret `{}` is gone; set it again, or delete it", secret.name))
            })
        };
        secrets.iter().zip(self.ledger.store.secrets.get_all(&paths).await?).map(decode).collect()
    }

    /// Without a kind, the name must be of one secret only.
    pub async fn delete(
        self,
        (workspace, on): (Option<&WorkspaceName>, Option<&Pattern>),
        kind: Option<SecretKind>,
        name: &str,
        by: &Principal,
    ) -> Result<Secret> {
        if let Some(workspace) = workspace.filter(|_| matches!(kind, None | Some(SecretKind::Task)))
            && let Some(current) = self.erase_material(workspace, name).await?
        {
            return self.write_audited(Vec::new(), "delete-secret", &current, by).await.map(|()| current);
        }
        let mut found = self.of(workspace).await?;
        found.retain(|secret| {
            kind.is_none_or(|kind| kind == secret.kind)
                && secret.on.as_ref() == on
                && secret.kind.check_name(name).as_ref() == Ok(&secret.name)
        });
        match &found[..] {
            [secret] => {
                let writes = self.erase_value(secret).await?;
                self.write_audited(writes, "delete-secret", secret, by).await.map(|()| secret.clone())
            }
            [] => Err(Refusal::not_found("there is no such secret there; `furrow secret list` shows them").into()),
            _ => Err(Refusal::conflict("several secrets have that name; add --env, --var or --git-host").into()),
        }
    }

    /// A later workspace of the same name must not inherit them, nor those that were shared with just this name.
    pub(crate) async fn delete_all_of(self, workspace: &WorkspaceName) -> Result<()> {
        // One at a time, because Parameter Store takes few writes a second.
        for secret in self.list(Some(workspace)).await?.iter().filter(|secret| secret.reach() == workspace.into()) {
            self.erase(secret).await?;
        }
        Ok(())
    }

    async fn erase(self, secret: &Secret) -> Result<()> {
        self.ledger.write(&self.erase_value(secret).await?).await
    }

    /// Returns the writes that unlist it. They come last, so that a deletion that stops halfway can be repeated.
    async fn erase_value(self, secret: &Secret) -> Result<Vec<Write>> {
        self.ledger.store.secrets.delete(&layout::secret_value(secret)).await?;
        let owner = secret.workspace.as_ref().filter(|_| secret.kind == SecretKind::GitHost);
        let host_key = owner.map(|workspace| layout::host_key(workspace, secret));
        Ok(host_key.into_iter().chain([layout::secret(secret)]).map(Write::Delete).collect())
    }

    /// The shared secrets or, with a workspace, those that it gets. Each beats those before it of its kind and name.
    pub async fn list(self, workspace: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        let scopes = std::iter::once(None).chain(workspace.map(Some));
        let mut all = try_join_all(scopes.map(|scope| self.of(scope))).await?.concat();
        all.retain(|secret| workspace.is_none_or(|name| secret.reach().matches(name)));
        all.sort_by_key(|secret| (secret.workspace.is_some(), secret.reach().narrowness()));
        Ok(all)
    }

    pub(crate) async fn of(self, scope: Option<&WorkspaceName>) -> Result<Vec<Secret>> {
        self.ledger.read_values(&layout::ascending(layout::secrets(scope), None, NO_LIMIT)).await
    }

    async fn git_credentials(self, workspace: &WorkspaceName) -> Result<Vec<Secret>> {
        let listed = self.list(Some(workspace)).await?;
        Ok(winners(&listed, |secret| secret.kind == SecretKind::GitHost).into_iter().cloned().collect())
    }

    /// The values of a workspace's git credentials, by host.
    pub async fn for_git(self, workspace: &WorkspaceName) -> Result<Vec<(String, String)>> {
        self.by_host(&self.list(Some(workspace)).await?).await
    }

    /// The same of those that are shared with all of a pattern's workspaces.
    pub async fn for_git_on(self, on: &Pattern) -> Result<Vec<(String, String)>> {
        let mut shared = self.list(None).await?;
        shared.retain(|secret| secret.reach().covers(on));
        self.by_host(&shared).await
    }

    async fn by_host(self, listed: &[Secret]) -> Result<Vec<(String, String)>> {
        let credentials = winners(listed, |secret| secret.kind == SecretKind::GitHost);
        let values = self.read_values(&credentials).await?;
        Ok(credentials.into_iter().map(|secret| secret.name.clone()).zip(values).collect())
    }

    /// All that a run of the workspace gets in this phase.
    pub async fn for_run(self, name: &WorkspaceName, phase: Phase) -> Result<RunSecrets> {
        let listed = self.list(Some(name)).await?;
        let given =
            winners(&listed, |each| each.kind != SecretKind::Task && (phase == Phase::Apply || !each.apply_only));
        let keys = given.iter().map(|secret| (secret.kind, secret.name.clone()));
        let own = given.iter().filter(|secret| secret.kind == SecretKind::Var && secret.workspace.is_some());
        let has = |kind| listed.iter().any(|secret| secret.kind == kind);
        let values: Vec<String> = self.read_values(&given).await?;
        Ok(RunSecrets {
            apply_only: given
                .iter()
                .zip(&values)
                .filter(|(it, _)| it.apply_only)
                .map(|(_, text)| text.clone())
                .collect(),
            values: keys.zip(values).collect(),
            own_variables: own.map(|secret| secret.name.clone()).collect(),
            host_keys: if has(SecretKind::GitHost) { self.host_keys(name).await? } else { BTreeMap::new() },
            vault: if has(SecretKind::Task) { self.vault(name).await? } else { Vault::default() },
        })
    }
}

/// The decoder's own message might quote the value.
pub(crate) fn decode_value<T: DeserializeOwned>(stored: Option<String>) -> Option<T> {
    layout::decode("a secret", stored?.as_bytes()).ok()
}

/// The last of each kind and name.
fn winners(listed: &[Secret], is_wanted: impl Fn(&Secret) -> bool) -> Vec<&Secret> {
    let wanted = listed.iter().filter(|secret| is_wanted(secret));
    let mut last = BTreeMap::new();
    last.extend(wanted.map(|secret| ((secret.kind, &secret.name), secret)));
    last.into_values().collect()
}

// The secrets and keypairs that a workspace's tasks have made.
impl Secrets<'_> {
    pub async fn vault(self, workspace: &WorkspaceName) -> Result<Vault> {
        let versions = self.material_versions(workspace).await?;
        let values = self.read_values::<Made>(&Vec::from_iter(versions.iter().map(|(.., secret)| secret))).await?;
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
        for credential in self.git_credentials(workspace).await? {
            let seen = self.ledger.read::<Seen>(&layout::host_key(workspace, &credential)).await?;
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
        for credential in self.git_credentials(workspace).await? {
            let before = known.get(&credential.name).map_or("", String::as_str);
            if let Some(text) = seen.get(&credential.name).filter(|text| *text != before && text.starts_with(before)) {
                let seen = Seen { credential_set_at: credential.set_at, known_hosts: text.clone() };
                self.ledger.write(&[put(layout::host_key(workspace, &credential), &seen, Expect::Anything)?]).await?;
            }
        }
        Ok(())
    }
}
