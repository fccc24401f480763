//! Finds values that are secrets by their name.
//!
//! The name, the join and the value are each evidence. The less one of them says, the more the
//! others must: a plain word is a password after `DB_PASSWORD=`, but not after "the password is".

use std::ops::Range;

use super::join::{self, Join};
use super::name::{Holds, Name};
use super::random::is_mixed_case;
use super::value::Value;
use super::vocabulary::{Meaning, find_word};
use super::{command, password};
use crate::pii::decoded::Decoded;

pub(super) fn find(text: &str, found: &mut impl FnMut(Range<usize>, Sort)) {
    let mut next = 0;
    while let Some((word, meaning)) = find_word(text, next) {
        next = word.start + 1;
        let mut found = |range: Range<usize>, sort| {
            next = range.end;
            found(range, sort);
        };
        if let Meaning::Program(options) = meaning {
            let password = command::password(text, word.end, options);
            password.into_iter().for_each(|range| found(range, Sort::MadeUp));
        } else if let Some(name) = Name::around(text, word.clone(), meaning)
            && let Some((join, start)) = join::after(text, &name)
        {
            if text[word].eq_ignore_ascii_case("cookie") && join == Join::Assigned {
                cookies(text, start).for_each(|range| found(range, Sort::Login));
            } else if let Some((range, sort)) = secret_at(text, start, &name, join) {
                found(range, sort);
            }
        }
    }
}

/// By how little business it has in a tool call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    /// A password that a person chose, perhaps for a test.
    MadeUp,
    /// A random value, as a request has it to log in to its own service.
    Login,
    /// A random value in a variable of the environment, or one that is called a secret.
    Private,
}

/// Where each named value starts, in order.
pub(crate) fn named_values(text: &str) -> Vec<(usize, Sort)> {
    let (decoded, mut values) = (Decoded::of(text), Vec::new());
    find(text, &mut |range, sort| values.push((range.start, sort)));
    find(decoded.text(), &mut |range, sort| values.push((decoded.source(range).start, sort)));
    values.sort_unstable();
    values
}

/// The random values in a `Cookie` header.
fn cookies(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let near = &text[start..text.floor_char_boundary(start + LONGEST_HEADER)];
    let mut at = start;
    let pairs = near.split(';').map_while(move |pair| {
        let (name, _) =
            pair.split_once('=').filter(|(name, _)| !name.trim().contains([' ', '\n']))?;
        let value = Value::at(&text[..at + pair.len()], at + name.len() + 1, &[]);
        at += pair.len() + 1;
        Some(value)
    });
    let is_secret = |it: &Value<'_>| it.text.len() >= 16 && it.is_random() && !it.is_reference();
    pairs.filter(is_secret).map(|value| value.range)
}

fn secret_at(
    text: &str,
    start: usize,
    name: &Name<'_>,
    join: Join,
) -> Option<(Range<usize>, Sort)> {
    let stops: &[char] = match name.lead {
        Some('?' | '&') => &['&', '#', '<', '>'],
        _ if join == Join::Tight && name.is_variable() => &[],
        _ if name.holds == Holds::Password => &[',', '<'],
        _ => &[',', ';', '<'],
    };
    // Only its start is judged, which keeps the search linear.
    let value = Value::at(&text[..text.floor_char_boundary(start + JUDGED)], start, stops);
    let is_secret = value.text.len() >= SHORTEST_PASSWORD
        && match name.holds {
            Holds::Password | Holds::MaybePassword => is_password(name, join, &value),
            _ => is_key(name, join, &value),
        };
    (is_secret && !value.is_reference()).then(|| {
        let is_kept_private = name.is_variable() || name.whole.to_lowercase().contains("secret");
        let range = Value::at(text, start, stops).range;
        let range = if range.is_empty() { value.range.clone() } else { range };
        let sort = if is_kept_private { Sort::Private } else { Sort::Login };
        (range, if value.is_random() && value.text.len() >= 16 { sort } else { Sort::MadeUp })
    })
}

