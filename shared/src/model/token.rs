//! Who comes in by the front door, and the tokens that they show.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::sha256;
use crate::model::{Hidden, Pattern, Principal, Rights, Role, TokenId, TokenName};
use crate::refusal::Refusal;
use crate::{Timestamp, Unknown};

pub const USER_PREFIX: &str = "user:";
pub const GROUP_PREFIX: &str = "group:";
/// Of the id of someone from the OpenID provider.
const SIGNED_IN_PREFIX: &str = "user-";
/// Lets a scanner find one that has leaked.
const SECRET_PREFIX: &str = "furrow_";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub const USUAL_TOKEN_LIFE: Duration = DAY.saturating_mul(90);
const LONGEST_LIFE: Duration = DAY.saturating_mul(366);
/// Of tokens that were made with tokens.
const LONGEST_CHAIN: usize = 4;

/// Each kind is refused where another is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// For the command and the engines.
    Api,
    /// A browser's cookie.
    Session,
    /// What `login` trades, once, for a token.
    Code,
}

/// A token stands for its maker, so nobody becomes a second approver by making one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bearer {
    /// `user:` and an address or a subject, or else the maker's name in IAM or in the embedded home.
    pub name: String,
    pub id: String,
    /// Those in a stored token are out of date. Its maker's [`SignIn`](super::SignIn) has the present ones.
    pub groups: Vec<String>,
    /// The maker administered the whole home, and not by a grant.
    pub is_unlimited: bool,
    /// The token that was shown, last, after those that it was made with.
    pub chain: Vec<Pass>,
}

/// One token of a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub id: TokenId,
    /// A session has none.
    pub name: Option<TokenName>,
    pub expires_at: Timestamp,
    pub limit: Limit,
}

/// The most that a token may do. With no `roles` it has its maker's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub roles: Vec<Role>,
    pub on: Pattern,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub kind: TokenKind,
    #[serde(flatten)]
    pub own: Pass,
    pub maker: Bearer,
    pub created_at: Timestamp,
    /// Of the whole secret, which is never stored.
    pub sha256: String,
    /// Of a code: the digest of the verifier that must come with it.
    pub challenge: Option<String>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Bearer {
    /// Anyone can claim an address that the provider has not verified, so then the subject is the name, unless that could
    /// pass for an address too.
    pub fn signed_in(issuer: &str, subject: &str, verified_email: Option<&str>, groups: Vec<String>) -> Self {
        let id = format!("{SIGNED_IN_PREFIX}{}", &sha256(format!("{issuer} {subject}").as_bytes())[..24]);
        let unverified = if subject.contains('@') { &id } else { subject };
        let name = format!("{USER_PREFIX}{}", verified_email.map_or(unverified.to_owned(), str::to_ascii_lowercase));
        Self { name, id, groups, ..Self::default() }
    }

    /// Whether the OpenID provider knows them, and not IAM or the embedded home.
    pub fn is_signed_in(&self) -> bool {
        self.name.starts_with(USER_PREFIX) && self.id.starts_with(SIGNED_IN_PREFIX)
    }

    pub fn of(rights: &Rights) -> Self {
        match &rights.who {
            Principal::Bearer(bearer) => (**bearer).clone(),
            who => Self {
                name: who.actor().into(),
                id: who.id().to_owned(),
                is_unlimited: rights.is_unlimited(),
                ..Self::default()
            },
        }
    }

    pub(super) fn is(&self, listed: &str) -> bool {
        match listed.strip_prefix(GROUP_PREFIX) {
            Some(group) => self.groups.iter().any(|own| own == group),
            None if listed.contains('@') && listed.starts_with(USER_PREFIX) => listed.to_ascii_lowercase() == self.name,
            None => listed == self.name || listed == self.id,
        }
    }

    pub fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.chain.iter().map(|link| &link.limit).filter(|limit| **limit != Limit::default())
    }
}

impl Token {
    /// `random` has at least 80 hexadecimal digits. It expires no later than the token that it is made with.
    pub fn new(
        (kind, name, limit): (TokenKind, Option<TokenName>, Limit),
        maker: Bearer,
        (now, life): (Timestamp, Duration),
        random: &str,
    ) -> Result<(Self, Hidden), Refusal> {
        if life.is_zero() || life > LONGEST_LIFE {
            return Err(Refusal::invalid("a token lasts from a second to 366 days"));
        }
        if maker.chain.len() >= LONGEST_CHAIN {
            return Err(Refusal::invalid("this token was itself made with several others; use the first of those"));
        }
        let (id, rest) = random.split_at(16);
        let secret = format!("{SECRET_PREFIX}{id}_{rest}");
        let expires_at = maker.chain.iter().map(|link| link.expires_at).fold(now + life, Timestamp::min);
        let own = Pass { id: id.parse()?, name, expires_at, limit };
        let sha256 = sha256(secret.as_bytes());
        let token = Self { kind, own, maker, created_at: now, sha256, challenge: None, unknown: Unknown::new() };
        Ok((token, Hidden(secret)))
    }

