//! Whether Telegram would accept a string, decided without the readers under test.

use crate::markup::Markup;

/// The other languages refuse nothing.
pub(super) fn accepts(markup: Markup, raw: &str) -> bool {
    match markup {
        Markup::TelegramHtml => html(raw),
        Markup::TelegramMarkdownV2 => v2(raw),
        Markup::TelegramMarkdown => legacy(raw),
        _ => Some(()),
    }
    .is_some()
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn html(mut rest: &str) -> Option<()> {
    const TAGS: [&str; 9] = ["a", "b", "i", "u", "s", "tg-spoiler", "code", "pre", "blockquote"];
    let mut open = Vec::new();
    while let Some(at) = rest.find(['<', '>', '&']) {
        let end = if rest[at..].starts_with('&') { ';' } else { '>' };
        let (token, after) = rest[at..].split_once(end)?;
        if let Some(name) = token.strip_prefix("</") {
            require(open.pop() == Some(name))?;
        } else if let Some(tag) = token.strip_prefix('<') {
            open.push(tag.split(' ').next().filter(|name| TAGS.contains(name))?);
        } else {
            require(["&lt", "&gt", "&amp", "&quot"].contains(&token))?;
        }
        rest = after;
    }
    require(open.is_empty())
}

fn v2(raw: &str) -> Option<()> {
    const MARKS: [&str; 8] = ["```", "`", "__", "_", "||", "*", "~", "["];
    let (mut rest, mut open, mut line_start) = (raw, Vec::new(), true);
    while let Some(c) = rest.chars().next() {
        let (top, quoted) = (open.last().copied(), open.contains(&">"));
        let mut len = c.len_utf8();
        if c == '\\' {
            len += rest[1..].chars().next().filter(char::is_ascii)?.len_utf8();
            line_start = false;
        } else if let Some(fence @ ("`" | "```")) = top {
            if c == '`' {
                require(rest.starts_with(fence))?;
                len = open.pop()?.len();
            }
            line_start = false;
        } else if c == '\n' {
            if quoted && !rest.starts_with("\n>") {
                require(open.pop() == Some(">"))?;
            }
            line_start = true;
        } else if c == '>' {
            require(line_start)?;
            open.extend((!quoted).then_some(">"));
            line_start = false;
        } else if c == ']' {
            require(open.pop() == Some("[") && rest.starts_with("]("))?;
            len = rest.find(')')? + 1;
        } else if top == Some(">") && (rest == "||" || rest.starts_with("||\n")) {
            len = 2;
        } else if let Some(mark) = MARKS.into_iter().find(|mark| rest.starts_with(mark)) {
            len = mark.len();
            if top == Some(mark) { open.truncate(open.len() - 1) } else { open.push(mark) }
        } else {
            require(!"()#+-=|{}.!".contains(c))?;
            line_start &= c == '\r';
        }
        rest = &rest[len..];
    }
    require(matches!(open[..], [] | [">"]))
}

fn legacy(mut rest: &str) -> Option<()> {
    while let Some(at) = rest.find(['\\', '*', '_', '`', '[']) {
        let (sign, after) = rest[at..].split_at(1);
        rest = match sign {
            "\\" => after.strip_prefix(['*', '_', '`', '[']).unwrap_or(after),
            "[" => after.split_once("](")?.1.split_once(')')?.1,
            "`" if after.starts_with("``") => after[2..].split_once("```")?.1,
            _ => after.split_once(sign)?.1,
        };
    }
    Some(())
}

#[test]
fn refuses_what_telegram_refuses() {
    let cases = [
        (Markup::TelegramHtml, &["<b>a", "<b><i>a</b></i>", "a < b", "&am"][..]),
        (Markup::TelegramMarkdownV2, &["*a", "a.", "a>b", "___a___", "*a\n>b*", "a||"]),
        (Markup::TelegramMarkdown, &["a_b", "```a`", "[a"]),
    ];
    for (markup, raws) in cases {
        raws.iter().for_each(|raw| assert!(!accepts(markup, raw), "{raw:?}"));
    }
}
