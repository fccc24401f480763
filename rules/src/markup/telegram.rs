//! Telegram's two Markdown modes.
//!
//! Telegram counts a message's length on what its parser leaves, so these readers agree with it on
//! the text that it accepts. It has no notion of word boundaries: `2*3*4` has a bold 3. What it
//! would refuse stays literal here.

use std::ops::Range;

use super::builder::Builder;
use super::rendered::Kind;
use super::special::Special;

/// Reads `MarkdownV2`, where a mark closes the innermost open one, or else opens another.
pub(super) fn read_v2<'a>(raw: &'a str, out: &mut Builder<'a>) {
    // A quote's `>` may follow marks but no text, as in `**>`.
    let mut first_text_of_line = 0;
    let mut quoted = false;
    let mut next = 0;
    while let Some(at) = V2_SPECIAL.find(raw, next) {
        let rest = &raw.as_bytes()[at..];
        let innermost = out.innermost();
        let in_code = matches!(innermost, Some("`" | "```"));
        next = at + 1;

        if let Some(shown) = v2_escape(rest) {
            next = at + 2;
            out.escape(at..next, shown);
            continue;
        }
        match rest {
            [b'`', ..] if innermost == Some("`") => toggle("`", at..next, out),
            [b'`', b'`', b'`', ..] => {
                next = if in_code { at + 3 } else { fence_end(raw, at, out) };
                toggle("```", at..next, out);
            }
            [b'`', ..] => toggle("`", at..next, out),
            _ if in_code => continue,
            [b'\n', ..] => (first_text_of_line, quoted) = (next, false),
            [b'\r', ..] => {}
            [b'>', ..] if at == first_text_of_line => {
                quoted = true;
                out.push(Kind::LineSign, at..next);
            }
            // At the end of a quote, this makes it expandable.
            [b'|', b'|'] | [b'|', b'|', b'\n', ..] | [b'|', b'|', b'\r', b'\n', ..]
                if quoted && innermost != Some("||") =>
            {
                next = at + 2;
                out.push(Kind::QuoteEnd, at..next);
            }
            [b'_', b'_', ..] | [b'|', b'|', ..] => {
                next = at + 2;
                toggle(&raw[at..next], at..next, out);
            }
            [b'*' | b'_' | b'~', ..] => toggle(&raw[at..next], at..next, out),
            [b'[', ..] => out.open("[", at..next),
            [b'!', b'[', ..] => {
                next = at + 2;
                out.open("![", at..next);
            }
            [b']', ..] => {
                let Some(name @ ("[" | "![")) = innermost else { continue };
                let Some(end) = v2_label_end(raw, name, at, out) else { return };
                next = end;
            }
            _ => continue,
        }
        if at == first_text_of_line {
            first_text_of_line = next;
        }
    }
}

fn toggle<'a>(name: &'a str, raw: Range<usize>, out: &mut Builder<'a>) {
    if out.innermost() == Some(name) {
        out.close(name, raw);
    } else {
        out.open(name, raw);
    }
}

fn v2_escape(rest: &[u8]) -> Option<char> {
    match *rest {
        [b'\\', byte @ 1..=126, ..] => Some(char::from(byte)),
        _ => None,
    }
}

/// Closes a label with `]` or `](target)`, and says where that ends. `None` if it never does.
fn v2_label_end(raw: &str, name: &str, at: usize, out: &mut Builder<'_>) -> Option<usize> {
    if !raw[at..].starts_with("](") {
        out.close(name, at..at + 1);
        return Some(at + 1);
    }
    let (target, end) = v2_target(raw, at + 2)?;
    let pair = out.close(name, at..end + 1)?;
    // After `![`, the target names a custom emoji or a time, and leads nowhere.
    if name == "[" {
        out.link(pair, at + 2..end, target);
    }
    Some(end + 1)
}

/// The target that starts at `start`, and where its `)` is.
pub(super) fn v2_target(raw: &str, start: usize) -> Option<(String, usize)> {
    let (mut target, mut end) = (String::new(), start);
    while !raw[end..].starts_with(')') {
        let escaped = v2_escape(&raw.as_bytes()[end..]);
        let shown = escaped.or_else(|| raw[end..].chars().next())?;
        target.push(shown);
        end += usize::from(escaped.is_some()) + shown.len_utf8();
    }
    Some((target, end))
}

/// Reads the legacy mode, where nothing nests and nothing is escaped between two marks.
pub(super) fn read_legacy<'a>(raw: &'a str, out: &mut Builder<'a>) {
    let mut next = 0;
    while let Some(at) = LEGACY_SPECIAL.find(raw, next) {
        let (closer, content) = match raw.as_bytes()[at..] {
            [b'\\', byte @ (b'_' | b'*' | b'`' | b'['), ..] => {
                next = at + 2;
                out.escape(at..next, char::from(byte));
                continue;
            }
            [b'\\', ..] => {
                next = at + 1;
                continue;
            }
            [b'`', b'`', b'`', ..] => ("```", fence_end(raw, at, out)),
            [b'[', ..] => ("]", at + 1),
            _ => (&raw[at..=at], at + 1),
        };
        let Some(len) = raw[content..].find(closer) else { return };
        let close = content + len;

        let target = (len > 0 && raw[close..].starts_with("](")).then(|| {
            let start = close + 2;
            start..raw[start..].find(')').map_or(raw.len(), |len| start + len)
        });
        next = target.as_ref().map_or(close + closer.len(), |target| raw.len().min(target.end + 1));
        out.open(closer, at..content);
        if let Some((pair, target)) = out.close(closer, close..next).zip(target) {
            out.link(pair, target.clone(), raw[target].to_owned());
        }
    }
}

/// Where the code starts after the fence at `at`: past its language and one line break.
fn fence_end(raw: &str, at: usize, out: &mut Builder<'_>) -> usize {
    let language = fence_language(&raw[at + 3..]);
    let end = at + 3 + language.len();
    out.attribute(at + 3..end, language.to_owned());
    match raw.as_bytes()[end..] {
        [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => end + 2,
        [b'\r' | b'\n', ..] => end + 1,
        _ => end,
    }
}

/// The language at the start of what follows a fence, which may be empty.
pub(super) fn fence_language(rest: &str) -> &str {
    let len = rest.find(|c| is_space(c) || c == '`').filter(|&len| !rest[len..].starts_with('`'));
    &rest[..len.unwrap_or(0)]
}

/// What Telegram's parsers take for white space.
pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r' | '\x0b' | '\0')
}

static V2_SPECIAL: Special = Special::new(b"\\`*_~|[]!>\r\n");
pub(super) static LEGACY_SPECIAL: Special = Special::new(b"\\`*_[");
