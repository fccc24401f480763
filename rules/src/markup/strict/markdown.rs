//! What Telegram's two Markdown modes refuse.

use super::{is_emoji_id, is_time_format, require};
use crate::markup::telegram::{LEGACY_SPECIAL, fence_language, v2_target};

/// Every mark needs a partner, marks nest, and any other reserved sign needs a backslash.
pub(super) fn check_v2(raw: &str) -> Option<()> {
    let (mut open, mut quoted, mut line_start) = (Vec::<&str>::new(), false, true);
    let mut at = 0;
    while let rest @ [byte, ..] = &raw.as_bytes()[at..] {
        let innermost = open.last().copied();
        let ends_quote =
            |rest: &[u8]| quoted && matches!(rest, [] | [b'\n', ..]) && !rest.starts_with(b"\n>");
        let mut toggle = |mark: &'static str| {
            if open.pop_if(|last| *last == mark).is_none() {
                open.push(mark);
            }
            mark.len()
        };
        at += match rest {
            [b'\\', escaped @ 1..=126, ..] => {
                line_start = *escaped == b'\n' || (*escaped == b'\r' && line_start);
                2
            }
            [b'`', ..] if innermost == Some("`") => toggle("`"),
            [b'`', b'`', b'`', ..] if innermost == Some("```") => toggle("```"),
            [b'`', b'`', b'`', ..] => toggle("```") + fence_header(&raw[at + 3..]),
            [b'`', ..] => toggle("`"),
            _ if matches!(innermost, Some("`" | "```")) || !is_reserved(*byte) => {
                line_start &= *byte == b'\r';
                1
            }
            [b'\n', ..] => {
                if ends_quote(rest) {
                    require(open.pop() == Some(">"))?;
                    quoted = false;
                }
                line_start = true;
                1
            }
            [b'>', ..] if line_start && quoted => 1,
            [b'>', ..] if line_start => {
                quoted = true;
                open.push(">");
                1
            }
            // This makes a quote expandable.
            [b'|', b'|', b'\r', after @ ..]
                if innermost == Some(">") && !after.is_empty() && ends_quote(after) =>
            {
                2
            }
            [b'|', b'|', after @ ..] if innermost == Some(">") && ends_quote(after) => 2,
            [b'|', b'|', ..] => toggle("||"),
            [b'_', b'_', ..] => toggle("__"),
            [b'_', ..] => toggle("_"),
            [b'*', ..] => toggle("*"),
            [b'~', ..] => toggle("~"),
            [b'[', ..] | [b'!', b'[', ..] => {
                let mark = if *byte == b'[' { "[" } else { "![" };
                open.push(mark);
                mark.len()
            }
            [b']', b'(', ..] => {
                let (mark, (target, end)) = (open.pop()?, v2_target(raw, at + 2)?);
                require(mark == "[" || (mark == "![" && is_emoji_or_time(&target)))?;
                end + 1 - at
            }
            [b']', ..] => require(open.pop() == Some("[")).map(|()| 1)?,
            _ => return None,
        };
    }
    require(matches!(open[..], [] | [">"]))
}

fn is_reserved(byte: u8) -> bool {
    !byte.is_ascii_alphanumeric() && b"_*[]()~`>#+-=|{}.!\n".contains(&byte)
}

/// The length of a fence's language and of the line break after it.
fn fence_header(rest: &str) -> usize {
    let len = fence_language(rest).len();
    let breaks = ["\r\n", "\n\r", "\n", "\r"];
    len + breaks.into_iter().find(|it| rest[len..].starts_with(it)).map_or(0, str::len)
}

/// Whether `![…]` may have this target.
pub(in crate::markup) fn is_emoji_or_time(target: &str) -> bool {
    let target = target.split('#').next().unwrap_or_default();
    let Some((place, query)) = target.split_once('?') else { return false };
    let values = |key| query.split('&').filter_map(move |pair: &str| pair.strip_prefix(key));
    let is_time = |time: &str| time.parse::<i32>().is_ok_and(|time| time > 0);
    match place.to_lowercase().trim_end_matches('/') {
        "tg://emoji" | "tg:emoji" => values("id=").next().is_some_and(is_emoji_id),
        "tg://time" | "tg:time" => {
            values("unix=").next().is_some_and(is_time)
                && values("format=").next_back().is_none_or(is_time_format)
        }
        _ => false,
    }
}

/// Every mark needs a partner. Nothing between the two is a mark or an escape.
pub(super) fn check_legacy(mut rest: &str) -> Option<()> {
    while let Some(at) = LEGACY_SPECIAL.find(rest, 0) {
        let (sign, after) = rest[at..].split_at(1);
        rest = match sign {
            "\\" => after.strip_prefix(['*', '_', '`', '[']).unwrap_or(after),
            // After an empty label, a target is ordinary text.
            "[" if after.starts_with(']') => after,
            "[" => match after.split_once(']')?.1 {
                after if after.starts_with('(') => after.split_once(')').map_or("", |it| it.1),
                after => after,
            },
            "`" if after.starts_with("``") => after[2..].split_once("```")?.1,
            _ => after.split_once(sign)?.1,
        };
    }
    Some(())
}
