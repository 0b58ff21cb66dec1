//! Reads a keypair's subject, type and alternate names into one spelling each.

use std::collections::BTreeSet;
use std::net::IpAddr;

use rcgen::{DnType, DnValue, ExtendedKeyUsagePurpose as Extended, KeyUsagePurpose as Key, SanType};

type Result<T> = std::result::Result<T, String>;

const SUBJECT_KEYS: [(&str, u64); 7] = [("cn", 3), ("serial", 5), ("c", 6), ("l", 7), ("st", 8), ("o", 10), ("ou", 11)];
const CLIENT: &str = "ExtKeyUsageClientAuth,KeyUsageDigitalSignature";
const SERVER: &str = "ExtKeyUsageServerAuth,KeyUsageDigitalSignature,KeyUsageKeyEncipherment";

pub(crate) fn subject(text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for part in text.split(',') {
        let (key, value) = part.split_once('=').ok_or("must be `key=value` pairs, such as `cn=api,o=team`")?;
        let (key, value) = (key.trim().to_lowercase(), value.trim());
        let named = SUBJECT_KEYS.iter().find(|(_, arc)| key == format!("2.5.4.{arc}"));
        let key = named.map_or(key, |(name, _)| (*name).to_owned());
        attribute(&key, value)?;
        if pairs.iter().any(|(earlier, _)| *earlier == key) {
            return Err(format!("has `{key}` twice; keep one"));
        }
        pairs.push((key, value.to_owned()));
    }
    Ok(pairs)
}

pub(crate) fn attribute(key: &str, value: &str) -> Result<(DnType, DnValue)> {
    let named = SUBJECT_KEYS.iter().find(|(name, _)| *name == key).map(|(_, arc)| vec![2, 5, 4, *arc]);
    let dotted = || key.split('.').map(|arc| arc.parse::<u32>().ok().map(u64::from)).collect::<Option<Vec<_>>>();
    let oid = named.or_else(dotted).filter(|oid| matches!(oid[..], [0 | 1, 0..40, ..] | [2, _, ..]));
    let oid =
        oid.ok_or_else(|| format!("has the unknown key `{key}`; use cn, c, st, l, o, ou, serial or a dotted OID"))?;
    let printable = || value.try_into().map_err(|_| format!("takes only plain letters and digits in `{key}`"));
    let value = match key {
        _ if value.is_empty() => return Err(format!("has no value for `{key}`")),
        "c" | "serial" => DnValue::PrintableString(printable()?),
        _ => DnValue::Utf8String(value.to_owned()),
    };
    Ok((DnType::from_oid(&oid), value))
}

/// Sorted, with the defaults filled in.
pub(crate) fn usages(text: &str) -> Result<Vec<String>> {
    let list = match text.trim() {
        "client" => CLIENT,
        "server" => SERVER,
        list => list,
    };
    let mut usages = BTreeSet::from_iter(list.split(',').map(str::trim));
    if let Some(other) = usages.iter().find(|name| key_usage(name).is_none() && extended_usage(name).is_none()) {
        return Err(format!(
            "cannot have `{other}`; use `client`, `server`, or a list of KeyUsage… and ExtKeyUsage… names"
        ));
    }
    for prefix in ["KeyUsage", "ExtKeyUsage"] {
        if !usages.iter().any(|name| name.starts_with(prefix)) {
            usages.extend(SERVER.split(',').filter(|name| name.starts_with(prefix)));
        }
    }
    Ok(usages.into_iter().map(str::to_owned).collect())
}

pub(crate) fn key_usage(name: &str) -> Option<Key> {
    Some(match name.strip_prefix("KeyUsage")? {
        "DigitalSignature" => Key::DigitalSignature,
        "ContentCommitment" => Key::ContentCommitment,
        "KeyEncipherment" => Key::KeyEncipherment,
        "DataEncipherment" => Key::DataEncipherment,
        "KeyAgreement" => Key::KeyAgreement,
        "CertSign" => Key::KeyCertSign,
        "CRLSign" => Key::CrlSign,
        "EncipherOnly" => Key::EncipherOnly,
        "DecipherOnly" => Key::DecipherOnly,
        _ => return None,
    })
}

pub(crate) fn extended_usage(name: &str) -> Option<Extended> {
    let pkix = |purpose| Extended::Other(vec![1, 3, 6, 1, 5, 5, 7, 3, purpose]);
    Some(match name.strip_prefix("ExtKeyUsage")? {
        "Any" => Extended::Any,
        "ServerAuth" => Extended::ServerAuth,
        "ClientAuth" => Extended::ClientAuth,
        "CodeSigning" => Extended::CodeSigning,
        "EmailProtection" => Extended::EmailProtection,
        "IPSECEndSystem" => pkix(5),
        "IPSECTunnel" => pkix(6),
        "IPSECUser" => pkix(7),
        "TimeStamping" => Extended::TimeStamping,
        "OCSPSigning" => Extended::OcspSigning,
        "MicrosoftServerGatedCrypto" => Extended::Other(vec![1, 3, 6, 1, 4, 1, 311, 10, 3, 3]),
        "NetscapeServerGatedCrypto" => Extended::Other(vec![2, 16, 840, 1, 113_730, 4, 1]),
        _ => return None,
    })
}

/// Trimmed and sorted, with no blanks, and each address in its shortest form.
pub(crate) fn alternate_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let spell = |name: &str| match name.parse::<IpAddr>() {
        Ok(address) => address.to_string(),
        Err(_) if name.contains('@') => name.to_owned(),
        Err(_) => name.trim_end_matches('.').to_ascii_lowercase(),
    };
    let names = names.into_iter().map(|name| spell(name.trim())).filter(|name| !name.is_empty());
    Vec::from_iter(BTreeSet::from_iter(names))
}

pub(crate) fn alternate_name(name: &str) -> Result<SanType> {
    let ascii = || {
        let is_word = name.chars().all(|c| c.is_ascii_graphic() && c != ',');
        let why = || format!("cannot have {name:?}; give each name as an item of its own, in ASCII or Punycode");
        name.try_into().ok().filter(|_| is_word).ok_or_else(why)
    };
    Ok(match name.parse() {
        Ok(address) => SanType::IpAddress(address),
        Err(_) if name.contains('@') => SanType::Rfc822Name(ascii()?),
        Err(_) => SanType::DnsName(ascii()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_profiles_have_one_spelling() {
        assert_eq!(subject(" CN = a=b , 2.5.4.10=x"), Ok(vec![("cn".into(), "a=b".into()), ("o".into(), "x".into())]));
        assert_eq!(usages("server"), usages("ExtKeyUsageServerAuth"));
        assert_eq!(usages("client"), usages("KeyUsageDigitalSignature, ExtKeyUsageClientAuth"));
        assert_eq!(alternate_names([" API.x ", "", "0:0::1", "10.0.0.1", "api.x."]), ["10.0.0.1", "::1", "api.x"]);
    }

    #[test]
    fn what_no_certificate_could_say_is_refused() {
        for text in ["", "api", "x=1", "cn=", "cn=a,CN=b", "c=ü", "7.1=a", "1=a"] {
            assert!(subject(text).is_err(), "{text}");
        }
        for text in ["", "CA", "client,server", "KeyUsageNone"] {
            assert!(usages(text).is_err(), "{text}");
        }
        assert!(alternate_name("a b").is_err() && alternate_name("bücher.example").is_err());
    }
}
