//! What an engine is to upload. No record is kept: all that is known of it is in its id.

use derive_more::Display;

use crate::Timestamp;
use crate::model::WorkspaceName;
use crate::refusal::Refusal;

#[derive(Clone, Debug, Display, PartialEq)]
#[display("{kind}-{}-{mark}-{workspace}", at.as_millisecond())]
pub struct UploadId {
    pub kind: String,
    pub at: Timestamp,
    /// 32 hexadecimal digits.
    pub mark: String,
    pub workspace: WorkspaceName,
}

impl UploadId {
    /// Only of one of these `kinds`.
    pub fn parse(id: &str, kinds: &[&str]) -> Result<Self, Refusal> {
        let read = || {
            let [kind, at, mark, workspace] = id.splitn(4, '-').collect::<Vec<_>>()[..] else { return None };
            let (at, workspace) = (Timestamp::from_millisecond(at.parse().ok()?).ok()?, workspace.parse().ok()?);
            let is_sound = kinds.contains(&kind) && mark.len() == 32 && mark.bytes().all(|it| it.is_ascii_hexdigit());
            is_sound.then(|| Self { kind: kind.to_owned(), at, mark: mark.to_owned(), workspace })
        };
        read().ok_or_else(|| Refusal::not_found("furrow has given out no such id"))
    }
}
