//! Finds the notices in a text, and tells them from errors that it quotes.

use std::ops::Range;

use memchr::memchr;

use super::shapes::{Part, Shapes, cue_in};
use super::{statement, trace};

/// A stretch of the text that has the shape of a notice.
pub(super) struct Found {
    pub(super) range: Range<usize>,
    /// If not, an agent may well write it too, so it counts only with no prose beside it.
    pub(super) is_sure: bool,
}

/// The notices in `text`, in order. `is_quoted` says whether a position is in code or a quote.
pub(super) fn notices(text: &str, is_quoted: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let found = candidates(text, is_quoted);
    if found.is_empty() {
        return Vec::new();
    }
    let all = Vec::from_iter(found.iter().map(|found| found.range.clone()));
    let gaps = Vec::from_iter(between(&all, text.len()).map(|gap| text[gap].trim()));
    // Several that are not sure are a list, as of what each status means.
    let is_list = found.len() > 1 && !found.iter().any(|found| found.is_sure);
    let is_alone = !is_list && !gaps.iter().any(|gap| is_prose(gap));
    let found = found.into_iter().zip(gaps.windows(2));
    let said = found.filter(|(it, gaps)| (it.is_sure || is_alone) && !is_cited(gaps[0], gaps[1]));
    said.map(|(found, _)| found.range).collect()
}

/// What is left of `0..len` before, between and after `ranges`.
pub(super) fn between(ranges: &[Range<usize>], len: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    starts.zip(ranges.iter().map(|range| range.start).chain([len])).map(|(start, end)| start..end)
}

/// Whether it says more than "Sorry, something went wrong."
pub(super) fn is_prose(text: &str) -> bool {
    !Shapes::get().is_jargon(text)
}

/// Where the line that holds `at` ends, before its line break.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length)
}

fn candidates(text: &str, is_quoted: impl Fn(usize) -> bool) -> Vec<Found> {
    let (mut all, mut at): (Vec<Found>, _) = (Vec::new(), 0);
    // A fence with no partner shows no code: a preview's last, or that of a block that was cut up.
    let mut is_fenced = text.trim_end().ends_with("\n```") && fences(text) == 1;
    // Whether only lines of its own paragraph have come since the last notice.
    let mut is_near = false;
    while at < text.len() {
        let mut end = line_end(text, at);
        let line = &text[at..end];
        is_fenced ^= fences(line) % 2 == 1;
        let found;
        (found, end) = match cue_in(line) {
            Some(cue) => match trace::at(text, at) {
                Some(trace) => (Some(trace), end),
                None => statement::at(text, at, cue),
            },
            None => (None, end),
        };
        let last = all.last_mut();
        match (found, last) {
            (Some(found), _) if is_fenced || is_quoted(found.range.start) => end = found.range.end,
            (Some(found), Some(last)) if continues(text, last, &found) => {
                (end, last.range.end, last.is_sure) = (found.range.end, found.range.end, true);
            }
            (Some(found), _) => {
                (end, is_near) = (found.range.end, true);
                all.push(found);
            }
            (None, Some(last)) if Shapes::get().is(Part::Tail, line) => {
                if is_near || text[last.range.end..at].trim_end().is_empty() {
                    last.range.end = end;
                }
            }
            (None, _) => is_near &= !line.trim().is_empty(),
        }
        at = line_end(text, end) + 1;
    }
    all
}

fn fences(text: &str) -> usize {
    memchr(b'`', text.as_bytes()).map_or(0, |first| text[first..].matches("```").count())
}

fn continues(text: &str, last: &Found, next: &Found) -> bool {
    (last.is_sure || next.is_sure) && text[last.range.end..next.range.start].trim().is_empty()
}

/// Whether the text on either side of an error presents it or explains it.
fn is_cited(before: &str, after: &str) -> bool {
    let shapes = Shapes::get();
    let introduces = |line| shapes.is(Part::Introduction, line) && !shapes.is(Part::Apology, line);
    before.ends_with(':') && is_prose(after)
        || before.lines().next_back().is_some_and(introduces)
        || shapes.is(Part::Explanation, after)
}
