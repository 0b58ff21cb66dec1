//! The parts of a one-line secret that the engine has wrapped at its spaces, when each line is masked by itself.

use std::ops::Range;

use foldhash::HashSet;

use super::SHORTEST;
use super::fingerprints::fingerprint;
use super::plain::Plain;

/// Twice the width that the engine wraps at.
const WIDTH: usize = 160;
/// Two neighbouring lines of a wrapped text are together longer than this.
const SHORTEST_LINE: usize = 16;
/// No message quotes a longer value, and each word costs two fingerprints.
const LONGEST: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    FirstWords,
    LastWords,
    /// The first or the last [`SHORTEST_LINE`] bytes of a line in between.
    LineStart,
    LineEnd,
}

#[derive(Clone, Default)]
pub(super) struct Wrapped(HashSet<(Part, u64)>);

impl Wrapped {
    pub fn add(&mut self, secret: &str) {
        if secret.len() > LONGEST || !secret.contains(' ') {
            return;
        }
        let phrase = Plain::new(secret).bytes;
        for cut in (0..phrase.len()).filter(|at| phrase[*at] == b' ') {
            let (head, tail) = (&phrase[..cut], &phrase[cut + 1..]);
            let parts = [
                (Part::FirstWords, Some(head)),
                (Part::LastWords, Some(tail)),
                (Part::LineStart, tail.get(..SHORTEST_LINE)),
                (Part::LineEnd, head.len().checked_sub(SHORTEST_LINE).map(|start| &head[start..])),
            ];
            for (part, text) in parts {
                let text = text.filter(|text| (SHORTEST..=WIDTH).contains(&text.len()));
                self.0.extend(text.map(|text| (part, fingerprint(text))));
            }
        }
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let (mut spans, mut offset) = (Vec::new(), 0);
        for line in text.split_inclusive('\n').take_while(|_| !self.0.is_empty()) {
            let plain = Plain::new(line);
            let found = self.in_line(&plain.bytes).into_iter().map(|span| plain.original(span));
            spans.extend(found.map(|span| offset + span.start..offset + span.end));
            offset += line.len();
        }
        spans
    }

    /// A phrase's first words at the end of `line`, its last words at the start, or its middle as all of it.
    fn in_line(&self, line: &[u8]) -> Vec<Range<usize>> {
        let (start, end) = (line.len() - line.trim_ascii_start().len(), line.trim_ascii_end().len());
        let is = |part, span: &Range<usize>| self.0.contains(&(part, fingerprint(&line[span.clone()])));
        let is_break = |at: Option<usize>| !at.and_then(|at| line.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let heads = (start.max(end.saturating_sub(WIDTH))..end).filter(|at| is_break(at.checked_sub(1)));
        let tails = (start..=end.min(start + WIDTH)).filter(|at| is_break(Some(*at)));
        let is_middle = end >= start + SHORTEST_LINE
            && is(Part::LineStart, &(start..start + SHORTEST_LINE))
            && is(Part::LineEnd, &(end - SHORTEST_LINE..end));
        (heads.map(|at| at..end).filter(|span| is(Part::FirstWords, span)))
            .chain(tails.map(|at| start..at).filter(|span| is(Part::LastWords, span)))
            .chain(is_middle.then_some(start..end))
            .collect()
    }
}
