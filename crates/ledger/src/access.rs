//! Grants.

use furrow_shared::model::{EventType, Grant, Principal, Rights};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, Write};

use crate::Result;
use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Access;

impl Access<'_> {
    pub async fn grants(self) -> Result<Vec<Grant>> {
        self.ledger.read_values(&layout::ascending(layout::GRANTS, None, NO_LIMIT)).await
    }

    /// Grants are read for each call, so a revocation holds at once.
    pub async fn rights(self, who: &Principal, by_grants: bool) -> Result<Rights> {
        let by_grants = by_grants || matches!(who, Principal::Bearer(_));
        Ok(if by_grants { Rights::granted(who.clone(), self.grants().await?) } else { Rights::unlimited(who.clone()) })
    }

    /// Granting it again changes nothing.
    pub async fn grant(self, grant: Grant, by: &Principal) -> Result<Grant> {
        let grant = grant.checked()?;
        if !self.has(&grant).await? {
            self.write(put(layout::grant(&grant), &grant, Expect::Anything)?, "grant", &grant, by).await?;
        }
        Ok(grant)
    }

    pub async fn revoke(self, grant: Grant, by: &Principal) -> Result<Grant> {
        let grant = grant.checked()?;
        if !self.has(&grant).await? {
            let why = "there is no such grant; give its role, principal and --on as `furrow access list` shows them";
            return Err(Refusal::not_found(why).into());
        }
        self.write(Write::Delete(layout::grant(&grant)), "revoke", &grant, by).await.map(|()| grant)
    }

    async fn has(self, grant: &Grant) -> Result<bool> {
        Ok(self.ledger.read::<Grant>(&layout::grant(grant)).await?.is_some())
    }

    async fn write(
        self,
        write: Write,
        action: &str,
        Grant { role, principal, on }: &Grant,
        by: &Principal,
    ) -> Result<()> {
        let audit = self.ledger.audit();
        audit
            .write(vec![write], audit.entry(by, action, on.clone(), &format!("{role} {principal}")), EventType::Grant)
            .await
    }
}
