//! `sandbox`: how grave it is to call a tool that a sandbox withholds. `checks::tools` finds them.

use super::detection::{Confidence, Detection, Severity};
use crate::{Policy, RuleId, Verdict};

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
