//! Tagged reasoning, raw tool-call markup, and the tags around an answer.
//!
//! Models often leave a block open. It then ends at the first sign of an answer, and takes the
//! rest of the text only where there is none.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::position::{code_in, is_sentence_start};
use super::tag::{Form, Kind, Tag};
use crate::Text;
use crate::markup::Ranges;

/// What to remove, each range with the white space that its removal would leave behind.
pub(super) fn tagged_blocks(text: &Text) -> Vec<Range<usize>> {
    let shown = text.rendered().text();
    if Tag::all_in(shown).all(|tag| tag.kind == Kind::Other) {
        return Vec::new();
    }
    let tags: Vec<Tag> = Tag::all_in(shown).collect();
    let mut scan = Scan { shown, code: code_in(text), blocks: Vec::new(), answer: None };
    let mut visits = 0;
    for (index, tag) in tags.iter().enumerate().filter(|(_, tag)| tag.kind != Kind::Other) {
        let at = tag.range.start;
        if at >= scan.done() && !scan.code.covers(at) && visits < MAX_TAGS {
            visits += 1;
            scan.visit(tag, &tags[..index], &tags[index + 1..]);
        }
    }
    scan.remove_last_closer();
    scan.blocks
}

struct Scan<'a> {
    shown: &'a str,
    code: Ranges,
    blocks: Vec<Range<usize>>,
    /// The opening tag of the answer that the scan is in.
    answer: Option<&'a Tag>,
}

