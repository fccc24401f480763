//! A short text may be repeated once its author has said something that supersedes it.
//!
//! "db1 is DOWN", "db1 is UP", "db1 is DOWN" must not end on UP. Texts that differ in a number are
//! about different things, so each set of numbers has its own list. A text with several numbers is
//! also listed under its first, since "db1 is UP after 30s" is still about db1.

use serde::{Deserialize, Serialize};

use super::{Intent, Txn};

use super::handle::ContentKey;
use super::lock::{Lock, LockEntry};
use super::scope::Digest;
use crate::Role;
use crate::capped::{include, push_capped};
use crate::ledger::{Keyer, Kind, Record, Slot};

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

/// Records the text of the message of `owner`, if it is short.
pub(super) fn note(tx: &mut Txn, owner: u64, content_key: &ContentKey) {
    let Some((slots, words)) = short_text(tx.intent, content_key) else { return };
    for slot in slots {
        let mut texts = tx.ledger.get(slot).unwrap_or_default();
        texts.0.retain(|text| text.owner != owner);
        let (agent, lock, words) = (tx.intent.agent, content_key.lock, words.clone());
        push_capped(&mut texts.0, ShortText { owner, agent, lock, words }, TEXTS);
        tx.ledger.keep(slot, &texts, tx.now() + tx.intent.window());
    }
}

/// Whether the author of `copy`, or this agent, has since superseded it.
pub(super) fn applies_to(tx: &Txn, copy: &LockEntry, content_key: &ContentKey) -> bool {
    let Some((slots, words)) = short_text(tx.intent, content_key) else { return false };
    slots.iter().any(|slot| {
        let (ShortTexts(texts), is_own) =
            (tx.ledger.get(*slot).unwrap_or_default(), *slot == slots[0]);
        // It has dropped off a full list. A duplicate then does less harm than a lost message.
        let Some(index) = texts.iter().position(|text| text.owner == copy.owner) else {
            return is_own && texts.len() == TEXTS;
        };
        texts[index + 1..].iter().any(|later| {
            [copy.agent, tx.intent.agent].contains(&later.agent)
                && (is_own || later.words.numbers == 1)
                && words.differ_in_a_word(&later.words)
                && Lock::find(tx.ledger, later.lock, later.owner).is_some()
        })
    })
}

/// The lists that this text belongs in, its own first. Embeds and blocks count as text, since many
/// alerts have their text there.
fn short_text(
    intent: &Intent<'_>,
    content_key: &ContentKey,
) -> Option<(Vec<Slot<ShortTexts>>, Words)> {
    let details = intent.message.texts.iter().filter(|text| text.role == Role::Detail);
    let texts = [intent.fingerprint.words.as_str()]
        .into_iter()
        .chain(details.map(|it| it.rendered().text()));
    if texts.clone().flat_map(str::chars).nth(SHORT).is_some() {
        return None;
    }
    let (words, numbers) = Words::of(texts, intent.scope.keyer);
    let all = numbers.iter().copied().fold(Digest::NONE, Digest::and);
    let lists = [all].into_iter().chain(numbers.first().copied().filter(|first| *first != all));
    let conversation = intent.scope.conversation(content_key.thread.as_deref());
    Some((lists.map(|numbers| intent.scope.slot([conversation, numbers])).collect(), words))
}

/// A text's words as short hashes, in any order and case, and each once.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Words {
    words: Vec<[u8; 2]>,
    /// Single characters, for scripts that have no spaces between words.
    letters: Vec<[u8; 2]>,
    /// One digest of all its emoji and other symbols.
    signs: Digest,
    /// How many words have a digit, as "db1" does.
    numbers: u8,
}

impl Words {
    /// Also gives the numbers, in order.
    fn of<'a>(texts: impl Iterator<Item = &'a str>, keyer: &Keyer) -> (Self, Vec<Digest>) {
        let (mut all, mut numbers) = (Self::default(), Vec::new());
        let digest = |word: &str| Digest::of_text(keyer, word);
        let short = |word: &str| (digest(word).0 as u16).to_le_bytes();
        for text in texts.map(str::to_lowercase) {
            for word in text.split(|c: char| !c.is_alphanumeric() && c != '_' || runs_together(c)) {
                match word {
                    "" => {}
                    _ if word.contains(char::is_numeric) => {
                        include(&mut numbers, digest(word), SHORT)
                    }
                    _ => include(&mut all.words, short(word), SHORT),
                }
            }
            text.matches(runs_together)
                .for_each(|letter| include(&mut all.letters, short(letter), SHORT));
            let signs = text.matches(|c: char| !c.is_ascii() && !c.is_alphanumeric());
            all.signs = signs.map(digest).fold(all.signs, Digest::and);
        }
        (Self { numbers: numbers.len() as u8, ..all }, numbers)
    }

    /// Whether the two say different things about the same subject. A shared number identifies the
    /// subject. Without one, they may differ in at most one word more than they share.
    fn differ_in_a_word(&self, other: &Self) -> bool {
        let (gone, new) = (self.length_without(other), other.length_without(self));
        let shared = self.length_without(&Self::default()) - gone;
        match gone + new {
            0 => self.signs != other.signs,
            _ => self.numbers > 0 || gone.max(new) <= shared + LETTERS_PER_WORD,
        }
    }

    /// How much of this text is not in `other`, in letters.
    fn length_without(&self, other: &Self) -> usize {
        let missing = |ours: &[[u8; 2]], theirs: &[[u8; 2]]| {
            ours.iter().filter(|word| !theirs.contains(word)).count()
        };
        missing(&self.words, &other.words) * LETTERS_PER_WORD
            + missing(&self.letters, &other.letters)
    }
}

/// Thai, Lao, Burmese, Khmer, kana and Han, and Hangul, which joins endings to its words.
fn runs_together(c: char) -> bool {
    matches!(c, '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3041}'..='\u{d7a3}')
        && !c.is_numeric()
}

/// In characters.
const SHORT: usize = 120;
const TEXTS: usize = 32;
const LETTERS_PER_WORD: usize = 4;
