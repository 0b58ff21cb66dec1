//! What the OpenID provider last said of a person. Their sessions and tokens hold only while it vouches for them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Bearer, Hidden};
use crate::refusal::Refusal;
use crate::{Timestamp, Unknown};

/// How long the provider's word holds when it cannot be asked again.
pub const SIGN_IN_LIFE: Duration = Duration::from_secs(12 * 60 * 60);
const ASK_EVERY: Duration = Duration::from_secs(5 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// For the provider's answer.
pub const ASKING_TIME: Duration = Duration::from_secs(12);
/// After this, whoever was asking has died.
const CLAIM_LIFE: Duration = Duration::from_secs(20);

/// One for each person, whose latest sign-in replaces it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignIn {
    /// The provider, and what that calls furrow. No other can renew it.
    pub client: String,
    pub person: Bearer,
    pub vouched_at: Timestamp,
    /// Absent without a refresh token.
    pub ask_at: Option<Timestamp>,
    pub state: SignInState,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignInState {
    Vouched,
    /// A refresh token may be good only once, so one request asks and the others wait.
    Asking,
    /// With the reason.
    Unconfirmed(String),
    Ended,
}

/// What a request that shows one of the person's tokens does next.
#[derive(Clone, Debug, PartialEq)]
pub enum SignInStep {
    Ask,
    Wait,
    Admit,
    /// Until the provider vouches again.
    Suspend(Refusal),
    Refuse,
}

/// The provider's answer to a refresh token.
#[derive(Clone, Debug)]
pub enum Renewal {
    /// Who the person is now, or why that is unknown, and the next refresh token if there is one.
    Stands(Result<Bearer, String>, Option<Hidden>),
    /// With OAuth's error code.
    Refused(String),
}

impl Renewal {
    pub fn unanswered(why: impl Into<String>) -> Self {
        Self::Stands(Err(why.into()), None)
    }
}

impl SignIn {
    pub fn new(client: &str, person: Bearer, can_renew: bool, now: Timestamp) -> Self {
        let (client, ask_at) = (client.to_owned(), can_renew.then(|| now + ASK_EVERY));
        Self { client, person, vouched_at: now, ask_at, state: SignInState::Vouched, unknown: Unknown::new() }
    }

    pub fn step(&self, now: Timestamp) -> SignInStep {
        let why = match &self.state {
            _ if self.ask_at.is_some_and(|due| due <= now) => return SignInStep::Ask,
            SignInState::Asking => return SignInStep::Wait,
            SignInState::Ended => return SignInStep::Refuse,
            _ if now < self.vouched_at + SIGN_IN_LIFE => return SignInStep::Admit,
            SignInState::Unconfirmed(why) => why,
            SignInState::Vouched => "it gave no refresh token",
        };
        SignInStep::Suspend(Refusal::forbidden(format!(
            "the OpenID provider has not confirmed {} for 12 hours ({why}); sign in again, or tell furrow's administrator",
            self.person.name
        )))
    }

    /// Whether a token that is made now has a whole life before it.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        now < self.vouched_at + ASK_EVERY
    }

    pub fn claimed(self, now: Timestamp) -> Self {
        Self { ask_at: Some(now + CLAIM_LIFE), state: SignInState::Asking, ..self }
    }

    pub fn after(self, renewal: &Renewal, now: Timestamp) -> Self {
        let why = match renewal {
            Renewal::Refused(_) => return Self { ask_at: None, state: SignInState::Ended, ..self },
            Renewal::Stands(Ok(person), _) if person.id == self.person.id => {
                return Self { unknown: self.unknown, ..Self::new(&self.client, person.clone(), true, now) };
            }
            Renewal::Stands(Ok(_), _) => "the provider's ID token is of another person",
            Renewal::Stands(Err(why), _) => why,
        };
        Self { ask_at: Some(now + RETRY_AFTER), state: SignInState::Unconfirmed(why.to_owned()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::SignInStep::*;
    use super::*;

    const DAY: i64 = 24 * 60 * 60;

    /// In seconds since the sign-in.
    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1000 * DAY + second).unwrap()
    }

    fn person(subject: &str, group: &str) -> Bearer {
        Bearer::signed_in("issuer", subject, None, vec![group.into()])
    }

    fn signed_in(can_renew: bool) -> SignIn {
        SignIn::new("issuer", person("7", "ops"), can_renew, at(0))
    }

    fn asked(second: i64, renewal: Renewal) -> SignIn {
        signed_in(true).claimed(at(second)).after(&renewal, at(second))
    }

    #[test]
    fn the_provider_is_asked_every_five_minutes_by_one_request() {
        assert_eq!([299, 300].map(|second| signed_in(true).step(at(second))), [Admit, Ask]);
        assert_eq!([319, 320].map(|second| signed_in(true).claimed(at(300)).step(at(second))), [Wait, Ask]);
        let renewed = asked(DAY, Renewal::Stands(Ok(person("7", "dev")), None));
        assert_eq!([299, 300].map(|second| renewed.step(at(DAY + second))), [Admit, Ask]);
        assert_eq!(renewed.person.groups, ["dev"]);
    }

    #[test]
    fn a_refusal_holds_at_once_and_for_good() {
        let ended = asked(300, Renewal::Refused("invalid_grant".into()));
        assert_eq!([300, DAY].map(|second| ended.step(at(second))), [Refuse, Refuse]);
    }

    #[test]
    fn an_unconfirmed_sign_in_lasts_twelve_hours_and_is_asked_for_each_minute() {
        let of_another = Renewal::Stands(Ok(person("8", "admins")), None);
        for (renewal, why) in [(Renewal::unanswered("it is down"), "it is down"), (of_another, "another person")] {
            let sign_in = asked(DAY / 2 - 1, renewal);
            assert_eq!([-1, 59].map(|second| sign_in.step(at(DAY / 2 + second))), [Admit, Ask]);
            assert!(matches!(sign_in.step(at(DAY / 2)), Suspend(refusal) if refusal.message.contains(why)));
            assert_eq!(sign_in.person, person("7", "ops"));
        }
    }

    #[test]
    fn a_sign_in_with_no_refresh_token_lasts_twelve_hours() {
        let sign_in = signed_in(false);
        assert!(sign_in.is_fresh(at(299)) && !sign_in.is_fresh(at(300)));
        assert_eq!(sign_in.step(at(DAY / 2 - 1)), Admit);
        assert!(matches!(sign_in.step(at(DAY / 2)), Suspend(refusal) if refusal.message.contains("no refresh token")));
    }
}
