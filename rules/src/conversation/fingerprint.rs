//! What makes two messages the same: every field, except those known to be invisible.

use serde::{Deserialize, Serialize};

use super::normalize::Normalized;
use super::scope::Digest;
use crate::ledger::Keyer;
use crate::message::apart_from_media;
use crate::{Message, Role, Text};

/// A message's fingerprint, with what the rules need of its text.
#[derive(Clone)]
pub(super) struct Fingerprint {
    /// The main text, normalised.
    pub(super) words: String,
    pub(super) words_digest: Digest,
    /// Where its links lead, wherever the request put them.
    pub(super) targets: Vec<String>,
    /// Whether it is a streaming preview.
    pub(super) has_cursor: bool,
    formatting: Digest,
    pub(super) details: Details,
    pub(super) media: Digest,
}

impl Fingerprint {
    pub(super) fn of_message(message: &Message, keyer: &Keyer) -> Self {
        let mut fingerprint = Self::of(&message.texts, &message.media, keyer);
        if let Some(unlisted) = &message.unlisted {
            fingerprint.details.extras =
                fingerprint.details.extras.and(Digest::of(keyer, [&unlisted[..]]));
        }
        fingerprint
    }

    pub(super) fn of(texts: &[Text], media: &[String], keyer: &Keyer) -> Self {
        let in_order = |parts: &[String]| match parts {
            [] => Digest::NONE,
            parts => Digest::of(keyer, parts.iter().map(String::as_bytes)),
        };
        let in_any_order =
            |parts: &[String]| parts.chunks(1).map(in_order).fold(Digest::NONE, Digest::and);

        let (mut main, mut details, mut targets) = (None, Vec::new(), Vec::new());
        for text in apart_from_media(texts, media) {
            match text.role {
                Role::Body | Role::Caption if main.is_none() => main = Some(Normalized::of(text)),
                Role::Body | Role::Caption | Role::Detail => {
                    let detail = Normalized::of(text);
                    details.push(detail.words);
                    details.extend(detail.formatting);
                    targets.extend(detail.targets);
                }
                Role::Target => targets.push(text.raw().to_owned()),
                Role::Data => details.push(text.raw().to_owned()),
                _ => {}
            }
        }
        let main = main.unwrap_or_default();
        Self {
            words_digest: Digest::of_text(keyer, &main.words),
            words: main.words,
            has_cursor: main.has_cursor,
            formatting: in_any_order(&main.targets).and(in_any_order(&main.formatting)),
            details: Details { texts: in_order(&details), extras: in_any_order(&targets) },
            targets: [main.targets, targets].concat(),
            media: in_order(media),
        }
    }

    pub(super) fn content(&self) -> Content {
        self.content_with(self.has_cursor)
    }

    /// Its content as a streaming preview, or as finished text.
    pub(super) fn content_with(&self, cursor: bool) -> Content {
        let formatting = if cursor { self.formatting.and(CURSOR) } else { self.formatting };
        Content { words: self.words_digest, formatting, details: self.details }
    }

    pub(super) fn is_only_words(&self) -> bool {
        !self.words.is_empty() && (self.details.texts, self.media) == (Digest::NONE, Digest::NONE)
    }

    /// Short enough that an agent may really mean to repeat it, as with "Done.".
    pub(super) fn is_short(&self) -> bool {
        self.has_fewer_chars_than(40)
    }

    pub(super) fn has_fewer_chars_than(&self, count: usize) -> bool {
        self.words.chars().take(count).count() < count
    }
}

/// Digests of a message without its media, in the parts that an edit can replace separately.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(super) struct Content {
    pub(super) words: Digest,
    /// The links, code, strike-through and cursor of the main text.
    pub(super) formatting: Digest,
    pub(super) details: Details,
}

impl Content {
    /// An order-independent digest, so that those of joined texts can be summed.
    pub(super) fn extras(&self) -> Digest {
        self.formatting.and(self.details.extras)
    }
}

/// What a message has besides its main text and its media.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Details {
    /// Buttons, embeds and every other text.
    pub(super) texts: Digest,
    /// Their links, and the request's unknown fields.
    extras: Digest,
}

