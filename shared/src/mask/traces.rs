//! Finds a secret again in a state, after the secret itself has been replaced or deleted.
//!
//! A trace does not hold the value, so it can lie beside a state that its owner encrypts.

use std::collections::{BTreeSet, HashSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::fingerprints::bucket;
use super::{Masker, SHORTEST};
use crate::formats::json_texts::each_text;

const PURPOSE: &str = "trace";
/// A longer secret is traced in parts, which bounds the cost of a false start.
const LONGEST: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trace {
    /// A few bits of each end, by which nearly every place is ruled out without a digest.
    ends: (u16, u16),
    length: usize,
    digest: String,
}

pub type Traces = BTreeSet<Trace>;

fn ends(text: &[u8]) -> (u16, u16) {
    (bucket(text), bucket(&text[text.len().saturating_sub(SHORTEST)..]))
}

impl Masker {
    fn trace(&self, text: &str) -> Trace {
        Trace { ends: ends(text.as_bytes()), length: text.len(), digest: self.key.digest(PURPOSE, text) }
    }

    /// Of the secrets that `state` holds, as it spells them.
    pub fn traces_in(&self, state: &[u8]) -> Traces {
        let (secrets, mut found) = (self.of_secrets(), HashSet::new());
        if !secrets.is_empty() {
            each_text(state, &mut |text| found.extend(secrets.found(text).map(str::to_owned)));
        }
        let mut traces = Traces::new();
        for secret in &found {
            let mut start = 0;
            while start < secret.len() {
                let end = secret.floor_char_boundary(start + LONGEST);
                // The last part overlaps the one before, or it might be too short to be masked.
                let from = secret.ceil_char_boundary(end.saturating_sub(LONGEST)).min(start);
                traces.insert(self.trace(&secret[from..end]));
                start = end;
            }
        }
        traces
    }

    /// The secrets that `traces` are of, where `state` still holds them.
    pub fn retrace(&self, traces: &Traces, state: &[u8]) -> BTreeSet<String> {
        let mut lengths = HashMap::<u16, BTreeSet<usize>>::default();
        for trace in traces {
            lengths.entry(trace.ends.0).or_default().insert(trace.length);
        }
        let shapes = foldhash::HashSet::from_iter(traces.iter().map(|trace| (trace.ends, trace.length)));
        let mut found = BTreeSet::new();
        let mut search = |text: &str| {
            for start in 0..text.len().saturating_sub(SHORTEST - 1) {
                for length in lengths.get(&bucket(&text.as_bytes()[start..])).into_iter().flatten() {
                    let Some(candidate) = text.get(start..start + length) else { continue };
                    if shapes.contains(&(ends(candidate.as_bytes()), *length))
                        && !found.contains(candidate)
                        && traces.contains(&self.trace(candidate))
                    {
                        found.insert(candidate.to_owned());
                    }
                }
            }
        };
        if !traces.is_empty() {
            each_text(state, &mut search);
        }
        found
    }
}
