//! Which of the values that the engine marks must be masked wherever else they turn up.
//!
//! The engine loses a mark when a provider copies the value, as `terraform_data` does from `input` to `output`.

use std::collections::HashSet;

use super::{Masker, SHORTEST, parts};

/// A shorter value, such as `true` or `prod`, turns up by chance.
const SHORTEST_DISTINCTIVE: usize = 8;

pub fn is_distinctive(value: &str) -> bool {
    value.len() >= SHORTEST_DISTINCTIVE
}

/// For texts of at most `longest` bytes. Of a longer value they can hold only a line or a part.
pub fn masker_for(longest: usize, marked: impl IntoIterator<Item = String>) -> Masker {
    let pieces = |text: String| match text.len() <= longest {
        true => vec![text],
        false => (text.lines().map(str::to_owned).chain(parts::of(&text))).filter(|it| it.len() <= longest).collect(),
    };
    Masker::new(marked.into_iter().flat_map(pieces))
}

/// What the `open` texts of one object hold of its `marked` ones.
pub fn copies(marked: &[String], open: &[String]) -> Vec<String> {
    let longest = open.iter().map(String::len).max().unwrap_or(0);
    let inside = Masker::new(marked.iter().filter(|text| is_distinctive(text) && text.len() <= longest).cloned());
    let whole = HashSet::<_>::from_iter(marked);
    let copied = |text: &String| match whole.contains(text) {
        // With its quotes it is long enough to be masked.
        true if text.len() < SHORTEST => vec![format!("\"{text}\"")],
        // The engine lays JSON out anew.
        true => parts::of(text).into_iter().chain([text.clone()]).collect(),
        false => Vec::from_iter(inside.found(text).map(str::to_owned)),
    };
    open.iter().flat_map(copied).collect()
}
