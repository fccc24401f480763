//! What Telegram's `HTML` mode refuses. A stray `>` or `&` is fine.

use super::{is_emoji_id, is_time_format, require};
use crate::markup::entity::{self, Entities};
use crate::markup::html::TELEGRAM_TAGS;
use crate::markup::tag::is_among;
use crate::markup::telegram::is_space;

struct Element<'a> {
    name: &'a str,
    /// A bad emoji id or time format matters only if the element has text.
    must_be_empty: bool,
}

pub(super) fn check(mut rest: &str) -> Option<()> {
    let (mut open, mut unfit) = (Vec::<Element>::new(), 0);
    loop {
        let at = memchr::memchr(b'<', rest.as_bytes()).unwrap_or(rest.len());
        require((at == 0 || unfit == 0) && !entity::has_surrogate(&rest[..at]))?;
        let Some(tag) = rest.get(at + 1..) else { return require(open.is_empty()) };
        if let Some(tag) = tag.strip_prefix('/') {
            let (element, (name, after)) = (open.pop()?, split_name(tag)?);
            require(name.is_empty() || name.eq_ignore_ascii_case(element.name))?;
            unfit -= usize::from(element.must_be_empty);
            rest = after.trim_start_matches(is_space).strip_prefix('>')?;
        } else {
            let (element, after) = start_tag(tag)?;
            unfit += usize::from(element.must_be_empty);
            open.push(element);
            rest = after;
        }
    }
}

/// Reads from after the `<` to after the `>`.
fn start_tag(tag: &str) -> Option<(Element<'_>, &str)> {
    let (name, mut rest) = split_name(tag).filter(|(name, _)| is_among(name, TELEGRAM_TAGS))?;
    let is = |known: &str| name.eq_ignore_ascii_case(known);
    let mut is_fit = !is("span") && !is("tg-emoji");
    loop {
        rest = rest.trim_start_matches(is_space);
        if let Some(after) = rest.strip_prefix('>') {
            require(is_fit || !is("span"))?;
            return Some((Element { name, must_be_empty: !is_fit }, after));
        }
        let len = rest.find(|c| is_space(c) || "=>/\"'".contains(c)).filter(|&len| len > 0)?;
        let attribute = &rest[..len];
        rest = rest[len..].trim_start_matches(is_space);
        let Some(assigned) = rest.strip_prefix('=') else { continue };

        let (value, is_quoted, after) = split_value(assigned.trim_start_matches(is_space))?;
        let value =
            || if is_quoted { Entities::Telegram.decode(value) } else { value.to_lowercase() };
        match attribute {
            "class" if is("span") && value().starts_with("tg-") => is_fit = value() == "tg-spoiler",
            "emoji-id" if is("tg-emoji") => is_fit = is_emoji_id(&value()),
            "format" if is("tg-time") => is_fit = is_time_format(&value()),
            _ => {}
        }
        rest = after;
    }
}

fn split_name(tag: &str) -> Option<(&str, &str)> {
    Some(tag.split_at(tag.find(|c| is_space(c) || c == '>')?))
}

/// A value, whether it is quoted, and what follows it.
fn split_value(rest: &str) -> Option<(&str, bool, &str)> {
    if let Some(quoted) = rest.strip_prefix(['"', '\'']) {
        let (value, after) = quoted.split_once(&rest[..1])?;
        return Some((value, true, after));
    }
    let (value, after) = split_name(rest)?;
    require(value.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-'))?;
    Some((value, false, after))
}
