//! A plan's changes as Markdown sections, the most destructive first, within a given size.
//!
//! Every line of a block starts with a sign, so no name or value can close the block.

use furrow_shared::engine::plan::{Attribute, Effect, PlannedChange, UNKNOWN};
use furrow_shared::text::{harmless, plural, shorten};

const ADDRESS_BYTES: usize = 500;
const VALUE_BYTES: usize = 160;
/// How much of what two long values begin with is kept, before the place where they differ.
const CONTEXT_CHARACTERS: usize = 30;
const ATTRIBUTES_PER_CHANGE: usize = 20;
/// Enough for a section's heading, fences and folding.
const FRAME_BYTES: usize = 120;
/// A longer section starts folded, unless it destroys.
const UNFOLDED_LINES: usize = 30;

/// In order, each with the sign that colours it in a `diff` block.
const SECTIONS: [(Effect, char); 12] = [
    (Effect::Destroy, '-'),
    (Effect::Replace, '-'),
    (Effect::Invoke, '!'),
    (Effect::Forget, '!'),
    (Effect::Update, '!'),
    (Effect::Create, '+'),
    (Effect::Import, '+'),
    (Effect::Move, '!'),
    (Effect::Refresh, '!'),
    (Effect::Output, '!'),
    (Effect::Drift, '!'),
    (Effect::Read, '#'),
];

#[derive(Default)]
pub struct Listing {
    pub sections: Vec<String>,
    /// In words, such as `12 to create`.
    pub left_out: Vec<String>,
}

pub fn list(changes: &[PlannedChange], bytes: usize) -> Listing {
    let mut room = bytes.saturating_sub(FRAME_BYTES * SECTIONS.len());
    let (mut listing, mut bare) = (Listing::default(), 0);
    for (effect, sign) in SECTIONS {
        let members = Vec::from_iter(changes.iter().filter(|change| change.effect() == effect));
        // Nothing milder may take the place of a change that did not fit.
        let has_room = listing.left_out.is_empty();
        let names = members.iter().map(|change| name_line(change, sign));
        let names = Vec::from_iter(names.take_while(|line| has_room && spend(&mut room, line)));
        if names.len() < members.len() {
            listing.left_out.push(counted(members.len() - names.len(), effect));
        }
        // Attributes get half of what is left, so that later sections still have room for names.
        let (mut allowance, mut block) = (room / 2, String::new());
        room -= allowance;
        for (name, change) in names.iter().zip(&members) {
            let attributes = attribute_lines(change, effect);
            block += name;
            match spend(&mut allowance, &attributes) {
                true => block += &attributes,
                false => bare += 1,
            }
        }
        room += allowance;
        if !block.is_empty() {
            listing.sections.push(section(effect, &counted(members.len(), effect), &block));
        }
    }
    if bare > 0 {
        listing.left_out.push(format!("the attributes of {bare} listed above"));
    }
    listing
}

fn counted(count: usize, effect: Effect) -> String {
    match effect {
        Effect::Output => format!("{} to change", plural(count, "output")),
        Effect::Drift => format!("{count} changed from outside"),
        _ => format!("{count} to {}", effect.verb()),
    }
}

fn spend(room: &mut usize, text: &str) -> bool {
    room.checked_sub(text.len()).map(|rest| *room = rest).is_some()
}

fn section(effect: Effect, title: &str, block: &str) -> String {
    let block = format!("```diff\n{block}```");
    match matches!(effect, Effect::Destroy | Effect::Replace) || block.lines().count() <= UNFOLDED_LINES {
        true => format!("#### {title}\n\n{block}"),
        false => format!("#### {title}\n\n<details><summary>Show them</summary>\n\n{block}\n\n</details>"),
    }
}

fn name_line(change: &PlannedChange, sign: char) -> String {
    let remarks =
        String::from_iter(change.remarks().iter().map(|remark| format!(" ({})", one_line(remark, ADDRESS_BYTES))));
    format!("{sign} {}{remarks}\n", one_line(&change.address, ADDRESS_BYTES))
}

fn attribute_lines(change: &PlannedChange, effect: Effect) -> String {
    let is_telling = |attribute: &&Attribute| match effect {
        Effect::Destroy => attribute.path == "id",
        Effect::Create | Effect::Replace | Effect::Read => {
            attribute.forces_replacement || attribute.after.as_deref() != Some(UNKNOWN)
        }
        _ => true,
    };
    let mut attributes = Vec::from_iter(change.attributes.iter().filter(is_telling));
    attributes.sort_by_key(|attribute| !attribute.forces_replacement);
    let more = attributes.len().saturating_sub(ATTRIBUTES_PER_CHANGE);
    let lines = attributes.iter().take(ATTRIBUTES_PER_CHANGE).map(|attribute| attribute_line(attribute, effect));
    lines.chain((more > 0).then(|| format!("#     and {more} more\n"))).collect()
}

fn attribute_line(attribute: &Attribute, effect: Effect) -> String {
    let Attribute { path, before, after, forces_replacement } = attribute;
    let skipped = before.as_deref().zip(after.as_deref()).map_or(0, |(before, after)| dull_start(before, after));
    let show = |value: &Option<String>| match value {
        Some(text) if text.is_empty() => r#""""#.to_owned(),
        Some(text) => format!("{}{}", if skipped > 0 { "…" } else { "" }, one_line(&text[skipped..], VALUE_BYTES)),
        None => "null".to_owned(),
    };
    let values = match effect {
        Effect::Destroy => show(before),
        Effect::Create | Effect::Read => show(after),
        _ => format!("{} → {}", show(before), show(after)),
    };
    let remark = if *forces_replacement { " (forces replacement)" } else { "" };
    format!("#     {} = {values}{remark}\n", one_line(path, VALUE_BYTES))
}

/// The bytes to skip so that two long values, once cut, still show where they differ.
fn dull_start(before: &str, after: &str) -> usize {
    if before.len().max(after.len()) <= VALUE_BYTES {
        return 0;
    }
    let common = before.chars().zip(after.chars()).take_while(|(old, new)| old == new).count();
    before.chars().take(common.saturating_sub(CONTEXT_CHARACTERS)).map(char::len_utf8).sum()
}

pub fn one_line(text: &str, bytes: usize) -> String {
    shorten(&harmless(text).replace('\n', r"\n"), bytes)
}
