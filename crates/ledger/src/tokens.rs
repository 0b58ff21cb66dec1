//! Tokens. Each is read for each call, so a revocation holds at once.

use std::time::Duration;

use furrow_shared::digest::sha256;
use furrow_shared::model::{
    Bearer, EventType, Hidden, Limit, Pattern, Principal, Rights, Role, SIGN_IN_LIFE, Token, TokenId, TokenKind,
    TokenName,
};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, StoreError, Write};

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Tokens;
use crate::transaction::RECORDS_PER_CHANGE;
use crate::{Error, Result};

const CODE_LIFE: Duration = Duration::from_secs(120);
const LOGIN_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

impl Tokens<'_> {
    pub(crate) async fn all(self) -> Result<Vec<Token>> {
        self.ledger.read_values(&layout::ascending(layout::TOKENS, None, NO_LIMIT)).await
    }

    /// The tokens and sessions in force that the caller may revoke, oldest first.
    pub async fn managed_by(self, rights: &Rights) -> Result<Vec<Token>> {
        let (mut all, now) = (self.all().await?, self.ledger.now());
        all.retain(|token| token.kind != TokenKind::Code && token.own.expires_at > now && token.is_managed_by(rights));
        all.sort_by_key(|token| token.created_at);
        Ok(all)
    }

    /// Nothing once it, or one that it was made with, has expired or been revoked.
    pub async fn find(self, id: &TokenId) -> Result<Option<Token>> {
        let found: Option<Token> = self.ledger.read(&layout::token(id)).await?;
        let Some(token) = found.filter(|token| token.own.expires_at > self.ledger.now()) else { return Ok(None) };
        for earlier in &token.maker.chain {
            if self.ledger.store.records.get(&layout::token(&earlier.id)).await?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(token))
    }

    pub async fn authenticate(self, secret: &str, kind: TokenKind) -> Result<Option<Token>> {
        let Some(id) = Token::id_in(secret) else { return Ok(None) };
        // The time that comparing two digests takes tells nothing of a secret.
        Ok(self.find(&id).await?.filter(|token| token.kind == kind && token.sha256 == sha256(secret.as_bytes())))
    }

    fn make(
        self,
        what: (TokenKind, Option<TokenName>, Limit),
        maker: Bearer,
        life: Duration,
    ) -> Result<(Token, Hidden)> {
        Ok(Token::new(what, maker, (self.ledger.now(), life), &[layout::random_id(), layout::random_key()].concat())?)
    }

    async fn audited(self, writes: Vec<Write>, by: &Principal, action: &str, token: &Token) -> Result<()> {
        let name = token.own.name.as_ref().map_or("session", TokenName::as_str);
        let subject = format!("{name} {} of {}", token.own.id, token.maker.name);
        let audit = self.ledger.audit();
        audit.write(writes, audit.entry(by, action, Pattern::default(), &subject), EventType::Grant).await
    }

    pub async fn create(self, name: TokenName, limit: Limit, life: Duration, by: &Rights) -> Result<(Token, Hidden)> {
        let maker = Bearer::of(by);
        let is_namesake = |token: &Token| token.maker.id == maker.id && token.own.name.as_ref() == Some(&name);
        if self.managed_by(by).await?.iter().any(is_namesake) {
            return Err(
                Refusal::conflict(format!("you have a token `{name}`; revoke it, or choose another name")).into()
            );
        }
        let (token, secret) = self.make((TokenKind::Api, Some(name), limit.clone()), maker, life)?;
        let rights = self.ledger.access().rights(&token.principal(), true).await?;
        for role in limit.roles.iter().chain(&[Role::Reader]) {
            if !rights.grants().into_iter().flatten().any(|grant| grant.role.includes(*role)) {
                by.require(&[*role], &limit.on)?;
            }
        }
        self.audited(vec![stored(&token)?], &by.who, "create-token", &token).await?;
        Ok((token, secret))
    }

    /// `named` is an id, or the name of one of the caller's own. Those that were made with it go too.
    pub async fn revoke(self, named: &str, by: &Rights) -> Result<Token> {
        let all = self.managed_by(by).await?;
        let is_own = |token: &&Token| {
            token.maker.id == by.who.id() && token.own.name.as_ref().is_some_and(|name| name.as_str() == named)
        };
        let token = all.iter().find(|token| token.own.id.as_str() == named).or(all.iter().find(is_own));
        let why = "you have no token of that name, and may revoke none with that id; `furrow token list` shows them";
        let token = token.ok_or_else(|| Refusal::not_found(why))?;
        self.audited(vec![Write::Delete(layout::token(&token.own.id))], &by.who, "revoke-token", token).await?;
        self.forget(all.iter().filter(|other| other.stems_from(&token.own.id))).await.map(|()| token.clone())
    }

    /// The write that opens it, and the cookie.
    pub(crate) fn new_session(self, person: Bearer) -> Result<(Write, Hidden)> {
        let (token, secret) = self.make((TokenKind::Session, None, Limit::default()), person, SIGN_IN_LIFE)?;
        Ok((stored(&token)?, secret))
    }

    /// For the person of `session`, who has agreed to a `login`.
    pub async fn issue_code(self, session: &Token, challenge: &str) -> Result<Hidden> {
        let (code, secret) = self.make((TokenKind::Code, None, Limit::default()), session.maker.clone(), CODE_LIFE)?;
        let code = Token { challenge: Some(challenge.to_owned()), ..code };
        self.ledger.write(&[stored(&code)?]).await.map(|()| secret)
    }

    /// The token takes an id that follows from the code's, so that only one can be made of a code.
    pub async fn redeem(self, code: &str, challenge: &str) -> Result<Option<Hidden>> {
        let code = self.authenticate(code, TokenKind::Code).await?;
        let Some(code) = code.filter(|code| code.challenge.as_deref() == Some(challenge)) else { return Ok(None) };
        let id = &sha256(code.own.id.as_str().as_bytes())[..16];
        let what = (TokenKind::Api, Some(format!("login-{}", &id[..6]).parse()?), Limit::default());
        let random = format!("{id}{}", layout::random_key());
        let (token, secret) = Token::new(what, code.maker.clone(), (self.ledger.now(), LOGIN_LIFE), &random)?;
        let writes = vec![stored(&token)?, Write::Delete(layout::token(&code.own.id))];
        match self.audited(writes, &code.principal(), "create-token", &token).await {
            Err(Error::Store(StoreError::Conflict)) => Ok(None),
            stored => stored.map(|()| Some(secret)),
        }
    }

    pub async fn forget(self, tokens: impl Iterator<Item = &Token>) -> Result<()> {
        let writes = Vec::from_iter(tokens.map(|token| Write::Delete(layout::token(&token.own.id))));
        for batch in writes.chunks(RECORDS_PER_CHANGE) {
            self.ledger.write(batch).await?;
        }
        Ok(())
    }

    pub async fn forget_expired(self) -> Result<()> {
        let (all, now) = (self.all().await?, self.ledger.now());
        self.forget(Vec::from_iter(all.iter().filter(|token| token.own.expires_at <= now)).into_iter()).await
    }
}

