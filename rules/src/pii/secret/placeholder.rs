//! What documentation, templates and redaction put where a secret would be.

use percent_encoding::percent_decode_str;

use super::random::{is_counting, is_random};
use super::vocabulary::VOCABULARY;

/// Whether it is crossed out, is cut short, counts up or calls itself an example.
pub(super) fn is_example(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let says_so = |part: &str| {
        ["your", "Your", "YOUR"].iter().any(|your| part.starts_with(your))
            || ["mock", "fake"].iter().any(|word| part.eq_ignore_ascii_case(word))
    };
    VOCABULARY.examples.iter().any(|mark| lower.contains(mark))
        || is_counting(value)
        || value.split(['-', '_', '/', '.']).any(says_so)
}

pub(super) fn is_placeholder_key(body: &str) -> bool {
    !is_random(body) || is_example(body)
}

pub(super) fn is_placeholder_password(password: &str) -> bool {
    password.chars().all(|c| "xX0*.-_#".contains(c))
        || password.as_bytes().windows(2).all(|pair| pair[0] == pair[1])
        || is_slot(password)
        || is_example(password)
        || is_stand_in(&percent_decode_str(password).decode_utf8_lossy())
        || password
            .split_once(['-', '_', ' '])
            .is_some_and(|(it, _)| VOCABULARY.instructions.has(it))
}

/// Whether a shell, a template or the reader is to fill it in.
fn is_slot(value: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_:.".contains(&c))
            && (name.contains('_') || !name.contains(|c: char| c.is_ascii_digit()))
    };
    let is_constant = value.contains('_') && !value.contains(char::is_lowercase);
    let head = value.split('/').next().unwrap_or_default();
    head.strip_prefix(['$', '@', ':', '!', '*', '&']).is_some_and(is_name)
        || value.strip_prefix('%').is_some_and(|it| it.len() == 1 || it.ends_with('%'))
        || value.strip_prefix('(').is_some_and(is_name)
        || value.starts_with(['{', '[', '<', '‹'])
        || ["&lt;", "${", "$(", "#{", "{{", "%(", "%7B", "%3C"]
            .iter()
            .any(|start| value.contains(start))
        || value.split_once('{').is_some_and(|(_, it)| it.split('}').next().is_some_and(is_name))
            && value.ends_with('}')
        || is_constant && is_name(value) && !is_random(value)
}

/// Whether it is like `my-secret` or `password123`. `Password123` and `secret!` may be real.
fn is_stand_in(value: &str) -> bool {
    const SEPARATORS: [char; 9] = ['-', '_', '.', '/', ':', '=', '|', '*', ' '];
    const NUMBERS: &[&str] = &["2", "3", "5", "8", "16", "32", "64", "128", "256", "456", "512"];
    if !value.chars().all(|c| c.is_alphanumeric() || SEPARATORS.contains(&c)) {
        return false;
    }
    let lower = value.to_lowercase();
    // A digit between words numbers a name, as in `secret-2-levels`. Any other disguises a password.
    let is_word_edge = |c: Option<&u8>| c.is_some_and(|c| !matches!(c, b'a'..=b'z' | b'0'..=b'9'));
    let has_digit = value.match_indices(|c: char| c.is_ascii_digit()).any(|(at, _)| {
        let (before, after) = value.as_bytes().split_at(at);
        !is_word_edge(before.last()) || !is_word_edge(after.get(1))
    });
    // The shortest names are also parts of other words.
    let names = VOCABULARY.passwords.iter().map(String::as_str).filter(|name| name.len() > 4);
    if !has_digit && names.chain(["token"]).any(|name| lower.contains(name)) {
        return true;
    }
    if value.ends_with("123") && lower != value {
        return false;
    }
    // Whether the text up to each position is made of such words and numbers.
    let mut reached = vec![false; lower.len() + 1];
    reached[0] = true;
    for at in 0..lower.len() {
        if !reached[at] {
            continue;
        }
        let rest = &lower[at..];
        let number = &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()];
        let is_plain = "1234567890".starts_with(number) || NUMBERS.contains(&number);
        reached[at + number.len()] |= is_plain;
        reached[at + 1] |= rest.starts_with(SEPARATORS);
        for word in VOCABULARY.stand_ins.iter().filter(|word| rest.starts_with(*word)) {
            reached[at + word.len()] = true;
        }
    }
    reached[lower.len()]
}
