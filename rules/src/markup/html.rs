//! HTML: Telegram's `HTML` parse mode, and the wider language of rich messages.

use std::ops::Range;

use super::builder::{Builder, Pair};
use super::entity::Entities;
use super::rendered::Kind;
use super::special::Special;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    /// A fixed set of tags, none of which adds any text.
    Telegram,
    /// Any tag. Blocks separate words.
    Web,
}

pub(super) fn read<'a>(raw: &'a str, flavor: Flavor, out: &mut Builder<'a>) {
    let entities = match flavor {
        Flavor::Telegram => Entities::Telegram,
        Flavor::Web => Entities::Html,
    };
    let mut next = 0;
    while let Some(at) = SPECIAL.find(raw, next) {
        next = at + 1;
        if let Some((shown, len)) = entities.parse(&raw[at..]) {
            next = at + len;
            out.escape(at..next, shown);
        } else if let Some(tag) = Tag::parse(raw, at) {
            next = tag.raw.end;
            let pair = match flavor {
                Flavor::Telegram => telegram_tag(tag, out),
                Flavor::Web => web_tag(tag, out),
            };
            if let Some(pair) = pair
                && let Some(target) = target(raw, out.opening(pair))
            {
                out.link(pair, target.clone(), entities.decode(&raw[target]));
            }
        }
    }
}

fn telegram_tag<'a>(tag: Tag<'a>, out: &mut Builder<'a>) -> Option<Pair> {
    if tag.closing {
        // `</>` closes whatever is open.
        let name = if tag.name.is_empty() { out.innermost()? } else { tag.name };
        return out.close(name, tag.raw);
    }
    if tag.is_among(TELEGRAM_TAGS) {
        out.open(tag.name, tag.raw);
    }
    None
}

fn web_tag<'a>(tag: Tag<'a>, out: &mut Builder<'a>) -> Option<Pair> {
    let Range { start, end } = tag.raw;
    if tag.is_among(&["br"]) {
        out.escape(tag.raw, '\n');
        return None;
    }
    if tag.is_among(BLOCK_TAGS) {
        out.push(Kind::Gap, start..start);
        if !tag.closing {
            out.open_hidden(tag.name, tag.raw);
            return None;
        }
        return out.close(tag.name, tag.raw).or_else(|| {
            out.push(Kind::Hidden, start..end);
            None
        });
    }
    if tag.closing {
        return out.close(tag.name, tag.raw);
    }
    let is_empty = tag.self_closing || tag.is_among(EMPTY_TAGS);
    out.open(tag.name, tag.raw);
    if is_empty { out.close(tag.name, end..end) } else { None }
}

/// Whether `mark` is an opening tag with one of these names.
pub(super) fn opens(mark: &str, names: &[&str]) -> bool {
    Tag::parse(mark, 0).is_some_and(|tag| tag.is_among(names))
}

/// Whether an opening tag shows something besides style, layout and a link's target.
pub(super) fn has_meaning(mark: &str) -> bool {
    let Some(tag) = Tag::parse(mark, 0).filter(|tag| !tag.closing) else { return false };
    let attributes = mark["<".len() + tag.name.len()..].trim_end_matches(['>', '/']).trim();
    let is_one_value = |value: &str| match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.find(&value[..1]).is_some_and(|end| end + 1 == quoted.len()),
        None => !value.contains(char::is_whitespace),
    };
    let is_plain = match attributes.split_once('=') {
        Some((name, value)) => matches!(name, "href" | "src" | "class") && is_one_value(value),
        None => matches!(attributes, "" | "expandable"),
    };
    !is_plain || ![TELEGRAM_TAGS, BLOCK_TAGS, &["img"]].iter().any(|known| tag.is_among(known))
}

struct Tag<'a> {
    name: &'a str,
    closing: bool,
    self_closing: bool,
    raw: Range<usize>,
}

impl<'a> Tag<'a> {
    fn parse(raw: &'a str, at: usize) -> Option<Self> {
        let rest = raw[at..].strip_prefix('<')?;
        let closing = rest.starts_with('/');
        let rest = &rest[usize::from(closing)..];
        let (name, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '-')?);
        let named =
            name.starts_with(|c: char| c.is_ascii_alphabetic()) || (closing && name.is_empty());
        if !named || !rest.starts_with(|c: char| c.is_ascii_whitespace() || c == '/' || c == '>') {
            return None;
        }

        // Giving up at an unquoted `<` keeps this linear: attempts that overlap are each in a
        // different state of quoting, and there are only three.
        let mut quote = None;
        for (offset, byte) in rest.bytes().enumerate() {
            match (quote, byte) {
                (None, b'<') => break,
                (None, b'>') => {
                    let end = raw.len() - rest.len() + offset + 1;
                    let self_closing = rest[..offset].ends_with('/');
                    return Some(Self { name, closing, self_closing, raw: at..end });
                }
                (None, b'"' | b'\'') => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
        }
        None
    }

    fn is_among(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }
}

/// Where the value of an opening tag's `href` or `src` is.
fn target(raw: &str, tag: Range<usize>) -> Option<Range<usize>> {
    let end = tag.end - 1;
    let mut rest = &raw[tag.start..end];
    loop {
        let (names, value) = rest.split_once('=')?;
        let value = value.trim_start();
        let (value, delimiters) = match value.as_bytes().first()? {
            b'"' => (&value[1..], &['"'][..]),
            b'\'' => (&value[1..], &['\''][..]),
            _ => (value, &[' ', '\t', '\r', '\n'][..]),
        };
        let len = value.find(delimiters).unwrap_or(value.len());
        let name = names.split_ascii_whitespace().next_back()?;
        if name.eq_ignore_ascii_case("href") || name.eq_ignore_ascii_case("src") {
            let start = end - value.len();
            return Some(start..start + len);
        }
        rest = value.get(len + 1..)?;
    }
}

static SPECIAL: Special = Special::new(b"<&");

#[rustfmt::skip]
const TELEGRAM_TAGS: &[&str] = &[
    "a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "span", "strike", "strong",
    "tg-emoji", "tg-spoiler", "tg-time", "u",
];

#[rustfmt::skip]
const BLOCK_TAGS: &[&str] = &[
    "article", "aside", "blockquote", "caption", "dd", "details", "div", "dl", "dt", "figcaption",
    "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "ol", "p", "pre",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
];

const EMPTY_TAGS: &[&str] = &["img", "input", "source", "wbr"];
