//! The functions that a policy may call.

use std::collections::BTreeSet;
use std::net::IpAddr;

use aho_corasick::{AhoCorasick, MatchKind};
use ipnet::IpNet;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use regorus::unstable::BUILTINS;
use regorus::{Engine, Value};

use crate::lower::{COLLECTION, OPERAND, PATTERN, WALK, WHOLE};
use crate::module::{Module, Use};
use crate::sprintf::sprintf;
use crate::{PolicyError, Result, pattern, yaml};

/// Nothing, for an argument that it cannot use.
type Builtin = fn(&[Value]) -> Option<Value>;

/// Those that policies for plans use and regorus lacks or gets wrong, with how many arguments each takes.
const ADDED: [(&str, u8, Builtin); 20] = [
    ("all", 1, |arguments| Some(members(&arguments[0])?.iter().all(|it| **it == true.into()).into())),
    ("any", 1, |arguments| Some(members(&arguments[0])?.iter().any(|it| **it == true.into()).into())),
    ("crypto.sha256", 1, |arguments| {
        Some(furrow_shared::digest::sha256(arguments[0].as_string().ok()?.as_bytes()).into())
    }),
    ("glob.quote_meta", 1, |arguments| {
        let escaped = |letter| r"*?\[]{}".contains(letter).then_some('\\').into_iter().chain([letter]);
        Some(String::from_iter(arguments[0].as_string().ok()?.chars().flat_map(escaped)).into())
    }),
    ("json.is_valid", 1, |arguments| {
        let is_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Some(arguments[0].as_string().is_ok_and(|text| is_json(text)).into())
    }),
    ("net.cidr_intersects", 2, |arguments| {
        let (one, other) = (network(&arguments[0])?, network(&arguments[1])?);
        Some((one.contains(&other.network()) || other.contains(&one.network())).into())
    }),
    ("net.cidr_overlap", 2, |arguments| {
        let address: IpAddr = arguments[1].as_string().ok()?.parse().ok()?;
        Some(network(&arguments[0])?.contains(&address).into())
    }),
    // That of regorus is undefined when memory runs out, and so the plan would pass.
    ("numbers.range", 2, |arguments| {
        let (from, to) = (arguments[0].as_i64().ok()?, arguments[1].as_i64().ok()?);
        let mut all = Vec::from_iter((from.min(to)..=from.max(to)).map(Value::from));
        if from > to {
            all.reverse();
        }
        Some(all.into())
    }),
    ("re_match", 2, is_match),
    ("regex.match", 2, is_match),
    ("set_diff", 2, |arguments| {
        let (all, taken) = (arguments[0].as_set().ok()?, arguments[1].as_set().ok()?);
        Some(BTreeSet::from_iter(all.iter().filter(|item| !taken.contains(item)).cloned()).into())
    }),
    ("sprintf", 2, |arguments| {
        Some(sprintf(arguments[0].as_string().ok()?, arguments[1].as_array().ok()?.as_slice()).into())
    }),
    ("strings.replace_n", 2, replace_n),
    ("time.add_date", 4, add_date),
    ("yaml.unmarshal", 1, |arguments| yaml::parse(arguments[0].as_string().ok()?).ok()),
    (COLLECTION, 1, |arguments| {
        matches!(arguments[0], Value::Array(_) | Value::Set(_) | Value::Object(_)).then(|| arguments[0].clone())
    }),
    (OPERAND, 1, |arguments| matches!(arguments[0], Value::Number(_) | Value::Set(_)).then(|| arguments[0].clone())),
    (PATTERN, 1, |arguments| Some(pattern::respell(arguments[0].as_string().ok()?).into())),
    (WALK, 1, |arguments| {
        let mut pairs = Vec::new();
        walk(&mut Vec::new(), &arguments[0], &mut pairs);
        Some(pairs.into())
    }),
    (WHOLE, 1, |arguments| arguments[0].as_number().ok()?.is_integer().then(|| arguments[0].clone())),
];

