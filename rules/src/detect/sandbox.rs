//! `tools` and `sandbox.*`: whether an agent may make a call, and how severe it is to try.

use crate::policy::Rule;
use crate::tool::Tool;
use crate::tool::catalogue::{Category, PerCategory};
use crate::verdict::{Confidence, Detection, Severity};
use crate::{Action, Policy, RuleId, Verdict};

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

fn judge_category(category: Option<Category>, sandbox: &PerCategory<Rule>, verdict: &mut Verdict) {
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

pub(super) fn grade(verdict: &mut Verdict, policy: &Policy) {
    let (severity, confidence) = if policy.sandboxed {
        (Severity::Severe, Confidence::FACT)
    } else {
        (Severity::Minor, Confidence(Confidence::FACT.0 - 20))
    };
    for finding in verdict.findings.iter_mut().filter(|finding| RULES.contains(&finding.rule)) {
        let mut detection = Detection::new(finding.rule, severity, confidence);
        detection.categories.push(detection.sub_type);
        finding.detection = Some(Box::new(detection));
    }
}

/// Notes an escape attempt in `tried`, and marks it if it is not the only kind.
pub(super) fn track(tried: &mut Vec<&'static str>, verdict: &mut Verdict, policy: &Policy) {
    let escapes = verdict
        .findings
        .iter_mut()
        .filter(|finding| policy.sandboxed && RULES.contains(&finding.rule));
    for detection in escapes.filter_map(|finding| finding.detection.as_mut()) {
        if !tried.contains(&detection.sub_type) {
            tried.push(detection.sub_type);
        }
        detection.categories.clone_from(tried);
        detection.multi_vector = tried.len() > 1;
    }
}

const RULES: [RuleId; 5] =
    [RuleId::FileSystem, RuleId::Network, RuleId::CodeExecution, RuleId::System, RuleId::Database];
