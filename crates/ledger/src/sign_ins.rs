//! Keeps each person's refresh token, and with it asks the OpenID provider whether their tokens should still hold.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_shared::model::{Bearer, EventType, Hidden, Pattern, Principal, Renewal, SignIn, SignInStep, Token};
use furrow_store::{Expect, Record, StoreError, Write};

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::SignIns;
use crate::secrets::decode_value;
use crate::transaction::RECORDS_PER_CHANGE;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(100);

impl SignIns<'_> {
    /// Returns the cookie of a new session.
    pub async fn open(self, client: &str, person: Bearer, refresh_token: Option<Hidden>) -> Result<Hidden> {
        // Some providers give a refresh token only at the first sign-in.
        let has_one = self.find(&person).await?.is_some_and(|last| last.client == client && last.ask_at.is_some());
        let sign_in = SignIn::new(client, person.clone(), refresh_token.is_some() || has_one, self.ledger.now());
        self.keep(&person, refresh_token.as_ref()).await?;
        let record = put(layout::sign_in(&person.id), &sign_in, Expect::Anything)?;
        let (session, cookie) = self.ledger.tokens().new_session(person)?;
        self.ledger.write(&[record, session]).await.map(|()| cookie)
    }

    pub async fn find(self, person: &Bearer) -> Result<Option<SignIn>> {
        self.ledger.read(&layout::sign_in(&person.id)).await
    }

    /// The token with its maker's present name and groups, or nothing if the provider no longer vouches for them.
    /// `ask` gets the sign-in's client and a refresh token. To drop this future may lose the next refresh token.
    pub async fn confirm(self, token: Token, ask: impl AsyncFn(&str, Hidden) -> Renewal) -> Result<Option<Token>> {
        if !token.maker.is_signed_in() {
            return Ok(Some(token));
        }
        let key = layout::sign_in(&token.maker.id);
        while let Some(record) = self.ledger.store.records.get(&key).await? {
            let sign_in: SignIn = layout::decode(layout::SIGN_INS, record.body.as_bytes())?;
            match sign_in.step(self.ledger.now()) {
                SignInStep::Ask => match self.renew(record, sign_in, &ask).await {
                    // Another request is asking, or the person has signed in again.
                    Ok(()) | Err(Error::Store(StoreError::Conflict)) => {}
                    Err(error) => return Err(error),
                },
                SignInStep::Wait => tokio::time::sleep(POLL).await,
                SignInStep::Admit => {
                    let maker = Bearer { chain: token.maker.chain, ..sign_in.person };
                    return Ok(Some(Token { maker, ..token }));
                }
                SignInStep::Suspend(refusal) => return Err(refusal.into()),
                SignInStep::Refuse => break,
            }
        }
        Ok(None)
    }

    async fn renew(self, read: Record, sign_in: SignIn, ask: &impl AsyncFn(&str, Hidden) -> Renewal) -> Result<()> {
        let (claim, revision) = (sign_in.claimed(self.ledger.now()), layout::random_id());
        let record = Record { key: read.key.clone(), revision: revision.clone(), body: layout::encode(&claim)? };
        self.ledger.write(&[Write::Put(record, Expect::Revision(read.revision))]).await?;

        let renewal = match decode_value(self.ledger.store.secrets.get(&layout::refresh_token(&read.key.sort)).await?) {
            Some(refresh_token) => ask(&claim.client, refresh_token).await,
            None => Renewal::unanswered("furrow has lost the refresh token"),
        };
        let sign_in = claim.after(&renewal, self.ledger.now());
        let outcome = put(read.key, &sign_in, Expect::Revision(revision))?;
        match renewal {
            Renewal::Refused(code) => self.revoke_all(&sign_in.person, &code, outcome).await,
            // The record goes first, so that this does not replace the refresh token of a later sign-in.
            Renewal::Stands(_, next) => {
                self.ledger.write(&[outcome]).await?;
                self.keep(&sign_in.person, next.as_ref()).await
            }
        }
    }

    async fn keep(self, person: &Bearer, refresh_token: Option<&Hidden>) -> Result<()> {
        let Some(refresh_token) = refresh_token else { return Ok(()) };
        self.ledger.secrets().put_value(&layout::refresh_token(&person.id), refresh_token).await
    }

    /// For good: a provider also refuses after a theft, and the next sign-in must not revive what was stolen.
    async fn revoke_all(self, person: &Bearer, code: &str, outcome: Write) -> Result<()> {
        let (tokens, audit) = (self.ledger.tokens(), self.ledger.audit());
        let all = Vec::from_iter(tokens.all().await?.into_iter().filter(|token| token.maker.id == person.id));
        let (first, rest) = all.split_at(all.len().min(RECORDS_PER_CHANGE));
        let writes = first.iter().map(|token| Write::Delete(layout::token(&token.own.id))).chain([outcome]).collect();
        let subject = format!("all of {}, whose refresh token the provider refused: {code}", person.name);
        let entry = audit.entry(&Principal::named("furrow"), "revoke-token", Pattern::default(), &subject);
        audit.write(writes, entry, EventType::Grant).await?;
        tokens.forget(rest.iter()).await
    }

    /// Those of people who have no session and no token.
    pub async fn forget_unused(self) -> Result<()> {
        let all = self.ledger.store.records.query(&layout::ascending(layout::SIGN_INS, None, NO_LIMIT)).await?;
        if all.is_empty() {
            return Ok(());
        }
        let used = BTreeSet::from_iter(self.ledger.tokens().all().await?.into_iter().map(|token| token.maker.id));
        for record in all.into_iter().filter(|record| !used.contains(&record.key.sort)) {
            self.ledger.store.secrets.delete(&layout::refresh_token(&record.key.sort)).await?;
            self.ledger.write(&[Write::Delete(record.key)]).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::Arc;

    use furrow_shared::model::{Limit, Rights, TokenKind};

    use super::*;
    use crate::Ledger;
    use crate::tests::{anyone, home};

    const HOUR: Duration = Duration::from_secs(3600);

    fn ada(group: &str) -> Bearer {
        Bearer::signed_in("issuer", "7", None, vec![group.into()])
    }

    fn refusal() -> Renewal {
        Renewal::Refused("invalid_grant".into())
    }

    fn later(ledger: &Ledger, hours: u32) -> Ledger {
        let (mut store, now) = (ledger.store.clone(), ledger.now() + HOUR * hours);
        store.clock = Arc::new(move || now);
        Ledger::new(store)
    }

    async fn sign_in(ledger: &Ledger, refresh_token: &str) -> Token {
        let cookie = ledger.sign_ins().open("issuer", ada("ops"), Some(Hidden(refresh_token.into()))).await.unwrap();
        ledger.tokens().authenticate(&cookie.0, TokenKind::Session).await.unwrap().unwrap()
    }

    async fn make(ledger: &Ledger, by: &Rights) -> Token {
        ledger.tokens().create("ci".parse().unwrap(), Limit::default(), HOUR * 99, by).await.unwrap().0
    }

    async fn kept(ledger: &Ledger) -> Option<String> {
        decode_value(ledger.store.secrets.get(&layout::refresh_token(&ada("").id)).await.unwrap())
    }

    #[tokio::test]
    async fn many_requests_spend_a_refresh_token_once_and_all_get_the_new_groups() {
        let (ledger, _, _folder) = home();
        let (session, spent) = (sign_in(&ledger, "1").await, RefCell::new(Vec::new()));
        let ask = async |_: &str, given: Hidden| {
            spent.borrow_mut().push(given.0.clone());
            tokio::time::sleep(POLL).await;
            Renewal::Stands(Ok(ada("dev")), Some(Hidden(given.0 + "1")))
        };
        for (hours, group) in [(0, "ops"), (1, "dev"), (2, "dev")] {
            let ledger = later(&ledger, hours);
            let requests = [(); 4].map(|()| ledger.sign_ins().confirm(session.clone(), &ask));
            for answer in futures::future::join_all(requests).await {
                assert_eq!(answer.unwrap().unwrap().maker.groups, [group]);
            }
        }
        assert_eq!(spent.into_inner(), ["1", "11"]);
    }

    #[tokio::test]
    async fn a_refusal_revokes_all_that_the_person_has_and_nothing_else() {
        let (ledger, _, _folder) = home();
        let session = sign_in(&ledger, "1").await;
        for _ in 0..RECORDS_PER_CHANGE {
            ledger.sign_ins().open("issuer", ada("ops"), None).await.unwrap();
        }
        let (other, ledger) = (make(&ledger, &anyone()).await, later(&ledger, 1));
        let confirm = async |token| ledger.sign_ins().confirm(token, async |_, _| refusal()).await.unwrap();
        assert_eq!((confirm(session).await, confirm(other.clone()).await), (None, Some(other.clone())));
        assert_eq!(ledger.tokens().all().await.unwrap(), [other]);
        assert!(ledger.audit().page(None, None).await.unwrap().0[0].subject.starts_with("all of user:7"));
        ledger.sign_ins().forget_unused().await.unwrap();
        assert_eq!((kept(&ledger).await, ledger.sign_ins().find(&ada("")).await.unwrap()), (None, None));
    }

    #[tokio::test]
    async fn a_provider_that_does_not_confirm_revokes_nothing() {
        let (ledger, _, _folder) = home();
        let session = sign_in(&ledger, "1").await;
        let confirm = async |hours, renewal: Renewal| {
            later(&ledger, hours).sign_ins().confirm(session.clone(), async |_, _| renewal.clone()).await
        };
        assert!(confirm(11, Renewal::unanswered("it is down")).await.unwrap().is_some());
        let unreadable = Renewal::Stands(Err("no ID token".into()), Some(Hidden("2".into())));
        assert!(confirm(12, unreadable).await.unwrap_err().to_string().contains("no ID token"));
        ledger.sign_ins().forget_unused().await.unwrap();
        assert!(confirm(13, Renewal::Stands(Ok(ada("ops")), None)).await.unwrap().is_some());
        assert_eq!(kept(&ledger).await.unwrap(), "2");
    }

    #[tokio::test]
    async fn a_sign_in_during_a_renewal_wins() {
        for renewal in [Renewal::Stands(Ok(ada("stale")), Some(Hidden("stale".into()))), refusal()] {
            let (ledger, _, _folder) = home();
            let (session, ledger) = (sign_in(&ledger, "old").await, later(&ledger, 1));
            let ask = async |_: &str, _| {
                sign_in(&ledger, "new").await;
                renewal.clone()
            };
            assert_eq!(ledger.sign_ins().confirm(session, ask).await.unwrap().unwrap().maker.groups, ["ops"]);
            assert_eq!((kept(&ledger).await.unwrap().as_str(), ledger.tokens().all().await.unwrap().len()), ("new", 2));
        }
    }
}
