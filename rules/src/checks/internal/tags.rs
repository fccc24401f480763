//! Tagged reasoning, and raw tool-call markup.

use std::ops::Range;

use super::place::{Code, starts_afresh};
use crate::Text;

/// Reasoning and tool calls, each with the white space that its removal would leave behind.
pub(super) fn tagged_blocks(text: &Text) -> Vec<Range<usize>> {
    let shown = text.reading().text();
    let mut openings = memchr::memchr2_iter(b'<', b'[', shown.as_bytes())
        .filter_map(|at| Tag::at(shown, at))
        .peekable();
    if openings.peek().is_none() {
        return Vec::new();
    }
    let (lower, code) = (shown.to_ascii_lowercase(), Code::of(text));
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for tag in openings.filter(|tag| !code.holds(tag.range.start)).take(MAX_TAGS) {
        let done = blocks.last().map_or(0, |block| block.end);
        if tag.range.start < done {
            continue;
        }
        let Some(mut block) = tag.block(shown, &lower, done) else { continue };
        let rest = shown[block.end..].trim_start();
        let before = &shown[done..block.start];
        if rest.is_empty() {
            block = done + before.trim_end().len()..shown.len();
        } else if before.is_empty() || before.ends_with(char::is_whitespace) {
            block.end = shown.len() - rest.len();
        }
        match blocks.last_mut().filter(|last| last.end == block.start) {
            Some(last) => last.end = block.end,
            None => blocks.push(block),
        }
    }
    blocks
}

struct Tag {
    range: Range<usize>,
    /// In lower case. Empty for a closing tag that nothing opened.
    closer: String,
    is_tool_call: bool,
}

impl Tag {
    fn at(shown: &str, at: usize) -> Option<Self> {
        let rest = &shown[at..];
        if let Some((opener, closer)) =
            SPECIAL_TOKENS.iter().find(|(opener, _)| rest.starts_with(opener))
        {
            return Some(Self {
                range: at..at + opener.len(),
                closer: closer.to_ascii_lowercase(),
                is_tool_call: true,
            });
        }
        let inside = rest.strip_prefix('<')?;
        let inside = &inside[..inside.bytes().take(MAX_TAG_BYTES).position(|byte| byte == b'>')?];
        let (closes, inside_name) =
            inside.strip_prefix('/').map_or((false, inside), |name| (true, name));
        let name = inside_name.split([' ', '=']).next()?.to_ascii_lowercase();
        let bare = &*name.rsplit(':').next()?.replace('_', "");
        let is_tool_call = TOOL_TAGS.contains(&bare) || bare == "function" && inside.contains('=');
        let known = REASONING_TAGS.contains(&bare) || is_tool_call && !closes;
        let closer = if closes { String::new() } else { format!("</{name}>") };
        known.then_some(Self { range: at..at + inside.len() + 2, closer, is_tool_call })
    }

    /// `done` is where the last block ended.
    fn block(&self, shown: &str, lower: &str, done: usize) -> Option<Range<usize>> {
        let (before, after) = (&shown[done..self.range.start], &shown[self.range.end..]);
        if self.closer.is_empty() {
            // Some chat templates open the tag themselves, so the text starts inside it.
            let opened =
                lower[..self.range.start].contains(&lower[self.range.clone()].replace('/', ""));
            let ends_thought =
                !before.trim().is_empty() && starts_afresh(before) && starts_anew(after);
            return (done == 0 && !opened && ends_thought && !after.trim().is_empty())
                .then_some(0..self.range.end);
        }

        let Some(close) = lower[self.range.end..].find(&self.closer) else {
            let is_cut_short = starts_anew(after) || after.starts_with(char::is_alphabetic);
            return (starts_afresh(before) && is_cut_short)
                .then_some(self.range.start..shown.len());
        };
        let (content, end) = (&after[..close], self.range.end + close + self.closer.len());
        // "<think> and </think> mark it" uses them as words, and "<think>…</think>" is a pattern.
        let as_words = !starts_anew(content)
            && content.ends_with(' ')
            && !content.starts_with(char::is_alphabetic);
        let is_pattern = !content.trim().is_empty() && !content.contains(char::is_alphanumeric);
        let names_tool = self.is_tool_call
            && ["\"name\"", "name=", "function="].iter().any(|key| content.contains(key));
        let rest = shown[end..].trim_start_matches(' ');
        let stands_apart = starts_afresh(before)
            || before.trim_end().ends_with(':') && rest.starts_with(char::is_uppercase);
        let leaked = stands_apart && !as_words && !is_pattern
            || names_tool && (rest.is_empty() || rest.starts_with('\n'));
        leaked.then_some(self.range.start..end)
    }
}

/// Whether `text` begins something of its own, rather than go on with a sentence.
fn starts_anew(text: &str) -> bool {
    let first = text.trim_start_matches(' ').chars().next();
    first.is_none_or(|c| c.is_uppercase() || "\r\n{[<".contains(c))
}

const REASONING_TAGS: &[&str] =
    &["think", "thinking", "thought", "reasoning", "scratchpad", "antthinking"];
/// Without underscores, which Telegram's Markdown takes for marks.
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
const SPECIAL_TOKENS: &[(&str, &str)] = &[
    ("[TOOL_CALL]", "[/TOOL_CALL]"),
    ("[TOOL_CALLS]", "[/TOOL_CALLS]"),
    ("<|python_tag|>", "<|eom_id|>"),
    ("<|toolcalls_section_begin|>", "<|tool_calls_section_end|>"),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
];
const MAX_TAG_BYTES: usize = 200;
/// Each is followed to its end, so this keeps the work linear.
const MAX_TAGS: usize = 256;
