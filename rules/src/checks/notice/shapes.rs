//! The words and patterns of `data/notices.toml`, which says what each is for.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use serde::Deserialize;

pub(super) const DATA: &str = include_str!("../../../data/notices.toml");

/// Every message is searched for cues. The rest is built only once one is found.
static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
    builder.build(File::read().cues).expect("the cues are tested")
});

/// Where the first cue is, if there is one near the start of `line`.
pub(super) fn cue_in(line: &str) -> Option<usize> {
    CUES.find(&line.as_bytes()[..line.len().min(CUE_REACH)]).map(|cue| cue.start())
}

pub(super) struct Shapes {
    pub(super) signs: String,
    subjects: HashSet<String>,
    words: HashSet<String>,
    clues: Vec<Clue>,
    clue_patterns: RegexSet,
    /// By [`Part`].
    parts: Vec<Regex>,
}

impl Shapes {
    pub(super) fn get() -> &'static Self {
        static SHAPES: OnceLock<Shapes> = OnceLock::new();
        SHAPES.get_or_init(|| Self::new(File::read()).expect("the patterns are tested"))
    }

    fn new(file: File) -> Result<Self, regex::Error> {
        let any_of = |part: &Part| {
            let lines = file.line.iter().filter(|line| line.part == *part);
            let patterns = Vec::from_iter(lines.map(|line| format!("(?:{})", line.pattern)));
            RegexBuilder::new(&patterns.join("|")).unicode(false).build()
        };
        let set = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        let mut clues = RegexSetBuilder::new(file.clue.iter().map(|clue| &clue.pattern));
        Ok(Self {
            parts: Part::ALL.iter().map(any_of).collect::<Result<_, _>>()?,
            clue_patterns: clues.unicode(false).case_insensitive(true).build()?,
            subjects: set(&file.subjects),
            words: set(&file.words),
            signs: file.signs,
            clues: file.clue,
        })
    }

    pub(super) fn is(&self, part: Part, line: &str) -> bool {
        self.parts[part as usize].is_match(line.as_bytes())
    }

    /// Where in `line` such a part starts.
    pub(super) fn start_of(&self, part: Part, line: &str) -> Option<usize> {
        self.parts[part as usize].find(line.as_bytes()).map(|found| found.start())
    }

    pub(super) fn clues_in(&self, text: &str) -> impl Iterator<Item = &Clue> {
        self.clue_patterns.matches(text.as_bytes()).into_iter().map(|index| &self.clues[index])
    }

    /// Whether it has no word that a runtime would not use of itself.
    pub(super) fn is_jargon(&self, text: &str) -> bool {
        words(text).all(|word| {
            let lower = word.to_lowercase();
            self.words.contains(&lower)
                || self.subjects.contains(&lower)
                || self.is(Part::Name, word)
                || lower.contains('-') && self.is_jargon(&lower.replace('-', " "))
        })
    }

    pub(super) fn has_subject(&self, text: &str) -> bool {
        words(text).any(|word| self.subjects.contains(&word.to_lowercase()))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) cues: Vec<String>,
    signs: String,
    subjects: String,
    words: String,
    pub(super) clue: Vec<Clue>,
    pub(super) line: Vec<Line>,
}

impl File {
    pub(super) fn read() -> Self {
        toml::from_str(DATA).expect("the file is tested")
    }
}

#[derive(Deserialize)]
pub(super) struct Clue {
    pub(super) pattern: String,
    pub(super) points: i32,
    #[serde(default)]
    pub(super) is_raw: bool,
    #[serde(default)]
    pub(super) is_known: bool,
    #[cfg(test)]
    pub(super) example: String,
}

#[derive(Deserialize)]
pub(super) struct Line {
    pub(super) part: Part,
    pub(super) pattern: String,
    #[cfg(test)]
    pub(super) example: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Part {
    Name,
    Opener,
    Frame,
    Inner,
    Tail,
    Introduction,
    Explanation,
}

impl Part {
    const ALL: [Self; 7] = [
        Self::Name,
        Self::Opener,
        Self::Frame,
        Self::Inner,
        Self::Tail,
        Self::Introduction,
        Self::Explanation,
    ];
}

const CUE_REACH: usize = 200;
