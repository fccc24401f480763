//! The known forms of internal text. `data/internal.toml` lists them, and explains the keys.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::marker::{Kind, Marker, Side};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Forms {
    cues: Vec<String>,
    pub(super) narrations: Vec<String>,
    self_talk: String,
    musing: String,
    pub(super) tags: BTreeMap<Kind, Vec<String>>,
    #[serde(rename = "form")]
    pub(super) irregular: Vec<Form>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Form {
    kind: Kind,
    name: Option<String>,
    open: Option<String>,
    close: Option<String>,
    #[serde(default)]
    followed_by: String,
    #[cfg_attr(not(test), expect(dead_code))]
    pub(super) examples: Vec<String>,
}

pub(super) static FORMS: LazyLock<Forms> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/internal.toml")).expect("the file is tested")
});

/// Whether `text` could hold a marker. Most texts do not, and nothing more is built for them.
pub(super) fn has_cue(text: &str) -> bool {
    // Apart, and leftmost first, each set is searched with vector instructions.
    static CUES: LazyLock<[AhoCorasick; 2]> = LazyLock::new(|| {
        [true, false].map(|is_sign| {
            let cues = FORMS.cues.iter().filter(|cue| (cue.len() == 1) == is_sign);
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostFirst).build(cues).expect("the file is tested")
        })
    });
    CUES.iter().any(|cues| cues.is_match(text))
}

pub(super) fn is_self_talk(text: &str) -> bool {
    static SELF_TALK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&FORMS.self_talk).expect("the file is tested"));
    SELF_TALK.is_match(text)
}

pub(super) fn may_be_self_talk(text: &str) -> bool {
    static MUSING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&FORMS.musing).expect("the file is tested"));
    MUSING.is_match(text) || is_self_talk(text)
}

/// The kind of the tag with this [`plain_name`].
pub(super) fn kind_of(name: &str) -> Option<Kind> {
    static KINDS: LazyLock<BTreeMap<String, Kind>> = LazyLock::new(|| {
        let tags = FORMS.tags.iter();
        tags.flat_map(|(kind, names)| names.iter().map(|name| (plain_name(name), *kind))).collect()
    });
    KINDS.get(name).copied()
}

/// Only the letters and digits, in lower case. Telegram's Markdown swallows underscores.
pub(super) fn plain_name(written: &str) -> String {
    written.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The first marker of an irregular form at or after `from`.
pub(super) fn next_irregular(text: &str, from: usize) -> Option<Marker> {
    let (regex, groups) = &*IRREGULAR;
    let captures = regex.captures_at(text, from)?;
    groups.iter().find_map(|group| {
        let (range, form) = (captures.name(&group.label)?.range(), group.form);
        let name = form.name.as_ref().or(form.open.as_ref()).cloned().unwrap_or_default();
        Some(Marker { range, name, kind: form.kind, side: group.side, is_tag: false })
    })
}

/// The capture group for one side of a form.
struct Group {
    label: String,
    form: &'static Form,
    side: Side,
}

static IRREGULAR: LazyLock<(Regex, Vec<Group>)> = LazyLock::new(|| {
    let (mut patterns, mut groups) = (Vec::new(), Vec::new());
    for form in &FORMS.irregular {
        let sides =
            [(Side::Opening, &form.open, &*form.followed_by), (Side::Closing, &form.close, "")];
        for (side, pattern, next) in sides {
            let Some(pattern) = pattern else { continue };
            let label = format!("g{}", groups.len());
            patterns.push(format!("(?<{label}>{pattern})(?:{next})"));
            groups.push(Group { label, form, side });
        }
    }
    let regex = RegexBuilder::new(&patterns.join("|")).multi_line(true).build();
    (regex.expect("the file is tested"), groups)
});
