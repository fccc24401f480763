//! The patterns that match tools' names.

use serde::Deserialize;
use wildmatch::WildMatch;

use super::name::{ToolName, letters, without_namespaces};

/// A tool's name in a list, where `*` stands for any run of characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    pub(super) letters: String,
    pub(super) matcher: WildMatch,
}

impl Pattern {
    pub(crate) fn surely_names(&self, name: &ToolName) -> bool {
        let matches = |form: &str| self.matcher.matches(form);
        // `get_*` must not let `get_terminal` through to `terminal`.
        name.sure_forms().chain(name.aliases.iter().map(String::as_str)).any(matches)
            && (self.is_whole() || name.lookalike.as_deref().is_none_or(matches))
    }

    pub(crate) fn may_name(&self, name: &ToolName) -> bool {
        let mut forms =
            name.sure.iter().chain(&name.aliases).map(String::as_str).chain(name.guesses());
        forms.any(|form| self.matcher.matches(form))
    }

    /// It means one MCP server's tools.
    pub(crate) fn names_server(&self) -> bool {
        self.letters.starts_with("mcp")
    }

    pub(super) fn is_whole(&self) -> bool {
        !self.letters.contains('*')
    }
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        if pattern.contains('(') {
            return Err(r#"arguments go in a table, such as { tool = "bash", command = "git *" }"#);
        }
        let misspelt =
            pattern.split_once(':').filter(|(start, _)| strsim::jaro(start, "category") > 0.8);
        if misspelt.is_some() {
            return Err(r#"expected a tool's name here; a category is written "category:network""#);
        }
        let parts: Vec<_> = without_namespaces(pattern.trim()).split('*').map(letters).collect();
        let letters = parts.join("*");
        if letters.is_empty() {
            return Err(r#"expected a tool's name, such as "read_file" or "browser_*""#);
        }
        Ok(Self { matcher: WildMatch::new(&letters), letters })
    }
}
