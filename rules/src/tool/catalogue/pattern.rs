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
    /// It means one server's tools, as `mcp__prod__exec` and `prod.exec` do.
    pub(crate) names_server: bool,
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
        let start = pattern.split_once(':').map(|(start, _)| start.to_lowercase());
        if start.is_some_and(|it| it.starts_with('c') && strsim::jaro(&it, "category") > 0.8) {
            return Err(r#"expected a tool's name here; a category is written "category:network""#);
        }
        let parts: Vec<_> = without_namespaces(pattern.trim()).split('*').map(letters).collect();
        let letters = parts.join("*");
        if letters.is_empty() {
            return Err(r#"expected a tool's name, such as "read_file" or "browser_*""#);
        }
        let [with_server, own] = ToolName::new(&pattern).sure;
        let names_server = with_server != own || letters.starts_with("mcp");
        Ok(Self { matcher: WildMatch::new(&letters), letters, names_server })
    }
}
