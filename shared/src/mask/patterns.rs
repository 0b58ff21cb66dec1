//! What is searched for in place of each secret.

use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use foldhash::HashSet;

use super::SHORTEST;
use super::fingerprints::{Fingerprints, fingerprint, first_piece, last_piece};
use super::folded::Folded;
use super::plain::Plain;
use super::wrapped::Wrapped;
use crate::digest::sha256;

#[derive(Clone, Default)]
pub(super) struct Patterns {
    /// The digests of the secrets, because each state that is saved brings the same ones again.
    known: HashSet<String>,
    pieces: Fingerprints,
    /// In base64, the character on that side of these pieces holds bits of both the secret and its neighbour.
    share_before: HashSet<u64>,
    share_after: HashSet<u64>,
    pub wrapped: Wrapped,
    pub folded: Folded,
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn add(patterns: &mut Arc<Self>, secret: &str, shortest_line: usize) {
        let (secret, digest) = (secret.trim_ascii(), sha256(secret.as_bytes()));
        if secret.len() >= SHORTEST && !patterns.known.contains(&digest) {
            let patterns = Arc::make_mut(patterns);
            patterns.known.insert(digest);
            patterns.add_whole(secret, shortest_line);
        }
    }

    fn add_whole(&mut self, secret: &str, shortest_line: usize) {
        self.add_spellings(secret);
        if secret.contains('\n') {
            let lines = secret.lines().map(str::trim_ascii).filter(|line| line.len() >= shortest_line);
            lines.for_each(|line| self.add_spellings(line));
        } else {
            self.wrapped.add(secret);
        }
        (0..3).for_each(|offset| self.add_base64(secret, offset));
    }

    fn add_spellings(&mut self, text: &str) {
        self.pieces.add(text.as_bytes());
        let mut add_plain = |text: &str| self.pieces.add(Plain::new(text).bytes.trim_ascii());
        add_plain(text);
        // Once a tool has escaped them, these no longer start an escape of their own.
        if text.contains(['%', '\\']) || text.contains("$${") {
            add_plain(&text.replace('%', "%25").replace('\\', "%5C").replace('$', "%24"));
            add_plain(&text.replace("${", "$${").replace("%{", "%%{"));
        }
    }

    /// The characters that `text` alone decides, when it begins `offset` bytes into a group of three.
    fn add_base64(&mut self, text: &str, offset: usize) {
        let bytes = [&[0; 2][..offset], text.as_bytes()].concat();
        for (alphabet, is_folded) in [(STANDARD_NO_PAD, true), (URL_SAFE_NO_PAD, false)] {
            let encoded = alphabet.encode(&bytes);
            let own = &encoded.as_bytes()[(8 * offset).div_ceil(6)..8 * bytes.len() / 6];
            self.pieces.add(own);
            if is_folded {
                self.folded.add(own);
            }
            self.share_before.extend((offset != 0).then(|| fingerprint(first_piece(own))));
            self.share_after.extend((!bytes.len().is_multiple_of(3)).then(|| fingerprint(last_piece(own))));
        }
    }

    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let mut spans: Vec<Range<usize>> = Vec::new();
        self.pieces.find(text, |Range { mut start, mut end }, piece| {
            if text[..start].last().is_some_and(is_base64) && self.share_before.contains(&piece) {
                start -= 1;
            }
            if text.get(end).is_some_and(is_base64) && self.share_after.contains(&piece) {
                end += 1;
                end += text[end..].iter().take(2).take_while(|byte| **byte == b'=').count();
            }
            match spans.last_mut() {
                Some(last) if start <= last.end => *last = start.min(last.start)..end.max(last.end),
                _ => spans.push(start..end),
            }
        });
        spans
    }
}
