//! What a record shows of a tool call: enough to tell what ran, and no secret.

mod command_line;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::pii::{masked_in_names, shortened};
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
    let mut start = &text[..text.floor_char_boundary(READ_BYTES)];
    let is_whole = start.len() == text.len();
    if !is_whole {
        let words = start.trim_end_matches(|c: char| !c.is_whitespace());
        start = words.trim_end_matches(|c: char| c.is_whitespace() || c.is_ascii_digit());
    }
    let masked = command_line::masked(&masked_in_names(start.trim(), rules, secrets));
    shortened(if is_whole { masked } else { masked + "…" }, SHOWN_CHARS)
}

const READ_BYTES: usize = 4096;
const SHOWN_CHARS: usize = 300;
