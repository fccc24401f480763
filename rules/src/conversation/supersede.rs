//! A short text is news again once its author has superseded it.
//!
//! "db1 is DOWN", "db1 is UP", "db1 is DOWN" must not end on UP. Texts that differ in a number are
//! items of a batch and not states of one thing, so each set of numbers has a list of its own.

use serde::{Deserialize, Serialize};

use super::Intent;
use super::copy::{Copy, Lock};
use super::handle::Face;
use super::place::Digest;
use crate::Role;
use crate::ledger::{Keyer, Kind, Ledger, Record, Slot};

/// The last short texts in one thread that have the same numbers, oldest first.
#[derive(Default, Deserialize, Serialize)]
struct ShortTexts(Vec<ShortText>);

impl Record for ShortTexts {
    const KIND: Kind = Kind::ShortTexts;
}

#[derive(Deserialize, Serialize)]
struct ShortText {
    #[serde(with = "postcard::fixint::le")]
    owner: u64,
    agent: Digest,
    lock: Slot<Lock>,
    words: Words,
}

impl Intent<'_> {
    /// Notes that the message of `owner` has just come to say this text.
    pub(super) fn note_short_text(&self, owner: u64, face: &Face, ledger: &mut Ledger<'_>) {
        let Some((slot, words)) = self.short_text(face) else { return };
        let mut texts = ledger.get(slot).unwrap_or_default();
        texts.0.retain(|text| text.owner != owner);
        texts.0.push(ShortText { owner, agent: self.agent, lock: face.lock, words });
        texts.0.drain(..texts.0.len().saturating_sub(TEXTS));
        ledger.keep(slot, &texts, ledger.now() + self.window());
    }

    /// Whether the author of `copy`, or this agent, has since said otherwise.
    pub(super) fn is_superseded(&self, copy: &Copy, face: &Face, ledger: &Ledger<'_>) -> bool {
        let Some((slot, words)) = self.short_text(face) else { return false };
        let ShortTexts(texts) = ledger.get(slot).unwrap_or_default();
        // So much has been said since that it cannot be told, and then a copy is the lesser harm.
        let Some(index) = texts.iter().position(|text| text.owner == copy.owner) else {
            return texts.len() == TEXTS;
        };
        texts[index + 1..].iter().any(|later| {
            [copy.agent, self.agent].contains(&later.agent)
                && words.differ_in_a_word(&later.words)
                && Lock::find(ledger, later.lock, later.owner).is_some()
        })
    }

    /// Embeds and blocks count as text, since that is where many alerts have theirs.
    fn short_text(&self, face: &Face) -> Option<(Slot<ShortTexts>, Words)> {
        let details = self.message.texts.iter().filter(|text| text.role == Role::Detail);
        let texts =
            [self.print.words.as_str()].into_iter().chain(details.map(|it| it.reading().text()));
        texts.clone().flat_map(str::chars).nth(SHORT).is_none().then(|| {
            let (words, numbers) = Words::of(texts, self.place.keyer);
            (self.place.slot([self.place.conversation(face.thread.as_deref()), numbers]), words)
        })
    }
}

/// A text's words as short hashes, in any order and case.
#[derive(Default, Deserialize, Serialize)]
struct Words {
    words: Vec<[u8; 2]>,
    /// Of scripts that run words together.
    letters: Vec<[u8; 2]>,
    /// Emoji and other signs, all together.
    signs: Digest,
}

impl Words {
    /// Also gives the numbers: every word that has a digit, as "db1" does.
    fn of<'a>(texts: impl Iterator<Item = &'a str>, keyer: &Keyer) -> (Self, Digest) {
        let (mut all, mut numbers) = (Self::default(), Digest::NONE);
        let digest = |word: &str| Digest::of(keyer, [word.as_bytes()]);
        let short = |word: &str| (digest(word).0 as u16).to_le_bytes();
        for text in texts.map(str::to_lowercase) {
            for word in text.split(|c: char| !c.is_alphanumeric() || runs_together(c)) {
                match word {
                    "" => {}
                    _ if word.contains(char::is_numeric) => numbers = numbers.and(digest(word)),
                    _ => all.words.push(short(word)),
                }
            }
            all.letters.extend(text.matches(runs_together).map(short));
            let signs = text.matches(|c: char| !c.is_ascii() && !c.is_alphanumeric());
            all.signs = signs.map(digest).fold(all.signs, Digest::and);
        }
        (all, numbers)
    }

    /// Whether one word has given way to another, or to a few in a text that is otherwise the same.
    fn differ_in_a_word(&self, other: &Self) -> bool {
        let (gone, new) = (self.length_without(other), other.length_without(self));
        let shared = self.length_without(&Self::default()) - gone;
        match gone + new {
            0 => self.signs != other.signs,
            _ => gone.min(new) <= LETTERS_A_WORD && gone.max(new) <= shared + LETTERS_A_WORD,
        }
    }

    /// How much of this text is not in `other`, in letters.
    fn length_without(&self, other: &Self) -> usize {
        let missing = |ours: &[[u8; 2]], theirs: &[[u8; 2]]| {
            let mut theirs = theirs.to_vec();
            let mut take =
                |word| theirs.iter().position(|it| it == word).map(|at| theirs.swap_remove(at));
            ours.iter().filter(|word| take(*word).is_none()).count()
        };
        missing(&self.words, &other.words) * LETTERS_A_WORD + missing(&self.letters, &other.letters)
    }
}

/// Thai, Lao, Burmese, Khmer, kana and Han.
fn runs_together(c: char) -> bool {
    matches!(c, '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3041}'..='\u{9fff}')
        && !c.is_numeric()
}

/// In characters.
const SHORT: usize = 120;
const TEXTS: usize = 32;
const LETTERS_A_WORD: usize = 4;
