//! The logins in addresses: `scheme://user:password@host`, and its like in database drivers.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::placeholder::{is_placeholder_key, is_placeholder_password};

pub(super) fn in_addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|at| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let host = &after.as_bytes()[..after.len().min(LONGEST_HOST)];
        let host =
            host.split(|c| ends_word(c) || b"/@".contains(c)).next().filter(|it| !it.is_empty())?;
        // A password may have an `@` of its own.
        if after.as_bytes().get(host.len()) == Some(&b'@') {
            return None;
        }
        let word = before.bytes().rev().take(LONGEST_LOGIN).take_while(|c| !ends_word(c)).count();
        let login = &before[before.ceil_char_boundary(at - word)..];
        let secret = secret_of(login, host)?;
        let meant = percent_decode_str(secret).decode_utf8_lossy();
        (meant.len() >= SHORTEST && !is_placeholder_password(&meant))
            .then_some(at - secret.len()..at)
    })
}

/// The secret end of `login`, which is all that leads up to the `@`.
fn secret_of<'a>(login: &'a str, host: &[u8]) -> Option<&'a str> {
    if let Some((_, login)) = login.split_once("jdbc:oracle:") {
        return Some(login.split_once('/')?.1);
    }
    let login = match login.rsplit_once("://") {
        Some((_, login)) => login,
        // Go's driver for MySQL
        None if host.starts_with(b"tcp(") => login,
        None => return None,
    };
    if login.contains('/') {
        return None;
    }
    let Some((user, password)) = login.split_once(':') else {
        // A token may stand for the user. Sentry's is public.
        let is_public = memchr::memmem::find(host, b"sentry").is_some();
        return (login.len() >= 20 && !is_public && !is_placeholder_key(login)).then_some(login);
    };
    // People leave `?` and `#` unescaped in passwords, but after a port they end the host.
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_host = user.contains(['?', '#', ',', '['])
        || (after_digits.len() < password.len() && after_digits.starts_with(['?', '#', ',']));
    (!is_host).then_some(password)
}

fn ends_word(c: &u8) -> bool {
    *c <= b' ' || b"\"`<>|\\".contains(c)
}

const SHORTEST: usize = 5;
const LONGEST_LOGIN: usize = 1024;
const LONGEST_HOST: usize = 256;
