//! A run's log as it comes: a spinner for each resource at a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::time::Duration;

use furrow_shared::model::{Line, LineKind};
use furrow_shared::text::harmless;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::terminal::note;

#[derive(Default)]
pub struct Progress {
    /// Hidden by itself when stderr is not a terminal.
    spinners: MultiProgress,
    working: HashMap<String, ProgressBar>,
    /// The first line of each error shown.
    errors: Vec<String>,
}

impl Progress {
    pub fn show<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line>) {
        let shown = Vec::from_iter(lines.into_iter().filter(|line| self.track(line)).map(|line| line.message.as_str()));
        if !shown.is_empty() {
            self.say(shown.join("\n"));
        }
    }

    pub fn say(&self, text: impl AsRef<str>) {
        self.spinners.suspend(|| note(text));
    }

    pub fn has_shown(&self, error: &str) -> bool {
        self.errors.iter().any(|shown| error.contains(shown))
    }

    /// Whether the line is still to be printed.
    fn track(&mut self, line: &Line) -> bool {
        if line.kind == LineKind::Error {
            self.errors.extend(line.message.lines().next().map(str::to_owned));
        }
        let Some(subject) = line.resource.as_ref().filter(|_| !self.spinners.is_hidden()) else {
            return line.kind != LineKind::Detail;
        };
        if line.kind == LineKind::ApplyProgress {
            return false;
        }
        if let Some(spinner) = self.working.remove(&subject.address) {
            spinner.finish_and_clear();
            self.spinners.remove(&spinner);
        }
        if line.kind == LineKind::ApplyStart {
            let spinner = self.spinners.add(ProgressBar::new_spinner().with_message(harmless(&line.message)));
            spin(&spinner, "{spinner} {elapsed:>3} {wide_msg}");
            self.working.insert(subject.address.clone(), spinner);
        }
        line.kind != LineKind::ApplyStart
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.working.values().for_each(ProgressBar::finish_and_clear);
    }
}

pub fn spin(bar: &ProgressBar, template: &str) {
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.enable_steady_tick(Duration::from_millis(120));
}
