//! What the OpenID provider last said of a person. Their sessions and tokens hold only while it vouches for them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Bearer, Hidden};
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
    pub issuer: String,
    pub person: Bearer,
    pub vouched_at: Timestamp,
    /// Absent without a refresh token.
    pub ask_at: Option<Timestamp>,
    /// A refresh token may be good only once, so one request asks and the others wait.
    pub is_asking: bool,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// What a request that shows one of the person's tokens does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignInStep {
    Ask,
    Wait,
    Admit,
    /// The provider has long been silent, and may yet answer.
    Defer,
    /// The person must sign in again.
    Refuse,
}

/// The provider's answer to a refresh token.
#[derive(Clone, Debug)]
pub enum Renewal {
    /// With the next refresh token, if it gave one.
    Vouched(Bearer, Option<Hidden>),
    /// It took the token, but did not say who the person is now.
    Undescribed,
    Refused,
    Unanswered,
}

impl SignIn {
    pub fn new(issuer: &str, person: Bearer, can_renew: bool, now: Timestamp) -> Self {
        let ask_at = can_renew.then(|| now + ASK_EVERY);
        Self { issuer: issuer.to_owned(), person, vouched_at: now, ask_at, is_asking: false, unknown: Unknown::new() }
    }

    pub fn step(&self, now: Timestamp) -> SignInStep {
        match self.ask_at {
            Some(due) if due <= now => SignInStep::Ask,
            _ if self.is_asking => SignInStep::Wait,
            _ if now < self.vouched_at + SIGN_IN_LIFE => SignInStep::Admit,
            Some(_) => SignInStep::Defer,
            None => SignInStep::Refuse,
        }
    }

    /// Whether a token that is made now has a whole life before it.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.ask_at.is_some() || now < self.vouched_at + ASK_EVERY
    }

    pub fn claimed(self, now: Timestamp) -> Self {
        Self { ask_at: Some(now + CLAIM_LIFE), is_asking: true, ..self }
    }

    pub fn after(self, renewal: &Renewal, now: Timestamp) -> Self {
        let asked = Self { is_asking: false, ask_at: None, ..self };
        match renewal {
            Renewal::Vouched(person, _) if person.id == asked.person.id => {
                Self { person: person.clone(), vouched_at: now, ask_at: Some(now + ASK_EVERY), ..asked }
            }
            Renewal::Vouched(..) | Renewal::Undescribed => asked,
            Renewal::Refused => Self { vouched_at: Timestamp::UNIX_EPOCH, ..asked },
            Renewal::Unanswered => Self { ask_at: Some(now + RETRY_AFTER), ..asked },
        }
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
        let renewed = asked(DAY, Renewal::Vouched(person("7", "dev"), None));
        assert_eq!([299, 300].map(|second| renewed.step(at(DAY + second))), [Admit, Ask]);
        assert_eq!(renewed.person.groups, ["dev"]);
    }

    #[test]
    fn a_refusal_holds_at_once_and_silence_after_twelve_hours() {
        assert_eq!(asked(300, Renewal::Refused).step(at(300)), Refuse);
        assert_eq!([359, 360].map(|second| asked(300, Renewal::Unanswered).step(at(second))), [Admit, Ask]);
        assert_eq!([0, 60].map(|second| asked(DAY / 2, Renewal::Unanswered).step(at(DAY / 2 + second))), [Defer, Ask]);
    }

    #[test]
    fn a_sign_in_that_cannot_be_renewed_lasts_twelve_hours() {
        let of_another = Renewal::Vouched(person("8", "admins"), None);
        for sign_in in [signed_in(false), asked(300, Renewal::Undescribed), asked(300, of_another)] {
            assert_eq!([DAY / 2 - 1, DAY / 2].map(|second| sign_in.step(at(second))), [Admit, Refuse]);
            assert_eq!(sign_in.person, person("7", "ops"));
            assert!(sign_in.is_fresh(at(299)) && !sign_in.is_fresh(at(300)));
        }
        assert!(signed_in(true).is_fresh(at(DAY)));
    }
}
