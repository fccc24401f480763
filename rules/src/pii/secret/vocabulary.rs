//! The words that name a secret, and a fast search for them. `data/secret-names.toml` explains them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use serde::Deserialize;

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/secret-names.toml")).expect("the file is tested")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Vocabulary {
    pub(super) passwords: Vec<String>,
    pub(super) keys: Vec<String>,
    pub(super) secret_keys: Words,
    pub(super) harmless: Words,
    pub(super) unreal: Words,
    pub(super) handed_out: Vec<String>,
    pub(super) links: Vec<String>,
    pub(super) properties: Words,
    pub(super) verbs: Words,
    pub(super) prepositions: Words,
    pub(super) fillers: Words,
    pub(super) stand_ins: Vec<String>,
    pub(super) instructions: Words,
    pub(super) examples: Vec<String>,
    pub(super) options: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Words(pub(super) Vec<String>);

impl Words {
    pub(super) fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own.eq_ignore_ascii_case(word))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Password,
    Key,
    /// With the options that take a password.
    Program(&'static [String]),
}

/// The first word at or after `from`. It may be part of a longer one.
pub(super) fn find_word(text: &str, from: usize) -> Option<(Range<usize>, Meaning)> {
    static INDEX: LazyLock<Index> = LazyLock::new(Index::new);
    let (index, bytes) = (&*INDEX, text.as_bytes());
    let mut at = from;
    loop {
        at += bytes.get(at..)?.windows(4).position(|it| index.first[slot(it)] != NONE)?;
        let own = slot(&bytes[at..]);
        let words = index.words[usize::from(index.first[own])..].iter();
        let found = words.take_while(|entry| entry.slot == own).find(|Entry { word, .. }| {
            bytes
                .get(at..at + word.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
        });
        if let Some(Entry { word, meaning, .. }) = found {
            return Some((at..at + word.len(), *meaning));
        }
        at += 1;
    }
}

/// A hash table of the words by their first three bytes. Every byte of every message is looked up
/// in it. Unlike an automaton's steps, these look-ups do not wait for each other.
struct Index {
    /// In the order of their slots, and the longest first.
    words: Vec<Entry>,
    first: [u8; 1 << SLOT_BITS],
}

struct Entry {
    slot: usize,
    word: String,
    meaning: Meaning,
}

impl Index {
    fn new() -> Self {
        let Vocabulary { passwords, keys, options, .. } = &*VOCABULARY;
        let all = (passwords.iter().map(|word| (word, Meaning::Password)))
            .chain(keys.iter().map(|word| (word, Meaning::Key)))
            .chain(options.iter().map(|(word, options)| (word, Meaning::Program(options))));
        let mut words = Vec::new();
        for (word, meaning) in all {
            let (initial, rest) = word.split_at(word.ceil_char_boundary(1));
            let capitalised = (!initial.is_ascii()).then(|| initial.to_uppercase() + rest);
            for word in capitalised.into_iter().chain([word.clone()]) {
                words.push(Entry { slot: slot(format!("{word} ").as_bytes()), word, meaning });
            }
        }
        words.sort_by_key(|entry| (entry.slot, usize::MAX - entry.word.len()));
        let mut first = [NONE; 1 << SLOT_BITS];
        for (index, entry) in words.iter().enumerate().rev() {
            first[entry.slot] = u8::try_from(index).expect("the words are few");
        }
        Self { words, first }
    }
}

/// Reads four bytes, which is one load, and hashes three of them in either case.
#[inline]
fn slot(bytes: &[u8]) -> usize {
    let start = bytes.first_chunk().map_or(0, |&four| u32::from_le_bytes(four));
    ((start | 0x20_2020).wrapping_mul(0x9E37_79B1 << 8) >> (32 - SLOT_BITS)) as usize
}

const SLOT_BITS: u32 = 13;
const NONE: u8 = u8::MAX;
