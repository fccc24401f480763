//! Logins: `scheme://user:password@host`, its like in database drivers, and HTTP's `Basic`.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::placeholder::{is_placeholder_key, is_placeholder_password};

pub(super) fn in_addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|at| {
        let (before, after) = (&text[..at], &text.as_bytes()[at + 1..]);
        let host =
            after.split(|c| ends_part(c) || *c == b'@').next().filter(|it| !it.is_empty())?;
        // A password may have an `@` of its own.
        if after.get(host.len()) == Some(&b'@') {
            return None;
        }
        let len = before.bytes().rev().take_while(|c| !ends_part(c)).count();
        let (head, login) = before.split_at(at - len);
        // Go's driver for MySQL has no scheme.
        let secret = if head.ends_with("://") || host.starts_with(b"tcp(") {
            secret_of(login, host)
        } else {
            let user = head.strip_suffix('/')?.rsplit(['/', ' ', '\n']).next()?;
            Some(login).filter(|it| user.contains("jdbc:oracle:") && is_password(it))
        };
        Some(at - secret?.len()..at)
    })
}

/// Whether the value of HTTP's `Basic` holds a secret. `None` if it is no `user:password`.
pub(super) fn is_in_base64_login(value: &str) -> Option<bool> {
    let login = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
    let (user, password) = login.split_once(':')?;
    Some(is_token(user) || is_password(password))
}

/// The secret end of a URL's `user:password` or `token`.
fn secret_of<'a>(login: &'a str, host: &[u8]) -> Option<&'a str> {
    let Some((user, password)) = login.split_once(':') else {
        let is_public = memchr::memmem::find(host, b"sentry").is_some();
        return (!is_public && is_token(login)).then_some(login);
    };
    // People leave `?` and `#` unescaped in passwords, but after a port they end the host.
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_host = user.contains(['?', '#', ',', '['])
        || (after_digits.len() < password.len() && after_digits.starts_with(['?', '#', ',']));
    (!is_host && is_password(password)).then_some(password)
}

/// A token may stand for the user.
fn is_token(user: &str) -> bool {
    user.len() >= SHORTEST_TOKEN && !is_placeholder_key(user)
}

fn is_password(password: &str) -> bool {
    let meant = percent_decode_str(password).decode_utf8_lossy();
    meant.chars().count() >= SHORTEST && !is_placeholder_password(&meant)
}

fn ends_part(c: &u8) -> bool {
    *c <= b' ' || b"\"`<>|\\/".contains(c)
}

const SHORTEST: usize = 5;
const SHORTEST_TOKEN: usize = 20;
