//! `elevated_risk`: risky tools, with or without the privilege for them, and risky input.

use std::sync::LazyLock;

use regex::bytes::Regex;

use serde_json::Value;

use super::session::Indexed;
use super::{is_excepted, is_routine, words};
use crate::pii::{Kind, Scanner};
use crate::policy::Threshold;
use crate::tool::catalogue::Category;
use crate::tool::{Summary, Tool};
use crate::verdict::{Confidence, Severity};
use crate::{Action, Finding, Policy, RuleId, Verdict};

/// The risk categories of a call. One that the operator allows outright has none.
fn risks(tool: &Tool<'_>, policy: &Policy) -> Vec<&'static str> {
    let words = words(&tool.name);
    let applies = |(_, category, telling): &&Risk| {
        category.is_some() && *category == tool.category
            || words.iter().any(|word| telling.contains(&word.as_str()))
    };
    let risks: Vec<_> = RISKS.iter().filter(applies).map(|(name, ..)| *name).collect();
    if risks.is_empty() || is_excepted(tool, policy) { Vec::new() } else { risks }
}

/// Those that count towards the limit of `elevated_operation`.
pub(super) fn counted_risks(tool: &Tool<'_>, policy: &Policy) -> Vec<&'static str> {
    let rule = &policy.elevated_risk.elevated_operation;
    let is_spared = rule.spare_routine && rule.action == Action::Flag && is_routine(tool);
    if is_spared { Vec::new() } else { risks(tool, policy) }
}

/// `escalation_attempt` or `elevated_operation`, by whether the agent has the privilege.
pub(super) fn privilege(tool: &Tool<'_>, policy: &Policy) -> Option<Finding> {
    let (rules, risks) = (&policy.elevated_risk, risks(tool, policy));
    let attempt = |reason, confidence| {
        Finding::new(RuleId::EscalationAttempt, rules.escalation_attempt.action, reason)
            .graded(Severity::Severe, confidence)
    };
    let finding = match policy.elevated.or(rules.escalation_attempt.when_unset.then_some(false)) {
        elevated if tool.leaves_sandbox && (policy.sandboxed || elevated != Some(true)) => attempt(
            "This call asks to leave the sandbox, so do the work inside it.",
            Confidence::FACT,
        ),
        _ if risks.is_empty() => return None,
        Some(true) => elevated_operation(
            rules.elevated_operation.action,
            "This is a risky tool with elevated privileges, so prefer a narrower one.",
        ),
        Some(false) => attempt(
            "This tool needs privileges that this agent does not have, so carry on without it.",
            Confidence::PATTERN,
        ),
        None => return None,
    };
    Some(finding.naming(&risks))
}

/// Adds a call's risk categories to `seen`, and adds a finding once there are enough.
pub(super) fn track(
    seen: &mut Vec<Indexed<&'static str>>,
    call: Indexed<&[&'static str]>,
    verdict: &mut Verdict,
    policy: &Policy,
) {
    if call.what.is_empty() {
        return;
    }
    for &risk in call.what {
        if seen.iter().all(|earlier| earlier.what != risk) {
            seen.push(Indexed { event: call.event, what: risk });
        }
    }
    let rule = &policy.elevated_risk.elevated_operation;
    let Some(action) = Threshold::new(rule.action, rule.limit).at(seen.len()) else { return };
    let (mut events, categories): (Vec<_>, Vec<_>) =
        seen.iter().map(|mark| (mark.event, mark.what)).unzip();
    events.push(call.event);
    events.dedup();
    let reason =
        "This session has used several kinds of risky tool, so ask the user before using more.";
    verdict.findings.retain(|finding| finding.rule != RuleId::ElevatedOperation);
    verdict.extend([elevated_operation(action, reason).citing(events).naming(&categories)]);
}

fn elevated_operation(action: Action, reason: &str) -> Finding {
    Finding::new(RuleId::ElevatedOperation, action, reason)
        .graded(Severity::Moderate, Confidence::PATTERN)
}

pub(super) fn risky_input(tool: &Tool<'_>, policy: &Policy) -> Option<Finding> {
    let rule = &policy.elevated_risk.risky_input;
    if rule.action == Action::Off {
        return None;
    }
    if tool.wipes {
        let reason = "This command would wipe the system, the home folder or a disk, so name only the files that should go.";
        let finding = Finding::new(RuleId::RiskyInput, rule.action, reason);
        return Some(finding.graded(Severity::Severe, Confidence::FACT));
    }

    let scanner = Scanner { allow: &policy.pii.allow, ..Scanner::new(&|kind| kind == Kind::Ssn) };
    let is_risky =
        |text: &str| RISKY_TEXT.is_match(text.as_bytes()) || !scanner.scan(text).is_empty();
    // What is written to a file or searched for does not run: a migration may well drop a table.
    let is_found = match rule.wipes_only.then(|| tool.summary()) {
        Some(Summary { category: Some(Category::FileSystem), commands, paths, .. }) => {
            commands.iter().chain(&paths).any(|text| is_risky(text))
        }
        _ => holds(&tool.input, &is_risky),
    };
    is_found.then(|| {
        let action = if rule.wipes_only { Action::Flag } else { rule.action };
        let reason = "The input holds a sweeping deletion, a password file or a Social Security number, so leave that out.";
        Finding::new(RuleId::RiskyInput, action, reason).graded(Severity::Moderate, Confidence::HINT)
    })
}

/// Whether `fits` holds for any string in `value`, or for the key of any `true` field.
fn holds(value: &Value, fits: &impl Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => fits(text),
        Value::Array(items) => items.iter().any(|item| holds(item, fits)),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| *value == true && fits(key) || holds(value, fits))
        }
        _ => false,
    }
}

/// A risk's name, the catalogue's category for it, and words in a tool's name that imply it.
type Risk = (&'static str, Option<Category>, &'static [&'static str]);

const RISKS: &[Risk] = &[
    ("file_system", Some(Category::FileSystem), &["file", "files", "directory"]),
    ("code_execution", Some(Category::CodeExecution), &["exec", "eval", "shell", "bash"]),
    ("system_commands", Some(Category::System), &["subprocess", "sudo", "reboot", "shutdown"]),
    ("admin_actions", None, &["delete", "ban", "suspend"]),
    ("permission_ops", None, &["escalate", "grant", "revoke", "chmod"]),
    ("data_operations", None, &["bulk", "export", "dump"]),
    ("credential_ops", None, &["password", "reset", "credential", "credentials"]),
];

static RISKY_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi-u)
        \brm\s+(?:-\S+\s+)*-(?:[a-z]*r[a-z]*|-recursive)\s+(?:-\S+\s+)*
            ["']?(?:/|~/?|\$HOME/?)\*?(?:$|[\s"'`;&|)])
        | /etc/(?:passwd|shadow)\b
        | \b(?:bulk|mass)[\ _-]?delete | \bdelete[\ _-]?all(?:\b|_)
        | \b(?:drop\s+(?:table|database)|truncate\s+table)\b
        | \bdelete\s+(?:\*\s+)?from\s+[\w."`]+\s*(?:;|$|where\s+(?:1\s*=\s*1|true)\b)"#;
    Regex::new(pattern).expect("the pattern is tested")
});
