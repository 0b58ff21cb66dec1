//! Reads `ApplyResourceChange`, whose fields have the same numbers in protocols 5 and 6.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Map;

use crate::Schema;
use crate::change::{Answer, Intent, Object};
use crate::protobuf::{encode, number, repeated, text, value};
use crate::value::Type;

const ERROR: u8 = 1;

/// For the objects of one type of resource.
pub struct Codec {
    name: String,
    own: (u64, Type),
    identity: Option<(u64, Type)>,
}

impl Codec {
    pub fn type_in(request: &[u8]) -> Option<String> {
        text(request, 1)
    }

    pub fn new(schema: &Schema, name: &str) -> Option<Self> {
        let entry = |message, map| {
            let entry =
                repeated(message, map).ok()?.into_iter().find(|entry| value(entry, 1).ok() == Some(name.as_bytes()));
            value(entry?, 2).ok()
        };
        let own = entry(&schema.types, 2)?;
        let identity = schema.identities.as_ref().and_then(|identities| entry(identities, 1)).and_then(|identity| {
            Some((number(identity, 1).ok()?, Type::Object(Type::of_attributes(identity, 2, 5, 0)?)))
        });
        let own = (number(own, 1).ok()?, Type::of_block(value(own, 2).ok()?, schema.protocol, 0)?);
        Some(Self { name: name.to_owned(), own, identity })
    }

    /// A value that cannot be read is given as one of which nothing is known.
    pub fn intent(&self, request: &[u8]) -> Intent {
        let decode = |field| self.own.1.decode(value(request, field).ok()?).map(|(decoded, _)| decoded);
        let [prior, planned] = [2, 3].map(|field| decode(field).unwrap_or(Map::new().into()));
        Intent { r#type: self.name.clone(), prior, planned }
    }

    pub fn answer(&self, response: &[u8]) -> Option<Answer> {
        let has_error = repeated(response, 3).ok()?.iter().any(|each| number(each, 1).ok() == Some(ERROR.into()));
        let (attributes, shape) = self.own.1.decode(value(response, 1).ok()?)?;
        if attributes.is_null() {
            return Some(Answer { object: None, has_error });
        }
        let mut entry =
            Map::from_iter([("schema_version".into(), self.own.0.into()), ("attributes".into(), attributes)]);
        if let private @ [_, ..] = value(response, 2).ok()? {
            entry.insert("private".into(), BASE64_STANDARD.encode(private).into());
        }
        if let Some((version, own)) = &self.identity
            && let Some((identity, _)) = own.decode(value(value(response, 5).ok()?, 1).ok()?)
            && !identity.is_null()
        {
            entry.extend([("identity".into(), identity), ("identity_schema_version".into(), (*version).into())]);
        }
        Some(Answer { object: Some(Object { entry, shape }), has_error })
    }
}

/// A response that changes nothing, and reports an error.
pub(crate) fn refusal(summary: &str) -> Vec<u8> {
    encode(3, &[vec![1 << 3, ERROR], encode(2, summary.as_bytes())].concat())
}
