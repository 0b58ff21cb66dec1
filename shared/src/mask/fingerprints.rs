//! A set of short texts that finds all of them in one pass, and keeps only eight bytes of each.

use std::ops::Range;

use foldhash::HashSet;

use super::SHORTEST;

/// A longer text is kept as pieces of this size, which touch or overlap wherever the whole occurs.
const PIECE: usize = 64;
const BUCKET_BITS: u32 = 12;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

const POWERS: [u64; PIECE + 1] = {
    let (mut powers, mut length) = ([1_u64; PIECE + 1], 1);
    while length <= PIECE {
        powers[length] = powers[length - 1].wrapping_mul(MULTIPLIER);
        length += 1;
    }
    powers
};

fn append(fingerprint: u64, byte: &u8) -> u64 {
    fingerprint.wrapping_mul(MULTIPLIER).wrapping_add(u64::from(*byte) + 1)
}

/// Two texts that share one by chance are both masked, which loses nothing.
pub(super) fn fingerprint(text: &[u8]) -> u64 {
    text.iter().fold(0, append)
}

/// One of a few thousand classes for the first [`SHORTEST`] bytes.
pub(super) fn bucket(text: &[u8]) -> u16 {
    let first = u32::from_le_bytes(text.first_chunk().copied().unwrap_or_default());
    (u64::from(first).wrapping_mul(MULTIPLIER) >> (u64::BITS - BUCKET_BITS)) as u16
}

pub(super) fn first_piece(text: &[u8]) -> &[u8] {
    &text[..text.len().min(PIECE)]
}

pub(super) fn last_piece(text: &[u8]) -> &[u8] {
    &text[text.len().saturating_sub(PIECE)..]
}

#[derive(Clone, Default)]
pub(super) struct Fingerprints {
    pieces: HashSet<u64>,
    /// For each bucket, a bit for each length that a piece which ends that way has.
    lengths: Vec<u64>,
}

impl Fingerprints {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn add(&mut self, text: &[u8]) {
        if text.len() < SHORTEST {
            return;
        }
        self.lengths.resize(1 << BUCKET_BITS, 0);
        for piece in text.chunks(PIECE).filter(|piece| piece.len() == PIECE).chain([last_piece(text)]) {
            self.lengths[usize::from(bucket(&piece[piece.len() - SHORTEST..]))] |= 1 << (piece.len() - 1);
            self.pieces.insert(fingerprint(piece));
        }
    }

    /// Tells of each piece in `text`, and its fingerprint, in the order of their ends.
    pub fn find(&self, text: &[u8], mut found: impl FnMut(Range<usize>, u64)) {
        if self.is_empty() {
            return;
        }
        // The fingerprints of the latest prefixes. That of any piece follows from two of them.
        let mut prefixes = [0; 2 * PIECE];
        for end in 1..=text.len() {
            let whole = append(prefixes[(end - 1) % prefixes.len()], &text[end - 1]);
            prefixes[end % prefixes.len()] = whole;
            let mut lengths =
                if end < SHORTEST { 0 } else { self.lengths[usize::from(bucket(&text[end - SHORTEST..]))] };
            while lengths != 0 {
                let length = lengths.trailing_zeros() as usize + 1;
                lengths &= lengths - 1;
                let Some(start) = end.checked_sub(length) else { break };
                let piece = whole.wrapping_sub(prefixes[start % prefixes.len()].wrapping_mul(POWERS[length]));
                if self.pieces.contains(&piece) {
                    found(start..end, piece);
                }
            }
        }
    }
}
