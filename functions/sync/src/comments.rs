//! furrow's own comments on one pull request. Each is known by its first line, so none is ever written twice.

use furrow_shared::digest::sha256;
use furrow_shared::model::Comment;

use crate::session::{Result, Session};

pub struct Comments {
    pub number: u64,
    pub all: Vec<Comment>,
}

/// One comment, and what it is to say.
pub struct Mark {
    name: String,
    line: String,
}

impl Mark {
    /// `state` differs whenever the text would. Two homes may follow one repository under one account.
    pub fn new(session: &Session<'_>, kind: &str, state: &str) -> Self {
        let name = format!("<!-- furrow {kind} {} ", session.connection.connected_at.as_millisecond());
        Self { line: format!("{name}{} -->", &sha256(state.as_bytes())[..16]), name }
    }
}

impl Comments {
    /// Anyone can write such a line, so it counts only under furrow's own account.
    fn own(&self, session: &Session<'_>, start: &str) -> Option<&Comment> {
        self.all.iter().find(|comment| comment.by.login == session.about.account && comment.text.starts_with(start))
    }

    pub fn has(&self, session: &Session<'_>, mark: &Mark) -> bool {
        self.own(session, &mark.name).is_some()
    }

    /// If it was up to date when this look began.
    pub fn current(&self, session: &Session<'_>, mark: &Mark) -> Option<&Comment> {
        self.own(session, &mark.line)
    }

    /// `text` is awaited only if the comment is not up to date.
    pub async fn keep(
        &self,
        session: &Session<'_>,
        mark: &Mark,
        text: impl Future<Output = Result<String>>,
    ) -> Result<Comment> {
        if let Some(current) = self.current(session, mark) {
            return Ok(current.clone());
        }
        let id = self.own(session, &mark.name).map(|comment| comment.id);
        Ok(session.forge.write_comment(self.number, id, &format!("{}\n{}", mark.line, text.await?)).await?)
    }
}
