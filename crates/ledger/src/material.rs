//! The secrets and keypairs that a workspace's tasks have made.

use furrow_shared::model::{Made, Secret, SecretKind, Vault, WorkspaceName};
use futures::future::try_join_all;

use crate::Result;
use crate::subjects::Secrets;

impl Secrets<'_> {
    pub async fn vault(self, workspace: &WorkspaceName) -> Result<Vault> {
        let versions = self.material_versions(workspace).await?;
        let values = try_join_all(versions.iter().map(|(.., secret)| self.value::<Made>(secret))).await?;
        let mut vault = Vault::default();
        versions.iter().zip(values).for_each(|((task, serial, _), made)| vault.insert(task, *serial, made));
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
