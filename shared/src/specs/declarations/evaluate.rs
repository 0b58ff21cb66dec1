//! Evaluates what can be told without the engine. It never guesses: the rest is `Unknown`.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::wiring::{Arguments, Expression, Wiring};

/// In bytes and steps. Locals that double each other would otherwise take for ever.
const FUEL: usize = 4 << 20;
/// This also ends a local that refers to itself.
const LEVELS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unknown,
    Null,
    /// Numbers and booleans too.
    Text(String),
    List(Vec<Self>),
    Map(Values),
}

pub type Values = BTreeMap<String, Value>;

impl Value {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn truth(&self) -> Option<bool> {
        self.text()?.parse().ok()
    }

    fn map(&self) -> Option<&Values> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }

    fn list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    fn at(&self, key: &str) -> Option<&Self> {
        self.map().map_or_else(|| self.list()?.get(key.parse::<usize>().ok()?), |entries| entries.get(key))
    }

    fn weight(&self) -> usize {
        16 + match self {
            Self::Unknown | Self::Null => 0,
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Map(entries) => entries.iter().map(|(key, item)| key.len() + item.weight()).sum(),
        }
    }
}

/// What the scopes of one configuration may spend together.
pub struct Fuel(Cell<usize>);

impl Default for Fuel {
    fn default() -> Self {
        Self(Cell::new(FUEL))
    }
}

impl Fuel {
    pub fn spend(&self, amount: usize) -> Option<()> {
        let left = self.0.get().checked_sub(amount);
        self.0.set(left.unwrap_or(0));
        left.map(drop)
    }
}

/// One instance of a module.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub wiring: &'a Wiring,
    /// The variables that are given. The others have their defaults.
    pub variables: &'a Values,
    pub workspace: &'a str,
    /// `path.module`.
    pub path: &'a str,
    /// `each` or `count`, as [`Scope::instances`] gives it.
    pub instance: &'a Value,
    pub fuel: &'a Fuel,
}

impl Scope<'_> {
    pub fn value(&self, expression: &Expression) -> Value {
        self.within(expression, LEVELS)
    }

    pub fn values(&self, arguments: &Arguments) -> Values {
        arguments.iter().map(|(name, expression)| (name.clone(), self.value(expression))).collect()
    }

    /// One for each instance of a block. A block whose instances cannot be told has one, which is unknown.
    pub fn instances(&self, block: &Arguments) -> Vec<Value> {
        let each = |key: &str, value: &Value| {
            Value::Map([("key".into(), Value::Text(key.into())), ("value".into(), value.clone())].into())
        };
        let index = |index: u8| Value::Map([("index".into(), Value::Text(index.to_string()))].into());
        let known = match ["for_each", "count"].map(|name| block.get(name).map(|it| self.value(it))) {
            [Some(Value::Map(all)), _] => Some(all.iter().map(|(key, value)| each(key, value)).collect()),
            [Some(Value::List(all)), _] => all.iter().map(|item| Some(each(item.text()?, item))).collect(),
            [_, Some(Value::Text(count))] => count.parse().ok().map(|count| (0..count).map(index).collect()),
            _ => None,
        };
        known.unwrap_or_else(|| vec![Value::Unknown])
    }

    fn within(&self, expression: &Expression, levels: usize) -> Value {
        let value = self.fuel.spend(1).and_then(|()| self.compute(expression, levels.checked_sub(1)?));
        value.filter(|value| self.fuel.spend(value.weight()).is_some()).unwrap_or_default()
    }

    fn compute(&self, expression: &Expression, levels: usize) -> Option<Value> {
        let value = |expression: &Expression| self.within(expression, levels);
        let text = |expression: &Expression| value(expression).text().map(str::to_owned);
        Some(match expression {
            Expression::Text(text) => Value::Text(text.clone()),
            Expression::Name(name) if name == "null" => Value::Null,
            Expression::Name(name) if name == "true" || name == "false" => Value::Text(name.clone()),
            Expression::Name(name) if name == "each" || name == "count" => self.instance.clone(),
            Expression::Name(_) | Expression::Unknown => return None,
            Expression::Template(parts) => Value::Text(parts.iter().map(text).collect::<Option<_>>()?),
            Expression::List(items) => Value::List(items.iter().map(value).collect()),
            Expression::Map(entries) => {
                Value::Map(entries.iter().map(|(key, item)| Some((text(key)?, value(item)))).collect::<Option<_>>()?)
            }
            Expression::Call(name, arguments) => call(name, &Vec::from_iter(arguments.iter().map(value)))?,
            Expression::Path(start, steps) => {
                let steps: Vec<_> = steps.iter().map(text).collect::<Option<_>>()?;
                let (start, steps) = match (&**start, &steps[..]) {
                    (Expression::Name(root), [name, rest @ ..]) if root != "each" && root != "count" => {
                        (self.named(root, name, levels)?, rest)
                    }
                    _ => (value(start), &steps[..]),
                };
                self.fuel.spend(start.weight())?;
                steps.iter().try_fold(&start, |value, key| value.at(key))?.clone()
            }
        })
    }

    fn named(&self, root: &str, name: &str, levels: usize) -> Option<Value> {
        Some(match (root, name) {
            ("var", _) => match self.variables.get(name) {
                Some(given) => given.clone(),
                None => self.within(self.wiring.variables.get(name)?.get("default")?, levels),
            },
            ("local", _) => self.within(self.wiring.locals.get(name)?, levels),
            ("terraform" | "tofu", "workspace") => Value::Text(self.workspace.to_owned()),
            ("path", "module") => Value::Text(self.path.to_owned()),
            ("path", "root") => Value::Text(".".to_owned()),
            _ => return None,
        })
    }
}

fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Map, Null, Text, Unknown};
    let truth = |is_true: bool| Text(is_true.to_string());
    // A product of two lengths, which the fuel would be too late to stop.
    let is_small = |count: usize, text: &str| count.saturating_mul(text.len()) < FUEL;
    Some(match (name, arguments) {
        ("?", [test, yes, no]) => if test.truth()? { yes } else { no }.clone(),
        ("==" | "!=", [one @ (Text(_) | Null), other @ (Text(_) | Null)]) => truth((one == other) == (name == "==")),
        ("&&", [one, other]) => truth(one.truth()? && other.truth()?),
        ("||", [one, other]) => truth(one.truth()? || other.truth()?),
        ("!", [one]) => truth(!one.truth()?),
        ("tostring" | "tomap" | "toset" | "try", [first, ..]) => first.clone(),
        ("lower", [Text(text)]) => Text(text.to_lowercase()),
        ("upper", [Text(text)]) => Text(text.to_uppercase()),
        ("replace", [Text(text), Text(old), Text(new)]) if !old.starts_with('/') && is_small(text.len(), new) => {
            Text(text.replace(old, new))
        }
        ("join", [Text(between), Value::List(items)]) if is_small(items.len(), between) => {
            Text(items.iter().map(Value::text).collect::<Option<Vec<_>>>()?.join(between))
        }
        ("coalesce", _) => arguments.iter().find(|item| **item != Null && item.text() != Some(""))?.clone(),
        ("lookup", [Map(entries), Text(key), default @ ..]) => entries.get(key).or(default.first())?.clone(),
        ("merge", _) => {
            let maps = arguments.iter().filter(|item| **item != Null).map(Value::map).collect::<Option<Vec<_>>>()?;
            Map(maps.into_iter().flatten().map(|(key, item)| (key.clone(), item.clone())).collect())
        }
        ("format", [Text(form), rest @ ..]) => {
            let (mut pieces, mut rest) = (form.split('%'), rest.iter());
            let mut text = pieces.next()?.to_owned();
            for piece in pieces {
                text.extend([rest.next()?.text()?, piece.strip_prefix(['s', 'v', 'd'])?]);
            }
            Text(text)
        }
        _ => Unknown,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(name: &str, text: &str) -> Value {
        let wiring = &Wiring::read(&[(name.to_owned(), text.into())]);
        let (variables, fuel) = (&[("env".into(), Value::Text("prod".into()))].into(), &Fuel::default());
        Scope { wiring, variables, workspace: "blue", path: "m", instance: &Value::Unknown, fuel }
            .value(&wiring.locals["x"])
    }

    #[test]
    fn what_is_static_is_evaluated_and_nothing_is_guessed() {
        let others = "variable \"d\" { default = { k = [\"z\"] } }\nlocals {\n m = { prod = \"p\", u = a.b.c }\n";
        for (code, expected) in [
            (r#""${var.env}/${terraform.workspace}/${path.module}""#, Some("prod/blue/m")),
            ("local.m[var.env]", Some("p")),
            ("var.d.k[0]", Some("z")),
            (r#"var.env == "prod" && !false ? format("%s-%d", "a", 1) : a.b"#, Some("a-1")),
            (r#"merge(local.m, { "n" : 2 }).n"#, Some("2")),
            (r#"lookup(local.m, "dev", join("-", ["a", upper("b")]))"#, Some("a-B")),
            ("local.m.u", None),
            ("local.x", None),
            ("1 + 1", None),
            (r#"try(local.m.u, "guess")"#, None),
            (r#"coalesce(var.absent, "guess")"#, None),
            (r#""%{ if true }a%{ endif }""#, None),
        ] {
            assert_eq!(local("a.tf", &format!("{others} x = {code}\n}}")).text(), expected, "{code}");
        }
        assert_eq!(local("a.tf.json", r#"{"locals": {"x": "a/${var.env}"}}"#).text(), Some("a/prod"));
    }

    #[test]
    fn growth_and_depth_are_bounded() {
        let doubling =
            String::from_iter((0..60).map(|n| format!("l{n} = \"${{local.l{0}}}${{local.l{0}}}\"\n", n + 1)));
        assert_eq!(local("a.tf", &format!("locals {{\nx = local.l0\n{doubling}l60 = \"a\"\n}}")), Value::Unknown);
        let deep = format!("locals {{\nx = {}1{}\n}}", "(".repeat(50_000), ")".repeat(50_000));
        assert_eq!(local("a.tf", &deep), Value::Unknown);
    }
}
