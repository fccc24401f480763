//! The settings of `tools` and `sandbox.*`: which tools an agent may call.

mod allow;
mod command;
mod entry;
mod fault;
mod patterns;

use serde::Deserialize;

pub(crate) use self::allow::Allowance;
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

    /// Whether `allow` covers the call, and every call inside it that is not harmless.
    pub(crate) fn allows(&self, tool: &Tool) -> bool {
        let is_allowed = |call: &Tool| self.allowance(call) == Allowance::Allowed;
        is_allowed(tool)
            && tool
                .inner
                .iter()
                .all(|it| it.is_harmless || is_allowed(it) || self.excuses(tool, it))
    }

    pub(crate) fn denies(&self, tool: &Tool) -> bool {
        tool.all().any(|call| self.deny.iter().any(|entry| entry.may_match(call)))
    }

    pub(crate) fn asks_about(&self, tool: &Tool) -> bool {
        tool.all().any(|call| self.asks_about_alone(call))
    }

    /// The same, but for the calls inside it.
    pub(crate) fn asks_about_alone(&self, tool: &Tool) -> bool {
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
    /// Whether each category is flagged outside a sandbox.
    pub audit: bool,
}

impl Sandbox {
    pub(super) fn restricts(&self) -> bool {
        let Self { file_system, network, code_execution, system, database, unknown, .. } = self;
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
