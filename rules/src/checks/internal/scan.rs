//! Goes through a text's markers, and decides what each takes with it.

use std::collections::HashMap;
use std::ops::Range;

use super::block::{Block, End};
use super::forms::has_cue;
use super::marker::{Kind, Marker, Side};
use super::position::{
    ends_line, goes_on, is_call, is_glued, is_loose, is_sentence_start, lead_in, opens_sentence,
};
use super::shown::Shown;
use crate::markup::Ranges;

/// What to remove, each range with the white space that its removal would leave behind.
pub(super) fn marked_text(shown: &Shown<'_>) -> Vec<Range<usize>> {
    if !has_cue(&shown.text) {
        return Vec::new();
    }
    let markers = Marker::all_in(&shown.text);
    let (elements, mut visits) = (ordinary_elements(&markers), 0);
    let mut scan =
        Scan { shown, text: &shown.text, cuts: Vec::new(), answer: None, has_block: false };
    for (index, marker) in markers.iter().enumerate().filter(|(_, it)| it.kind != Kind::Other) {
        let at = marker.range.start;
        if at < scan.done() || shown.is_quoted(at) || elements.covers(at) {
            continue;
        }
        visits += 1;
        let block = Block { shown, opener: marker, later: &markers[index + 1..] };
        if visits > MAX_VISITS || block.starts_example(scan.before(marker)) {
            break;
        }
        scan.visit(block, &markers[..index]);
    }
    scan.remove_last_closer();
    scan.cuts
}

struct Scan<'a> {
    shown: &'a Shown<'a>,
    text: &'a str,
    cuts: Vec<Range<usize>>,
    /// The opening tag of the answer that the scan is in.
    answer: Option<&'a Marker>,
    /// Whether a block has been met.
    has_block: bool,
}

impl<'a> Scan<'a> {
    fn visit(&mut self, block: Block<'a>, earlier: &[Marker]) {
        let marker = block.opener;
        let mut kept = earlier.iter().rev().take_while(|it| it.range.start >= self.done());
        match (marker.side, marker.kind) {
            (Side::Closing, _) if self.answer.is_some_and(|open| marker.closes(open)) => {
                // Only the last closing tag counts. Earlier ones are mentions inside the answer.
                let next = block.later.iter().find(|it| it.name == marker.name);
                if next.is_none_or(|next| next.side != Side::Closing) {
                    self.answer = None;
                    self.remove(marker.range.clone());
                }
            }
            (Side::Closing, _) if kept.any(|opener| marker.closes(opener)) => {}
            (Side::Closing, Kind::Reasoning) => self.visit_stray_closer(block),
            (Side::Opening, Kind::Answer) if marker.is_tag => self.visit_answer(block),
            (_, Kind::Answer) if marker.is_tag && !marker.name.starts_with("final") => {}
            (_, Kind::Turn) => self.visit_turn(block),
            (Side::Opening, _) if !marker.stands_alone() => self.visit_block(block),
            (Side::Opening, Kind::Token) if block.wraps_a_value() => {
                // Not `remove`, as the spaces around the value belong to its sentence.
                self.cut(marker.range.clone());
                self.cut(block.later[0].range.clone());
            }
            _ => self.visit_alone(block),
        }
    }

    /// Markers in a row are judged as one.
    fn visit_alone(&mut self, block: Block<'a>) {
        let (marker, mut end) = (block.opener, block.opener.range.end);
        let mut is_last = false;
        for next in block.later {
            let gap = &self.text[end..next.range.start];
            if !gap.trim().is_empty() || self.shown.is_quoted(next.range.start) {
                break;
            }
            is_last |= gap.contains('\n') || !next.stands_alone() && next.kind != Kind::Other;
            if !next.stands_alone() {
                break;
            }
            end = next.range.end;
        }
        let after = if is_last { "" } else { &self.text[end..] };
        let heads_answer = marker.kind == Kind::Directive || marker.is(Side::Opening, Kind::Answer);
        if is_loose(self.before(marker), after, heads_answer) {
            self.remove(marker.range.start..end);
        }
    }

    /// After the answer, the model is making the conversation up. Before it, the prompt is echoed.
    fn visit_turn(&mut self, block: Block<'a>) {
        let (marker, before) = (block.opener, self.before(block.opener));
        let follows_cut = before.trim().is_empty() && !self.cuts.is_empty();
        let stands_apart = is_sentence_start(before) || is_glued(before);
        // The text of the turn comes after the rest of its header.
        let mut later = block.later.iter().skip_while(|it| it.range.start == marker.range.end);
        let end = later.find(|it| !it.is_tag).map(|it| it.range.start);
        let has_answer = !before.trim().is_empty() || self.has_kept();
        let is_answered = |it: &Marker| it.kind == Kind::Answer && !goes_on(block.after(it));
        let is_echo = !has_answer && block.later.iter().any(is_answered);
        if follows_cut || is_echo || stands_apart && is_loose(before, block.after(marker), false) {
            let end = if has_answer { self.text.len() } else { end.unwrap_or(marker.range.end) };
            self.remove(marker.range.start..end);
        }
    }

