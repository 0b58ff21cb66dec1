//! What is known of a value before Terragrunt runs, and the functions that need nothing but their arguments.

use std::collections::BTreeMap;

use furrow_shared::specs::terragrunt::DEEPEST;

use crate::paths;

/// Stands in a text for a part that only Terragrunt can compute.
pub(super) const ANY: &str = "\0";
const MOST_CHOICES: usize = 32;
const LONGEST_TEXT: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    Either(Vec<Value>),
}

pub(super) fn unknown() -> Value {
    Value::Text(ANY.into())
}

pub(super) fn either(texts: impl IntoIterator<Item = String>) -> Value {
    Value::Either(texts.into_iter().map(Value::Text).collect())
}

impl Value {
    fn choices(&self) -> Vec<&Self> {
        match self {
            Self::Either(all) => all.iter().flat_map(Self::choices).take(MOST_CHOICES).collect(),
            one => vec![one],
        }
    }

    /// Each text that it may be.
    pub(super) fn texts(&self) -> Vec<String> {
        let text = |choice: &Self| if let Self::Text(text) = choice { text.clone() } else { ANY.into() };
        self.choices().into_iter().map(text).collect()
    }

    /// The one text that it surely is.
    pub(super) fn known(&self) -> Option<String> {
        let mut texts = self.texts();
        texts.dedup();
        texts.pop().filter(|text| texts.is_empty() && !text.contains(ANY))
    }

    /// Every text in it, however deep.
    pub(super) fn leaves(&self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text.clone()],
            Self::List(all) | Self::Either(all) => all.iter().flat_map(Self::leaves).collect(),
            Self::Map(all) => all.values().flat_map(Self::leaves).collect(),
        }
    }

    /// Roughly what a copy costs. `None` if it is nested too deeply to keep.
    pub(super) fn weight(&self, depth: usize) -> Option<usize> {
        let inner = |each: &Self| each.weight(depth + 1).map(|weight| weight + 1);
        match self {
            _ if depth > DEEPEST => None,
            Self::Text(text) => Some(1 + text.len() / 64),
            Self::List(all) | Self::Either(all) => all.iter().map(inner).sum(),
            Self::Map(all) => all.values().map(inner).sum(),
        }
    }

    /// Nothing at all if it surely has no such key, so that `try` and `lookup` can tell.
    pub(super) fn get(&self, key: &Self) -> Self {
        let key = key.known();
        Self::Either(Vec::from_iter(self.choices().into_iter().flat_map(|choice| match (choice, &key) {
            (Self::Map(all), Some(key)) => Vec::from_iter(all.get(key).or(all.get(ANY)).cloned()),
            (Self::List(all), Some(key)) => Vec::from_iter(key.parse().ok().and_then(|at: usize| all.get(at)).cloned()),
            (Self::Map(all), None) => all.values().cloned().collect(),
            (Self::List(all), None) => all.clone(),
            _ => vec![unknown()],
        })))
    }

    fn items(&self) -> Option<&[Self]> {
        if let [Self::List(items)] = self.choices()[..] { Some(items) } else { None }
    }
}

/// Each text that `parts` may make, one after another.
pub(super) fn concatenate(parts: &[Value]) -> Value {
    either(parts.iter().fold(vec![String::new()], |starts, part| {
        let ends = part.texts();
        let all = starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
        all.map(|text| if text.len() > LONGEST_TEXT { ANY.into() } else { text }).take(MOST_CHOICES).collect()
    }))
}

/// `None` where the result cannot be told.
pub(super) fn compute(function: &str, arguments: &[Value]) -> Option<Value> {
    let known = |at: usize| arguments.get(at)?.known();
    let each = |change: &dyn Fn(&str) -> String| Some(either(arguments.first()?.texts().iter().map(|it| change(it))));
    let text = |text: &str| Value::Text(text.into());
    Some(match (function, arguments) {
        ("==" | "!=", _) => Value::Text(((known(0)? == known(1)?) == (function == "==")).to_string()),
        ("dirname", _) => each(&|path| match path.trim_end_matches('/').rsplit_once('/') {
            Some((folder, _)) => folder.into(),
            None => if path.contains(ANY) { ANY } else { "." }.into(),
        })?,
        ("basename", _) => each(&|path| paths::split(path.trim_end_matches('/')).1.into())?,
        ("lower", _) => each(&str::to_lowercase)?,
        ("upper", _) => each(&str::to_uppercase)?,
        ("trimspace" | "chomp", _) => each(&|text| text.trim().into())?,
        ("trimprefix", _) => known(1).and_then(|cut| each(&|text| text.strip_prefix(&cut).unwrap_or(text).into()))?,
        ("trimsuffix", _) => known(1).and_then(|cut| each(&|text| text.strip_suffix(&cut).unwrap_or(text).into()))?,
        ("replace", _) => {
            let is_expression = |old: &str| old.len() > 1 && old.starts_with('/') && old.ends_with('/');
            let old = known(1).filter(|old| !is_expression(old))?;
            let new = known(2).filter(|new| new.len() < 256)?;
            each(&|text| if text.len() > LONGEST_TEXT { ANY.into() } else { text.replace(&old, &new) })?
        }
        ("split", _) => Value::List(known(1)?.split(&known(0)?).map(text).collect()),
        ("join", [separator, list]) => {
            let parts = list.items()?.iter().flat_map(|item| [separator.clone(), item.clone()]);
            concatenate(&Vec::from_iter(parts.skip(1).take(4 * MOST_CHOICES)))
        }
        ("format", [_, values @ ..]) => {
            let format = known(0)?.replace("%v", "%s").replace("%d", "%s");
            let plain = Vec::from_iter(format.split("%s"));
            if plain.len() != values.len() + 1 || plain.iter().any(|part| part.contains('%')) {
                return None;
            }
            let pairs = plain.iter().zip(values.iter().cloned().chain([text("")]));
            concatenate(&Vec::from_iter(pairs.flat_map(|(part, value)| [text(part), value])))
        }
        ("element", [list, key]) => list.get(key),
        ("lookup", [map, key, default @ ..]) => first_of(&[&[map.get(key)], default].concat()),
        ("try", _) => first_of(arguments),
        ("coalesce" | "tostring" | "tolist" | "toset" | "tomap", _) => Value::Either(arguments.to_vec()),
        ("get_env", [_, default]) => Value::Either(vec![default.clone(), unknown()]),
        ("concat" | "flatten" | "compact" | "distinct", _) => {
            let items = |list: &Value| list.items().map_or_else(|| vec![list.clone()], <[_]>::to_vec);
            Value::List(arguments.iter().flat_map(items).collect())
        }
        ("merge", _) => {
            let mut merged = BTreeMap::new();
            for choice in arguments.iter().flat_map(Value::choices) {
                match choice {
                    Value::Map(all) => merged.extend(all.clone()),
                    _ => _ = merged.insert(ANY.into(), unknown()),
                }
            }
            Value::Map(merged)
        }
        _ => return None,
    })
}

/// Those up to the first that cannot fail.
fn first_of(values: &[Value]) -> Value {
    let is_sure = |value: &Value| !value.choices().is_empty() && value.texts().iter().all(|text| !text.contains(ANY));
    let is_map = |value: &Value| matches!(value.choices()[..], [Value::Map(_)]);
    let last = values.iter().position(|value| is_sure(value) || is_map(value));
    Value::Either(values[..last.map_or(values.len(), |at| at + 1)].to_vec())
}
