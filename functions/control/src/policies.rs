//! Takes a set of policies in, once it has compiled.

use furrow_api::{PushedPolicy, op};
use furrow_ledger::{Ledger, NewPolicySet, Result};
use furrow_policy::{Sandbox, Source};
use furrow_shared::model::Rights;
use furrow_shared::refusal::Refusal;

pub async fn push(ledger: &Ledger, request: op::PushPolicy, rights: &Rights) -> Result<PushedPolicy> {
    let op::PushPolicy { name, on, advisory, input, files } = request;
    let (Source { files, .. }, checked) =
        Sandbox.check(Source { files, input }).await.map_err(|why| Refusal::invalid(why.0))?;
    let new = NewPolicySet { name, on, advisory, input, files, rules: checked.rules };
    let (set, is_new) = ledger.policies().push(new, rights).await?;
    Ok(PushedPolicy { set, is_new, warnings: Vec::from_iter(checked.warnings) })
}
