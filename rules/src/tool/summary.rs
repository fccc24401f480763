//! What a person is shown of a call.

use std::collections::BTreeSet;

use super::catalogue::{CATALOGUE, Category};
use super::{Arguments, Tool};

const ALLOW: &str = "tools.allow = [";
/// No provider takes a longer name.
const LONGEST_NAME: usize = 128;

/// What a call does. None of it is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub category: Option<Category>,
    /// As they were written. For a tool that takes code, that code.
    pub commands: Vec<String>,
    /// Resolved, and without those that only a command names.
    pub paths: Vec<String>,
    pub hosts: Vec<String>,
}

impl Tool<'_> {
    pub fn summary(&self) -> Summary {
        let is_plain = self.program.is_some_and(|opacity| opacity.0.is_none());
        let inner_category = self
            .inner
            .iter()
            .filter_map(|call| call.category)
            .min_by_key(|it| *it != Category::CodeExecution);
        let category = if is_plain { inner_category } else { self.category };
        let mut summary = Summary { category, ..Summary::default() };
        for Tool { access, .. } in [self].into_iter().chain(&self.inner) {
            summary.commands.extend(access.texts.iter().cloned());
            summary.paths.extend(access.paths.iter().map(|path| path.resolved.clone()));
            summary.hosts.extend(access.hosts.iter().cloned());
        }
        if category == Some(Category::CodeExecution) && summary.commands.is_empty() && !is_plain {
            let (arguments, common) = (Arguments::of(&self.input), &CATALOGUE.arguments);
            let code = arguments.strings(&common.code).chain(arguments.strings(&common.input));
            summary.commands.extend(code.chain(arguments.free_text).map(str::to_owned).next());
        }
        summary
    }

    /// What it types into a running program that may be a password: one word, and no short answer
    /// or well-known command.
    pub(crate) fn typed_words(&self) -> BTreeSet<String> {
        let may_be_password = |keys: &&str| {
            let word = keys.trim();
            let is_answer = word.len() <= 4 && !word.contains(|c: char| c.is_ascii_digit());
            let is_program = CATALOGUE.words.programs.iter().any(|program| program == word);
            !word.contains(char::is_whitespace) && !is_answer && !is_program
        };
        let typed = [self].into_iter().chain(&self.inner).flat_map(|tool| {
            let arguments = Arguments::of(&tool.input);
            let keys = arguments.strings(&CATALOGUE.arguments.typed).filter(may_be_password);
            keys.map(str::to_owned).collect::<Vec<_>>()
        });
        typed.collect()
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
