//! Splits a text into parts that each fit a limit.
//!
//! The places to cut are found once, in the shown text. A part is measured by writing it out, marks
//! and all, so no unit and no dialect needs arithmetic of its own.

mod cuts;
mod part;
mod signs;

use std::cmp::Reverse;

use cuts::{Cut, Level};
use part::{Source, Start};

use super::draft::Draft;
use super::{MarkKind, Markup};
use crate::markup::text::{Limit, Text};

/// Why a text cannot be split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsplittable {
    TooManyParts,
    /// Something that must stay whole, such as a link, is larger than a part.
    NoPlaceToCut,
}

impl Text {
    /// Parts that each fit: the first within `first`, the others within `rest`, and each within
    /// [`pool`](Self::pool). Marks that are open at a cut are closed and reopened, and white space
    /// there is dropped. Each part has its share of the spans, and the limit that it was cut to.
    pub fn split(
        &self,
        first: Limit,
        rest: Limit,
        max_parts: usize,
    ) -> Result<Vec<Self>, Unsplittable> {
        // In every unit, a character that is not white space counts for at least one.
        let further = max_parts.checked_sub(1).ok_or(Unsplittable::TooManyParts)?;
        let room = rest.max.saturating_mul(further).saturating_add(first.max);
        if self.rendered().text().chars().filter(|c| !c.is_whitespace()).nth(room).is_some() {
            return Err(Unsplittable::TooManyParts);
        }
        if self.fits(first) {
            let mut whole = self.clone();
            whole.limit = Some(first);
            return Ok(vec![whole]);
        }

        let closed = self.with_fence_closed();
        let text = closed.as_ref().unwrap_or(self);
        let (start, cuts) = cuts::find(text, rest).ok_or(Unsplittable::NoPlaceToCut)?;
        let (source, is_accepted) = (Source::new(text), text.markup().accepts(text.raw()));
        let splitter = Splitter { source, is_accepted, start, cuts, first, rest, max_parts };
        splitter
            .split(Packing::Tidy)
            .or_else(|_| splitter.split(Packing::Words))
            .or_else(|_| splitter.split(Packing::Full))
    }

    /// Markdown shows all that follows an unclosed fence as code. Discord and the other dialects
    /// show its backticks instead, so they have no block to carry across.
    fn with_fence_closed(&self) -> Option<Self> {
        if self.markup() != Markup::Markdown {
            return None;
        }
        let raw = [self.raw().trim_end(), unclosed_fence(self.raw())?].join("\n");
        let mut closed = Self::new(self.field, self.role, raw, self.markup());
        (closed.pool, closed.continues) = (self.pool, self.continues);
        let ends_in_block = closed
            .rendered()
            .marks(closed.raw())
            .any(|mark| mark.kind == MarkKind::CodeBlock && mark.close.end == closed.raw().len());
        ends_in_block.then_some(closed)
    }

    pub(super) fn fits(&self, limit: Limit) -> bool {
        let mut limits = [limit].into_iter().chain(self.pool.map(|(_, limit)| limit));
        (!self.markup().is_telegram() || self.raw().len() <= MAX_TELEGRAM_BYTES)
            && limits.all(|limit| self.measure(limit.unit) <= limit.max)
    }
}

/// The backticks that open a block which no later line closes.
fn unclosed_fence(raw: &str) -> Option<&str> {
    raw.lines().map(str::trim).fold(None, |open: Option<&str>, line| {
        let rest = line.trim_start_matches('`');
        let fence = &line[..line.len() - rest.len()];
        match open {
            None if fence.len() >= 3 && !rest.contains('`') => Some(fence),
            Some(open) if fence.len() >= open.len() && rest.is_empty() => None,
            unchanged => unchanged,
        }
    })
}

struct Splitter<'a> {
    source: Source<'a>,
    /// Whether the channel takes the source's markup. Then it has to take every part's.
    is_accepted: bool,
    /// Where the first part starts in the shown text.
    start: usize,
    /// In order. The last is the end of the text.
    cuts: Vec<Cut>,
    first: Limit,
    rest: Limit,
    max_parts: usize,
}

