//! What counts as the same message: what a reader would see, and nothing about how it was sent.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::place::Digest;
use crate::ledger::Keyer;
use crate::markup::{self, Reading};
use crate::message::apart_from_media;
use crate::{Role, Text};

/// A message's fingerprint, in the parts that an edit or a join treats differently.
#[derive(Clone)]
pub(super) struct Print {
    /// The main text, in one spelling.
    pub(super) words: String,
    pub(super) words_digest: Digest,
    /// Where its links lead, wherever the request put them.
    pub(super) targets: Vec<String>,
    pub(super) links: Digest,
    /// Buttons, embeds and every other text.
    pub(super) details: Digest,
    pub(super) media: Digest,
}

impl Print {
    pub(super) fn of(texts: &[Text], media: &[String], keyer: &Keyer) -> Self {
        let (mut main, mut details, mut targets) = (None, Vec::new(), Vec::new());
        for text in apart_from_media(texts, media) {
            match text.role {
                Role::Body | Role::Caption if main.is_none() => {
                    main = Some(spelling(text, &mut targets))
                }
                Role::Body | Role::Caption | Role::Detail => {
                    details.push(spelling(text, &mut targets))
                }
                Role::Target => targets.push(text.raw().to_owned()),
                Role::Data => details.push(text.raw().to_owned()),
                Role::Attachment => {}
            }
        }
        let words = main.unwrap_or_default();
        let digest = |parts: &[String]| match parts {
            [] => Digest::NONE,
            parts => Digest::of(keyer, parts.iter().map(String::as_bytes)),
        };
        let links = targets.chunks(1).map(digest).fold(Digest::NONE, Digest::and);
        let words_digest = Digest::of(keyer, [words.as_bytes()]);
        Self {
            words,
            words_digest,
            targets,
            links,
            details: digest(&details),
            media: digest(media),
        }
    }

    pub(super) fn is_only_words(&self) -> bool {
        !self.words.is_empty() && (self.details, self.media) == (Digest::NONE, Digest::NONE)
    }

    /// Short enough to be said again in earnest, as "Done." is.
    pub(super) fn is_short(&self) -> bool {
        self.has_fewer_chars_than(40)
    }

    pub(super) fn has_fewer_chars_than(&self, count: usize) -> bool {
        self.words.chars().take(count).count() < count
    }
}

/// One spelling for everything that reads the same. Link targets go to `targets`.
fn spelling(text: &Text, targets: &mut Vec<String>) -> String {
    let mut shown = Cow::Borrowed(text.reading().text());
    targets.extend(hidden_targets(text.reading()));
    // A runtime's plain-text fallback leaves its Markdown in. The second pass is for marks that the
    // first found in code, since a channel that parses markup has had one pass already.
    for _ in 0..2 {
        let Some(unmarked) = markup::without_marks(&shown) else { break };
        targets.extend(hidden_targets(&unmarked));
        shown = Cow::Owned(unmarked.text().to_owned());
    }
    let shown = without_cursor(without_banners(&shown));
    if shown.is_ascii()
        || is_nfc_quick(shown.chars()) == IsNormalized::Yes && !shown.contains(is_invisible)
    {
        return collapsed(shown);
    }
    collapsed(&shown.chars().filter(|c| !is_invisible(*c)).nfc().collect::<String>())
}

/// A link that shows its own target, as an automatic one does, adds nothing.
fn hidden_targets(reading: &Reading) -> impl Iterator<Item = String> {
    fn bare(url: &str) -> &str {
        let schemes = ["https://", "http://", "mailto:", "tel:"];
        schemes
            .iter()
            .find_map(|scheme| url.strip_prefix(scheme))
            .unwrap_or(url)
            .trim_end_matches('/')
    }
    let links = reading.links().iter();
    let hidden =
        links.filter(|link| bare(&link.target) != bare(&reading.text()[link.label.clone()]));
    hidden.map(|link| link.target.clone())
}

/// Runtimes put these in front of a message that they are sending again.
fn without_banners(mut text: &str) -> &str {
    for _ in 0..2 {
        let start = text.trim_start();
        let recovered =
            start.strip_prefix('♻').map(|rest| rest.trim_start_matches(['\u{fe0f}', ' ']));
        let rest = match recovered.and_then(|rest| rest.strip_prefix("Recovered reply")) {
            Some(rest) => match rest.split_once('\n') {
                Some((line, body)) if line.trim_end().ends_with(':') && !line.starts_with(':') => {
                    body
                }
                _ => rest.trim_start_matches([':', ' ', '—', '-']),
            },
            None => {
                start.strip_prefix("(Response formatting failed, plain text:)").unwrap_or(start)
            }
        };
        if !rest.trim().is_empty() {
            text = rest;
        }
    }
    text
}

/// A streaming preview ends in one block. More than one is a progress bar, which counts.
fn without_cursor(text: &str) -> &str {
    let is_block = |c: char| ('▀'..='▟').contains(&c);
    let text = text.trim_end();
    match text.strip_suffix(|c| ('█'..='▏').contains(&c)) {
        Some(rest) if !rest.trim().is_empty() && !rest.ends_with(is_block) => rest,
        _ => text,
    }
}

/// Joiners are left in, since they change how emoji and some scripts look.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}'
            | '\u{200b}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2060}'
            | '\u{fe0e}'
            | '\u{fe0f}'
            | '\u{feff}'
    )
}

fn collapsed(text: &str) -> String {
    // Most text has nothing but single spaces, which is told without a branch for each byte.
    let bytes = text.as_bytes();
    let is_odd = |(a, b): (&u8, &u8)| !(b' '..=b'~').contains(a) | (*a == b' ') & (*b == b' ');
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    if !pairs.fold(false, |odd, pair| odd | is_odd(pair)) {
        return text.trim().to_owned();
    }
    let mut collapsed = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        collapsed.extend([word, " "]);
    }
    collapsed.pop();
    collapsed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Markup::{self, *};

    fn print((markup, raw): (Markup, &str)) -> (String, Digest) {
        let print =
            Print::of(&[Text::new("text", Role::Body, raw, markup)], &[], &Keyer::new([7; 32]));
        (print.words, print.links)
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
            ((Discord, "`**x**` ~~y~~"), "`**x**` y"),
            ((Plain, "cafe\u{301}\u{200b} ✔\u{fe0f}"), "café ✔"),
            ((Plain, "  one\r\n\r\ntwo\u{a0}three \n"), "one two three"),
            ((Plain, "**Forecast** dry ▌"), "Forecast dry"),
            ((Plain, "(Response formatting failed, plain text:)\n\nDone."), "Done."),
            ((Plain, "♻️ Recovered reply — it may be a duplicate:\n\nPlan:\nrest"), "Plan: rest"),
            ((Plain, "♻️ Recovered reply\n\nPlan:\nrest"), "Plan: rest"),
            ((Plain, "♻️ Recovered reply: Plan:\nrest"), "Plan: rest"),
        ] {
            assert_eq!(print(one), print((Plain, plain)));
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
        ] {
            assert_ne!(print((Plain, one)), print((Plain, other)), "{one}");
        }
    }
}
