//! Remedies for syntax errors that come from pasting, such as curly quotes or code fences.

use std::ops::Range;

/// The remedy for a syntax error at `span`.
pub(super) fn remedy(message: &str, source: &str, span: Range<usize>) -> String {
    let start = source[..source.floor_char_boundary(span.start)].rfind('\n').map_or(0, |at| at + 1);
    let line = source[start..].lines().next().unwrap_or_default();
    let line = if start == 0 { line.trim_start_matches('\u{feff}') } else { line };
    let written = source.get(span).unwrap_or_default();
    // What is inside quotes or a comment is no part of the syntax.
    let bare = line.split(['"', '\'', '#']).next().unwrap_or_default();
    let is_unseen = |c: &char| {
        !c.is_ascii() && c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}')
    };

    if let Some(unseen) = bare.chars().chain(written.chars()).find(is_unseen) {
        let code = u32::from(unseen);
        return format!("this line holds an invisible character, U+{code:04X}: type it anew");
    }
    match () {
        () if line.contains('\0') => "the file holds NUL bytes, as UTF-16 does: save it as UTF-8",
        () if line.contains('\r') => "save the file with LF or CRLF line ends",
        () if line.trim_start().starts_with("```") => "remove the code fence round the rules",
        () if bare.contains(['“', '”', '„', '‘', '’']) => {
            "these quotes are curly: use straight ones"
        }
        () if message.contains("escape") || message.contains("unicode") => {
            r"a backslash needs single quotes, as in 'EMP-\d+'"
        }
        () if message.contains("must be quoted") || message.contains("too large") => {
            r#"the file must be TOML: put the value in quotes, as in "2 min""#
        }
        () => r#"the file must be TOML: `key = "value"` once each, under `[table]` headings"#,
    }
    .to_owned()
}
