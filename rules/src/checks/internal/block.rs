//! Where a block of reasoning, a tool call or a runtime's context ends.
//!
//! Models often leave a block open. It then ends at the first sign of an answer, since showing
//! some reasoning is better than losing the answer.

use super::forms::{is_self_talk, may_be_self_talk};
use super::marker::{Kind, Marker, Side};
use super::payload::payload_end;
use super::position::{
    announces_example, ends_line, goes_on, is_about_markup, is_call, is_glued, is_indented,
    is_sentence_start, last_line, lead_in, opens_sentence,
};
use super::shown::Shown;

/// A marker, and all that follows it.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) shown: &'a Shown<'a>,
    pub(super) opener: &'a Marker,
    pub(super) later: &'a [Marker],
}

pub(super) enum End<'a> {
    Closer(&'a Marker),
    Answer(&'a Marker),
    /// Its JSON or its elements end here.
    Payload(usize),
    /// Nothing marks its end.
    Guess(usize),
}

impl<'a> Block<'a> {
    pub(super) fn end(&self) -> End<'a> {
        let closer = self.closer();
        if self.opener.kind == Kind::Reasoning {
            return closer
                .map(|closer| self.closer_or_answer(closer))
                .or_else(|| self.likely_answer().map(End::Answer))
                .unwrap_or_else(|| End::Guess(self.end_of_prose()));
        }
        // A tool's arguments may hold any markup, so an answer tag does not end them.
        let payload = || payload_end(&self.shown.text, self.opener, self.later).map(End::Payload);
        let guess = || match self.opener.kind {
            Kind::Context => self.end_of_prose(),
            _ => self.opener.range.end,
        };
        closer
            .map(|index| End::Closer(&self.later[index]))
            .or_else(payload)
            .unwrap_or_else(|| End::Guess(guess()))
    }

    /// Whether the text announces that it shows markup from here on.
    pub(super) fn starts_example(&self, before: &str) -> bool {
        let (marker, starts_line) = (self.opener, before.ends_with('\n'));
        let is_token = matches!(marker.kind, Kind::Token | Kind::Turn | Kind::Answer);
        let is_listed = |next: &Marker| self.between(marker, next) == "\n";
        let is_template = marker.kind == Kind::Turn
            && (is_about_markup(last_line(before)) || self.later.first().is_some_and(is_listed));
        let is_announced =
            |line| announces_example(line) || is_token && !marker.is_tag && starts_line;
        is_indented(before)
            || starts_line && is_template
            || lead_in(before).is_some_and(is_announced)
    }

    /// Whether the block up to `closer` is a leak, and not a mention.
    pub(super) fn is_leak(&self, before: &str, closer: &Marker) -> bool {
        let (content, after) = (self.between(self.opener, closer), self.after(closer));
        // "<think> and </think> mark it" uses them as words, and "<think>…</think>" is a pattern.
        let is_phrase = goes_on(after) || content.split_whitespace().nth(1).is_none();
        let is_apart =
            is_phrase && content.ends_with(' ') || self.shown.is_quoted(closer.range.start);
        let as_words =
            is_apart && !opens_sentence(content) && !content.starts_with(char::is_alphanumeric);
        let is_pattern =
            !["", "{}"].contains(&content.trim()) && !content.contains(char::is_alphanumeric);
        let is_answered = after.trim_start_matches(' ').starts_with(char::is_uppercase);
        let stands_apart = is_sentence_start(before)
            || is_glued(before) && (ends_line(after) || is_answered)
            || before.trim_end().ends_with(':') && is_answered;
        let has_payload = self.opener.kind != Kind::Reasoning && content.contains(['{', '<', '\n']);
        let is_subject = [" is ", " means "].iter().any(|verb| after.starts_with(verb));
        let is_mention = as_words || is_pattern || is_subject;
        !is_mention && (stands_apart || has_payload && is_call(before, after))
    }

    /// The index of the closing marker, unless the answer or another such block starts first.
    fn closer(&self) -> Option<usize> {
        let (opener, mut nested) = (self.opener, 0_usize);
        for (index, other) in self.later.iter().enumerate() {
            // Models mix names, as in `<think>…</thinking>`.
            let is_kin = (opener.kind, other.kind) == (Kind::Reasoning, Kind::Reasoning);
            let is_certain = other.is(Side::Opening, Kind::Answer) && !other.is_tag;
            match other.side {
                _ if other.closes(opener) => return Some(index),
                _ if self.is_repeated_by(other) || is_certain && !opener.is_tag => return None,
                Side::Closing if is_kin && nested == 0 => return Some(index),
                Side::Closing if is_kin => nested -= 1,
                Side::Opening if is_kin && other.name != opener.name => nested += 1,
                _ => {}
            }
        }
        None
    }

    fn is_repeated_by(&self, other: &Marker) -> bool {
        (other.side, &other.name) == (Side::Opening, &self.opener.name)
            && is_sentence_start(self.between(self.opener, other))
            && !self.shown.is_quoted(other.range.start)
    }

    /// An answer inside closed reasoning is a draft, provided that the real one follows.
    fn closer_or_answer(&self, closer: usize) -> End<'a> {
        let later = self.later;
        let Some(answer) = self.marked_answer().filter(|answer| *answer < closer) else {
            return End::Closer(&later[closer]);
        };
        let (between, beyond) = (&later[answer..closer], &later[closer + 1..]);
        let (answer, closer) = (&later[answer], &later[closer]);
        let next = beyond.iter().find(|it| it.name == answer.name);
        let is_in_answer = !between.iter().any(|it| it.closes(answer))
            && next.map_or(!opens_sentence(self.after(closer)), |next| next.closes(answer));
        let is_anothers = between.iter().any(|it| it.is(Side::Opening, Kind::Reasoning));
        match is_in_answer || is_anothers || self.after(closer).trim().is_empty() {
            true => End::Answer(answer),
            false => End::Closer(closer),
        }
    }

    /// Where the answer starts in reasoning that is never closed. Weaker evidence is tried last.
    fn likely_answer(&self) -> Option<&'a Marker> {
        let openers = || self.later.iter().filter(|it| it.side == Side::Opening);
        let of_any_name = || {
            let is_answer = |it: &&Marker| matches!(it.kind, Kind::Answer | Kind::Other);
            openers().filter(is_answer).rfind(|it| self.ends_text(it))
        };
        let is_possible = |it: &&Marker| {
            let after = self.after(it).trim_start();
            it.kind == Kind::Answer
                && after.starts_with(char::is_alphanumeric)
                && !after.starts_with("tag")
        };
        let marked = self.marked_answer().map(|index| &self.later[index]);
        marked.or_else(of_any_name).or_else(|| openers().rfind(is_possible))
    }

    fn marked_answer(&self) -> Option<usize> {
        self.later.iter().enumerate().position(|(index, marker)| {
            marker.is(Side::Opening, Kind::Answer)
                && !self.shown.is_quoted(marker.range.start)
                && !self.is_word(marker, &self.later[index + 1..])
        })
    }

    /// Takes the first paragraph, or else line, or else sentence, and any self-talk after it. In a
    /// preview the closing tag may yet come, so all of it waits.
    fn end_of_prose(&self) -> usize {
        let text = &*self.shown.text;
        if self.shown.is_preview {
            return text.len();
        }
        let next = self.later.iter().find(|it| self.is_repeated_by(it));
        let (start, end) = (self.opener.range.end, next.map_or(text.len(), |it| it.range.start));
        let whole = text[start..end].trim_end();
        let prose = whole.trim_start();
        let is_finished = prose.ends_with(|c: char| !c.is_alphanumeric() && c != ',');
        let mut breaks = ["\n\n", "\n"].iter().chain(if is_finished { &STOPS[..] } else { &[] });
        if whole[..whole.len() - prose.len()].contains("\n\n") && !is_self_talk(prose) {
            return start;
        }
        let Some(separator) = breaks.find(|it| prose.contains(**it)) else {
            // One sentence that is all of the message may be the answer.
            let is_all = text[..self.opener.range.start].trim().is_empty() && next.is_none();
            let is_tagged = self.opener.is_tag && self.opener.kind == Kind::Reasoning;
            let is_answer = is_all && is_tagged && is_finished && !may_be_self_talk(prose);
            return if is_answer { start } else { end };
        };
        let parts = prose.split_inclusive(separator).enumerate();
        let taken = parts.take_while(|(index, part)| *index == 0 || is_self_talk(part.trim()));
        start + (whole.len() - prose.len()) + taken.map(|(_, part)| part.len()).sum::<usize>()
    }

    /// Whether a tag is only mentioned: "goes in <final> tags", "use <final>.", "<final>…</final>".
    pub(super) fn is_word(&self, tag: &Marker, later: &[Marker]) -> bool {
        let after = self.after(tag);
        let goes_on = after.strip_prefix(' ').is_some_and(|it| it.starts_with(char::is_lowercase));
        let is_pattern = later.first().is_some_and(|next| {
            next.closes(tag) && self.between(tag, next).trim_matches([' ', '.', '…']).is_empty()
        });
        // ".env is missing" and ":) sure" end no sentence.
        let ends_clause = after
            .strip_prefix(['.', ',', ':', ';', ')'])
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        goes_on || is_pattern || ends_clause
    }

    /// As in `<|begin_of_box|>6<|end_of_box|>`.
    pub(super) fn wraps_a_value(&self) -> bool {
        self.later.first().is_some_and(|next| {
            let value = self.between(self.opener, next);
            next.name == "box"
                && next.closes(self.opener)
                && value.trim() == value
                && value.contains(char::is_alphanumeric)
        })
    }

    /// Whether the text ends with this tag's closer.
    pub(super) fn ends_text(&self, tag: &Marker) -> bool {
        self.later.last().is_some_and(|last| last.closes(tag) && self.after(last).trim().is_empty())
    }

    /// Whether anything follows the opener but markers.
    pub(super) fn has_prose(&self) -> bool {
        let mut last = self.opener;
        for next in self.later {
            if !self.between(last, next).trim().is_empty() {
                return true;
            }
            last = next;
        }
        !self.after(last).trim().is_empty()
    }

    pub(super) fn after(&self, marker: &Marker) -> &'a str {
        &self.shown.text[marker.range.end..]
    }

    pub(super) fn between(&self, first: &Marker, second: &Marker) -> &'a str {
        &self.shown.text[first.range.end..second.range.start]
    }
}

const STOPS: [&str; 4] = [". ", "? ", "! ", "。"];
