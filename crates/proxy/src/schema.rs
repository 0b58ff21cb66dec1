//! A provider's answers to the schema calls, kept as the bytes that it sent.

use std::collections::HashSet;
use std::path::Path;

use crate::provider::Provider;
use crate::{ProxyError, Result, grpc, protobuf};

const FORMAT: &[u8] = b"furrow provider schema 1\n";

// Field numbers, which protocols 5 and 6 share.
/// Maps from a type's name: resources, data sources, ephemeral resources, list resources and actions.
const TYPES: &[u64] = &[2, 3, 8, 9, 11];
const DIAGNOSTICS: u64 = 4;
const CAPABILITIES: u64 = 6;
const SCHEMA_CALL_IS_OPTIONAL: u64 = 2;
const IDENTITY_TYPES: &[u64] = &[1];
const IDENTITY_DIAGNOSTICS: u64 = 2;
const MAP_KEY: u64 = 1;
const SEVERITY: u64 = 1;
const SUMMARY: u64 = 2;
const ERROR: &[u8] = &[1];

#[derive(Debug, PartialEq)]
pub struct Schema {
    pub(crate) protocol: u8,
    pub(crate) types: Vec<u8>,
    /// Older providers lack this call.
    pub(crate) identities: Option<Vec<u8>>,
}

/// The path of the call that returns `Schema::types`.
pub(crate) fn types_call(protocol: u8) -> &'static str {
    if protocol == 5 { "/tfplugin5.Provider/GetSchema" } else { "/tfplugin6.Provider/GetProviderSchema" }
}

impl Schema {
    /// Of a provider that has no identities.
    pub fn of_types(protocol: u8, types: Vec<u8>) -> Self {
        Self { protocol, types, identities: None }
    }

