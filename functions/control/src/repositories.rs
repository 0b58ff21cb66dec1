//! Stores which repositories are connected. Only the sync function talks to a forge.

use furrow_api::{RepositoryView, op};
use furrow_ledger::{Ledger, Result};
use furrow_shared::model::{Connection, ConnectionId, ForgeKind, HOOKS_PATH, Rights, Tracking, WebAddress};
use furrow_shared::refusal::Refusal;

pub async fn connect(ledger: &Ledger, request: op::ConnectRepository, rights: &Rights) -> Result<RepositoryView> {
    let op::ConnectRepository { url, forge, on, credential, app_id, public_url } = request;
    let is_app_id =
        |id: &String| (1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
    if app_id.as_ref().is_some_and(|id| forge != ForgeKind::Github || !is_app_id(id)) {
        return Err(
            Refusal::invalid("`app_id` takes the id or client id of a GitHub App; leave it out for a token").into()
        );
    }
    let address = WebAddress::of_repository(&url)?;
    let (id, now) = (ConnectionId::of(&address.repository()), ledger.now());
    let gateway = public_url.map(|url| WebAddress::parse(&url, "the public URL")).transpose()?;
    let connection = Connection {
        webhook: gateway.map(|gateway| format!("{}{HOOKS_PATH}{id}", gateway.url())),
        id,
        address,
        forge,
        app_id,
        on,
        connected_by: rights.who.actor(),
        connected_at: now,
        changed_at: now,
        is_leaving: false,
        unknown: Default::default(),
    };
    Ok(RepositoryView::new(ledger.repositories().connect(connection, &credential, rights).await?, Tracking::default()))
}

pub async fn disconnect(ledger: &Ledger, url: &str, rights: &Rights) -> Result<RepositoryView> {
    let connection = ledger.repositories().disconnect(&WebAddress::of_repository(url)?, rights).await?;
    Ok(RepositoryView::new(connection, Tracking::default()))
}
