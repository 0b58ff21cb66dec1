//! Splits a Protocol Buffers message into fields. Fields that furrow has never heard of pass through unchanged.

use crate::{ProxyError, Result};

pub(crate) struct Field<'a> {
    pub number: u64,
    /// Without its tag and length.
    pub value: &'a [u8],
    /// As it was in the message.
    pub whole: &'a [u8],
}

pub(crate) fn fields(mut message: &[u8]) -> Result<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let field = first_field(message).ok_or(ProxyError::Damaged)?;
        message = &message[field.whole.len()..];
        fields.push(field);
    }
    Ok(fields)
}

/// The value of a field that is not repeated. An absent one is empty.
pub(crate) fn value(message: &[u8], number: u64) -> Result<&[u8]> {
    Ok(fields(message)?.iter().rfind(|field| field.number == number).map_or(&[], |field| field.value))
}

pub(crate) fn repeated(message: &[u8], number: u64) -> Result<Vec<&[u8]>> {
    Ok(fields(message)?.iter().filter(|field| field.number == number).map(|field| field.value).collect())
}

pub(crate) fn text(message: &[u8], number: u64) -> Option<String> {
    String::from_utf8(value(message, number).ok()?.to_vec()).ok()
}

/// A whole number, a flag or an enumeration. An absent one is zero.
pub(crate) fn number(message: &[u8], number: u64) -> Result<u64> {
    Ok(varint(value(message, number)?).map_or(0, |(found, _)| found))
}

fn first_field(message: &[u8]) -> Option<Field<'_>> {
    let (tag, after_tag) = varint(message)?;
    let (length, rest) = match tag & 7 {
        0 => (after_tag.len() - varint(after_tag)?.1.len(), after_tag),
        1 => (8, after_tag),
        2 => varint(after_tag).and_then(|(length, rest)| Some((usize::try_from(length).ok()?, rest)))?,
        5 => (4, after_tag),
        _ => return None,
    };
    let value = rest.get(..length)?;
    Some(Field { number: tag >> 3, value, whole: &message[..message.len() - rest.len() + length] })
}

fn varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let number = bytes[..=last].iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
    Some((number, &bytes[last + 1..]))
}

/// A field of the kind that has a length.
pub(crate) fn encode(number: u8, value: &[u8]) -> Vec<u8> {
    let mut field = Vec::with_capacity(value.len() + 12);
    for mut number in [usize::from(number) << 3 | 2, value.len()] {
        while number >= 0x80 {
            field.push(number as u8 | 0x80);
            number >>= 7;
        }
        field.push(number as u8);
    }
    field.extend(value);
    field
}
