//! Query strings and URL-encoded forms.

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};

use super::Params;
use crate::unreadable::Result;

pub(super) fn parse(params: &mut Params, form: &[u8]) -> Result<()> {
    let mut start = 0;
    for pair in form.split(|&byte| byte == b'&') {
        let end = start + pair.len();
        if let Some(equals) = memchr(b'=', pair) {
            let (key, value) = (&pair[..equals], &pair[equals + 1..]);
            params.push_field(&decode(key), &decode(value), start, end - value.len()..end)?;
        } else if !pair.is_empty() {
            params.push_field(&decode(pair), b"", start, end..end)?;
        }
        start = end + 1;
    }
    Ok(())
}

/// Gives bytes, so that bad UTF-8 is noticed and not silently replaced.
pub(crate) fn decode(encoded: &[u8]) -> Cow<'_, [u8]> {
    if memchr2(b'+', b'%', encoded).is_none() {
        return encoded.into();
    }
    let mut decoded = Vec::with_capacity(encoded.len());
    for word in encoded.split(|&byte| byte == b'+') {
        decoded.extend(percent_decode(word));
        decoded.push(b' ');
    }
    decoded.pop();
    decoded.into()
}

/// A form of those `fields` that have a value.
pub(super) fn encode_form(fields: &[(&str, Option<&str>)]) -> String {
    let pair = |&(key, value): &(_, Option<_>)| Some([encode(key), encode(value?)].join("="));
    fields.iter().filter_map(pair).collect::<Vec<_>>().join("&")
}

pub(crate) fn encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, ESCAPED).to_string()
}
