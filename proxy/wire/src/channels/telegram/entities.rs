//! Entities: the formatting that Telegram keeps beside a text, at offsets in UTF-16 units.

use outwarden_rules::{Markup, Span, SpanKind, Text};
use serde_json::{Map, Value};

use super::integer;
use crate::chat::{Amendment, Envelope, Source, texts};
use crate::params::{Node, Patch};

/// Gives each text the spans of its entities.
pub(super) fn read(envelope: &mut Envelope) {
    for (text, source) in envelope.message.texts.iter_mut().zip(&envelope.sources) {
        if let Source::Value(node) = source
            && let Some(list) = list_for(text, envelope.params.node(*node))
        {
            let offsets = Offsets::of(text.raw());
            let entities = list.items().into_iter().flatten().enumerate();
            text.spans = entities.filter_map(|(i, entity)| span(i, entity, &offsets)).collect();
        }
    }
}

/// Makes the entities of every changed text follow its spans.
pub(super) fn write(patch: &mut Patch<'_>, sent: &Envelope, to: &Amendment<'_>) -> Option<()> {
    for (source, old, new) in texts::changes(sent, to) {
        if let Source::Value(node) = source
            && let Some(list) = list_for(old, sent.params.node(*node))
        {
            let entities = respanned(patch, list, new)?;
            patch.update(list.parent(), list.key(), entities);
        }
    }
    Some(())
}

/// The entities of `text`, which stands at `node`. A parse mode overrides them.
pub(super) fn list_for<'a>(text: &Text, node: Node<'a>) -> Option<Node<'a>> {
    let keys: &[&str] = match node.key() {
        _ if text.markup() != Markup::Plain => return None,
        "text" | "message_text" => &["entities", "text_entities"],
        "caption" => &["caption_entities"],
        "description" => &["description_entities"],
        "explanation" => &["explanation_entities"],
        "question" => &["question_entities"],
        "title" => &["title_entities"],
        _ => return None,
    };
    let mut lists = keys.iter().filter_map(|key| node.parent().get(key).ok()?);
    lists.find(|list| list.structure().is_some())
}

/// An entity that overshoots its text is cut short, and one that covers nothing has no span.
fn span(index: usize, entity: Node<'_>, offsets: &Offsets) -> Option<Span> {
    let number = |key| usize::try_from(integer(entity.text_at(key).ok()??)?).ok();
    let (offset, length) = (number("offset")?, number("length")?);
    let range = offsets.byte(offset)..offsets.byte(offset.saturating_add(length));
    let kind = kind(entity.text_at("type").ok()?.unwrap_or_default());
    (!range.is_empty()).then_some(Span { index, range, kind })
}

/// Rich text has the same names for its types.
pub(super) fn kind(name: &str) -> SpanKind {
    match name {
        "code" | "pre" => SpanKind::Code,
        "strikethrough" => SpanKind::Strike,
        "bank_card_number" | "bot_command" | "cashtag" | "custom_emoji" | "date_time" | "email"
        | "email_address" | "hashtag" | "mention" | "phone_number" | "text_link"
        | "text_mention" | "url" => SpanKind::Whole,
        _ => SpanKind::Style,
    }
}

/// The entities of `list` that `text` still has, where it has them, with their links as patched.
fn respanned(patch: &Patch<'_>, list: Node<'_>, text: &Text) -> Option<Vec<Value>> {
    let (entities, offsets) = (Vec::from_iter(list.items().ok()?), Offsets::of(text.raw()));
    let entity = |span: &Span| {
        let members = entities.get(span.index)?.members(|_| true).ok()?;
        let member = |member: Node<'_>| Some((member.key().to_owned(), patch.value(member)?));
        let mut entity = members.into_iter().map(member).collect::<Option<Map<_, _>>>()?;
        let (start, end) = (offsets.unit(span.range.start), offsets.unit(span.range.end));
        entity.insert("offset".to_owned(), start.into());
        entity.insert("length".to_owned(), (end - start).into());
        Some(entity.into())
    };
    text.spans.iter().filter(|span| !span.range.is_empty()).map(entity).collect()
}

/// The byte at which each UTF-16 unit of a text starts, and then the text's length.
struct Offsets(Vec<usize>);

impl Offsets {
    fn of(text: &str) -> Self {
        // An offset in the middle of a surrogate pair moves to the pair's end.
        let units =
            |(at, c): (usize, char)| [at, at + c.len_utf8()].into_iter().take(c.len_utf16());
        Self(text.char_indices().flat_map(units).chain([text.len()]).collect())
    }

    fn byte(&self, unit: usize) -> usize {
        self.0[unit.min(self.0.len() - 1)]
    }

    fn unit(&self, byte: usize) -> usize {
        self.0.partition_point(|&start| start <= byte) - 1
    }
}
