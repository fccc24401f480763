//! The words and patterns of `data/notices.toml`, which says what each is for.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use serde::Deserialize;

const DATA: &str = include_str!("../../../data/notices.toml");

/// Where the first cue is, if there is one near the start of `line` or just before an error's body.
pub(super) fn cue_in(line: &str) -> Option<usize> {
    let first_from = |start: usize| {
        let near = &line.as_bytes()[start..line.len().min(start + CUE_REACH)];
        Shapes::get().cues.find(near).map(|cue| start + cue.start())
    };
    let body = || memchr::memchr(b'{', line.as_bytes());
    first_from(0).or_else(|| first_from((body()? + 1).saturating_sub(CUE_REACH)))
}

/// Every message is searched for cues. A pattern is compiled only once a message needs it.
pub(super) struct Shapes {
    pub(super) file: File,
    cues: AhoCorasick,
    /// The subjects among them too.
    words: OnceLock<HashSet<&'static str>>,
    clues: OnceLock<RegexSet>,
    known: OnceLock<Regex>,
    parts: [OnceLock<Regex>; Part::Explanation as usize + 1],
}

impl Shapes {
    pub(super) fn get() -> &'static Self {
        static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
            let file: File = toml::from_str(DATA).expect(TESTED);
            let mut cues = AhoCorasick::builder();
            cues.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
            let (words, clues, known, parts) = Default::default();
            Shapes { cues: cues.build(&file.cues).expect(TESTED), file, words, clues, known, parts }
        });
        &SHAPES
    }

    pub(super) fn is(&self, part: Part, line: &str) -> bool {
        self.regex(part).is_match(line.as_bytes())
    }

    /// Where in `line` such a part starts.
    pub(super) fn start_of(&self, part: Part, line: &str) -> Option<usize> {
        self.regex(part).find(line.as_bytes()).map(|found| found.start())
    }

    pub(super) fn clues_in(&self, text: &str) -> impl Iterator<Item = &Clue> {
        let clues = self.clues.get_or_init(|| {
            let mut set = RegexSetBuilder::new(self.file.clue.iter().map(|clue| &clue.pattern));
            set.unicode(false).case_insensitive(true).build().expect(TESTED)
        });
        clues.matches(text.as_bytes()).into_iter().map(|index| &self.file.clue[index])
    }

    pub(super) fn is_known(&self, text: &str) -> bool {
        let known = self.file.clue.iter().filter(|clue| clue.is_known);
        let build = || any_of("(?i)^", known.map(|clue| &*clue.pattern));
        self.known.get_or_init(build).is_match(text.as_bytes())
    }

    /// Whether it has no word that a runtime would not use of itself.
    pub(super) fn is_jargon(&'static self, text: &str) -> bool {
        let lists = [&self.file.words, &self.file.subjects].into_iter();
        let jargon =
            self.words.get_or_init(|| lists.flat_map(|it| it.split_whitespace()).collect());
        words(text).all(|word| {
            word.to_lowercase().split('-').all(|part| jargon.contains(part))
                || self.is(Part::Name, word)
        })
    }

    pub(super) fn has_subject(&self, text: &str) -> bool {
        let subjects = || self.file.subjects.split_whitespace();
        let mut parts = words(text).flat_map(|word| word.split('-'));
        parts.any(|part| subjects().any(|subject| subject.eq_ignore_ascii_case(part)))
    }

    pub(super) fn is_sign(&self, c: char) -> bool {
        self.file.signs.contains(c)
    }

    fn regex(&self, part: Part) -> &Regex {
        let lines = self.file.line.iter().filter(|line| line.part == part);
        self.parts[part as usize].get_or_init(|| any_of("", lines.map(|line| &*line.pattern)))
    }
}

fn any_of<'a>(prefix: &str, patterns: impl Iterator<Item = &'a str>) -> Regex {
    let any = Vec::from_iter(patterns.map(|pattern| format!("(?:{pattern})"))).join("|");
    RegexBuilder::new(&format!("{prefix}(?:{any})")).unicode(false).build().expect(TESTED)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '.' | '/'));
    words.map(|word| word.trim_matches(['-', '.'])).filter(|word| !word.is_empty())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    cues: Vec<String>,
    signs: String,
    subjects: String,
    words: String,
    pub(super) clue: Vec<Clue>,
    pub(super) line: Vec<Line>,
}

#[derive(Deserialize)]
pub(super) struct Clue {
    pub(super) pattern: String,
    pub(super) points: i32,
    #[serde(default)]
    pub(super) is_raw: bool,
    #[serde(default)]
    is_known: bool,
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
    Progress,
    Retry,
    Tail,
    Introduction,
    Apology,
    Explanation,
}

const CUE_REACH: usize = 100;
const TESTED: &str = "the data file is tested";
