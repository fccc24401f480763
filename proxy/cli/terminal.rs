//! Terminal output. What agents wrote is escaped, so that it cannot control the terminal.

use std::io::{self, ErrorKind, Write};

use anyhow::Context;
use jiff::Timestamp;
use serde_json::Value;

/// Prints a line. Returns false, and no error, if the pipe is closed.
pub(crate) fn print(text: &str) -> anyhow::Result<bool> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write the output"),
    }
}

/// A string or a number, fit to print. Anything else is empty.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => printable(text),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// Each line of a string, fit to print, behind `margin`.
pub(crate) fn quoted(value: &Value, margin: &str) -> String {
    let lines = value.as_str().unwrap_or_default().lines();
    lines.map(|line| format!("{margin}{}", printable(line))).collect::<Vec<_>>().join("\n")
}

pub(crate) fn printable(text: &str) -> String {
    escaped(text, |c| c.escape_default().to_string())
}

/// JSON itself escapes only the first 32 of the characters that a terminal obeys.
pub(crate) fn json_line(value: &Value) -> String {
    escaped(&value.to_string(), |c| {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    text.chars().map(|c| if misleads(c) { escape(c) } else { c.to_string() }).collect()
}

/// Whether `c` is a control character, changes the text direction, or is invisible.
fn misleads(c: char) -> bool {
    let turns = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}');
    let hides = matches!(c, '\u{200b}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
    c.is_control() || turns || hides
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// `3m ago`
pub(crate) fn ago(moment: &Value) -> String {
    let passed = time(moment).map(|moment| Timestamp::now().duration_since(moment).as_secs());
    passed.map_or("never".to_owned(), |seconds| format!("{} ago", roughly(seconds)))
}

pub(crate) fn roughly(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