    pub(crate) async fn ask(provider: &Provider) -> Result<Self> {
        let protocol = provider.protocol;
        let types = grpc::call(&provider.calls, types_call(protocol)).await?;
        let types = types.ok_or_else(|| ProxyError::NoSchema("it lacks that call".into()))?;
        let identities =
            grpc::call(&provider.calls, &format!("/tfplugin{protocol}.Provider/GetResourceIdentitySchemas")).await?;
        // An error may pass, so it must not be stored.
        refuse_errors(&types, DIAGNOSTICS)?;
        refuse_errors(identities.as_deref().unwrap_or_default(), IDENTITY_DIAGNOSTICS)?;
        Ok(Self { protocol, types, identities })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs_err::read(path)?;
        let fields = protobuf::fields(bytes.strip_prefix(FORMAT).ok_or(ProxyError::Damaged)?)?;
        // The protocol comes last, so a file that was cut short is never taken for a whole one.
        let (types, identities, protocol) = match &fields[..] {
            [types, protocol] => (types, None, protocol),
            [types, identities, protocol] => (types, Some(identities.value.to_vec()), protocol),
            _ => return Err(ProxyError::Damaged),
        };
        match (protocol.number, protocol.value) {
            (3, &[protocol @ (5 | 6)]) => Ok(Self { protocol, types: types.value.to_vec(), identities }),
            _ => Err(ProxyError::Damaged),
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let identities = self.identities.as_ref().map(|identities| protobuf::encode(2, identities)).unwrap_or_default();
        let parts = [FORMAT, &protobuf::encode(1, &self.types), &identities, &protobuf::encode(3, &[self.protocol])];
        Ok(fs_err::write(path, parts.concat())?)
    }

    /// Keeps the types whose names occur as words in any of `texts`, and all that is not a type, such as functions.
    pub fn cut_to(&self, texts: &[Vec<u8>]) -> Result<Self> {
        let mut unused = HashSet::new();
        for field in protobuf::fields(&self.types)?.iter().filter(|field| TYPES.contains(&field.number)) {
            unused.insert(protobuf::value(field.value, MAP_KEY)?);
        }
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        // A name that is not one word could never be found.
        unused.retain(|name| name.iter().all(is_in_word));
        for word in texts.iter().flat_map(|text| text.split(|byte| !is_in_word(byte))).filter(|word| !word.is_empty()) {
            unused.remove(word);
        }
        let cut = |message: &[u8], maps: &[u64]| {
            let mut kept = Vec::new();
            for field in protobuf::fields(message)? {
                if !maps.contains(&field.number) || !unused.contains(protobuf::value(field.value, MAP_KEY)?) {
                    kept.extend(field.whole);
                }
            }
            Result::Ok(kept)
        };
        Ok(Self {
            protocol: self.protocol,
            types: cut(&self.types, TYPES)?,
            identities: self.identities.as_ref().map(|identities| cut(identities, IDENTITY_TYPES)).transpose()?,
        })
    }

    /// Some providers set themselves up in the schema call, and fail if it does not come first.
    pub(crate) fn must_be_asked_for(&self) -> Result<bool> {
        Ok(protobuf::value(protobuf::value(&self.types, CAPABILITIES)?, SCHEMA_CALL_IS_OPTIONAL)? != [1])
    }
}

fn refuse_errors(message: &[u8], number: u64) -> Result<()> {
    for diagnostic in protobuf::repeated(message, number)? {
        if protobuf::value(diagnostic, SEVERITY)? == ERROR {
            let summary = String::from_utf8_lossy(protobuf::value(diagnostic, SUMMARY)?);
            return Err(ProxyError::NoSchema(summary.into()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protobuf::encode;

    fn entry(map: u8, name: &str) -> Vec<u8> {
        encode(map, &[encode(1, name.as_bytes()), encode(2, &[7; 300])].concat())
    }

    fn schema(names: &[&str]) -> Schema {
        let typed = [2, 3, 8, 9, 11].iter().flat_map(|map| names.iter().flat_map(|name| entry(*map, name)));
        // The provider's block, a function, and a number in a field of some later protocol.
        let rest = [encode(1, b"block"), entry(7, "x_unused"), vec![15 << 3, 0x80, 1]].concat();
        let identities = names.iter().flat_map(|name| entry(1, name)).collect();
        Schema { protocol: 6, types: typed.chain(rest).collect(), identities: Some(identities) }
    }

    #[test]
    fn a_cut_schema_lacks_only_the_types_that_no_text_names() {
        let texts = [b"resource \"x_vpc_peer\" \"a\" {}".to_vec(), b"id = x_subnet.a.id".to_vec()];
        let whole = schema(&["x_vpc", "x_vpc_peer", "x_subnet", "x_unused", "x_caf\u{e9}"]);
        assert_eq!(whole.cut_to(&texts).unwrap(), schema(&["x_vpc_peer", "x_subnet", "x_caf\u{e9}"]));
    }

    #[test]
    fn a_stored_schema_is_read_whole_or_not_at_all() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for schema in [schema(&[]), Schema { identities: None, ..schema(&[]) }] {
            schema.write(file.path()).unwrap();
            assert_eq!(Schema::read(file.path()).unwrap(), schema);
            for length in (0..file.as_file().metadata().unwrap().len()).rev() {
                file.as_file().set_len(length).unwrap();
                assert!(Schema::read(file.path()).is_err(), "{length}");
            }
        }
    }

    #[test]
    fn only_a_provider_that_says_so_is_spared_the_schema_call() {
        let with = |types| Schema::of_types(5, types).must_be_asked_for().unwrap();
        assert_eq!([vec![], encode(6, &[8, 1]), encode(6, &[8, 1, 16, 1])].map(with), [true, true, false]);
    }

    #[test]
    fn an_error_in_a_schema_is_refused_and_a_warning_is_not() {
        let diagnostic = |severity| encode(4, &[vec![8, severity], encode(2, b"broken")].concat());
        assert!(refuse_errors(&diagnostic(1), DIAGNOSTICS).unwrap_err().to_string().contains("broken"));
        assert!(refuse_errors(&diagnostic(2), DIAGNOSTICS).is_ok());
    }
}
