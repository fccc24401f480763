//! Stack traces: lines that name a file and a line, with what a language prints around them.

use super::find::{Found, line_end};
use super::shapes::{Part, Shapes};

/// The trace that starts in the line at `at`. It needs no opener, since a runtime cuts a long one
/// into several messages.
pub(super) fn at(text: &str, at: usize) -> Option<Found> {
    let (shapes, first) = (Shapes::get(), &text[at..line_end(text, at)]);
    let opener = shapes.start_of(Part::Opener, first);
    let start = at + opener.or_else(|| shapes.is(Part::Frame, first).then_some(0))?;

    let (mut end, mut next, mut frames, mut previous) = (start, start, 0, "");
    // Lines since the last that was surely the trace's, such as a line of source.
    let mut unknown = 0;
    // Python names the exception last, and that may be called anything.
    let mut awaits_cause = false;
    for (number, line) in text[start..].split('\n').enumerate() {
        let is_frame = shapes.is(Part::Frame, line);
        let follows_directly = !previous.trim().is_empty();
        let is_known = is_frame
            || shapes.is(Part::Inner, line)
            || shapes.start_of(Part::Opener, line) == Some(0);
        let is_indented = line.starts_with([' ', '\t']);
        let is_cause = awaits_cause && line.split(' ').next().is_some_and(|it| it.ends_with(':'));
        let hangs_on = is_indented || is_cause || frames > 0 && previous.ends_with(':');
        awaits_cause =
            if is_frame { line.contains("File \"") } else { awaits_cause && is_indented };
        if is_known || hangs_on && follows_directly && unknown == 0 {
            (end, unknown) = (next + line.trim_end().len(), 0);
        } else if !line.trim().is_empty() {
            // After an empty line, it is prose.
            unknown += if follows_directly { 1 } else { 2 };
        }
        frames += usize::from(is_frame);
        if unknown > 1 || frames == 0 && number == LINES_BEFORE_FRAME {
            break;
        }
        (next, previous) = (next + line.len() + 1, line.trim_end());
    }
    (frames > 0).then(|| Found { range: start..end, is_sure: opener.is_some() || frames > 1 })
}

const LINES_BEFORE_FRAME: usize = 8;