/// In one pass, so that no replacement is replaced again. Of two patterns at one place, the one that sorts first wins.
fn replace_n(arguments: &[Value]) -> Option<Value> {
    let texts = |(old, new): (&Value, &Value)| Some((old.as_string().ok()?.to_string(), new.as_string().ok()?.clone()));
    let (old, new): (Vec<_>, Vec<_>) =
        arguments[0].as_object().ok()?.iter_sorted().map(texts).collect::<Option<_>>()?;
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(old).ok()?;
    Some(searcher.replace_all(arguments[1].as_string().ok()?, &new).into())
}

/// Days that a month lacks run over into the next.
fn add_date(arguments: &[Value]) -> Option<Value> {
    let [Ok(start), Ok(years), Ok(months), Ok(days)] = [0, 1, 2, 3].map(|place| arguments[place].as_i64()) else {
        return None;
    };
    let start = Offset::UTC.to_datetime(Timestamp::from_nanosecond(start.into()).ok()?);
    let months = Span::new().try_months(years.checked_mul(12)?.checked_add(months)?).ok()?;
    let days = Span::new().try_days(days.checked_add(i64::from(start.day()) - 1)?).ok()?;
    let end = start.first_of_month().checked_add(months).ok()?.checked_add(days).ok()?;
    i64::try_from(Offset::UTC.to_timestamp(end).ok()?.as_nanosecond()).ok().map(Value::from)
}

fn is_match(arguments: &[Value]) -> Option<Value> {
    pattern::is_match(arguments[0].as_string().ok()?, arguments[1].as_string().ok()?).map(Value::from)
}

fn walk(path: &mut Vec<Value>, value: &Value, pairs: &mut Vec<Value>) {
    pairs.push(vec![path.clone().into(), value.clone()].into());
    let children: Vec<(Value, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.into(), item)).collect(),
        Value::Set(items) => items.iter().map(|item| (item.clone(), item)).collect(),
        Value::Object(entries) => entries.iter_sorted().map(|(key, item)| (key.clone(), item)).collect(),
        _ => return,
    };
    for (key, child) in children {
        path.push(key);
        walk(path, child, pairs);
        path.pop();
    }
}

pub fn members(collection: &Value) -> Option<Vec<&Value>> {
    match collection {
        Value::Array(items) => Some(items.iter().collect()),
        Value::Set(items) => Some(items.iter().collect()),
        _ => None,
    }
}

fn network(cidr: &Value) -> Option<IpNet> {
    cidr.as_string().ok()?.parse().ok()
}

pub fn add_to(engine: &mut Engine) -> Result<()> {
    for (name, count, builtin) in ADDED {
        let call = move |arguments: Vec<Value>| Ok(builtin(&arguments).unwrap_or(Value::Undefined));
        engine.add_extension(name.to_owned(), count, Box::new(call))?;
    }
    Ok(())
}

/// regorus would notice an unknown function only when a plan reached the call.
pub fn check_calls(modules: &[&Module]) -> Result<()> {
    let defined = BTreeSet::from_iter(modules.iter().flat_map(|module| &module.functions));
    for module in modules {
        // A call with it would be undefined.
        for (pattern, line) in &module.patterns {
            if let Err(error) = pattern::compile(pattern) {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                let cause = format!("furrow cannot read this regular expression: {cause}");
                return Err(PolicyError::at(module.file, line, cause));
            }
        }
        for Use { path, line, arguments } in &module.calls {
            let name = path.join(".");
            if name == "print" || defined.contains(path) || defined.contains(&[&module.package[..], path].concat()) {
                continue;
            }
            let added = ADDED.iter().find(|(added, ..)| *added == name).map(|(_, count, _)| *count);
            let cause = match added.or(BUILTINS.get(name.as_str()).map(|(_, count)| *count)).map(usize::from) {
                // One more takes the result.
                Some(count) if (count..=count + 1).contains(arguments) => continue,
                Some(count) => format!("`{name}` takes {}", furrow_shared::text::plural(count, "argument")),
                None if name == "http.send" => {
                    "furrow lacks `http.send`, because policies have no network; put what it fetches in a data file"
                        .to_owned()
                }
                None => format!(
                    "`{name}` is no function of this set, and no builtin that furrow has; define it, or do without it"
                ),
            };
            return Err(PolicyError::at(module.file, line, cause));
        }
    }
    Ok(())
}
