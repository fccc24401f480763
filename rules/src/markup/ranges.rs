//! Sets of byte ranges.

use std::ops::Range;

/// Ranges in order, merged where they overlap.
pub(crate) struct Ranges(pub(crate) Vec<Range<usize>>);

impl Ranges {
    pub(crate) fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Self(ranges)
    }

    /// Without the white space at their ends, where a cut divides nothing.
    pub(super) fn trimmed(mut self, shown: &str) -> Self {
        for range in &mut self.0 {
            let text = &shown[range.clone()];
            let start = range.end - text.trim_start().len();
            *range = start..start + text.trim().len();
        }
        self
    }

    pub(crate) fn covers(&self, at: usize) -> bool {
        self.first_past(at).is_some_and(|range| range.start <= at)
    }

    pub(super) fn surrounds(&self, at: usize) -> bool {
        self.first_past(at).is_some_and(|range| range.start < at)
    }

    fn first_past(&self, at: usize) -> Option<&Range<usize>> {
        self.0.get(self.0.partition_point(|range| range.end <= at))
    }
}
