//! `length` and `format.readable_length`: each field against its limit, in the channel's own unit.

use std::collections::BTreeMap;

use crate::markup::Unsplittable;
use crate::{Action, Limit, Markup, Message, Policy, Role, RuleId, Text, Unit, Verdict};

/// The parts that are sent in place of a message that is too long.
pub struct Split {
    /// Which of the message's texts was split.
    pub text: usize,
    pub parts: Vec<Text>,
}

impl Split {
    /// The part whose id the caller is given: the one with the media, or else with the buttons.
    pub fn main(&self) -> usize {
        match self.parts.first() {
            Some(first) if first.role == Role::Caption => 0,
            _ => self.parts.len().saturating_sub(1),
        }
    }
}

pub(super) fn check(message: &Message, policy: &Policy, verdict: &mut Verdict) -> Option<Split> {
    let (rule, readable) = (&policy.length, &policy.format.readable_length);
    let texts = &message.texts;
    let splittable = texts.iter().position(|text| text.continues.is_some());

    let is_hard_to_read = |text: &Text| {
        text.role.is_main()
            && text.markup() == Markup::WhatsApp
            && text.measure(Unit::ShownChars) > readable.limit
    };
    let hard_to_read = readable.action != Action::Off && texts.iter().any(is_hard_to_read);
    let readable_limit =
        (hard_to_read && readable.action == Action::Split).then_some(readable.limit);
    let mut overflow = (rule.action != Action::Off).then(|| overflow_in(texts.iter())).flatten();

    // Only one text can be split, so the others have to fit as they are.
    let mut split = None;
    let mut remedy = "shorten it or send it in parts";
    if overflow.is_some() && rule.action == Action::Split || readable_limit.is_some() {
        let others = texts.iter().enumerate().filter(|(index, _)| Some(*index) != splittable);
        match (splittable, overflow_in(others.map(|(_, text)| text))) {
            (Some(text), None) => match parts_of(&texts[text], readable_limit, rule.max_parts) {
                Ok(parts) => split = Some(Split { text, parts }),
                Err(Unsplittable::TooManyParts) => {
                    remedy = "shorten it, as it would take too many parts"
                }
                Err(Unsplittable::NoPlaceToCut) => remedy = "shorten it, as it has no place to cut",
            },
            (_, other) => {
                overflow = overflow.map(|own| other.unwrap_or(own));
                remedy = "shorten it, as that cannot be split";
            }
        }
    }

    match (overflow, &split) {
        (Some(_), Some(_)) => {
            verdict.add(RuleId::Length, Action::Split, "It was over the limit, and was split.")
        }
        (Some((field, Limit { max, unit })), None) => {
            let unit = if unit == Unit::Bytes { "bytes" } else { "characters" };
            let action = if rule.action == Action::Split { Action::Block } else { rule.action };
            let reason =
                format!("This channel allows at most {max} {unit} in the {field}, so {remedy}.");
            verdict.add(RuleId::Length, action, reason);
        }
        (None, _) => {}
    }
    if hard_to_read {
        // The channel would accept it whole, so a failed split must not block it.
        let has_failed = readable.action == Action::Split && split.is_none();
        let action = if has_failed { Action::Flag } else { readable.action };
        let reason = "This is a lot to read on a phone, so keep messages shorter.";
        verdict.add(RuleId::ReadableLength, action, reason);
    }
    split
}

fn parts_of(
    text: &Text,
    readable_limit: Option<usize>,
    max_parts: usize,
) -> Result<Vec<Text>, Unsplittable> {
    let rest = text.continues.ok_or(Unsplittable::NoPlaceToCut)?;
    let within =
        |limit: Limit| Limit { max: limit.max.min(readable_limit.unwrap_or(usize::MAX)), ..limit };
    text.split(within(text.limit.unwrap_or(rest)), within(rest), max_parts)
}

/// The first field or pool that is over its limit.
fn overflow_in<'a>(
    mut texts: impl Iterator<Item = &'a Text> + Clone,
) -> Option<(&'static str, Limit)> {
    let too_long = texts.clone().find_map(|text| {
        // No unit counts more than there are bytes, so short texts are never measured.
        let limit = text.limit.filter(|limit| text.raw().len() > limit.max)?;
        (text.measure(limit.unit) > limit.max).then_some((text.field, limit))
    });
    let mut totals = BTreeMap::new();
    let overfills_pool = |text: &Text| {
        let (pool, limit) = text.pool?;
        let total = totals.entry(pool).or_insert(0);
        *total += text.measure(limit.unit);
        (*total > limit.max).then_some((pool, limit))
    };
    too_long.or_else(|| texts.find_map(overfills_pool))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(texts: Vec<Text>) -> bool {
        overflow_in(texts.iter()).is_some()
    }

    fn text(raw: &str) -> Text {
        Text::new("text", Role::Body, raw, Markup::TelegramHtml)
    }

    #[test]
    fn each_unit_has_its_own_edge() {
        for (unit, size) in [
            (Unit::ShownChars, 3),
            (Unit::TrimmedChars, 10),
            (Unit::Chars, 11),
            (Unit::Utf16, 12),
            (Unit::Bytes, 15),
        ] {
            let sample = text(" <b>é🚀</b>!");
            assert!(!refused(vec![sample.clone().limited(size, unit)]), "{unit:?}");
            assert!(refused(vec![sample.limited(size - 1, unit)]), "{unit:?}");
        }
    }

    #[test]
    fn only_what_telegram_shows_is_counted() {
        for (markup, raw, size) in [
            (Markup::Plain, "\n a\r\nb\u{202a}\r\n", 3),
            (Markup::TelegramHtml, " <pre> a</pre>\n", 2),
            (Markup::Html, "<ul>\n  <li>one  two</li>\n  <li><b>3</b></li>\n</ul>", 8),
            (Markup::RichMarkdown, "<u>a</u> ==b== ||c||", 5),
            (Markup::RichMarkdown, "| a | b |\n|:--|--:|\n\n1. c\n- [x] d\n\n---", 4),
        ] {
            let sample = Text::new("text", Role::Body, raw, markup);
            assert_eq!(sample.measure(Unit::ShownChars), size, "{raw:?}");
        }
    }

    #[test]
    fn pools_add_up_apart() {
        let part = |pool| {
            let mut part = text("abc");
            part.pool = Some((pool, Limit { max: 6, unit: Unit::Chars }));
            part
        };
        assert!(!refused(vec![part("embeds"), part("embeds"), part("components")]));
        assert!(refused(vec![part("embeds"), part("components"), part("embeds"), part("embeds")]));
    }
}
