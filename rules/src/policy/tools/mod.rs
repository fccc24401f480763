//! The settings of `tools` and `sandbox.*`: which tools an agent may call.

mod command;
mod entry;
mod patterns;

use serde::Deserialize;

use self::entry::Entry;
use super::{DenyList, Rule, Shared};
use crate::Action;
use crate::tool::Tool;
use crate::tool::catalogue::{Pattern, PerCategory};

#[derive(Clone, Debug, Deserialize)]
pub struct Tools {
    pub action: Action,
    /// Exceptions to the sandbox.
    pub(crate) allow: Shared<Vec<Entry>>,
    /// Wins over `ask`, which wins over `allow`.
    pub(super) deny: DenyList<Entry>,
    /// Whether a tool that `allow` does not list is denied.
    pub only: bool,
    /// These need the operator's approval.
    pub(super) ask: Shared<Vec<Entry>>,
    pub on_block: OnBlock,
    /// More names for each category.
    pub categories: PerCategory<Shared<Vec<Pattern>>>,
}

impl Tools {
    pub(super) fn lists_any(&self) -> bool {
        self.only || self.deny.iter().chain(self.ask.iter()).next().is_some()
    }

    /// Whether `allow` lists the tool outright, or covers every path, host and command of the call.
    pub(crate) fn allows(&self, tool: &Tool) -> bool {
        let entries: Vec<_> = self.allow.iter().filter(|entry| entry.surely_names(tool)).collect();
        if entries.iter().any(|entry| !entry.has_arguments()) {
            return true;
        }
        let paths = || entries.iter().flat_map(|entry| &entry.path);
        let hosts = || entries.iter().flat_map(|entry| &entry.host);
        let commands: Vec<_> = entries.iter().flat_map(|entry| &entry.command).collect();

        let access = &tool.access;
        !access.is_opaque
            && access.paths.len() + access.hosts.len() + access.script.commands.len() > 0
            && access.paths.iter().all(|path| paths().any(|pattern| pattern.covers(path)))
            && access.hosts.iter().all(|host| hosts().any(|pattern| pattern.matches(host)))
            && access.script.commands.iter().all(|one| command::is_covered(one, &commands))
    }

    pub(crate) fn denies(&self, tool: &Tool) -> bool {
        self.deny.iter().any(|entry| entry.may_match(tool))
    }

    pub(crate) fn asks_about(&self, tool: &Tool) -> bool {
        self.ask.iter().any(|entry| entry.may_match(tool))
    }
}

/// A rule for each category, and one for a tool that is in none and not known to be harmless.
#[derive(Clone, Debug, Deserialize)]
pub struct Sandbox {
    pub file_system: Rule,
    pub network: Rule,
    pub code_execution: Rule,
    pub system: Rule,
    pub database: Rule,
    pub unknown: Rule,
}

impl Sandbox {
    pub(super) fn restricts(&self) -> bool {
        let Self { file_system, network, code_execution, system, database, unknown } = self;
        let rules = [file_system, network, code_execution, system, database, unknown];
        rules.iter().any(|rule| rule.action >= Action::Ask)
    }
}

/// What takes the place of a blocked call in a model's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnBlock {
    /// A notice.
    Remove,
    /// A call that fails, so that the model hears the reason and can change its plan.
    Stub,
}
