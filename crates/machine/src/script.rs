//! One command of a cloud-init document that needs a shell, for a condition or to stop at a failure.

/// A user's text reaches the shell only as a positional parameter, so none of it is ever read as code.
#[derive(Default)]
pub struct Script {
    lines: Vec<String>,
    words: Vec<String>,
}

impl Script {
    /// What to write in a line to mean `text`.
    pub fn word(&mut self, text: &str) -> String {
        let at = self.words.iter().position(|word| word == text).unwrap_or_else(|| {
            self.words.push(text.to_owned());
            self.words.len() - 1
        });
        if at < 9 { format!("\"${}\"", at + 1) } else { format!("\"${{{}}}\"", at + 1) }
    }

    pub fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    pub fn command(&mut self, argv: &[String]) {
        let line = Vec::from_iter(argv.iter().map(|text| self.word(text))).join(" ");
        self.line(line);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn into_argv(self) -> Vec<String> {
        let shell = ["sh".to_owned(), "-ec".to_owned(), self.lines.join("; "), "furrow".to_owned()];
        shell.into_iter().chain(self.words).collect()
    }
}
