//! The settings of `tools` and `sandbox.*`: which tools an agent may call.

mod command;
mod entry;
mod patterns;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use self::entry::List;
use crate::policy::Rule;
use crate::tool::catalogue::{Category, Pattern};
use crate::{Action, Policy};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    pub action: Action,
    /// Exceptions to the sandbox.
    pub allow: List,
    /// Wins over `ask`, which wins over `allow`.
    pub deny: List,
    /// Whether a tool that `allow` does not list is denied.
    pub only: bool,
    /// These need the operator's approval.
    pub ask: List,
    pub on_block: OnBlock,
    /// More names for each category.
    pub categories: BTreeMap<Category, Vec<Pattern>>,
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

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    pub file_system: Rule,
    pub network: Rule,
    pub code_execution: Rule,
    pub system: Rule,
    pub database: Rule,
}

impl Policy {
    /// Whether there is any tool that this policy blocks or holds for approval.
    pub fn restricts_tools(&self) -> bool {
        let Sandbox { file_system, network, code_execution, system, database } = self.sandbox;
        let listed = self.tools.only || !self.tools.deny.is_empty() || !self.tools.ask.is_empty();
        [file_system, network, code_execution, system, database]
            .iter()
            .any(|rule| matches!(rule.action, Action::Block | Action::Ask))
            || listed && self.tools.action == Action::Block
    }
}
