//! Parses a stop or resume order in the operator's message.

use super::ChatContext;
use super::roster::Roster;
use super::words::name_at;
use crate::conversation::scope::Digest;

/// What a message says around an order's phrase.
#[derive(Default)]
struct Surroundings {
    mentioned: Vec<Digest>,
    named: Vec<Digest>,
    mentions_stranger: bool,
    has_words_before: bool,
    has_words_after: bool,
    /// Whether the phrase is in capitals, both in the rule file and here.
    is_in_capitals: bool,
}

impl ChatContext<'_> {
    /// Whether the text stops or resumes, and which agents: none means all. An ambiguous text stops
    /// everyone and resumes nobody.
    pub(super) fn order(&self, text: &str, roster: &Roster) -> Option<(bool, Vec<Digest>)> {
        let operator = &self.book.rules.operator;
        let is_alone = |rest: &Surroundings| !rest.has_words_before && !rest.has_words_after;
        let find = |phrases: &[String]| {
            let found = phrases.iter().filter_map(|phrase| self.around(phrase, text, roster));
            found.filter(|rest| is_alone(rest) || rest.is_in_capitals).max_by_key(is_alone)
        };
        match (find(&operator.stop), find(&operator.resume)) {
            (Some(stop), resume) if !resume.as_ref().is_some_and(is_alone) => {
                let agents = match stop {
                    Surroundings { mentions_stranger: true, .. } => Vec::new(),
                    _ if is_alone(&stop) => [stop.mentioned, stop.named].concat(),
                    _ => stop.mentioned,
                };
                Some((true, agents))
            }
            (_, Some(resume)) if !resume.has_words_before && !text.contains('?') => {
                let agents = [resume.mentioned, resume.named].concat();
                (!agents.is_empty() || !resume.mentions_stranger).then_some((false, agents))
            }
            _ => None,
        }
    }

    fn around(&self, phrase: &str, text: &str, roster: &Roster) -> Option<Surroundings> {
        let (phrase, text) = (words(phrase), words(text));
        let lower = |words: &[&str]| words.join(" ").to_lowercase();
        let windows = || text.windows(phrase.len().max(1));
        let exact = windows().position(|window| window == phrase);
        let at = exact.or_else(|| windows().position(|window| lower(window) == lower(&phrase)))?;

        let is_in_capitals = exact.is_some() && !phrase.concat().contains(char::is_lowercase);
        let mut rest = Surroundings { is_in_capitals, ..Surroundings::default() };
        let others = text.iter().enumerate().filter(|(i, _)| !(at..at + phrase.len()).contains(i));
        for (index, word) in others.take(LONGEST_ORDER) {
            let mention = word.strip_prefix('@').map(|rest| name_at(rest.trim_start_matches('!')));
            let agents = self.agents_called(mention.unwrap_or(word), roster);
            let is_filler = FILLERS.contains(&&*word.trim_start_matches('@').to_lowercase());
            match mention {
                Some(_) if !agents.is_empty() => rest.mentioned.extend(agents),
                None if !agents.is_empty() => rest.named.extend(agents),
                _ if is_filler => {}
                Some(_) => rest.mentions_stranger = true,
                None if index < at => rest.has_words_before = true,
                None => rest.has_words_after = true,
            }
        }
        Some(rest)
    }
}

/// Without punctuation and markup, but with the `@` of a mention.
fn words(text: &str) -> Vec<&str> {
    let is_mark = |c: char| c.is_ascii_punctuation() && c != '@' || "。！…—–“”«»".contains(c);
    let words = text.split(|c: char| c.is_whitespace() || ",:;".contains(c));
    words.map(|word| word.trim_matches(is_mark)).filter(|word| !word.is_empty()).collect()
}

const FILLERS: [&str; 11] = [
    "please",
    "now",
    "all",
    "everyone",
    "everybody",
    "here",
    "channel",
    "agents",
    "bots",
    "and",
    "ok",
];
/// In words. Names further on than this are not looked for.
const LONGEST_ORDER: usize = 64;
