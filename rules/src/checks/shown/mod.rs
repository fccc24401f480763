//! What a record shows of a tool call: enough to tell what ran, and no secret.

mod command_line;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::pii::{MASK, masked_in_names, shortened};
use crate::pii::Secrets;
use crate::policy::Pii;
use crate::tool::catalogue::Category;
use crate::tool::{Summary, Tool};

/// Masked whichever rules are on, and bounded.
#[derive(Debug, Default, Serialize)]
pub struct ShownCall {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

impl ShownCall {
    pub fn of(tool: &Tool<'_>, rules: &Pii, secrets: &Secrets) -> Self {
        let Summary { category, commands, paths, hosts } = tool.summary();
        let typed = tool.typed_words();
        let hide_typed = |it: String| if typed.contains(&it) { MASK.to_owned() } else { it };
        let commands = commands.into_iter().map(hide_typed).collect();
        let show = |items: Vec<String>, separator| {
            let text = items.join(separator);
            (!text.is_empty()).then(|| shown(&text, rules, secrets))
        };
        Self {
            category: category.map(Category::name),
            command: show(commands, "\n"),
            path: show(paths, ", "),
            host: show(hosts, ", "),
        }
    }
}

/// Masked before it is shortened, since nothing would recognise half of a value.
fn shown(text: &str, rules: &Pii, secrets: &Secrets) -> String {
    let text = text.trim_start();
    let mut start = &text[..text.floor_char_boundary(READ_BYTES)];
    let is_whole = start.len() == text.len();
    if !is_whole {
        let words = start.trim_end_matches(|c: char| !c.is_whitespace());
        start = words.trim_end_matches(|c: char| c.is_whitespace() || c.is_ascii_digit());
    }
    let masked = masked_in_names(start.trim(), &['/', '\\', '.', '_', '=', ':'], rules, secrets);
    // An email address in a path has dots of its own. It comes last, as a URL's login looks like one.
    let masked = masked_in_names(&command_line::masked(&masked), &['/', '\\'], rules, secrets);
    let escaped = |c: char| if misleads(c) { c.escape_default().to_string() } else { c.into() };
    let masked: String = masked.chars().map(escaped).collect();
    shortened(if is_whole { masked } else { masked + "…" }, SHOWN_CHARS)
}

/// A terminal that shows the log's file would obey it, or the console would reorder the command.
fn misleads(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

const READ_BYTES: usize = 4096;
const SHOWN_CHARS: usize = 300;
