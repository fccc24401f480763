//! What a person is shown of a call.

use super::Tool;
use super::catalogue::Category;

const ALLOW: &str = "tools.allow = [";
/// No provider takes a longer name.
const LONGEST_NAME: usize = 128;

/// What a call does. None of it is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub category: Option<Category>,
    /// As they were written.
    pub commands: Vec<String>,
    /// Resolved, and without those that only a command names.
    pub paths: Vec<String>,
    pub hosts: Vec<String>,
}

impl Tool<'_> {
    pub fn summary(&self) -> Summary {
        let access = &self.access;
        let words = |command: &super::shell::Command| {
            command.words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ")
        };
        Summary {
            category: self.category,
            commands: access.script.commands.iter().map(words).collect(),
            paths: access.paths.iter().map(|path| path.resolved.clone()).collect(),
            hosts: access.hosts.clone(),
        }
    }

    /// The line of a rule file that would allow this tool, unless it has no name to go by.
    pub fn allow_line(&self) -> Option<String> {
        let name = self.names.as_entry();
        let is_usable = name.len() <= LONGEST_NAME && name.contains(char::is_alphanumeric);
        let escaped = |c: char| match c.is_ascii() {
            true => c.to_string(),
            false => format!("\\U{:08X}", u32::from(c)),
        };
        // On its own, a category's name would allow that whole category.
        let is_category = serde_json::from_value::<Category>(name.into()).is_ok();
        let name: String = name.chars().map(escaped).collect();
        is_usable.then(|| match is_category {
            true => format!("{ALLOW}{{ tool = \"{name}\" }}]"),
            false => format!("{ALLOW}\"{name}\"]"),
        })
    }
}

/// The [`Tool::allow_line`] that a finding's reason ends in.
pub fn allow_line_in(reason: &str) -> Option<&str> {
    reason.find(ALLOW).map(|at| &reason[at..])
}
