//! The types in a provider's schema, and its values as a state file spells them.

use std::collections::BTreeMap;

use rmpv::Value as Packed;
use serde_json::{Value, json};

use crate::change::Shape;
use crate::protobuf::{number, repeated, text, value};

/// No schema or value nests this deeply, and the stack could not follow one that did.
const DEEPEST: usize = 100;

#[derive(Debug, PartialEq)]
pub(crate) enum Type {
    Number,
    /// Text or a boolean.
    Plain,
    /// Each value brings its own.
    Dynamic,
    List(Box<Self>),
    Set(Box<Self>),
    Map(Box<Self>),
    Tuple(Vec<Self>),
    Object(BTreeMap<String, Self>),
    Sensitive(Box<Self>),
}

impl Type {
    /// Of a schema's `Block`.
    pub fn of_block(block: &[u8], protocol: u8, depth: usize) -> Option<Self> {
        let mut members = Self::of_attributes(block, 2, protocol, depth)?;
        for nested in repeated(block, 3).ok()? {
            let (inner, nesting) =
                (Self::of_block(value(nested, 2).ok()?, protocol, depth + 1)?, number(nested, 3).ok()?);
            // The items of such a list or map may differ in type, so the whole is given as a tuple or an object.
            let is_dynamic = matches!(nesting, 2 | 4) && inner.has_dynamic();
            members.insert(text(nested, 1)?, if is_dynamic { Self::Dynamic } else { inner.nested(nesting) });
        }
        Some(Self::Object(members))
    }

    /// Of the attributes that `message` lists in `field`. An identity's have the same first fields as a block's.
    pub fn of_attributes(message: &[u8], field: u64, protocol: u8, depth: usize) -> Option<BTreeMap<String, Self>> {
        let member = |attribute: &[u8]| {
            // Protocol 5 has something else under that number.
            let own = match value(attribute, 10).ok()? {
                nested if protocol == 6 && !nested.is_empty() => {
                    Self::Object(Self::of_attributes(nested, 1, protocol, depth + 1)?).nested(number(nested, 3).ok()?)
                }
                _ => Self::of_json(&serde_json::from_slice(value(attribute, 2).ok()?).ok()?)?,
            };
            let is_sensitive = number(attribute, 7).ok()? == 1;
            Some((text(attribute, 1)?, if is_sensitive { Self::Sensitive(own.into()) } else { own }))
        };
        repeated(message, field).ok().filter(|_| depth < DEEPEST)?.into_iter().map(member).collect()
    }