impl Splitter<'_> {
    fn split(&self, packing: Packing) -> Result<Vec<Text>, Unsplittable> {
        let (mut parts, mut start, mut cuts) = (Vec::new(), Start::new(self.start), &self.cuts[..]);
        while !cuts.is_empty() {
            if parts.len() == self.max_parts {
                return Err(Unsplittable::TooManyParts);
            }
            let limit = if parts.is_empty() { self.first } else { self.rest };
            let (index, draft) = self.next_part(&start, cuts, limit, packing)?;
            let mut part = self.source.text(&draft, limit);
            part.spans = self.source.spans(&draft);
            if self.is_accepted && !part.markup().accepts(part.raw()) {
                part = part
                    .plain()
                    .filter(|part| part.fits(limit))
                    .ok_or(Unsplittable::NoPlaceToCut)?;
            }
            parts.push(part);
            self.source.advance(&mut start, &cuts[index]);
            cuts = &cuts[index + 1..];
        }
        Ok(parts)
    }

    /// The best part from `start`, and which of `cuts` ends it.
    fn next_part(
        &self,
        start: &Start,
        cuts: &[Cut],
        limit: Limit,
        packing: Packing,
    ) -> Result<(usize, Draft<'_>), Unsplittable> {
        let draft = |index: usize| self.source.draft(start, cuts[index].end);
        let fits = |index| self.source.text(&draft(index), limit).fits(limit);
        let fullest = last_where(cuts.len(), fits).ok_or(Unsplittable::NoPlaceToCut)?;

        let half = start.shown.midpoint(cuts[fullest].end);
        let mut choices: Vec<_> = (0..=fullest).collect();
        choices.sort_by_key(|&index| Reverse((packing.merit(&cuts[index], half), index)));
        choices.truncate(MAX_ATTEMPTS);

        let repaired = choices.iter().map(|&index| (index, draft(index)));
        let flattened = repaired.clone().map(|(index, mut draft)| {
            draft.flatten();
            (index, draft)
        });
        let is_sound = |(index, draft): &(usize, Draft)| {
            let part = self.source.text(draft, limit);
            let wanted = self.source.words(start.shown..cuts[*index].end);
            part.fits(limit)
                && part.rendered().text().split_whitespace().eq(wanted)
                && (!self.is_accepted || part.markup().accepts(part.raw()))
        };
        // If no cut renders right, accept some stray markup rather than lose the message.
        Ok(repaired.chain(flattened).find(is_sound).unwrap_or_else(|| (fullest, draft(fullest))))
    }
}

/// How to trade full parts against good places to cut.
#[derive(Clone, Copy)]
enum Packing {
    /// The strongest break that leaves the part half full.
    Tidy,
    /// The last break between words.
    Words,
    /// The last cut of any kind.
    Full,
}

impl Packing {
    /// Greater is better. `half` is where the part would be half full.
    fn merit(self, cut: &Cut, half: usize) -> impl Ord {
        let level = (cut.end >= half).then_some(cut.level);
        let (keeps_whole, level) = match self {
            Self::Tidy => (!cut.divides, level),
            Self::Words => (true, level.min(Some(Level::Word))),
            Self::Full => (true, None),
        };
        (cut.level == Level::End, !cut.makes_markup, keeps_whole, level)
    }
}

/// The last index below `len` for which `holds`, which is true up to a point. The search is
/// exponential, so its cost depends on the answer and not on `len`.
fn last_where(len: usize, holds: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut low, mut high) = (0, 0);
    while high < len && holds(high) {
        (low, high) = (high + 1, len.min(2 * high + 1));
    }
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low.checked_sub(1)
}

/// Telegram refuses a longer string before it parses the markup away.
const MAX_TELEGRAM_BYTES: usize = 32_768;

/// How many cuts are tried for a part that reads as it should.
const MAX_ATTEMPTS: usize = 8;
