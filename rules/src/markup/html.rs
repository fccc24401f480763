//! HTML: Telegram's `HTML` parse mode, and the wider language of rich messages.

use super::builder::{Builder, Pair};
use super::entity::Entities;
use super::rendered::Kind;
use super::special::Special;
use super::tag::{Tag, is_among};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    /// A fixed set of tags, none of which adds any text.
    Telegram,
    /// Any tag. All but styles separate words.
    Web,
}

impl Flavor {
    fn entities(self) -> Entities {
        match self {
            Self::Telegram => Entities::Telegram,
            Self::Web => Entities::Html,
        }
    }
}

pub(super) fn read<'a>(raw: &'a str, flavor: Flavor, out: &mut Builder<'a>) {
    let mut next = 0;
    while let Some(at) = SPECIAL.find(raw, next) {
        if let Some((shown, len)) = flavor.entities().parse(&raw[at..]) {
            next = at + len;
            out.escape(at..next, shown);
        } else {
            next = read_tag(raw, at, flavor, out).unwrap_or(at + 1);
        }
    }
}

/// Reads the tag at `at` and returns its end, or `None` if there is none.
pub(super) fn read_tag<'a>(
    raw: &'a str,
    at: usize,
    flavor: Flavor,
    out: &mut Builder<'a>,
) -> Option<usize> {
    let Some(tag) = Tag::parse(raw, at) else {
        return if flavor == Flavor::Web { comment(raw, at, out) } else { None };
    };
    for (name, value) in tag.attributes() {
        let is_id = IDS.iter().any(|&(owner, id)| tag.is_among(&[owner]) && is_among(name, &[id]));
        if let Some(value) = value.filter(|_| !is_id) {
            out.attribute(value.clone(), flavor.entities().decode(&raw[value]));
        }
    }
    let pair = match flavor {
        Flavor::Telegram => telegram_tag(&tag, out),
        Flavor::Web => web_tag(&tag, &raw[tag.raw.end..], out),
    };
    if let Some(pair) = pair
        && let Some(opening) = Tag::parse(raw, out.opening(pair).start)
        && let Some(target) = opening.value(&["href", "src"])
    {
        out.link(pair, target.clone(), flavor.entities().decode(&raw[target]));
    }
    Some(tag.raw.end)
}

/// Giving up at a `<` keeps this linear.
fn comment(raw: &str, at: usize, out: &mut Builder<'_>) -> Option<usize> {
    let rest = raw[at..].strip_prefix("<!--")?;
    let (comment, _) = rest.split('<').next()?.split_once("-->")?;
    let start = raw.len() - rest.len();
    let end = start + comment.len() + "-->".len();
    out.attribute(start..start + comment.len(), comment.to_owned());
    out.push(Kind::Hidden, at..end);
    Some(end)
}

fn telegram_tag<'a>(tag: &Tag<'a>, out: &mut Builder<'a>) -> Option<Pair> {
    if tag.closing {
        // `</>` closes whatever is open.
        let name = if tag.name.is_empty() { out.innermost()? } else { tag.name };
        return out.close(name, tag.raw.clone());
    }
    if tag.is_among(TELEGRAM_TAGS) {
        out.open(tag.name, tag.raw.clone());
    }
    None
}

/// An unknown tag that has no partner stays literal, as in `Vec<String>`.
fn web_tag<'a>(tag: &Tag<'a>, after: &str, out: &mut Builder<'a>) -> Option<Pair> {
    let (name, raw) = (tag.name, tag.raw.clone());
    if tag.is_among(&["br"]) {
        out.escape(raw, '\n');
        return None;
    }
    let is_block = tag.is_among(BLOCK_TAGS) || tag.is_among(&["tg-button", "tg-button-row"]);
    let is_style = tag.is_among(TELEGRAM_TAGS) || tag.is_among(&["mark", "wbr"]);
    if is_block || !(is_style || after.starts_with(char::is_whitespace)) {
        out.push(Kind::Gap, raw.start..raw.start);
    }

    let is_known = is_block || is_style;
    if tag.closing {
        let pair = out.close(name, raw.clone());
        if pair.is_none() && is_known {
            out.push(Kind::Hidden, raw);
        }
        return pair;
    }
    if is_known {
        out.open_hidden(name, raw.clone());
    } else {
        out.open(name, raw.clone());
    }
    let is_empty = !is_block && (tag.self_closing || tag.is_among(EMPTY_TAGS));
    if is_empty { out.close(name, raw.end..raw.end) } else { None }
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

static SPECIAL: Special = Special::new(b"<&");

#[rustfmt::skip]
pub(super) const TELEGRAM_TAGS: &[&str] = &[
    "a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "span", "strike", "strong",
    "tg-emoji", "tg-spoiler", "tg-time", "u",
];

#[rustfmt::skip]
pub(super) const BLOCK_TAGS: &[&str] = &[
    "article", "aside", "blockquote", "caption", "dd", "details", "div", "dl", "dt", "figcaption",
    "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "ol", "p", "pre",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul",
];

const EMPTY_TAGS: &[&str] = &["img", "input", "source", "wbr"];

/// The attributes that no reader sees, each with its tag. Every other value is scanned.
const IDS: [(&str, &str); 3] =
    [("tg-button", "data"), ("tg-emoji", "emoji-id"), ("tg-time", "unix")];
