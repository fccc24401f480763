//! The heading above a value in a table or a list, which may be far from it.

use std::ops::Range;

use memchr::{memchr, memrchr};

/// Finds headings for values in the order of the text, so that it walks up each table once.
#[derive(Default)]
pub(super) struct Headings<'a> {
    /// The last row that was asked about.
    last: Option<(Row<'a>, Option<Row<'a>>)>,
}

impl<'a> Headings<'a> {
    /// The heading of the column, if the value has a cell to itself.
    pub(super) fn above(&mut self, text: &'a str, value: Range<usize>) -> Option<&'a str> {
        let row = Row::around(text, value.start)?;
        let (before, after) =
            (&text[row.start..value.start], row.text.get(value.end - row.start..)?);
        let delimiter = Delimiter::beside(before, after)?;
        let (column, width) =
            (delimiter.cells(before).count() - 1, delimiter.cells(row.text).count());
        let heading =
            self.first_row(text, row, |row| delimiter.cells(row.text).count() == width, width);
        self.last = Some((row, heading));
        delimiter.cells(heading?.text).nth(column)
    }

    fn first_row(
        &self,
        text: &'a str,
        mut row: Row<'a>,
        belongs: impl Fn(Row<'_>) -> bool,
        width: usize,
    ) -> Option<Row<'a>> {
        let mut first = None;
        loop {
            if let Some((last, heading)) = self.last
                && row.start <= last.start
            {
                return heading;
            }
            let above = row.start.checked_sub(1).and_then(|end| Row::around(text, end));
            match above.filter(|above| !above.text.trim().is_empty()) {
                // A list has no cells to count, so its heading is the first line with no value.
                Some(above) if width == 1 && !above.text.contains(|c: char| c.is_ascii_digit()) => {
                    return Some(above);
                }
                Some(above) if belongs(above) => (row, first) = (above, Some(above)),
                _ => return first,
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Row<'a> {
    start: usize,
    text: &'a str,
}

impl<'a> Row<'a> {
    /// The line that holds `at`, unless it is too long to be a row.
    fn around(text: &'a str, at: usize) -> Option<Self> {
        let (from, to) = (at.saturating_sub(WIDEST), text.len().min(at + WIDEST));
        let start = match memrchr(b'\n', &text.as_bytes()[from..at]) {
            Some(offset) => from + offset + 1,
            None => (from == 0).then_some(0)?,
        };
        let end = match memchr(b'\n', &text.as_bytes()[at..to]) {
            Some(offset) => at + offset,
            None => (to == text.len()).then_some(to)?,
        };
        Some(Self { start, text: text[start..end].trim_end_matches([' ', '\r']) })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Delimiter {
    Sign(u8),
    /// Two or more, which line the columns up.
    Spaces,
}

impl Delimiter {
    /// What parts a value from the rest of its row. `None` if it stands among words.
    fn beside(before: &str, after: &str) -> Option<Self> {
        const PADDING: [char; 7] = [' ', '"', '\'', '`', '*', '\r', '•'];
        let sign = |nearest: Option<u8>| nearest.filter(|c| b"|,;\t".contains(c)).map(Self::Sign);
        let (left, right) = (before.trim_end_matches(PADDING), after.trim_start_matches(PADDING));
        let starts_item = !left.contains(char::is_alphabetic) && left.len() <= "100.".len();
        sign(left.bytes().next_back()).or(sign(right.bytes().next())).or_else(|| {
            let stands_alone = (starts_item || before.ends_with("  "))
                && (right.is_empty() || after.starts_with("  "));
            stands_alone.then_some(Self::Spaces)
        })
    }

    fn cells(self, row: &str) -> impl Iterator<Item = &str> {
        let (mut quoted, mut rest) = (false, Some(row.trim_start_matches(' ')));
        std::iter::from_fn(move || {
            let row = rest?;
            let end = match self {
                Self::Spaces => row.find("  "),
                Self::Sign(sign) => row.bytes().position(|c| {
                    quoted ^= c == b'"';
                    c == sign && !quoted
                }),
            };
            rest = end.map(|end| row[end + 1..].trim_start_matches(' '));
            Some(&row[..end.unwrap_or(row.len())])
        })
    }
}

/// How far to either side a row's ends are looked for, which keeps the scan linear.
const WIDEST: usize = 512;