fn is_key(name: &Name<'_>, join: Join, value: &Value<'_>) -> bool {
    let (text, is_set) = (value.text, join >= Join::Assigned);
    if name.whole.eq_ignore_ascii_case("basic")
        && let Some(is_secret) = password::is_in_base64_login(text)
    {
        return is_secret;
    }
    let shortest = match name.holds {
        // Short values in one case are what people type into docs.
        Holds::Key if is_set && is_mixed_case(text) => 12,
        Holds::Key => 16,
        Holds::MaybeKey if is_set || name.is_variable() || name.is_option() => 16,
        Holds::MaybeKey if !name.whole.is_ascii() || name.whole.eq_ignore_ascii_case("token") => 20,
        Holds::RarelyKey if join > Join::Adjacent && is_mixed_case(text) && is_word_like(text) => {
            20
        }
        _ => return false,
    };
    let is_made_up = name.holds == Holds::Key
        && (join == Join::Tight && name.is_variable()
            || join >= Join::Said && value.is_quoted && value.has_sign())
        && value.has_digit_or_sign()
        && text.len() >= 10
        && !value.is_slug()
        && !text.contains(' ');
    is_made_up || text.len() >= shortest && value.is_random() && !is_coin(name, text)
}

fn is_password(name: &Name<'_>, join: Join, value: &Value<'_>) -> bool {
    let (text, is_plain_name) = (value.text, name.holds == Holds::Password);
    // In settings, unlike in code and in sentences, whatever follows the name is its value.
    let is_setting = match join {
        Join::Tight => {
            name.is_variable() || name.is_option() || name.is_in_query() || name.lead == Some(';')
        }
        _ => false,
    };
    if text.contains(' ') {
        return is_setting && text.starts_with(char::is_lowercase);
    }
    // A test vector, such as `b"\x9b\xbe"`.
    if text.starts_with("\\x") && !name.is_variable() {
        return false;
    }
    let is_argument = !value.is_quoted
        && join >= Join::Assigned
        && value.after.starts_with([',', ';', ')'])
        && text.bytes().all(|c| c.is_ascii_alphanumeric() || matches!(c, b'_' | b'$'))
        && (join == Join::Assigned || text.contains('_'))
        && (value.after.starts_with(';') || !name.whole.starts_with(char::is_uppercase));
    if value.is_random() && text.len() >= 12 {
        return is_plain_name || join > Join::Adjacent || name.whole.len() > "secret".len();
    }
    let is_identifier = is_mixed_case(name.whole) && !name.is_option();
    if is_setting || is_argument || join == Join::Adjacent && is_identifier {
        return is_setting;
    }
    if value.has_digit_or_sign() {
        return if is_plain_name {
            !(value.is_slug() && (join < Join::Assigned || text.contains('_') && !value.is_quoted))
        } else {
            !value.is_slug() && (join >= Join::Assigned || join == Join::Said && value.has_sign())
        };
    }
    let is_number = text.bytes().all(|c| c.is_ascii_digit());
    let is_phrase = !text.contains(|c: char| c.is_ascii_digit())
        && text.split('-').count() >= if join == Join::Said { 4 } else { 3 };
    let is_small_word = text.len() >= 8 && text.chars().all(|c| c.is_lowercase() || c == '-');
    is_plain_name
        && match join {
            Join::Adjacent => {
                is_small_word && value.is_quoted && (name.is_variable() || name.is_option())
            }
            Join::Said => is_number || is_phrase,
            Join::Assigned => {
                is_number
                    || is_phrase
                    || is_small_word && (value.is_quoted || name.is_variable() && value.ends_line())
            }
            Join::Tight => {
                is_number || is_phrase || is_small_word && (value.is_quoted || value.ends_line())
            }
        }
}

/// Whether it is the public address of a token on Ethereum or Solana.
fn is_coin(name: &Name<'_>, value: &str) -> bool {
    let is_base58 = |c: u8| c.is_ascii_alphanumeric() && !b"0OIl".contains(&c);
    value.len() == 42 && value.starts_with("0x")
        || matches!(value.len(), 43 | 44)
            && name.holds != Holds::Key
            && value.bytes().all(is_base58)
}

fn is_word_like(value: &str) -> bool {
    value.len() <= 64 && value.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
}

const LONGEST_HEADER: usize = 512;
const JUDGED: usize = 160;
const SHORTEST_PASSWORD: usize = 6;
