//! Reads the name around a word such as "token", and decides whether it names a secret.

use std::ops::Range;

use super::vocabulary::{Meaning, VOCABULARY};

pub(super) struct Name<'a> {
    /// All of it, such as `DB_PASSWORD` or `--api-key`.
    pub(super) whole: &'a str,
    pub(super) end: usize,
    pub(super) holds: Holds,
    /// The character before it.
    pub(super) lead: Option<char>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Password,
    /// `secret` and `pass`, which often mean something else.
    MaybePassword,
    /// `api_key`, `access_token`, `Bearer`
    Key,
    /// `token` or `auth` alone, or a variable such as `MAPS_KEY`.
    MaybeKey,
    /// `maps_key`, or "key" in a sentence.
    RarelyKey,
}

impl<'a> Name<'a> {
    pub(super) fn around(text: &'a str, word: Range<usize>, meaning: Meaning) -> Option<Self> {
        let in_name = |c: &u8| c.is_ascii_alphanumeric() || matches!(c, b'_' | b'-');
        let (before, after) = (&text[..word.start], &text[word.end..]);
        let tail = &after[..after.bytes().take(LONGEST).take_while(in_name).count()];
        // `client-key-data` and `secretValue` are the thing itself, and so is `API_KEY_2`.
        let suffix = tail.trim_start_matches(['_', '-']);
        let is_itself = suffix.bytes().all(|c| c.is_ascii_digit())
            || ["data", "value"].iter().any(|it| suffix.eq_ignore_ascii_case(it));
        // Dashes follow the `KEY` of a key block's first and last lines.
        if !is_itself && !tail.starts_with('_') || tail.starts_with("--") {
            return None;
        }
        let start = word.start - before.bytes().rev().take(LONGEST).take_while(in_name).count();
        let end = word.end + tail.len();
        let lead = text[..start].chars().next_back();
        let mut name = Self { whole: &text[start..end], end, holds: Holds::MaybeKey, lead };

        if !is_itself {
            let is_property = tail.split('_').any(|part| VOCABULARY.properties.has(part));
            let is_secret = name.is_variable() && !is_property;
            return (is_secret && !name.is_harmless(last_word(before))).then_some(name);
        }
        name.holds = name.holds(before, &text[word], meaning)?;
        Some(name)
    }

    /// Whether it is written as the environment's variables are.
    pub(super) fn is_variable(&self) -> bool {
        self.whole.contains(|c: char| c.is_ascii_uppercase())
            && !self.whole.contains(|c: char| c.is_ascii_lowercase() || c == '-')
    }

    pub(super) fn is_option(&self) -> bool {
        self.whole.starts_with('-')
    }

    pub(super) fn is_in_query(&self) -> bool {
        matches!(self.lead, Some('?' | '&'))
    }

    fn holds(&self, before: &str, word: &str, meaning: Meaning) -> Option<Holds> {
        let is = |other: &str| word.eq_ignore_ascii_case(other);
        let (qualifier, is_alone) = (last_word(before), self.whole.len() <= word.len());
        let is_extension = matches!(self.whole.as_bytes(), [b'x' | b'X', b'-', ..]);
        if self.is_in_query() && (is_alone && word.len() <= 5 || is_extension) {
            let link = lower_end(before, LINK_REACH);
            let link = link.rsplit(char::is_whitespace).next().unwrap_or_default();
            let is_listed = |part: &String| link.contains(part);
            return match meaning {
                _ if VOCABULARY.links.iter().any(is_listed) => None,
                Meaning::Password => Some(Holds::Password),
                _ => Some(Holds::MaybeKey),
            };
        }
        // `monkey` and `bypass`
        let is_glued = before.ends_with(|c: char| c.is_ascii_lowercase())
            && word.starts_with(|c: char| c.is_ascii_lowercase());
        let is_qualified = VOCABULARY.secret_keys.has(qualifier);
        if !before.ends_with(' ') && !is_alone && VOCABULARY.unreal.has(qualifier) {
            return None;
        }
        if meaning == Meaning::Password {
            let sentence = if is_alone { lower_end(before, SENTENCE_REACH) } else { String::new() };
            let is_handed_out = VOCABULARY.handed_out.iter().any(|it| sentence.contains(it));
            let is_vague = is("pass") || is("secret");
            // "boarding pass", `BYPASS`, and a test runner's `PASS`
            let is_other_pass = is_vague
                && !before.ends_with(['_', '-', '.'])
                && VOCABULARY.harmless.has(qualifier)
                || is("pass") && is_glued && qualifier != "db";
            let is_verdict = self.whole == "PASS" && before.ends_with("- ");
            let holds = if is_vague { Holds::MaybePassword } else { Holds::Password };
            return (!is_handed_out && !is_other_pass && !is_verdict).then_some(holds);
        }
        if (!is_alone || before.ends_with(' ')) && self.is_harmless(qualifier) {
            None
        } else if is_qualified || is("bearer") || is("basic") || is("authorization") {
            Some(Holds::Key)
        } else if is("key") && (is_alone || !self.is_variable()) {
            (before.ends_with(' ') || !is_alone && !is_glued).then_some(Holds::RarelyKey)
        } else {
            Some(if is("token") && !is_alone { Holds::Key } else { Holds::MaybeKey })
        }
    }

    fn is_harmless(&self, qualifier: &str) -> bool {
        let whole = self.whole.to_ascii_lowercase();
        VOCABULARY.harmless.has(qualifier)
            || whole.contains("public")
            || whole.contains("publishable")
    }
}

/// The `api` of `stripe_api_`, `stripeApi` or `Stripe API `.
fn last_word(before: &str) -> &str {
    let before = before.strip_suffix(['_', '-', '.', ' ']).unwrap_or(before);
    let count = |test: fn(&u8) -> bool| before.bytes().rev().take(LONGEST).take_while(test).count();
    let len = match count(u8::is_ascii_lowercase) {
        0 => count(|c| c.is_ascii_uppercase() || c.is_ascii_digit()),
        small => {
            let rest = &before[..before.len() - small];
            small + usize::from(rest.ends_with(|c: char| c.is_ascii_uppercase()))
        }
    };
    &before[before.len() - len..]
}

fn lower_end(text: &str, len: usize) -> String {
    text[text.floor_char_boundary(text.len().saturating_sub(len))..].to_ascii_lowercase()
}

const LONGEST: usize = 64;
const LINK_REACH: usize = 400;
const SENTENCE_REACH: usize = 48;
