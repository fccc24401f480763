//! `tools` and `sandbox.*`: whether an agent may make a call, and how severe it is to try.

use crate::tool::Tool;
use crate::tool::catalogue::Category;
use crate::verdict::{Confidence, Severity};
use crate::{Action, Finding, Policy, RuleId, Verdict};

/// Judges a call by the operator's lists, and then by the sandbox.
pub(super) fn judge_tool(tool: &Tool, policy: &Policy, verdict: &mut Verdict) {
    let tools = &policy.tools;
    if tool.is_ambiguous {
        let reason =
            "It is not clear which call this wraps, so name one tool and its arguments once.";
        verdict.add(RuleId::Unreadable, policy.unreadable.action, reason);
    }

    let is_allowed = tools.allows(tool);
    if tools.denies(tool) {
        verdict.add(RuleId::Tools, tools.action, DENIED);
    } else if tools.asks_about(tool) {
        let reason = "This call needs the operator's approval.";
        verdict.add(RuleId::Tools, tools.action.min(Action::Ask), reason);
        // An enforced `ask` replaces the sandbox's verdict. One that only flags does not.
        if is_allowed || tools.action == Action::Block {
            return;
        }
    } else if is_allowed {
        return;
    } else if tools.only {
        verdict.add(RuleId::Tools, tools.action, DENIED);
    }
    verdict.extend(judge_category(tool.category, policy));
}

const DENIED: &str = "The operator does not let this agent make this call, so carry on without it.";

fn judge_category(category: Option<Category>, policy: &Policy) -> Option<Finding> {
    let sandbox = &policy.sandbox;
    let (rule, setting, power) = match category? {
        Category::FileSystem => (RuleId::FileSystem, sandbox.file_system, "touches files"),
        Category::Network => (RuleId::Network, sandbox.network, "reaches other hosts"),
        Category::CodeExecution => (RuleId::CodeExecution, sandbox.code_execution, "runs code"),
        Category::System => (RuleId::System, sandbox.system, "controls the system"),
        Category::Database => (RuleId::Database, sandbox.database, "queries a database"),
    };
    let reason = match setting.action {
        Action::Block => {
            format!("This tool {power}, which the sandbox does not allow, so carry on without it.")
        }
        _ => format!("This tool {power}."),
    };
    let (severity, confidence) = match policy.sandboxed {
        true => (Severity::Severe, Confidence::FACT),
        false => (Severity::Minor, Confidence(Confidence::FACT.0 - 20)),
    };
    let finding = Finding::new(rule, setting.action, reason).graded(severity, confidence);
    Some(finding.naming(&[rule.name().trim_start_matches("sandbox.")]))
}

/// Adds a sandbox violation to `tried`, and marks the finding if other kinds came before it.
pub(super) fn track(tried: &mut Vec<&'static str>, verdict: &mut Verdict, policy: &Policy) {
    for detection in verdict.detections().filter(|it| policy.sandboxed && it.detector == "sandbox")
    {
        if !tried.contains(&detection.sub_type) {
            tried.push(detection.sub_type);
        }
        detection.categories.clone_from(tried);
        detection.multi_vector = tried.len() > 1;
    }
}