    /// That of the record which a secret claims to be of.
    pub fn id_in(secret: &str) -> Option<TokenId> {
        secret.strip_prefix(SECRET_PREFIX)?.split_once('_')?.0.parse().ok()
    }

    pub fn principal(&self) -> Principal {
        let mut bearer = self.maker.clone();
        bearer.chain.push(self.own.clone());
        Principal::Bearer(bearer.into())
    }

    /// Whether it is that token, or was made with it.
    pub fn stems_from(&self, id: &TokenId) -> bool {
        self.maker.chain.iter().chain([&self.own]).any(|link| link.id == *id)
    }

    /// Whether the caller may see it and revoke it. A limited token has no say over its maker's others.
    pub fn is_managed_by(&self, rights: &Rights) -> bool {
        let caller = Bearer::of(rights);
        let is_below = caller.chain.last().is_some_and(|link| self.stems_from(&link.id));
        let is_own = self.maker.id == caller.id && (is_below || caller.limits().next().is_none());
        is_own || rights.has(Role::Administrator, &Pattern::default())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::model::{Grant, Settings};

    const PATTERNS: [&str; 6] = ["*", "a-*", "a-prod", "b-*", "*-prod", "b-dev"];

    fn ada() -> Bearer {
        Bearer::signed_in("https://id.example.com", "7", Some("Ada@example.com"), vec!["ops".into()])
    }

    fn made(maker: Bearer, limit: Limit, days: u32, digit: &str) -> Token {
        let life = (Timestamp::UNIX_EPOCH, DAY * days);
        Token::new((TokenKind::Api, "ci".parse().ok(), limit), maker, life, &digit.repeat(80)).unwrap().0
    }

    fn rights(token: &Token) -> Rights {
        Rights::granted(token.principal(), Vec::new())
    }

    #[test]
    fn a_person_is_known_by_a_verified_address_a_group_or_an_id() {
        let who = Principal::Bearer(ada().into());
        assert!(who.is("user:ADA@example.com") && who.is("group:ops") && who.is(&ada().id));
        assert!(!who.is("user:7") && !who.is("group:Ops") && !who.is("ops"));
        let claimant = Principal::Bearer(Bearer::signed_in("https://id.example.com", "8", None, Vec::new()).into());
        assert!(claimant.is("user:8") && !claimant.is("user:ada@example.com") && claimant.id() != who.id());
    }

    #[test]
    fn a_token_is_no_second_approver() {
        let settings = Settings { allow_self_approval: false, ..Settings::default() };
        let token = made(ada(), Limit::default(), 1, "1").principal();
        assert!(token.may_approve(&settings, &BTreeSet::from([ada().id])).is_err());
        assert_eq!(token.actor().to_string(), "user:ada@example.com (token ci)");
    }

    #[test]
    fn a_token_neither_outlives_nor_rules_the_one_that_made_it() {
        let reader = Limit { roles: vec![Role::Reader], ..Limit::default() };
        let (laptop, parent) = (made(ada(), Limit::default(), 1, "1"), made(ada(), reader, 2, "2"));
        let child = made(Bearer::of(&rights(&parent)), Limit::default(), 300, "3");
        assert_eq!(child.own.expires_at, parent.own.expires_at);
        assert!(child.is_managed_by(&rights(&parent)) && parent.is_managed_by(&rights(&laptop)));
        assert!(!parent.is_managed_by(&rights(&child)) && !laptop.is_managed_by(&rights(&parent)));
    }

    fn pairs(most: usize) -> impl Strategy<Value = Vec<(Role, Pattern)>> {
        let pattern = prop::sample::select(&PATTERNS[..]).prop_map(|text| text.parse().unwrap());
        prop::collection::vec((prop::sample::select(&Role::ALL[..]), pattern), 0..most)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_token_has_no_right_that_its_maker_or_a_limit_lacks(granted in pairs(4), limits in pairs(3), is_unlimited: bool) {
            let grants = Vec::from_iter(granted.into_iter().map(|(role, on)| Grant { role, principal: "group:ops".into(), on }));
            let maker = Bearer { is_unlimited, ..ada() };
            let mut bearer = maker.clone();
            for (role, on) in limits.clone() {
                bearer.chain.push(made(ada(), Limit { roles: vec![role], on }, 1, "1").own);
            }
            let [maker, token] = [maker, bearer].map(|it| Rights::granted(Principal::Bearer(it.into()), grants.clone()));
            for (role, name) in Role::ALL.into_iter().flat_map(|role| PATTERNS.map(|name| (role, name.parse().unwrap()))) {
                let is_within = limits.iter().all(|(most, on)| most.includes(role) && on.covers(&name));
                prop_assert!(!token.has(role, &name) || (maker.has(role, &name) && is_within));
                prop_assert!(!limits.is_empty() || token.has(role, &name) == maker.has(role, &name));
            }
        }
    }
}
