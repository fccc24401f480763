//! Mends Telegram's `HTML` mode. Tags are closed in order, the web's tags become Telegram's or
//! plain layout, and whatever else is in angle brackets is shown.

use std::collections::HashMap;

use crate::markup::Markup::TelegramHtml;
use crate::markup::entity::Entities;
use crate::markup::html::{BLOCK_TAGS, TELEGRAM_TAGS};
use crate::markup::tag::Tag;

pub(super) fn mend(raw: &str) -> String {
    let tags = tags(raw);
    let mut mender = Mender { raw, out: String::new(), open: Vec::new(), lists: Vec::new() };
    let mut done = 0;
    for (index, (tag, partner)) in tags.iter().enumerate() {
        if !mender.is_markup(tag, partner.is_some()) {
            continue;
        }
        mender.text(&raw[done..tag.raw.start]);
        done = tag.raw.end;
        if tag.closing {
            partner.inspect(|&opening| mender.close(opening));
            mender.lay_out(tag);
        } else {
            mender.lay_out(tag);
            mender.open(tag, index);
        }
    }
    mender.text(&raw[done..]);
    mender.close_to(0);
    mender.out
}

/// Every tag, with the index of its partner. Pairs may cross.
fn tags(raw: &str) -> Vec<(Tag<'_>, Option<usize>)> {
    let (mut tags, mut waiting) = (Vec::<(Tag, _)>::new(), HashMap::<_, Vec<usize>>::new());
    for at in memchr::memchr_iter(b'<', raw.as_bytes()) {
        let is_free = tags.last().is_none_or(|(last, _)| last.raw.end <= at);
        let Some(tag) = is_free.then(|| Tag::parse(raw, at)).flatten() else { continue };
        let waiting = waiting.entry(tag.name.to_ascii_lowercase()).or_default();
        let partner = if tag.closing { waiting.pop() } else { None };
        match partner {
            Some(partner) => tags[partner].1 = Some(tags.len()),
            None if !tag.closing && !tag.self_closing => waiting.push(tags.len()),
            None => {}
        }
        tags.push((tag, partner));
    }
    tags
}

struct Mender<'a> {
    raw: &'a str,
    out: String,
    /// Innermost last. No name is here twice.
    open: Vec<Element>,
    /// For each list that is open, the number of its last item if it has numbers.
    lists: Vec<Option<usize>>,
}

struct Element {
    /// The index of its opening tag.
    tag: usize,
    name: &'static str,
    attributes: String,
}

