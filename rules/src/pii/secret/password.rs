//! The password in `scheme://user:password@host`.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::placeholder::is_placeholder_password;

pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b':', text.as_bytes()).filter_map(|colon| {
        let rest = text[colon..].strip_prefix("://")?;
        let end = rest.bytes().position(|c| c <= b' ' || b"/\"`<>|\\".contains(&c));
        let (login, host) = rest[..end.unwrap_or(rest.len())].rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;

        // People leave `?` and `#` unescaped in passwords, but after a port they end the host.
        let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_host = user.contains(['?', '#', ',', '['])
            || (after_digits.len() < password.len() && after_digits.starts_with(['?', '#', ',']));
        let start = colon + "://".len() + user.len() + 1;
        let meant = percent_decode_str(password).decode_utf8_lossy();
        let is_password = meant.len() >= SHORTEST && !is_placeholder_password(&meant);
        (!is_host && !host.is_empty() && is_password).then_some(start..start + password.len())
    })
}

const SHORTEST: usize = 5;
