//! Turns Markdown into the marks of Slack and WhatsApp, which show it as it is written.

use super::formatting::{self, Formatting, Style};
use super::special::Special;
use super::{Markup, Splice, dialect};

impl Markup {
    /// The splices that write the Markdown in `raw` with this language's marks, in order.
    pub(crate) fn convert_markdown(self, raw: &str) -> Vec<Splice> {
        if !may_have_markdown(raw) {
            return Vec::new();
        }
        let is_slack = self == Self::Slack;
        let found = formatting::find(raw, &dialect::FOR_CHATS);
        // Slack's own bold often stands beside Markdown, where a runtime frames a model's words.
        let star_is_italic = !is_slack && formatting::has_double_stars(&found);

        let (mut splices, mut bold_end) = (Vec::new(), 0);
        for formatting in found {
            let Formatting { open, close, style } = &formatting;
            let (content, in_bold) = (&raw[formatting.content()], open.start < bold_end);
            let (before, after) = (&raw[..open.start], &raw[close.end..]);
            // Neither channel has formatting within a word.
            let in_word = before.ends_with(is_spaced_letter) || after.starts_with(is_spaced_letter);
            let pair = |sign: &str| (sign.to_owned(), sign.to_owned());
            let (opening, closing) = match *style {
                Style::Signs(_) if in_word => continue,
                Style::Signs("**" | "__") if in_bold => pair(""),
                Style::Signs("**" | "__") | Style::Heading => {
                    bold_end = close.end;
                    pair("*")
                }
                Style::Signs("*") if in_bold || star_is_italic || content.contains("**") => {
                    pair("_")
                }
                Style::Signs("~~") => pair("~"),
                Style::CodeBlock { language }
                    if is_language(language) && raw[close.clone()].contains('\n') =>
                {
                    ("```\n".to_owned(), raw[close.clone()].to_owned())
                }
                Style::Link { target } if content.is_empty() || content == target => (
                    String::new(),
                    if content.is_empty() { target.to_owned() } else { String::new() },
                ),
                Style::Link { target } if is_slack && fits_slack_link(content, target) => {
                    (format!("<{target}|"), ">".to_owned())
                }
                Style::Link { target } => (String::new(), format!(" ({target})")),
                _ => continue,
            };
            // Chinese puts no space around a word, and a mark needs one.
            let is_mark = matches!(style, Style::Signs(_)) && !opening.is_empty();
            let gap = |touches: bool| if is_mark && touches { ZERO_WIDTH_SPACE } else { "" };
            let opening = gap(before.ends_with(char::is_alphanumeric)).to_owned() + &opening;
            let closing = closing + gap(after.starts_with(char::is_alphanumeric));
            splices
                .extend([Splice::new(open.clone(), opening), Splice::new(close.clone(), closing)]);
        }
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        splices
    }
}

/// Spares most texts the parser, those with the channel's own marks too.
fn may_have_markdown(raw: &str) -> bool {
    static SIGNS: Special = Special::new(b"*_~`]#");
    let mut next = 0;
    while let Some(at) = SIGNS.find(raw, next) {
        match raw.as_bytes()[at..] {
            [b']', b'(', ..] | [b'#', b' ', ..] => return true,
            [sign, second, ..] if sign == second => return true,
            _ => next = at + 1,
        }
    }
    false
}

/// A letter or a digit, but not of Thai, Chinese, Japanese or Korean.
fn is_spaced_letter(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3000}'..='\u{d7af}')
}

/// These channels show the first line of a block, so any other word there is part of the code.
fn is_language(word: &str) -> bool {
    LANGUAGES.lines().any(|language| language.eq_ignore_ascii_case(word))
}

fn fits_slack_link(label: &str, target: &str) -> bool {
    !label.contains(['<', '>']) && !target.contains(['<', '>', '|'])
}

const ZERO_WIDTH_SPACE: &str = "\u{200b}";
pub(super) const LANGUAGES: &str = include_str!("../../data/fence-languages.txt");
