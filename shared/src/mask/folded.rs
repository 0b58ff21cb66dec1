//! The lines that hold part of a secret's base64, once a tool has folded that at 64 or 76 columns.

use std::ops::{Range, RangeInclusive};

use foldhash::HashSet;

use super::fingerprints::fingerprint;

const FULL_LINE: RangeInclusive<usize> = 60..=80;
/// Fewer characters, which hold at most three bytes, would match ordinary words.
const SHORTEST_END: usize = 6;
/// A line that has twice as much of a secret has a whole piece, and any other has one of its ends.
const PIECE: usize = 24;

#[derive(Clone, Default)]
pub(super) struct Folded {
    starts: HashSet<u64>,
    ends: HashSet<u64>,
    pieces: HashSet<u64>,
}

fn end_lengths(text: &[u8]) -> RangeInclusive<usize> {
    SHORTEST_END..=text.len().min(2 * PIECE)
}

impl Folded {
    pub fn add(&mut self, encoded: &[u8]) {
        for length in end_lengths(encoded) {
            self.starts.insert(fingerprint(&encoded[..length]));
            self.ends.insert(fingerprint(&encoded[encoded.len() - length..]));
        }
        self.pieces.extend(encoded.as_chunks::<PIECE>().0.iter().map(|piece| fingerprint(piece)));
    }

    /// Of each such line, all the base64 that it ends in.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let (mut spans, mut offset) = (Vec::new(), 0);
        for line in text.split_inclusive('\n').take_while(|_| !self.starts.is_empty()) {
            let words = line.as_bytes().trim_ascii_end();
            let start = words.len() - words.iter().rev().take_while(is_base64).count();
            spans.extend(self.holds_part(&words[start..]).then_some(offset + start..offset + words.len()));
            offset += line.len();
        }
        spans
    }

    fn holds_part(&self, run: &[u8]) -> bool {
        let has = |set: &HashSet<u64>, text: &[u8]| set.contains(&fingerprint(text));
        let goes_on = || end_lengths(run).any(|length| has(&self.starts, &run[run.len() - length..]));
        run.len() <= *FULL_LINE.end()
            && (end_lengths(run).any(|length| has(&self.ends, &run[..length]))
                || run.windows(PIECE).any(|window| has(&self.pieces, window))
                || (FULL_LINE.contains(&run.len()) && goes_on()))
    }
}
