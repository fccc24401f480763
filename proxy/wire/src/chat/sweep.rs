//! Every string that a channel's tables did not read becomes a text, to be scanned for leaks.
//!
//! So no table can hide a field, and a method or a field that no table knows is still read.

use outwarden_rules::{Channel, Markup, Message, Role, Text, Unscanned};

use super::Source;
use super::fields::{self, Kind, Place};
use crate::params::Node;

pub(super) struct Sweep<'a> {
    pub(super) message: &'a mut Message,
    pub(super) sources: &'a mut Vec<Source>,
}

impl Sweep<'_> {
    /// `are_parameters` says that the API named the members of `object`, and not its caller.
    pub(super) fn members(&mut self, object: Node<'_>, name: &str, are_parameters: bool) {
        for member in object.children().filter(|member| !member.is_json_read_as_form()) {
            let key = member.key();
            if !is_plain_name(key) && !holds_no_words(self.message.channel, key) {
                self.push(key, Markup::Plain, Source::Key);
            }
            let owner = Some((object, name));
            self.value(member, Place { key, owner, is_parameter: are_parameters });
        }
    }

    fn value(&mut self, node: Node<'_>, place: Place<'_>) {
        if node.is_read() {
            return;
        }
        let (channel, value) = (self.message.channel, node.lossy_text());
        let kind = match node.is_scalar() {
            true if holds_no_words(channel, value) => return,
            true => fields::kind(channel, place, node),
            false => None,
        };
        match (kind, node.structure()) {
            (Some(Kind::Label), _) => {
                let source = Source::Labelled { node: node.id(), label: place.key.len() + 1 };
                self.push(&format!("{}={value}", place.key), Markup::Plain, source);
            }
            (Some(_), _) => {}
            (None, Some(list)) if list.is_array() => {
                list.children().for_each(|item| self.value(item, place));
            }
            (None, Some(object)) => self.members(object, place.key, false),
            (None, None) if is_encoded_file(value) => {
                self.message.unscanned.push(Unscanned::Binary);
            }
            (None, None) => self.push(value, markup(place), Source::Value(node.id())),
        }
    }

    fn push(&mut self, raw: &str, markup: Markup, source: Source) {
        self.message.texts.push(Text::new("field", Role::Other, raw, markup));
        self.sources.push(source);
    }
}

/// Whether a key is a field's name. Any other is data, as the links are that Slack unfurls.
fn is_plain_name(key: &str) -> bool {
    let digits = key.bytes().filter(u8::is_ascii_digit).count();
    let is_spelt_so = key.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.[]".contains(&b));
    is_spelt_so && digits <= 2 && key.len() <= 40
}

/// A flag, a count, a coordinate, one of Discord's ids, or the name of an upload.
fn holds_no_words(channel: Channel, value: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let number = value.strip_prefix('-').unwrap_or(value);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let is_snowflake = channel == Channel::Discord && (17..=20).contains(&value.len());
    matches!(value, "true" | "false" | "True" | "False")
        || whole.len() < SHORTEST_NUMBER && is_digits(whole) && is_digits(fraction)
        || is_snowflake && is_digits(value)
        || value.strip_prefix("attach://").is_some_and(|name| !name.contains(char::is_whitespace))
}

/// A `data:` URL, as Discord takes an icon or a sound.
fn is_encoded_file(value: &str) -> bool {
    let parts = value.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some() && !value.contains(' ')
}

/// Marks can stand within a value, so a text is read as it is shown where its place says how.
fn markup(place: Place<'_>) -> Markup {
    let kind = || place.owner?.0.repeats("type").next().map(Node::lossy_text);
    match place.key {
        "markdown" | "markdown_text" => Markup::Markdown,
        "text" if kind() == Some("markdown") => Markup::Markdown,
        "text" if kind() == Some("mrkdwn") => Markup::Slack,
        _ => Markup::Plain,
    }
}

/// The fewest digits of a bare number that may be personal data.
const SHORTEST_NUMBER: usize = 7;
