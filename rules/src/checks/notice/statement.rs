//! Notices of one line, with the error body or the HTML page that may run on from it.
//!
//! "Backup failed" and "Provider call failed" have one shape. What sets a runtime's line apart is
//! that its first clause names nothing but the runtime's own machinery. Clues then add up.

use super::find::{Found, line_end};
use super::shapes::{Part, Shapes, cue_in};

/// The notice in the line at `at`, and where that line ends with all that runs on from it. `cue` is
/// the place of the line's first cue.
pub(super) fn at(text: &str, at: usize, cue: usize) -> (Option<Found>, usize) {
    let line = &text[at..line_end(text, at)];
    if line.starts_with("    ") || line.starts_with('\t') {
        return (None, at + line.len());
    }
    if is_progress(line) {
        return (Some(Found { range: at..at + line.len(), is_sure: false }), at + line.len());
    }
    let end = body_end(text, at, line).unwrap_or(at + line.len());
    let whole = Some(score(&text[at..end])).filter(|score| score.points >= LIKELY);
    let found = whole.map(|score| (at, score)).or_else(|| {
        let mut starts =
            later_clauses(line, cue).map(|start| (at + start, score(&text[at + start..end])));
        starts.find(|(_, score)| score.is_raw && score.points >= SURE)
    });
    let found = found.map(|(start, score)| {
        let is_sure = score.points >= SURE;
        let announces = is_sure && text[..end].trim_end_matches([' ', '\r']).ends_with(':');
        Found { range: start..if announces { paragraph_end(text, end) } else { end }, is_sure }
    });
    (found, end)
}

/// Whether any chat may see it, once. That goes for a count of retries that may be the agent's own.
pub(super) fn is_progress(line: &str) -> bool {
    let shapes = Shapes::get();
    shapes.is(Part::Progress, line) || shapes.is(Part::Retry, line) && score(line).points < LIKELY
}

#[derive(Default)]
struct Score {
    points: i32,
    is_raw: bool,
}

fn score(statement: &str) -> Score {
    let shapes = Shapes::get();
    let is_decoration = |c: char| c == ' ' || !c.is_ascii() && !c.is_alphanumeric() && c != '•';
    let said = statement.trim_start_matches(is_decoration);
    // Bold or italic that the channel left on show. A bullet has a space after it.
    let emphasized = Some(said.trim_start_matches(['*', '_'])).filter(|it| !it.starts_with(' '));
    let said = emphasized.unwrap_or(said).trim_start_matches(is_decoration);
    let has_sign = statement[..statement.len() - said.len()].contains(|c| shapes.is_sign(c));
    let starts_well = said.starts_with(|c: char| c.is_alphanumeric() || "{[(<".contains(c));
    let Some(cue) = cue_in(said).filter(|_| starts_well) else { return Score::default() };

    let clause = &said[..clause_end(said, cue)];
    if !shapes.is_jargon(clause) && !shapes.is_known(said) {
        return Score::default();
    }
    let points = i32::from(has_sign) + i32::from(shapes.has_subject(clause));
    shapes.clues_in(said).fold(Score { points, is_raw: false }, |score, clue| Score {
        points: score.points + clue.points,
        is_raw: score.is_raw || clue.is_raw,
    })
}

/// Where the clause that holds `at` ends.
fn clause_end(text: &str, at: usize) -> usize {
    let ends = |(offset, c): &(usize, char)| match c {
        '.' | '-' => text[at + offset + 1..].chars().next().is_none_or(char::is_whitespace),
        _ => matches!(c, ':' | ',' | ';' | '!' | '(' | '—' | '–' | '…' | '{' | '<' | '\n'),
    };
    text[at..].char_indices().find(ends).map_or(text.len(), |(offset, _)| at + offset)
}

/// Where a raw error may follow prose: "Here you are. Error …", or "Job x failed: Error …".
fn later_clauses(line: &str, cue: usize) -> impl Iterator<Item = usize> {
    let sentence = [". ", "! "].iter().filter_map(|stop| line[..cue].rfind(stop)).max();
    let end = clause_end(line, cue);
    let colon = line[end..].starts_with(": ").then_some(end);
    let colon = colon.filter(|&at| !Shapes::get().is(Part::Introduction, &line[..=at]));
    sentence.into_iter().chain(colon).map(|at| at + 2)
}

/// Where the page or the object that opens in `line` ends.
fn body_end(text: &str, at: usize, line: &str) -> Option<usize> {
    memchr::memchr2(b'<', b'{', line.as_bytes())?;
    let lower = line.to_ascii_lowercase();
    if lower.contains("<html") || lower.contains("<!doctype html") {
        let rest = &text.as_bytes()[at..];
        let close = rest.windows(7).position(|tag| tag.eq_ignore_ascii_case(b"</html>"));
        return Some(close.map_or(text.len(), |close| line_end(text, at + close)));
    }
    let open = at + line.find('{')?;
    if !text[open + 1..].trim_start().starts_with(['"', '\'']) {
        return None;
    }
    let end = object_end(text, open);
    // A new sentence after it is no part of it.
    let rest = &text[end..line_end(text, end)];
    let is_new = rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase));
    Some(if is_new && !Shapes::get().is(Part::Tail, rest) { end } else { end + rest.len() })
}

/// The end of JSON or of a Python `repr`. One that was cut short ends with its last indented line.
fn object_end(text: &str, start: usize) -> usize {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    for (at, byte) in text.bytes().enumerate().skip(start) {
        match (byte, quote) {
            (b'\n', _) if !text[at + 1..].starts_with([' ', '\t', '"', '\'', '}', ']']) => {
                return at;
            }
            _ if is_escaped => is_escaped = false,
            (b'\\', Some(_)) => is_escaped = true,
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'{', None) => depth += 1,
            (b'}', None) if depth == 1 => return at + 1,
            (b'}', None) => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

fn paragraph_end(text: &str, at: usize) -> usize {
    text[at..].find("\n\n").map_or(text.len(), |length| at + length)
}

const LIKELY: i32 = 3;
const SURE: i32 = 5;
