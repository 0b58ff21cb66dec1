//! furrow's own comments on one pull request. Each is known by its first line, so none is ever written twice.

use furrow_shared::digest::sha256;
use furrow_shared::model::{Comment, ForgeKind, PullRecord, Written};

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

pub const PREVIEW: &str = "preview";

fn digest(comment: &Comment) -> String {
    sha256(comment.text.trim().as_bytes())
}

impl Mark {
    pub fn written(&self, comment: &Comment) -> (String, Written) {
        (self.name.clone(), Written { id: comment.id, sha256: digest(comment), at: comment.updated_at })
    }

    /// `state` differs whenever the text would. Two homes may follow one repository under one account.
    pub fn new(session: &Session<'_>, kind: &str, state: &str) -> Self {
        let name = format!("<!-- furrow {kind} {} ", session.connection.connected_at.as_millisecond());
        Self { line: format!("{name}{} -->", &sha256(state.as_bytes())[..16]), name }
    }
}

impl Comments {
    /// A forge lets writers edit anyone's comment, so a reviewer may have read a false plan. What such a comment has shown
    /// then counts for nothing, and it is written again.
    pub fn discount_altered(&mut self, session: &Session<'_>, record: &mut PullRecord) {
        // On GitLab an emoji changes the time too.
        let is_timed = session.connection.forge != ForgeKind::Gitlab;
        for (name, written) in &record.written {
            let is_altered =
                |it: &&mut Comment| digest(it) != written.sha256 || (is_timed && it.updated_at > written.at);
            let Some(comment) = self.all.iter_mut().filter(|it| it.id == written.id).find(is_altered) else { continue };
            comment.text = name.clone();
            match *name == Mark::new(session, PREVIEW, "").name {
                true => (record.shown, record.announced_at, record.was_altered) = (Vec::new(), None, true),
                false => record.deploys.iter_mut().for_each(|deploy| deploy.shown = None),
            }
        }
    }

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