    fn visit_answer(&mut self, block: Block<'a>) {
        let (tag, before) = (block.opener, self.before(block.opener));
        // Names such as `<answer>` are ordinary XML, unless they follow a removed block.
        let is_next = before.trim().is_empty() && !self.cuts.is_empty();
        let is_expected = is_next || tag.name.starts_with("final") && is_sentence_start(before);
        let is_closed = block.later.iter().any(|it| it.closes(tag));
        let is_plain = is_closed || is_next || !goes_on(block.after(tag));
        let opens_answer = block.ends_text(tag) || is_plain && !block.is_word(tag, block.later);
        if is_expected && opens_answer && self.answer.is_none() {
            self.enter_answer(tag.range.start, tag);
        }
    }

    /// Some chat templates open the reasoning themselves, so the text starts inside it.
    fn visit_stray_closer(&mut self, block: Block<'a>) {
        let (before, after) = (self.before(block.opener), block.after(block.opener));
        let is_marked = block.later.first().is_some_and(|next| {
            next.is(Side::Opening, Kind::Answer)
                && block.between(block.opener, next).trim().is_empty()
        });
        let stands_apart = (is_sentence_start(before) || is_glued(before))
            && is_loose(before, after, false)
            && lead_in(before).is_none();
        match !self.has_block && !self.has_kept() && block.has_prose() {
            true if is_marked || stands_apart => {
                self.has_block = true;
                self.remove(0..block.opener.range.end);
            }
            true => {}
            false => self.visit_alone(block),
        }
    }

    fn visit_block(&mut self, block: Block<'a>) {
        let (opener, before) = (block.opener, self.before(block.opener));
        let (start, after) = (opener.range.start, block.after(opener));
        // Without a closer, `Vec<ToolCall>` is a type.
        let is_type = opener.is_tag
            && before.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !after.trim_start_matches('\n').starts_with(['{', '<']);
        let is_free =
            self.answer.is_none() && !is_type && (is_sentence_start(before) || is_glued(before));
        let is_cut_short = is_loose(before, after, false)
            && (opens_sentence(after)
                || after.starts_with(char::is_alphanumeric)
                || !opener.is_tag);
        match block.end() {
            End::Closer(closer) if block.is_leak(before, closer) => {
                self.remove(start..closer.range.end);
            }
            End::Answer(answer) if is_free && (is_cut_short || block.ends_text(answer)) => {
                self.enter_answer(start, answer);
            }
            End::Payload(end) if !is_type && is_call(before, &self.text[end..]) => {
                self.remove(start..end)
            }
            End::Guess(end) if is_free && is_cut_short => self.remove(start..end),
            _ => return,
        }
        self.has_block = true;
    }

    /// Removes all from `start` up to the answer. A tag that is not known may be markup, and stays.
    fn enter_answer(&mut self, start: usize, marker: &'a Marker) {
        let Range { start: kept, end } = marker.range;
        self.remove(start..if marker.kind == Kind::Answer { end } else { kept });
        self.answer = marker.is_tag.then_some(marker);
    }

    /// A streamed preview can end in the middle of the answer's closing tag, and a code fence that
    /// was left open can hide it.
    fn remove_last_closer(&mut self) {
        let Some(answer) = self.answer.filter(|answer| answer.kind == Kind::Answer) else { return };
        let Some(start) = self.text.rfind("</").filter(|at| *at >= self.done()) else { return };
        let begun = &self.text[start + 2..];
        if answer.name.starts_with(&begun.trim_end().replace(['_', '>'], "").to_ascii_lowercase()) {
            self.remove(start..self.text.len());
        }
    }

    fn remove(&mut self, mut cut: Range<usize>) {
        let (before, after) =
            (&self.text[self.done().min(cut.start)..cut.start], &self.text[cut.end..]);
        let kept = &self.text[..self.joined_start(cut.start)];
        if after.trim().is_empty() {
            cut = kept.trim_end().len()..self.text.len();
        } else if ends_line(after) && before.ends_with(' ') {
            cut.start -= before.len() - before.trim_end_matches(' ').len();
        } else if kept.is_empty() || kept.ends_with(char::is_whitespace) {
            cut.end = self.text.len() - after.trim_start().len();
        }
        self.cut(cut);
    }

    fn cut(&mut self, mut cut: Range<usize>) {
        while let Some(last) = self.cuts.pop_if(|last| last.end >= cut.start) {
            cut.start = cut.start.min(last.start);
        }
        self.cuts.push(cut);
    }

    /// Where a cut from `start` begins, once it is joined to one that ends there.
    fn joined_start(&self, start: usize) -> usize {
        self.cuts.last().filter(|last| last.end == start).map_or(start, |last| last.start)
    }

    /// Whether any text stays before the last cut.
    fn has_kept(&self) -> bool {
        self.cuts.last().is_some_and(|cut| cut.start > 0)
    }

    /// Where the last cut ended.
    fn done(&self) -> usize {
        self.cuts.last().map_or(0, |cut| cut.end)
    }

    fn before(&self, marker: &Marker) -> &'a str {
        &self.text[self.done()..marker.range.start]
    }
}

/// A marker inside one of these is part of an XML document.
fn ordinary_elements(markers: &[Marker]) -> Ranges {
    let mut open = HashMap::new();
    Ranges::new(markers.iter().filter(|tag| tag.kind == Kind::Other).filter_map(|tag| {
        if tag.side == Side::Opening {
            open.insert(&tag.name, tag.range.start);
        }
        (tag.side == Side::Closing).then(|| Some(open.remove(&tag.name)?..tag.range.end))?
    }))
}

/// Each visit costs a search for an end, so this cap keeps the work linear.
const MAX_VISITS: usize = 256;