impl Mender<'_> {
    /// Otherwise it is text: `Vec<U>`, `a<b and c>d`, `<ann@a.example>`, or `the <div> element`.
    fn is_markup(&self, tag: &Tag<'_>, is_paired: bool) -> bool {
        if self.open.iter().any(|element| matches!(element.name, "code" | "pre")) {
            return is_paired && tag.is_among(TELEGRAM_TAGS);
        }
        if !(tag.is_among(BLOCK_TAGS) || tag.is_among(OTHER_TAGS) || style(tag).is_some()) {
            return false;
        }
        let (before, after) = (&self.raw[..tag.raw.start], &self.raw[tag.raw.end..]);
        if is_paired || tag.is_among(&["br", "hr"]) {
            true
        } else if tag.closing {
            !before.ends_with(' ')
        } else if tag.attributes().next().is_some() {
            tag.attributes().all(|(name, value)| value.is_some() || name == "expandable")
        } else {
            before.is_empty()
                || before.ends_with('\n')
                || after.starts_with(|c: char| {
                    c == '<' || !(c.is_ascii_punctuation() || c.is_whitespace())
                })
        }
    }

    fn text(&mut self, raw: &str) {
        self.out.push_str(&TelegramHtml.write_text(&Entities::Html.decode(raw)));
    }

    fn lay_out(&mut self, tag: &Tag<'_>) {
        let name = tag.name.to_ascii_lowercase();
        let is_cell = matches!(&*name, "td" | "th");
        let starts_line =
            self.out.is_empty() || self.out.ends_with('\n') || self.out.ends_with(BULLET);
        let ends_line = tag.closing && self.raw[tag.raw.end..].starts_with(['\r', '\n']);
        let is_block = tag.is_among(BLOCK_TAGS) && !tag.is_among(TELEGRAM_TAGS) && !is_cell;
        if name == "br" || (is_block && !starts_line && !ends_line && tag.raw.end < self.raw.len())
        {
            self.out.push('\n');
        }
        match (&*name, tag.closing) {
            ("ol" | "ul", true) => drop(self.lists.pop()),
            ("ol" | "ul", false) => self.lists.push((name == "ol").then_some(0)),
            ("li", false) => match self.lists.last_mut() {
                Some(Some(number)) => {
                    *number += 1;
                    self.out.push_str(&format!("{number}. "));
                }
                _ => self.out.push_str(BULLET),
            },
            (_, false) if is_cell && !starts_line => self.out.push_str(" | "),
            ("sup", false) => self.out.push('^'),
            ("img", false) => {
                let shown = ["alt", "src"].into_iter().filter_map(|name| tag.value(&[name]));
                self.text(&Vec::from_iter(shown.map(|value| &self.raw[value])).join(" "));
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag<'_>, index: usize) {
        let Some(name) = style(tag).filter(|_| !tag.self_closing) else { return };
        let attribute = |name: &str| {
            let value = Entities::Html.decode(&self.raw[tag.value(&[name])?]);
            Some(format!(" {name}=\"{}\"", TelegramHtml.write_target(&value)))
        };
        let attributes: String = match name {
            "blockquote" if tag.attributes().any(|(name, _)| name == "expandable") => {
                " expandable".into()
            }
            _ => ATTRIBUTES
                .iter()
                .filter(|it| it.0 == name)
                .filter_map(|it| attribute(it.1))
                .collect(),
        };
        let is_new = self.open.iter().all(|element| element.name != name);
        if is_new && TelegramHtml.accepts(&format!("<{name}{attributes}>text</{name}>")) {
            self.push(Element { tag: index, name, attributes });
        }
    }

    /// Styles that were opened inside it go on after it. A link's target is never repeated.
    fn close(&mut self, opening: usize) {
        let Some(depth) = self.open.iter().position(|element| element.tag == opening) else {
            return;
        };
        let inner = self.close_to(depth).into_iter().skip(1);
        inner.filter(|element| element.attributes.is_empty()).for_each(|it| self.push(it));
    }

    fn close_to(&mut self, depth: usize) -> Vec<Element> {
        let closed = self.open.split_off(depth);
        closed.iter().rev().for_each(|element| self.out.extend(["</", element.name, ">"]));
        closed
    }

    fn push(&mut self, element: Element) {
        self.out.extend(["<", element.name, &element.attributes, ">"]);
        self.open.push(element);
    }
}

/// Telegram's tag for what `tag` does to its text.
fn style(tag: &Tag<'_>) -> Option<&'static str> {
    match &*tag.name.to_ascii_lowercase() {
        "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "summary" | "th" => Some("b"),
        "kbd" | "samp" | "tt" => Some("code"),
        "mark" => Some("u"),
        "span" => tag.rest.contains("tg-spoiler").then_some("tg-spoiler"),
        name => TELEGRAM_TAGS.iter().copied().find(|known| *known == name),
    }
}

const BULLET: &str = "• ";

/// The web's tags that are neither blocks nor styles of Telegram's.
const OTHER_TAGS: &[&str] =
    &["body", "br", "center", "font", "html", "img", "small", "span", "sub", "sup"];

/// The attributes that Telegram reads, each with its tag.
const ATTRIBUTES: [(&str, &str); 5] = [
    ("a", "href"),
    ("code", "class"),
    ("tg-emoji", "emoji-id"),
    ("tg-time", "unix"),
    ("tg-time", "format"),
];
