//! Finds phrases and mentions in a text.

use unicode_segmentation::UnicodeSegmentation;

use crate::Text;

/// A text as lower-case words and punctuation marks.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let pieces = text.split_word_bounds().filter(|piece| !piece.trim().is_empty());
        Self(pieces.map(str::to_lowercase).collect())
    }

    pub(super) fn contain(&self, phrase: &str) -> bool {
        let Self(phrase) = Self::of(phrase);
        !phrase.is_empty() && self.0.windows(phrase.len()).any(|window| window == phrase)
    }

    /// As in "dev, have a look".
    pub(super) fn start_with_name(&self, name: &str) -> bool {
        let rest = self.0.strip_prefix(&*Self::of(name).0);
        rest.and_then(<[_]>::first).is_some_and(|mark| mark == "," || mark == ":")
    }
}

/// The names and ids that a text mentions, without their `@`.
pub(super) fn mentions(text: &Text) -> Vec<&str> {
    if !text.raw().contains('@') {
        return Vec::new();
    }
    // Slack and Discord write an id in brackets, which a reader never sees.
    let ids = text.raw().split("<@").skip(1).map(|rest| rest.trim_start_matches('!'));
    let shown = text.rendered().text();
    let is_free = |at: usize| !shown[..at].ends_with(|c: char| c.is_alphanumeric() || c == '<');
    let names = shown.match_indices('@').filter(|(at, _)| is_free(*at));
    let all = ids.chain(names.map(|(at, _)| &shown[at + 1..])).map(name_at);
    all.filter(|name| !name.is_empty()).take(MENTIONS).collect()
}

/// The name that `text` starts with.
pub(super) fn name_at(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', '-'])
}

const MENTIONS: usize = 16;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Markup, Role};

    #[test]
    fn a_phrase_is_whole_words_in_any_case() {
        let words = Words::of("Is the Load  Balancer down? 请部署吧");
        for (phrase, held) in [("load balancer", true), ("own", false), ("部署", true), ("", false)]
        {
            assert_eq!(words.contain(phrase), held, "{phrase}");
        }
    }

    #[test]
    fn mentions_are_read_as_each_channel_writes_them() {
        let cases = [
            ("@dev_bot, ask (@lead). Not me@example.com", Markup::Plain, vec!["dev_bot", "lead"]),
            ("<@!42> and <@43>", Markup::Discord, vec!["42", "43"]),
            ("<@U07|dev> look", Markup::Slack, vec!["U07"]),
        ];
        for (raw, markup, expected) in cases {
            let text = Text::new("text", Role::Body, raw, markup);
            let found = mentions(&text);
            assert!(expected.iter().all(|name| found.contains(name)), "{raw}: {found:?}");
            assert!(!found.contains(&"example.com"));
        }
    }
}