    fn of_json(spelled: &Value) -> Option<Self> {
        let inner = || Self::of_json(&spelled[1]).map(Box::new);
        Some(match spelled.as_str().or(spelled[0].as_str())? {
            "number" => Self::Number,
            "string" | "bool" => Self::Plain,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => Self::Tuple(spelled[1].as_array()?.iter().map(Self::of_json).collect::<Option<_>>()?),
            "object" => {
                let members =
                    spelled[1].as_object()?.iter().map(|(name, own)| Some((name.clone(), Self::of_json(own)?)));
                Self::Object(members.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn nested(self, nesting: u64) -> Self {
        match nesting {
            2 => Self::List(self.into()),
            3 => Self::Set(self.into()),
            4 => Self::Map(self.into()),
            _ => self,
        }
    }

    fn has_dynamic(&self) -> bool {
        match self {
            Self::Number | Self::Plain => false,
            Self::Dynamic => true,
            Self::List(inner) | Self::Set(inner) | Self::Map(inner) | Self::Sensitive(inner) => inner.has_dynamic(),
            Self::Tuple(items) => items.iter().any(Self::has_dynamic),
            Self::Object(members) => members.values().any(Self::has_dynamic),
        }
    }

    /// Reads a `DynamicValue`. Nothing if it is not of this type.
    pub fn decode(&self, message: &[u8]) -> Option<(Value, Shape)> {
        let mut shape = Shape::default();
        let decoded = match (value(message, 1).ok()?, value(message, 2).ok()?) {
            ([], []) => Value::Null,
            ([], json) => serde_json::from_slice(json).ok()?,
            (mut packed, _) => {
                let packed = rmpv::decode::read_value_with_max_depth(&mut packed, 2 * DEEPEST).ok()?;
                self.spell(&packed, &[], &mut shape)?
            }
        };
        Some((decoded, shape))
    }

    fn spell(&self, packed: &Packed, path: &[Value], shape: &mut Shape) -> Option<Value> {
        let inside = |own: &Self, step: Value, packed: &Packed, shape: &mut Shape| {
            own.spell(packed, &[path, &[step]].concat(), shape)
        };
        Some(match (self, packed) {
            (Self::Sensitive(own), _) => {
                shape.sensitive.push(path.to_vec());
                own.spell(packed, path, shape)?
            }
            // An extension stands for a value that is not known.
            (_, Packed::Nil | Packed::Ext(..)) => Value::Null,
            (Self::Plain, Packed::Boolean(flag)) => (*flag).into(),
            (Self::Plain, Packed::String(text)) => text.as_str()?.into(),
            (Self::Number, Packed::String(digits)) => Value::Number(digits.as_str()?.parse().ok()?),
            (Self::Number, Packed::Integer(whole)) => Value::Number(whole.to_string().parse().ok()?),
            (Self::Number, _) => Value::Number(packed.as_f64()?.to_string().parse().ok()?),
            (Self::Dynamic, Packed::Array(pair)) => {
                let spelled: Value = serde_json::from_slice(pair.first()?.as_slice()?).ok()?;
                json!({"value": Self::of_json(&spelled)?.spell(pair.get(1)?, path, shape)?, "type": spelled})
            }
            (Self::List(own) | Self::Set(own), Packed::Array(items)) => {
                let spelled = items.iter().enumerate().map(|(at, item)| inside(own, at.into(), item, shape));
                let spelled = spelled.collect::<Option<_>>()?;
                shape.sets.extend((matches!(self, Self::Set(_)) && !items.is_empty()).then(|| path.to_vec()));
                spelled
            }
            (Self::Tuple(owns), Packed::Array(items)) => {
                let spelled = items.iter().enumerate().map(|(at, item)| inside(owns.get(at)?, at.into(), item, shape));
                spelled.collect::<Option<_>>()?
            }
            (Self::Map(_) | Self::Object(_), Packed::Map(entries)) => {
                let spelled = entries.iter().map(|(key, item)| {
                    let key = key.as_str()?;
                    let own = match self {
                        Self::Object(members) => members.get(key)?,
                        Self::Map(own) => own,
                        _ => return None,
                    };
                    Some((key.to_owned(), inside(own, key.into(), item, shape)?))
                });
                let spelled = Value::Object(spelled.collect::<Option<_>>()?);
                shape.maps.extend((matches!(self, Self::Map(_)) && !entries.is_empty()).then(|| path.to_vec()));
                spelled
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protobuf::encode;

    fn attribute(field: u8, name: &str, rest: &[Vec<u8>]) -> Vec<u8> {
        encode(field, &[encode(1, name.as_bytes()), rest.concat()].concat())
    }

    fn map(entries: Vec<(&str, Packed)>) -> Packed {
        Packed::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    #[test]
    fn each_kind_of_value_is_spelled_as_a_state_has_it() {
        let typed = |spelled: &str| encode(2, spelled.as_bytes());
        let secret = attribute(1, "key", &[typed(r#""string""#), vec![7 << 3, 1]]);
        let rule = encode(2, &attribute(2, "port", &[typed(r#""number""#)]));
        let block = [
            attribute(2, "sizes", &[typed(r#"["map","number"]"#)]),
            attribute(2, "any", &[typed(r#""dynamic""#)]),
            attribute(2, "users", &[encode(10, &[secret, vec![3 << 3, 2]].concat())]),
            attribute(3, "rule", &[rule, vec![3 << 3, 3]]),
        ];
        let packed = map(vec![
            ("sizes", map(vec![("big", "123456789012345678901234567890".into()), ("half", 0.5.into())])),
            ("any", Packed::Array(vec![br#"["tuple",["bool"]]"#[..].into(), Packed::Array(vec![true.into()])])),
            ("users", Packed::Array(vec![map(vec![("key", "k".into())])])),
            ("rule", Packed::Array(vec![map(vec![("port", Packed::Ext(0, vec![0]))])])),
        ]);
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &packed).unwrap();
        let own = Type::of_block(&block.concat(), 6, 0).unwrap();
        let (spelled, shape) = own.decode(&encode(1, &bytes)).unwrap();
        let expected = r#"{"any": {"value": [true], "type": ["tuple", ["bool"]]}, "rule": [{"port": null}],
            "sizes": {"big": 123456789012345678901234567890, "half": 0.5}, "users": [{"key": "k"}]}"#;
        assert_eq!(spelled, serde_json::from_str::<Value>(expected).unwrap());
        assert_eq!(json!(shape), json!({"maps": [["sizes"]], "sets": [["rule"]], "sensitive": [["users", 0, "key"]]}));
        for length in 1..bytes.len() {
            assert!(own.decode(&encode(1, &bytes[..length])).is_none());
        }
    }
}
