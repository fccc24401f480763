//! The tags that models write around reasoning, tool calls and answers.

use std::ops::Range;

pub(super) struct Tag {
    pub(super) range: Range<usize>,
    /// In lower case, without namespace or underscores (Telegram's Markdown swallows those), so
    /// that a tag and its closing tag have the same name.
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Reasoning,
    ToolCall,
    Answer,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Opening,
    Closing,
    /// As in `<think/>`.
    Empty,
}

impl Tag {
    /// In order, and none inside another.
    pub(super) fn all_in(shown: &str) -> impl Iterator<Item = Self> {
        let mut done = 0;
        memchr::memchr2_iter(b'<', b'[', shown.as_bytes()).filter_map(move |at| {
            let read = || Self::special(shown, at).or_else(|| Self::angled(shown, at));
            (at >= done).then(read)?.inspect(|tag| done = tag.range.end)
        })
    }

    pub(super) fn is(&self, form: Form, kind: Kind) -> bool {
        (self.form, self.kind) == (form, kind)
    }

    pub(super) fn closes(&self, opening: &Self) -> bool {
        self.form == Form::Closing && self.name == opening.name
    }

    fn special(shown: &str, at: usize) -> Option<Self> {
        let rest = &shown.as_bytes()[at..];
        SPECIAL_TOKENS.iter().find_map(|&(opener, closer, kind)| {
            let is_closer = |start: &[u8]| start.eq_ignore_ascii_case(closer.as_bytes());
            let (token, form) = match rest.starts_with(opener.as_bytes()) {
                true => (opener, Form::Opening),
                false if rest.get(..closer.len()).is_some_and(is_closer) => (closer, Form::Closing),
                false => return None,
            };
            Some(Self { range: at..at + token.len(), name: opener.to_owned(), kind, form })
        })
    }

    fn angled(shown: &str, at: usize) -> Option<Self> {
        let rest = shown[at..].strip_prefix('<')?;
        let end = rest.bytes().take(MAX_TAG_BYTES).position(|byte| matches!(byte, b'<' | b'>'))?;
        let inside = rest[..=end].strip_suffix('>')?.trim();
        let (form, named) = match inside.strip_prefix(['/', '\\']) {
            Some(named) => (Form::Closing, named.trim_start()),
            None if inside.ends_with('/') => (Form::Empty, inside),
            None => (Form::Opening, inside),
        };
        let written = named.split(|c: char| c.is_whitespace() || "=/".contains(c)).next()?;
        let name = written.rsplit(':').next()?.replace(['_', '-'], "").to_ascii_lowercase();
        let kind = match &*name {
            name if REASONING_TAGS.contains(&name) => Kind::Reasoning,
            name if TOOL_TAGS.contains(&name) => Kind::ToolCall,
            "function" if inside.contains('=') => Kind::ToolCall,
            name if ANSWER_TAGS.contains(&name) => Kind::Answer,
            _ => Kind::Other,
        };
        // "a < reasoning step > b" is a comparison, not a tag.
        let is_tag = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && (form == Form::Closing || kind == Kind::Answer || !rest.starts_with(' '));
        is_tag.then_some(Self { range: at..at + end + 2, name, kind, form })
    }
}

const REASONING_TAGS: &[&str] =
    &["think", "thinking", "thought", "reasoning", "scratchpad", "antthinking"];
const TOOL_TAGS: &[&str] = &[
    "toolcall",
    "toolcalls",
    "tooluse",
    "toolcode",
    "toolresult",
    "toolresponse",
    "functioncall",
    "functioncalls",
    "invoke",
];
const ANSWER_TAGS: &[&str] =
    &["final", "finalanswer", "finalresponse", "answer", "response", "reply", "output"];
const SPECIAL_TOKENS: &[(&str, &str, Kind)] = &[
    ("[TOOL_CALL]", "[/TOOL_CALL]", Kind::ToolCall),
    ("[TOOL_CALLS]", "[/TOOL_CALLS]", Kind::ToolCall),
    ("<|python_tag|>", "<|eom_id|>", Kind::ToolCall),
    ("<|toolcalls_section_begin|>", "<|tool_calls_section_end|>", Kind::ToolCall),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", Kind::ToolCall),
    ("<|channel|>final<|message|>", "<|return|>", Kind::Answer),
];
const MAX_TAG_BYTES: usize = 200;