fn stored(token: &Token) -> Result<Write> {
    put(layout::token(&token.own.id), token, Expect::Absent)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{anyone, home};

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn a_token_is_stored_without_its_secret_and_ends_with_the_one_that_made_it() {
        let (ledger, _, _folder) = home();
        let create =
            async |name: &str, by| ledger.tokens().create(name.parse().unwrap(), Limit::default(), HOUR, &by).await;
        let holds = async |secret: &str, kind| ledger.tokens().authenticate(secret, kind).await.unwrap().is_some();
        let (parent, secret) = create("laptop", anyone()).await.unwrap();
        let (_, child) = create("ci", ledger.access().rights(&parent.principal(), true).await.unwrap()).await.unwrap();
        let record = ledger.store.records.get(&layout::token(&parent.own.id)).await.unwrap().unwrap();
        assert!(!record.body.contains(secret.0.rsplit('_').next().unwrap()));
        assert!(holds(&child.0, TokenKind::Api).await && create("laptop", anyone()).await.is_err());
        assert!(!holds(&child.0, TokenKind::Session).await && !holds(&format!("{}0", child.0), TokenKind::Api).await);
        ledger.tokens().revoke("laptop", &anyone()).await.unwrap();
        assert!(!holds(&secret.0, TokenKind::Api).await && !holds(&child.0, TokenKind::Api).await);
    }

    #[tokio::test]
    async fn a_code_is_traded_once_and_only_with_its_verifier() {
        let (ledger, _, _folder) = home();
        let tokens = ledger.tokens();
        let person = Bearer::signed_in("issuer", "7", None, Vec::new());
        let cookie = ledger.sign_ins().open("issuer", person, None).await.unwrap();
        let session = tokens.authenticate(&cookie.0, TokenKind::Session).await.unwrap().unwrap();
        let code = tokens.issue_code(&session, "right").await.unwrap();
        assert!(tokens.redeem(&code.0, "wrong").await.unwrap().is_none());
        let answers = futures::future::join_all([(); 4].map(|()| tokens.redeem(&code.0, "right"))).await;
        assert_eq!(answers.into_iter().filter_map(Result::unwrap).count(), 1);
    }
}
