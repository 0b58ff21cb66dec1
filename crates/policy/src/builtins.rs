//! The functions that a policy may call.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use regorus::unstable::BUILTINS;
use regorus::{Engine, Value};

use crate::lower::{COLLECTION, OPERAND, PATTERN, WALK};
use crate::module::{Module, Use};
use crate::sprintf::sprintf;
use crate::{PolicyError, Result, pattern, yaml};

/// Nothing, for an argument that it cannot use.
type Builtin = fn(&[Value]) -> Option<Value>;

/// Those that policies for plans use and regorus lacks or gets wrong, with how many arguments each takes.
const ADDED: [(&str, u8, Builtin); 15] = [
    ("all", 1, |arguments| Some(members(&arguments[0])?.iter().all(|it| **it == true.into()).into())),
    ("any", 1, |arguments| Some(members(&arguments[0])?.iter().any(|it| **it == true.into()).into())),
    ("crypto.sha256", 1, |arguments| {
        Some(furrow_shared::digest::sha256(arguments[0].as_string().ok()?.as_bytes()).into())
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
];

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
