//! All the words that say what a number is, in one automaton.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::spelling::{is_unspaced, spell};
use crate::pii::scheme::SCHEMES;

/// What a word can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pii) enum Topic {
    Card,
    Ssn,
    Phone,
    /// A national id, of no country in particular.
    NationalId,
    /// The national id at this index of [`SCHEMES`].
    Scheme(usize),
    /// The country that issues it.
    Country(usize),
    /// An id or a tax number, which is a national one if a country is named too.
    Document,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sense {
    /// Names its topic from anywhere nearby.
    Name(Topic),
    /// Has other meanings too, and names its topic only as the number's label.
    Label(Topic),
    Thing,
    Id,
    /// Labels an id, but before a colon it introduces what it holds.
    Holder,
    Unit,
    Filler,
}

/// A word or phrase of the lexicon, found in a spelt text.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub(super) start: usize,
    /// Where the next word starts.
    pub(super) end: usize,
    pub(super) sense: Sense,
    pub(super) language: Language,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    English,
    Other(usize),
    /// A national id keeps its name in every language.
    Any,
}

pub(super) struct Lexicon {
    automaton: AhoCorasick,
    /// One for each of the automaton's patterns.
    entries: Vec<Entry>,
    blocks: BTreeSet<u32>,
}

struct Entry {
    sense: Sense,
    language: Language,
    is_stem: bool,
    /// Written like this, a label is a name: `SIN`, but not `sin`.
    capitals: Option<&'static str>,
}

/// Built when the first number that could be personal is met.
pub(super) static LEXICON: LazyLock<Lexicon> = LazyLock::new(Lexicon::load);

impl Lexicon {
    /// The known words in `spelt`, which is the spelling of `written`.
    pub(super) fn mentions(&self, spelt: &str, written: &str) -> Vec<Mention> {
        let mention = |found: aho_corasick::Match| {
            let Entry { mut sense, language, is_stem, capitals } = self.entries[found.pattern()];
            let (ending, _) = spelt[found.end()..].split_once(' ')?;
            if !(is_stem || ending.is_empty() || (ending == "s" && sense != Sense::Filler)) {
                return None;
            }
            if let Sense::Label(topic) = sense
                && capitals.is_some_and(|capitals| written.contains(capitals))
            {
                sense = Sense::Name(topic);
            }
            let start = memchr::memrchr(b' ', &spelt.as_bytes()[..=found.start()])? + 1;
            Some(Mention { start, end: found.end() + ending.len() + 1, sense, language })
        };
        self.automaton.find_overlapping_iter(spelt).filter_map(mention).collect()
    }

    /// Whether any word is in the script of this letter.
    pub(super) fn knows_script(&self, letter: char) -> bool {
        is_unspaced(letter) || self.blocks.contains(&block(letter))
    }

    fn load() -> Self {
        let languages: BTreeMap<String, BTreeMap<List, Vec<String>>> =
            toml::from_str(include_str!("../../../data/number-words.toml"))
                .expect("the file is tested");
        let (mut patterns, mut entries) = (Vec::new(), Vec::new());
        let mut add = |word: &str, sense, language, capitals| {
            for pattern in spellings(word) {
                patterns.push(pattern);
                entries.push(Entry { sense, language, is_stem: word.ends_with('*'), capitals });
            }
        };
        for (index, (name, lists)) in languages.iter().enumerate() {
            let language =
                if name == "english" { Language::English } else { Language::Other(index) };
            for (list, words) in lists {
                words.iter().for_each(|word| add(word, list.sense(), language, None));
            }
        }
        for (index, scheme) in SCHEMES.iter().enumerate() {
            for word in &scheme.country {
                add(word, Sense::Name(Topic::Country(index)), Language::Any, None);
            }
            for word in &scheme.words {
                let capitals = word.contains(char::is_uppercase).then_some(word.as_str());
                let sense = if capitals.is_some() { Sense::Label } else { Sense::Name };
                add(word, sense(Topic::Scheme(index)), Language::Any, capitals);
            }
        }
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(&patterns)
            .expect("the words are few");
        let blocks = patterns.iter().flat_map(|pattern| pattern.chars()).map(block).collect();
        Self { automaton, entries, blocks }
    }
}

/// The patterns for a word of the data files. One that starts with a space starts a word.
fn spellings(word: &str) -> impl Iterator<Item = String> {
    let mut spelt = String::from(" ");
    spell(word.chars(), &mut spelt);
    let spelt = if word.starts_with('*') { spelt.trim() } else { spelt.trim_end() };
    let unaccented: String = spelt.nfd().filter(|c| !('\u{300}'..='\u{36F}').contains(c)).collect();
    // Without its accents, a short word is often another: Vietnamese `thẻ` is a card.
    let is_long = unaccented.chars().filter(|c| c.is_alphabetic()).count() >= 6;
    let unaccented = (is_long && unaccented != spelt).then_some(unaccented);
    unaccented.into_iter().chain([spelt.to_owned()])
}

/// Most scripts have a run of 128 code points to themselves.
fn block(c: char) -> u32 {
    u32::from(c) / 128
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
enum List {
    Card,
    CardLabel,
    Ssn,
    SsnLabel,
    Phone,
    PhoneLabel,
    NationalId,
    NationalIdLabel,
    Document,
    Things,
    Ids,
    Holders,
    Units,
    Fillers,
}

impl List {
    fn sense(self) -> Sense {
        match self {
            Self::Card => Sense::Name(Topic::Card),
            Self::CardLabel => Sense::Label(Topic::Card),
            Self::Ssn => Sense::Name(Topic::Ssn),
            Self::SsnLabel => Sense::Label(Topic::Ssn),
            Self::Phone => Sense::Name(Topic::Phone),
            Self::PhoneLabel => Sense::Label(Topic::Phone),
            Self::NationalId => Sense::Name(Topic::NationalId),
            Self::NationalIdLabel => Sense::Label(Topic::NationalId),
            Self::Document => Sense::Name(Topic::Document),
            Self::Things => Sense::Thing,
            Self::Ids => Sense::Id,
            Self::Holders => Sense::Holder,
            Self::Units => Sense::Unit,
            Self::Fillers => Sense::Filler,
        }
    }
}
