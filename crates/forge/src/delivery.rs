//! What a forge posts to a webhook. It only says where to look, so one that is late, repeated or replayed does no harm.

use furrow_shared::model::{ForgeKind, Hidden, Topic};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::Sha256;
use subtle::ConstantTimeEq;

#[derive(Debug, PartialEq)]
pub struct Delivery {
    /// Such as `acme/infra`.
    pub repository: Option<String>,
    /// Absent for an event that is of no concern.
    pub topic: Option<Topic>,
}

/// The events of all three forges fit in this.
#[derive(Deserialize)]
struct Payload {
    repository: Option<Repository>,
    project: Option<Repository>,
    pull_request: Option<Numbered>,
    issue: Option<Numbered>,
    merge_request: Option<Numbered>,
    object_kind: Option<String>,
    object_attributes: Option<Numbered>,
    r#ref: Option<String>,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "path_with_namespace")]
    full_name: Option<String>,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct Numbered {
    #[serde(alias = "iid")]
    number: Option<u64>,
    pull_request: Option<IgnoredAny>,
}

pub fn is_genuine(forge: ForgeKind, headers: &HeaderMap, body: &[u8], Hidden(secret): &Hidden) -> bool {
    let header = |name| headers.get(name).map(|value| value.as_bytes()).unwrap_or_default();
    if forge == ForgeKind::Gitlab {
        return header("x-gitlab-token").ct_eq(secret.as_bytes()).into();
    }
    let signature = header("x-hub-signature-256").strip_prefix(b"sha256=").and_then(|digits| hex::decode(digits).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
    mac.zip(signature).is_some_and(|(mac, signature)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

impl Delivery {
    pub fn parse(body: &[u8]) -> serde_json::Result<Self> {
        let payload: Payload = serde_json::from_slice(body)?;
        let Payload { repository, project, pull_request, issue, merge_request, object_kind, object_attributes, r#ref } =
            payload;
        let commented = issue.filter(|issue| issue.pull_request.is_some());
        let changed = object_attributes.filter(|_| object_kind.as_deref() == Some("merge_request"));
        let number = pull_request.or(commented).or(merge_request).or(changed).and_then(|pull| pull.number);
        let (repository, default_branch) =
            project.or(repository).map(|it| (it.full_name, it.default_branch)).unwrap_or_default();
        let is_default = default_branch.is_some_and(|branch| r#ref == Some(format!("refs/heads/{branch}")));
        Ok(Self { repository, topic: number.map(Topic::Pull).or(is_default.then_some(Topic::Branch)) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_signature_is_of_the_whole_body_and_no_other_forges_proof_will_do() {
        let (secret, body) = (Hidden("key".into()), b"The quick brown fox jumps over the lazy dog");
        let signed = ("x-hub-signature-256", "sha256=f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8");
        let check = |forge, (name, value): (&'static str, &str), body: &[u8]| {
            is_genuine(forge, &HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]), body, &secret)
        };
        assert!(check(ForgeKind::Github, signed, body) && check(ForgeKind::Gitlab, ("x-gitlab-token", "key"), body));
        assert!(!check(ForgeKind::Gitea, signed, &body[1..]) && !check(ForgeKind::Gitlab, signed, body));
        for wrong in [(signed.0, "sha256="), (signed.0, &signed.1[..69]), ("x-gitlab-token", "key")] {
            assert!(!check(ForgeKind::Github, wrong, body));
        }
    }

    #[test]
    fn only_pull_requests_and_the_default_branch_are_of_concern() {
        let repository = json!({"full_name": "a/b", "default_branch": "main"});
        let project = json!({"path_with_namespace": "a/b", "default_branch": "main"});
        for (payload, topic) in [
            (json!({"repository": repository, "pull_request": {"number": 7}}), Some(Topic::Pull(7))),
            (json!({"repository": repository, "issue": {"number": 7, "pull_request": {}}}), Some(Topic::Pull(7))),
            (json!({"repository": repository, "issue": {"number": 7, "pull_request": null}}), None),
            (json!({"repository": repository, "ref": "refs/heads/main"}), Some(Topic::Branch)),
            (json!({"repository": repository, "ref": "refs/tags/main"}), None),
            (
                json!({"project": project, "object_kind": "merge_request", "object_attributes": {"iid": 7}}),
                Some(Topic::Pull(7)),
            ),
            (json!({"project": project, "object_kind": "issue", "object_attributes": {"iid": 7}}), None),
            (json!({"project": project, "repository": {}, "merge_request": {"iid": 7}}), Some(Topic::Pull(7))),
        ] {
            let expected = Delivery { repository: Some("a/b".into()), topic };
            assert_eq!(Delivery::parse(payload.to_string().as_bytes()).unwrap(), expected, "{payload}");
        }
    }
}
