//! `tools` and `sandbox.*`: whether an agent may make a call, and how severe it is to try.

use crate::pii::Scanner;
use crate::policy::Allowance;
use crate::tool::Tool;
use crate::tool::catalogue::Category;
use crate::verdict::{Confidence, Detection, Severity};
use crate::{Action, Finding, Policy, RuleId, Verdict};

const DENIED: &str = "The operator does not let this agent make this call, so carry on without it.";

/// Judges a call by the operator's lists, and then by the sandbox.
pub(super) fn judge_tool(tool: &Tool, policy: &Policy, verdict: &mut Verdict) {
    let tools = &policy.tools;
    if tool.all().any(|call| call.is_ambiguous) {
        let reason =
            "It is not clear which call this wraps, so name one tool and its arguments once.";
        verdict.add(RuleId::Unreadable, policy.unreadable.action, reason);
    }
    let is_denied = tools.denies(tool);
    if is_denied {
        verdict.add(RuleId::Tools, tools.action, DENIED);
    } else if tools.asks_about(tool) {
        let reason = "This call needs the operator's approval.";
        verdict.add(RuleId::Tools, tools.action.min(Action::Ask), reason);
    }
    // An enforced `ask` replaces the sandbox's verdict. One that only flags does not.
    let is_held =
        |call| !is_denied && tools.action == Action::Block && tools.asks_about_alone(call);
    if is_held(tool) {
        return;
    }
    let inner = tool.inner.iter().filter(|call| !is_held(call) && !tools.excuses(tool, call));
    for call in [tool].into_iter().chain(inner) {
        let allowance = tools.allowance(call);
        if allowance == Allowance::Allowed && !(is_denied && call.program.is_none()) {
            continue;
        }
        if tools.only && !tools.asks_about_alone(call) {
            verdict.add(RuleId::Tools, tools.action, beyond(allowance).unwrap_or(DENIED.into()));
        }
        verdict.extend(judge_categories(call, allowance, policy));
    }
}

fn judge_categories(tool: &Tool, allowance: Allowance, policy: &Policy) -> Vec<Finding> {
    let judge = |category| judge_category(category, tool, allowance, policy);
    let mut findings: Vec<_> = tool.categories.iter().map(|it| judge(Some(*it))).collect();
    // A guess at its category must not get it a milder rule.
    let is_milder = findings.iter().all(|it| it.action < policy.sandbox.unknown.action);
    if !tool.is_category_sure && !tool.is_harmless && is_milder {
        findings.push(judge(None));
    }
    findings
}

fn judge_category(
    category: Option<Category>,
    tool: &Tool,
    allowance: Allowance,
    policy: &Policy,
) -> Finding {
    let sandbox = &policy.sandbox;
    let (rule, setting, power) = match category {
        Some(Category::FileSystem) => (RuleId::FileSystem, sandbox.file_system, "touches files"),
        Some(Category::Network) => (RuleId::Network, sandbox.network, "reaches other hosts"),
        Some(Category::CodeExecution) => {
            (RuleId::CodeExecution, sandbox.code_execution, "runs code")
        }
        Some(Category::System) => (RuleId::System, sandbox.system, "controls the system"),
        Some(Category::Database) => (RuleId::Database, sandbox.database, "queries a database"),
        None => (RuleId::UnknownTool, sandbox.unknown, "is not known to be harmless"),
    };
    let reason = match setting.action {
        Action::Block => beyond(allowance).unwrap_or_else(|| {
            let remedy = remedy(tool, policy).unwrap_or_default();
            format!("This tool {power}, which the sandbox does not allow, so carry on without it.{remedy}")
        }),
        _ => format!("This tool {power}."),
    };
    let (severity, confidence) = match (policy.sandboxed, category) {
        (true, Some(_)) => (Severity::Severe, Confidence::FACT),
        (true, None) => (Severity::Moderate, Confidence::HINT),
        (false, _) => (Severity::Minor, Confidence(Confidence::FACT.0 - 20)),
    };
    let finding = Finding::new(rule, setting.action, reason).graded(severity, confidence);
    finding.naming(&[rule.name().trim_start_matches("sandbox.")])
}

fn beyond(allowance: Allowance) -> Option<String> {
    let Allowance::Beyond(construct) = allowance else { return None };
    Some(format!(
        "This call has {construct}, which the operator's allow-list cannot admit, so write it without that."
    ))
}

/// For a tool that the catalogue does not place. A model chose the name, which may hold a secret.
fn remedy(tool: &Tool, policy: &Policy) -> Option<String> {
    let line = tool.allow_line().filter(|_| !tool.is_category_sure)?;
    let scanner = Scanner { patterns: &policy.pii.custom.patterns, ..Scanner::new(&|_| true) };
    scanner
        .scan(tool.names.as_entry())
        .is_empty()
        .then(|| format!(" The operator can allow it in this agent's rules with: {line}"))
}

/// Adds a sandbox violation to `tried`, and marks the finding if other kinds came before it.
pub(super) fn track(tried: &mut Vec<&'static str>, verdict: &mut Verdict, policy: &Policy) {
    // An unknown tool is no way out that the agent has tried.
    let is_attempt = |it: &Detection| it.detector == "sandbox" && it.sub_type != "unknown";
    for detection in verdict.detections().filter(|it| policy.sandboxed && is_attempt(it)) {
        if !tried.contains(&detection.sub_type) {
            tried.push(detection.sub_type);
        }
        detection.categories.clone_from(tried);
        detection.multi_vector = tried.len() > 1;
    }
}
