//! What a comment on a pull request asks of furrow.

use std::collections::BTreeSet;

use crate::model::WorkspaceName;
use crate::refusal::Refusal;

const USAGE: &str = "the comments are `furrow plan [COMMIT]`, `furrow apply [WORKSPACE...]` and `furrow unlock`";
/// Anyone could make another commit that starts with fewer.
const LEAST_DIGITS: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Command {
    /// With the first digits of the commit that its writer has read.
    Plan(Option<String>),
    /// All workspaces, if it names none.
    Apply(BTreeSet<WorkspaceName>),
    Unlock,
}

impl Command {
    /// Nothing for a comment that only talks about furrow.
    pub fn parse(comment: &str) -> Option<Result<Self, Refusal>> {
        let mut lines = comment.trim().trim_matches('`').trim().lines();
        let words = Vec::from_iter(lines.next()?.split_whitespace());
        let [name, verb, arguments @ ..] = &words[..] else { return None };
        let verb = verb.to_lowercase();
        let is_known = ["plan", "apply", "unlock"].contains(&&*verb);
        if !name.trim_start_matches('/').eq_ignore_ascii_case("furrow") || !(is_known || arguments.is_empty()) {
            return None;
        }
        let is_commit = |text: &str| text.len() >= LEAST_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(match (&*verb, arguments) {
            _ if lines.next().is_some() => Err(Refusal::invalid("put the command in a comment of its own")),
            ("plan", []) => Ok(Self::Plan(None)),
            ("plan", [commit]) if is_commit(commit) => Ok(Self::Plan(Some(commit.to_lowercase()))),
            ("plan", _) => Err(Refusal::invalid(format!(
                "`furrow plan` previews all that is affected, and takes only the first {LEAST_DIGITS} or more digits of a commit"
            ))),
            // A flag with no name after it must not come to mean all workspaces.
            ("apply", ["-w" | "-p", name]) => name.parse().map(|name| Self::Apply([name].into())),
            ("apply", names) => names.iter().map(|name| name.parse()).collect::<Result<_, _>>().map(Self::Apply),
            ("unlock", []) => Ok(Self::Unlock),
            _ => Err(Refusal::invalid(USAGE)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_as_people_type_it_and_talk_is_none() {
        let apply = |names: &[&str]| Some(Ok(Command::Apply(names.iter().map(|it| it.parse().unwrap()).collect())));
        for text in
            ["furrow apply", " Furrow\u{a0} Apply\r\n", "`furrow apply`", "```\nfurrow apply\n```", "/furrow apply"]
        {
            assert_eq!(Command::parse(text), apply(&[]), "{text}");
        }
        assert_eq!(Command::parse("furrow apply -w net"), apply(&["net"]));
        assert_eq!(Command::parse("furrow apply net app"), apply(&["app", "net"]));
        for talk in
            ["", "furrow", "furrow says that it fails", "> furrow apply", "Do not\nfurrow apply", "<!-- furrow apply"]
        {
            assert_eq!(Command::parse(talk), None, "{talk}");
        }
        for wrong in
            ["furrow aply", "furrow apply -w", "furrow apply\nbut not yet", "furrow plan abc1234", "furrow unlock a"]
        {
            assert!(Command::parse(wrong).unwrap().is_err(), "{wrong}");
        }
    }
}
