//! The types and names in addresses. They are in the source for all to see, so a secret that equals one is no reason
//! to garble a plan.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

/// Between the two words in an address, and in the first line of a block.
const JOINTS: [&str; 2] = [".", "\" \""];
const LONGEST_WORD: usize = 256;

/// Pairs such as `aws_vpc.main` and `module.network`.
#[derive(Clone, Default)]
pub(super) struct Names(HashSet<String>);

fn is_in_word(character: &char) -> bool {
    character.is_alphanumeric() || "_-".contains(*character)
}

fn first_word(text: &str) -> &str {
    &text[..text.chars().take(LONGEST_WORD).take_while(is_in_word).map(char::len_utf8).sum()]
}

fn last_word(text: &str) -> &str {
    let length: usize = text.chars().rev().take(LONGEST_WORD).take_while(is_in_word).map(char::len_utf8).sum();
    &text[text.len() - length..]
}

impl Names {
    pub fn add(names: &mut Arc<Self>, address: &str) {
        // Every second part is an instance's key, once the quotes inside those are out of the way.
        let address = address.replace("\\\\", "").replace("\\\"", "");
        let outside: String = address.split('"').step_by(2).collect();
        let words = Vec::from_iter(outside.split('.').map(first_word));
        for pair in words.windows(2).map(|pair| pair.join(".")) {
            if !names.0.contains(&pair) {
                Arc::make_mut(names).0.insert(pair);
            }
        }
    }

    /// Whether the span lies in one word of a known pair.
    pub fn cover(&self, text: &str, span: &Range<usize>) -> bool {
        if self.0.is_empty() || first_word(&text[span.clone()]).len() < span.len() {
            return false;
        }
        let (start, end) =
            (span.start - last_word(&text[..span.start]).len(), span.end + first_word(&text[span.end..]).len());
        let (before, word, after) = (&text[..start], &text[start..end], &text[end..]);
        let is_pair = |first, second| self.0.contains(&format!("{first}.{second}"));
        JOINTS.into_iter().any(|joint| {
            before.strip_suffix(joint).is_some_and(|before| is_pair(last_word(before), word))
                || after.strip_prefix(joint).is_some_and(|after| is_pair(word, first_word(after)))
        })
    }
}