const CURSOR: Digest = Digest(1);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Markup::{self, *};

    fn fingerprint((markup, raw): (Markup, &str)) -> (String, Digest) {
        let fingerprint = Fingerprint::of(
            &[Text::new("text", Role::Body, raw, markup)],
            &[],
            &Keyer::new([7; 32]),
        );
        (fingerprint.words.clone(), fingerprint.content_with(false).extras())
    }

    #[test]
    fn wrapping_makes_no_difference() {
        for (one, plain) in [
            ((TelegramMarkdownV2, r"*Backup done\.* 14 folders"), "Backup done. 14 folders"),
            ((TelegramHtml, "<b>Tea</b> &amp; cake"), "**Tea** & cake"),
            (
                (TelegramHtml, "<pre><code class=\"language-sh\">ls *.rs</code></pre>"),
                "```sh\nls *.rs\n```",
            ),
            (
                (TelegramHtml, r#"<a href="https://a.example/r">report</a>"#),
                "[report](https://a.example/r)",
            ),
            ((TelegramHtml, r#"<a href="mailto:a@b.example">a@b.example</a>"#), "a@b.example"),
            ((Slack, "**Done** <https://a.example/>"), "Done https://a.example/"),
            ((Discord, "`**x**` ~~y~~"), "`**x**` ~~y~~"),
            ((Slack, "Due ~Monday~ Friday"), "Due ~~Monday~~ Friday"),
            ((TelegramHtml, "Due  <s>Monday</s> Friday"), "Due ~~Monday~~ Friday"),
            ((TelegramHtml, "Run <code>make all_tests</code>"), "Run make all_tests"),
            ((TelegramHtml, "<pre><code>a:\r\n  b: 1\n</code></pre>"), "```yaml\na:\n  b: 1\n```"),
            ((TelegramHtml, r#"<span class="tg-spoiler">Hi</span>"#), "||Hi||"),
            ((Discord, "~~old~~ new"), "♻️ Recovered reply\n\n~~old~~ new"),
            ((Plain, "cafe\u{301}\u{200b} ✔\u{fe0f}"), "café ✔"),
            ((Plain, "  one\r\n\r\ntwo\u{a0}three \n"), "one two three"),
            ((Plain, "**Forecast** dry ▌"), "Forecast dry"),
            ((Plain, "(Response formatting failed, plain text:)\n\nDone."), "Done."),
            ((Plain, "♻️ Recovered reply — it may be a duplicate:\n\nPlan:\nrest"), "Plan: rest"),
            ((Plain, "♻️ Recovered reply\n\nPlan:\nrest"), "Plan: rest"),
            ((Plain, "♻️ Recovered reply: Plan:\nrest"), "Plan: rest"),
        ] {
            assert_eq!(fingerprint(one), fingerprint((Plain, plain)));
        }
    }

    #[test]
    fn digits_signs_words_and_targets_do() {
        for (one, other) in [
            ("It is 5 degrees", "It is -5 degrees"),
            ("1 2", "12"),
            ("2*3*4", "234"),
            ("x²", "x2"),
            ("> 5 left", "5 left"),
            ("snake_case_name", "snakecasename"),
            ("Booked.", "Booked. Sorry, not."),
            ("Done", "done"),
            ("Upload ██", "Upload ███"),
            ("[report](https://a.example/1)", "[report](https://a.example/2)"),
            ("👩‍👧", "👩👧"),
            ("Use `init`", "Use `__init__`"),
            ("`*a` or `b*`", "`a` or `b`"),
            ("```\nif a:\n  b\nc\n```", "```\nif a:\n  b\n  c\n```"),
            ("`a  b`", "`a b`"),
            ("Split on `, `", "Split on `,`"),
            ("`a\u{200b}b`", "`ab`"),
            ("~~Buy milk~~", "Buy milk"),
            ("~~test~~ test", "test ~~test~~"),
        ] {
            assert_ne!(fingerprint((Plain, one)), fingerprint((Plain, other)), "{one}");
        }
    }

    #[test]
    fn tags_and_attributes_that_are_not_mere_style_do() {
        for (markup, one, other) in [
            (Html, "x<sup>2</sup>", "x2"),
            (Html, "<ol start=3><li>a</li></ol>", "<ol><li>a</li></ol>"),
            (Html, "<ul><li value='1'>a</ul>", "<ul><li value='2'>a</ul>"),
            (Html, "<img src='a' alt='cat'>", "<img src='a' alt='dog'>"),
            (Html, "<tg-new a=1>b</tg-new>", "<tg-new a=2>b</tg-new>"),
            (TelegramHtml, "<tg-time unix=1>then</tg-time>", "<tg-time unix=2>then</tg-time>"),
            (TelegramMarkdownV2, "![👍](tg://emoji?id=1)", "![👍](tg://emoji?id=2)"),
        ] {
            assert_ne!(fingerprint((markup, one)), fingerprint((markup, other)), "{one}");
        }
    }
}
