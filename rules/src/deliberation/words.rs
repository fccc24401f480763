//! Cleans up what agents write, before it is stored, compared or shown.

/// `text` on one line, with single spaces.
pub fn line(text: &str) -> String {
    visible(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// `text` with its lines, and with no run of blank ones.
pub fn paragraphs(text: &str) -> String {
    let mut lines: Vec<_> = text.trim().lines().map(|line| visible(line.trim_end())).collect();
    lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
    lines.join("\n")
}

/// Whether two lines name one choice.
pub(super) fn same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// Notes get printed, so replace terminal controls, bidi overrides and invisible characters.
fn visible(line: &str) -> String {
    let shown = |c: char| match c {
        '\t' => ' ',
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' => '\u{fffd}',
        '\u{200b}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}' => '\u{fffd}',
        _ if c.is_control() => '\u{fffd}',
        _ => c,
    };
    line.chars().map(shown).collect()
}
