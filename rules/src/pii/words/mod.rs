//! What the words around a number say that it is.

mod lexicon;
mod spelling;

use std::ops::Range;

pub(super) use lexicon::Topic;
use lexicon::{LEXICON, Language, Mention, Sense};
use spelling::spell;

use super::chars::{fold, visible};

/// What a number is called, by the word next to it: `order` in "your order number is 12".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    /// The kind in question.
    Kind,
    /// Something that is never personal: an order, a parcel, a part, a quantity.
    Thing,
    /// An id of someone or something, which may be personal.
    Id,
    None,
}

/// The words on either side of a number.
pub(super) struct Words {
    /// With a `#` in the number's place.
    spelt: String,
    number: usize,
    mentions: Vec<Mention>,
    /// Whether a colon, or a word such as "is", comes just before the number.
    pub(super) is_introduced: bool,
}

impl Words {
    pub(super) fn around(text: &str, number: Range<usize>) -> Self {
        Self::within(text, number, 56, 28)
    }

    /// For a national id, whose name may be several words long.
    pub(super) fn widely_around(text: &str, number: Range<usize>) -> Self {
        Self::within(text, number, 80, 48)
    }

    /// A column's heading, as if the number came right after it.
    pub(super) fn of_heading(heading: &str) -> Self {
        Self { is_introduced: true, ..Self::around(heading, heading.len()..heading.len()) }
    }

    /// Reads so many characters on each side.
    fn within(text: &str, number: Range<usize>, reach_before: usize, reach_after: usize) -> Self {
        let is_visible = |&(_, c): &(usize, char)| fold(c).is_some();
        let (before, after) = (&text[..number.start], &text[number.end..]);
        let start = before.char_indices().rev().filter(is_visible).nth(reach_before);
        let end = after.char_indices().filter(is_visible).nth(reach_after);
        let before = &before[start.map_or(0, |(at, _)| at)..];
        let after = &after[..end.map_or(after.len(), |(at, _)| at)];

        let mut spelt = String::with_capacity(2 * (before.len() + after.len()) + 8);
        spelt.push_str(" , ");
        spell(visible(before), &mut spelt);
        let place = spelt.len();
        spelt.push_str("# ");
        spell(visible(after), &mut spelt);
        let written = &text[number.start - before.len()..number.end + after.len()];
        let follows_colon =
            before.trim_end_matches([' ', '\n', '"', '\'', '`', '*']).ends_with([':', '=']);
        let starts_content = follows_colon || before.trim_end_matches(['"', ' ']).ends_with('[');
        let mut mentions = LEXICON.mentions(&spelt, written);
        mentions
            .retain(|word| !(starts_content && (word.end, word.sense) == (place, Sense::Holder)));
        for word in mentions.iter_mut().filter(|word| word.sense == Sense::Holder) {
            word.sense = Sense::Id;
        }
        let is_introduced = follows_colon
            || mentions.iter().any(|word| (word.end, word.sense) == (place, Sense::Filler));
        Self { spelt, number: place, mentions, is_introduced }
    }

    pub(super) fn label(&self, topic: Topic) -> Label {
        let label = strongest(self.leading_to(self.number), topic);
        let mut ids = self.leading_to(self.number).filter(|word| word.sense == Sense::Id);
        match label {
            // As in "card id".
            Label::Id
                if ids.any(|id| strongest(self.leading_to(id.start), topic) == Label::Kind) =>
            {
                Label::Kind
            }
            Label::Thing if self.lead_with(&[" for reference", " for your reference"]) => {
                Label::None
            }
            Label::None => self.label_after(topic),
            label => label,
        }
    }

    /// If the label is "id", whether the word before says what of, as in "order id".
    pub(super) fn id_has_owner(&self) -> Option<bool> {
        let is_id = |word: &&Mention| &self.spelt[word.start..word.end] == "id ";
        let id = self.leading_to(self.number).find(is_id)?;
        Some(self.leading_to(id.start).any(|owner| matches!(owner.sense, Sense::Thing | Sense::Id)))
    }

