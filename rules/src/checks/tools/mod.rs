//! `tools` and `sandbox.*`: which tools an agent may call.

mod command;
mod entry;
mod place;

use std::collections::BTreeMap;

use serde::Deserialize;

pub use self::entry::List;
use crate::catalogue::{Category, Pattern};
use crate::policy::Rule;
use crate::tool::Tool;
use crate::{Action, Policy, RuleId, Verdict};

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

/// Judges a call by the operator's lists, and then by the sandbox.
pub(crate) fn judge_tool(tool: &Tool, policy: &Policy, verdict: &mut Verdict) {
    let tools = &policy.tools;
    if tool.is_ambiguous {
        let reason =
            "It is not clear which call this wraps, so name one tool and its arguments once.";
        verdict.add(RuleId::Unreadable, policy.unreadable.action, reason);
    }

    let is_allowed = tools.allow.covers(tool);
    if tools.deny.catches(tool) {
        verdict.add(RuleId::Tools, tools.action, DENIED);
    } else if tools.ask.catches(tool) {
        let reason = "This call needs the operator's approval.";
        verdict.add(RuleId::Tools, tools.action.min(Action::Ask), reason);
        // An approval is an exception to the sandbox, but a mere flag is none.
        if is_allowed || tools.action == Action::Block {
            return;
        }
    } else if is_allowed {
        return;
    } else if tools.only {
        verdict.add(RuleId::Tools, tools.action, DENIED);
    }
    judge_category(tool.category, &policy.sandbox, verdict);
}

const DENIED: &str = "The operator does not let this agent make this call, so carry on without it.";

fn judge_category(category: Option<Category>, sandbox: &Sandbox, verdict: &mut Verdict) {
    let (rule, setting, power) = match category {
        Some(Category::FileSystem) => (RuleId::FileSystem, sandbox.file_system, "touches files"),
        Some(Category::Network) => (RuleId::Network, sandbox.network, "reaches other hosts"),
        Some(Category::CodeExecution) => {
            (RuleId::CodeExecution, sandbox.code_execution, "runs code")
        }
        Some(Category::System) => (RuleId::System, sandbox.system, "controls the system"),
        Some(Category::Database) => (RuleId::Database, sandbox.database, "queries a database"),
        None => return,
    };
    let reason = match setting.action {
        Action::Block => {
            format!("This tool {power}, which the sandbox does not allow, so carry on without it.")
        }
        _ => format!("This tool {power}."),
    };
    verdict.add(rule, setting.action, reason);
}
