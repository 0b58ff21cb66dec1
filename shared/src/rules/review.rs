//! Which reviews of a pull request count as approvals of a plan.

use std::collections::BTreeMap;

use crate::model::{Consent, Opinion, Pull, PullRecord, Review, Rollout, RolloutStep, Shown, StepStatus};

/// Each person's latest, newest first.
pub fn latest_reviews(mut reviews: Vec<Review>) -> Vec<Review> {
    reviews.sort_by_key(|review| (review.at, review.id));
    let mut latest = Vec::from_iter(BTreeMap::from_iter(reviews.into_iter().map(|it| (it.by.id, it))).into_values());
    latest.sort_by_key(|review| std::cmp::Reverse((review.at, review.id)));
    latest
}

impl PullRecord {
    /// The approvals that count, each with the preview that stood at it, or why none does. `reviews` are the latest,
    /// each with whether its author can write to the repository.
    pub fn endorsements<'a>(
        &'a self,
        pull: &Pull,
        reviews: &'a [(Review, bool)],
    ) -> Result<Vec<(&'a Review, &'a Shown)>, String> {
        if let Some((review, _)) = reviews.iter().find(|(it, writes)| *writes && it.opinion == Opinion::RequestsChanges)
        {
            return Err(format!("@{} has requested changes", review.by.login));
        }
        let judge = |(review, writes): &'a (Review, bool)| {
            let lack = match self.shown.iter().rfind(|shown| shown.at.precedes(review.at)) {
                _ if review.by.id == pull.author.id => "is the pull request's author",
                _ if review.opinion == Opinion::Dismissed => "gave a review that has been dismissed",
                _ if !writes => "cannot write to the repository",
                _ if review.commit.as_ref() != Some(&pull.head) => "approved an older commit",
                Some(shown) if self.head.as_ref() == Some(&pull.head) => return Ok((review, shown)),
                _ if self.was_altered => "approved before furrow had restored its comment, which someone edited",
                _ if self.preview.as_ref().is_none_or(|it| it.rollout.is_none()) => {
                    "approved a commit that had no preview"
                }
                _ => "approved before the commit's preview was shown",
            };
            Err(format!("@{} {lack}", review.by.login))
        };
        let judged =
            Vec::from_iter(reviews.iter().filter(|(review, _)| review.opinion != Opinion::RequestsChanges).map(judge));
        match Vec::from_iter(judged.iter().flatten().copied()) {
            none if none.is_empty() => {
                Err(judged.into_iter().find_map(Result::err).unwrap_or("nobody has approved it".to_owned()))
            }
            some => Ok(some),
        }
    }
}

impl Rollout {
    /// What someone who has approved this preview has agreed to, of a later rollout's step. The source must be the same
    /// too, because no plan shows a provisioner or a hook.
    pub fn consent_to(&self, later: &RolloutStep) -> Result<Consent, &'static str> {
        match self.steps.iter().zip(self.progress()).find(|(step, _)| step.workspace == later.workspace) {
            None => Err("it is not in the preview that was approved"),
            Some((step, _)) if step.release != later.release => {
                Err("the default branch has changed its source since the preview that was approved")
            }
            Some((step, StepStatus::Previewed | StepStatus::NoChanges | StepStatus::Deferred)) => Ok(step.consent()),
            Some(_) => Err("it had no plan in the preview that was approved"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Timestamp;
    use crate::model::{Commit, ForgeUser, Posted, RolloutId};

    fn commit(digit: &str) -> Commit {
        digit.repeat(40).parse().unwrap()
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn user(id: i64) -> ForgeUser {
        ForgeUser { id, login: format!("user{id}") }
    }

    /// The previews that count, of those shown at 10 and 20. User 1 is the author, and user 9 a reader.
    fn counted(reviews: &[(u64, i64, Opinion, &str, i64)]) -> Result<Vec<String>, String> {
        let pull = Pull {
            number: 1,
            title: String::new(),
            author: user(1),
            is_open: true,
            merged_at: None,
            merge_commit: None,
            head: commit("b"),
            head_branch: String::new(),
            base_branch: String::new(),
            is_fork: false,
        };
        let shown = |second| Shown {
            rollout: RolloutId::new(at(second), ""),
            plans_sha256: second.to_string(),
            at: Posted::new(at(second)),
        };
        let record = PullRecord { head: Some(commit("b")), shown: [10, 20].map(shown).into(), ..Default::default() };
        let review = |&(id, by, opinion, digit, second): &(_, _, _, &str, _)| Review {
            id,
            by: user(by),
            opinion,
            commit: Some(commit(digit)),
            at: at(second),
        };
        let latest = latest_reviews(reviews.iter().map(review).collect());
        let reviews = Vec::from_iter(latest.into_iter().map(|review| (review.clone(), review.by.id != 9)));
        Ok(record.endorsements(&pull, &reviews)?.iter().map(|(_, shown)| shown.plans_sha256.clone()).collect())
    }

    #[test]
    fn an_approval_is_of_the_preview_that_stood_at_it() {
        for (id, second, preview) in [(3, 11, "10"), (9, 20, "10"), (1, 21, "20")] {
            assert_eq!(counted(&[(id, 2, Opinion::Approves, "b", second)]), Ok(vec![preview.to_owned()]));
        }
        let both = counted(&[(3, 2, Opinion::Approves, "b", 15), (6, 3, Opinion::Approves, "b", 25)]);
        assert_eq!(both.unwrap(), ["20", "10"]);
    }

    #[test]
    fn no_other_review_counts_and_each_says_why() {
        use Opinion::*;
        let good = (3, 2, Approves, "b", 15);
        let cases: [(&[_], _); 7] = [
            (&[], "nobody has"),
            (&[(3, 1, Approves, "b", 15)], "author"),
            (&[(3, 9, Approves, "b", 15)], "cannot write"),
            (&[(3, 2, Approves, "a", 15)], "older commit"),
            (&[(9, 2, Approves, "b", 10)], "had no preview"),
            (&[good, (4, 2, Dismissed, "b", 16)], "dismissed"),
            (&[good, (4, 3, RequestsChanges, "a", 1)], "@user3 has requested changes"),
        ];
        for (reviews, why) in cases {
            assert!(counted(reviews).unwrap_err().contains(why), "{why}");
        }
        assert!(counted(&[good, (4, 9, RequestsChanges, "b", 16), (1, 2, RequestsChanges, "a", 1)]).is_ok());
    }
}