/// How a block ends.
enum End<'a> {
    Closer(&'a Tag),
    Answer(&'a Tag),
    /// A tool call's JSON is whole here, and prose follows.
    Prose(usize),
    Never,
}

impl<'a> Scan<'a> {
    fn visit(&mut self, tag: &'a Tag, earlier: &[Tag], later: &'a [Tag]) {
        let before = &self.shown[self.done()..tag.range.start];
        match (tag.form, tag.kind) {
            (Form::Opening, Kind::Answer) => {
                // Names such as `<answer>` are ordinary XML, unless they follow a removed block.
                let is_expected = tag.name == "final" || !self.blocks.is_empty();
                let is_next = before.trim().is_empty() && self.answer.is_none();
                if is_expected && is_next && self.opens_answer(tag, later) {
                    self.enter_answer(tag.range.start, tag);
                }
            }
            (Form::Closing, Kind::Answer) if self.answer.is_some_and(|open| tag.closes(open)) => {
                // Only the last closing tag counts. Earlier ones are mentions inside the answer.
                let next = later.iter().find(|it| it.name == tag.name);
                if next.is_none_or(|next| next.form != Form::Closing) {
                    self.answer = None;
                    self.remove(tag.range.clone());
                }
            }
            (Form::Closing, Kind::Reasoning) => self.visit_stray_closer(tag, earlier),
            (Form::Opening, _) => self.visit_block(tag, later),
            (Form::Empty, _) if is_sentence_start(before) && opens_sentence(self.after(tag)) => {
                self.remove(tag.range.clone());
            }
            _ => {}
        }
    }

    fn visit_stray_closer(&mut self, tag: &Tag, earlier: &[Tag]) {
        let (before, after) = (&self.shown[self.done()..tag.range.start], self.after(tag));
        if !self.blocks.is_empty() {
            let is_last = after.trim().is_empty() && is_sentence_start(before);
            if is_last || before.trim().is_empty() && self.answer.is_none() {
                self.remove(tag.range.clone());
            }
            return;
        }
        // Some chat templates open the tag themselves, so the text starts inside it.
        let is_opened = earlier.iter().any(|opening| tag.closes(opening));
        let has_answer = after.trim_start().starts_with("<final>");
        let ends_thought = has_answer || is_sentence_start(before) && opens_sentence(after);
        if !is_opened && ends_thought && !before.trim().is_empty() && !after.trim().is_empty() {
            self.remove(0..tag.range.end);
        }
    }

    fn visit_block(&mut self, tag: &Tag, later: &'a [Tag]) {
        let (start, after) = (tag.range.start, self.after(tag));
        let is_at_start =
            is_sentence_start(&self.shown[self.done()..start]) && self.answer.is_none();
        let is_cut_short = opens_sentence(after) || after.starts_with(char::is_alphabetic);
        match self.end_of(tag, later) {
            End::Closer(closer) if self.is_leak(tag, closer) => {
                self.remove(start..closer.range.end)
            }
            End::Answer(answer)
                if is_at_start && (is_cut_short || self.ends_text(answer, later)) =>
            {
                self.enter_answer(start, answer);
            }
            End::Prose(end) if is_at_start => self.remove(start..end),
            End::Never if is_at_start && is_cut_short => self.remove(start..self.shown.len()),
            _ => {}
        }
    }

    fn end_of(&self, tag: &Tag, later: &'a [Tag]) -> End<'a> {
        let closer = closer_of(tag, later);
        // A tool's arguments may hold any markup.
        let Some(closer) = closer.filter(|_| tag.kind == Kind::Reasoning) else {
            return closer
                .map(|index| End::Closer(&later[index]))
                .or_else(|| self.prose_after_json(tag).map(End::Prose))
                .or_else(|| self.answer_among(later).map(End::Answer))
                .unwrap_or(End::Never);
        };
        let Some(answer) = self.marked_answer(later).filter(|answer| *answer < closer) else {
            return End::Closer(&later[closer]);
        };

        // An answer inside closed reasoning is a draft, provided that the real one follows.
        let (between, beyond) = (&later[answer..closer], &later[closer + 1..]);
        let (answer, closer) = (&later[answer], &later[closer]);
        let next = beyond.iter().find(|it| it.name == answer.name);
        let is_in_answer = !between.iter().any(|it| it.closes(answer))
            && next.map_or(!opens_sentence(self.after(closer)), |next| next.closes(answer));
        let is_anothers = between.iter().any(|it| it.is(Form::Opening, Kind::Reasoning));
        match is_in_answer || is_anothers || self.after(closer).trim().is_empty() {
            true => End::Answer(answer),
            false => End::Closer(closer),
        }
    }

    /// Where the answer starts in a block that is never closed. Weaker evidence is tried last,
    /// since showing some reasoning is better than losing the answer.
    fn answer_among(&self, tags: &'a [Tag]) -> Option<&'a Tag> {
        let openings = || tags.iter().filter(|tag| tag.form == Form::Opening);
        let of_any_name = || {
            let last = tags.last().filter(|last| self.after(last).trim().is_empty())?;
            let is_answer = |tag: &&Tag| matches!(tag.kind, Kind::Answer | Kind::Other);
            openings().filter(is_answer).rfind(|tag| last.closes(tag))
        };
        let is_possible = |tag: &&Tag| {
            let after = self.after(tag).trim_start();
            tag.kind == Kind::Answer
                && after.starts_with(char::is_alphanumeric)
                && !after.starts_with("tag")
        };
        let marked = self.marked_answer(tags).map(|index| &tags[index]);
        marked.or_else(of_any_name).or_else(|| openings().rfind(is_possible))
    }

    fn marked_answer(&self, tags: &[Tag]) -> Option<usize> {
        let is_marked = |(index, tag): (usize, &Tag)| {
            tag.is(Form::Opening, Kind::Answer)
                && !self.code.covers(tag.range.start)
                && !self.is_word(tag, tags.get(index + 1))
        };
        tags.iter().enumerate().position(is_marked)
    }

    fn opens_answer(&self, tag: &Tag, later: &[Tag]) -> bool {
        let is_closed = later.iter().any(|it| it.closes(tag));
        let is_plain = is_closed || !self.blocks.is_empty() || opens_sentence(self.after(tag));
        self.ends_text(tag, later) || is_plain && !self.is_word(tag, later.first())
    }

    /// Whether a tag is only mentioned: "goes in <final> tags", "use <final>.", "<final>…</final>".
    fn is_word(&self, tag: &Tag, next: Option<&Tag>) -> bool {
        let after = self.after(tag);
        let goes_on = after.strip_prefix(' ').is_some_and(|it| it.starts_with(char::is_lowercase));
        let is_pattern = next.is_some_and(|next| {
            next.closes(tag) && self.between(tag, next).trim_matches([' ', '.', '…']).is_empty()
        });
        // ".env is missing" and ":) sure" end no sentence.
        let ends_clause = after
            .strip_prefix(['.', ',', ':', ';', ')'])
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        goes_on || is_pattern || ends_clause
    }

    /// Whether the text ends with this tag's closer.
    fn ends_text(&self, tag: &Tag, later: &[Tag]) -> bool {
        later.last().is_some_and(|last| last.closes(tag) && self.after(last).trim().is_empty())
    }

    fn is_leak(&self, tag: &Tag, closer: &Tag) -> bool {
        let (before, content) =
            (&self.shown[self.done()..tag.range.start], self.between(tag, closer));
        // "<think> and </think> mark it" uses them as words, and "<think>…</think>" is a pattern.
        let as_words = !opens_sentence(content)
            && (content.ends_with(' ') || self.code.covers(closer.range.start))
            && !content.starts_with(char::is_alphabetic);
        let is_pattern = !content.trim().is_empty() && !content.contains(char::is_alphanumeric);
        let names_tool = tag.kind == Kind::ToolCall
            && ["\"name\"", "name=", "function="].iter().any(|key| content.contains(key));
        let rest = self.after(closer).trim_start_matches(' ');
        let stands_apart = is_sentence_start(before)
            || before.trim_end().ends_with(':') && rest.starts_with(char::is_uppercase);
        stands_apart && !as_words && !is_pattern
            || names_tool && (rest.is_empty() || rest.starts_with('\n'))
    }

    fn prose_after_json(&self, tag: &Tag) -> Option<usize> {
        let mut rest = self.after(tag).trim_start();
        let mut end = None;
        while tag.kind == Kind::ToolCall && rest.starts_with(['{', '[']) {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            rest = rest.get(values.byte_offset()..)?.trim_start();
            end = Some(self.shown.len() - rest.len());
        }
        end.filter(|_| !rest.is_empty() && !rest.starts_with(['<', ',']))
    }

    /// Removes all from `start` up to the answer. A tag that is not known may be markup, and stays.
    fn enter_answer(&mut self, start: usize, tag: &'a Tag) {
        self.remove(start..if tag.kind == Kind::Answer { tag.range.end } else { tag.range.start });
        self.answer = Some(tag);
    }

    /// A streamed preview can end in the middle of the answer's closing tag, and a code fence that
    /// was left open can hide it.
    fn remove_last_closer(&mut self) {
        let Some(answer) = self.answer.filter(|answer| answer.kind == Kind::Answer) else { return };
        let Some(start) = self.shown.rfind("</").filter(|at| *at >= self.done()) else { return };
        let begun = self.shown[start + 2..].trim_end_matches([' ', '▌']);
        if answer.name.starts_with(&begun.replace(['_', '>'], "").to_ascii_lowercase()) {
            self.remove(start..start + 2 + begun.len());
        }
    }

    fn remove(&mut self, mut block: Range<usize>) {
        let (before, rest) =
            (&self.shown[self.done()..block.start], self.shown[block.end..].trim_start());
        if rest.is_empty() {
            block = self.done() + before.trim_end().len()..self.shown.len();
        } else if before.is_empty() || before.ends_with(char::is_whitespace) {
            block.end = self.shown.len() - rest.len();
        }
        match self.blocks.last_mut().filter(|last| last.end == block.start) {
            Some(last) => last.end = block.end,
            None => self.blocks.push(block),
        }
    }

    /// Where the last block ended.
    fn done(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.end)
    }

    fn after(&self, tag: &Tag) -> &'a str {
        &self.shown[tag.range.end..]
    }

    fn between(&self, opening: &Tag, closer: &Tag) -> &'a str {
        &self.shown[opening.range.end..closer.range.start]
    }
}

/// The index in `later` of the closing tag. Models mix names, as in `<think>…</thinking>`.
fn closer_of(tag: &Tag, later: &[Tag]) -> Option<usize> {
    let mut nested = 0_usize;
    later.iter().position(|other| {
        let is_kin = other.kind == tag.kind && other.name != tag.name;
        match other.form {
            Form::Opening if is_kin => nested += 1,
            Form::Closing if is_kin && nested == 0 => return true,
            Form::Closing if is_kin => nested -= 1,
            _ => {}
        }
        other.closes(tag)
    })
}

/// Whether `text` starts a new sentence or block, rather than continuing one.
fn opens_sentence(text: &str) -> bool {
    let first = text.trim_start_matches(' ').chars().next();
    first.is_none_or(|c| c.is_uppercase() || "\r\n{[<".contains(c))
}

/// Each tag costs a search for its end, so this cap keeps the work linear.
const MAX_TAGS: usize = 256;