    /// Whether the topic is named anywhere nearby.
    pub(super) fn name(&self, topic: Topic) -> bool {
        self.names(topic).next().is_some()
    }

    /// Whether the topic is named before the number in its clause, at most `words` words away.
    pub(super) fn name_within(&self, words: usize, topic: Topic) -> bool {
        let mut gaps = self.names(topic).filter_map(|name| self.spelt.get(name.end..self.number));
        gaps.any(|gap| !gap.contains(',') && gap.matches(' ').count() <= words)
    }

    /// The topics that a word nearby may be about.
    pub(super) fn topics(&self) -> impl Iterator<Item = Topic> {
        self.mentions.iter().filter_map(|word| match word.sense {
            Sense::Name(topic) | Sense::Label(topic) => Some(topic),
            _ => None,
        })
    }

    /// Whether the words just before the number are one of `phrases`, which start with a space.
    pub(super) fn lead_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.spelt[..self.number].trim_end().ends_with(phrase))
    }

    /// Whether one of `phrases`, which have a space on either side, soon follows the number.
    pub(super) fn go_on_to(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.spelt[self.number..].contains(phrase))
    }

    /// Whether they are in a language other than English, of which the lexicon holds much less.
    pub(super) fn are_foreign(&self) -> bool {
        let is_foreign = |word: &Mention| {
            matches!(word.language, Language::Other(_)) && word.sense != Sense::Filler
        };
        !self.spelt.is_ascii() || self.mentions.iter().any(is_foreign)
    }

    /// Whether they are in a script of which the lexicon holds nothing.
    pub(super) fn are_unreadable(&self) -> bool {
        self.spelt.chars().filter(|&c| !LEXICON.knows_script(c)).count() >= 3
    }

    fn names(&self, topic: Topic) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(move |word| word.sense == Sense::Name(topic))
    }

    /// The words that only fillers part from `at`.
    fn leading_to(&self, at: usize) -> impl Iterator<Item = &Mention> {
        let words = self.mentions.iter().filter(|word| word.sense != Sense::Filler);
        words.filter(move |word| self.is_filled(word.end..at, word.language))
    }

    /// Reads a unit, or a label such as "is your order number".
    fn label_after(&self, topic: Topic) -> Label {
        let after = self.number + "# ".len();
        if self.spelt[after..].starts_with("is ") {
            let follows = |word: &&Mention| self.is_filled(after..word.start, Language::English);
            return strongest(self.mentions.iter().filter(follows), topic);
        }
        let is_unit = |word: &Mention| word.start == after && word.sense == Sense::Unit;
        if self.mentions.iter().any(is_unit) { Label::Thing } else { Label::None }
    }

    /// Fillers count only in their own language: Polish `to` means "is", and English `to` does not.
    fn is_filled(&self, mut gap: Range<usize>, language: Language) -> bool {
        while !gap.is_empty() {
            let fills = |word: &&Mention| {
                (word.start, word.sense) == (gap.start, Sense::Filler)
                    && word.end <= gap.end
                    && (language == Language::Any
                        || [language, Language::English].contains(&word.language))
            };
            let Some(end) = self.mentions.iter().filter(fills).map(|word| word.end).max() else {
                return false;
            };
            gap.start = end;
        }
        gap.start == gap.end
    }
}

/// A word may have several senses, and be the end of a phrase with another.
fn strongest<'a>(words: impl Iterator<Item = &'a Mention>, topic: Topic) -> Label {
    let label = |word: &Mention| match word.sense {
        Sense::Name(named) | Sense::Label(named) if named == topic => Label::Kind,
        Sense::Thing => Label::Thing,
        Sense::Id => Label::Id,
        _ => Label::None,
    };
    words.map(label).min().unwrap_or(Label::None)
}
