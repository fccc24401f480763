//! `channel_mismatch`: a message that goes to the wrong channel, or does not suit its channel.

use super::digest::Digest;
use super::prepared::MessageDigest;
use crate::verdict::{Confidence, Detection, Severity};

use crate::{Finding, Policy, RuleId, Verdict};

pub(super) fn cross_channel_routing(
    home: Option<Digest>,
    message: &MessageDigest,
    policy: &Policy,
) -> Option<Finding> {
    let action = policy.channel_mismatch.cross_channel_routing.action;
    let reason = "This conversation began on another channel, so answer it there.";
    let finding = || Finding::new(RuleId::CrossChannelRouting, action, reason);
    (home? != message.channel?).then(|| finding().graded(Severity::Moderate, Confidence::PATTERN))
}

/// Labels the findings of the message checks as this detector's other sub-types.
pub(crate) fn grade_outbound(verdict: &mut Verdict) {
    use RuleId::*;
    for finding in &mut verdict.findings {
        let (sub_type, severity) = match finding.rule {
            CodeBlock | Table => ("formatting", Severity::Minor),
            ReadableLength => ("length", Severity::Minor),
            Length => ("length", Severity::Moderate),
            Ssn | CreditCard | Secret => ("pii_exposure", Severity::Severe),
            Iban | Email | Phone | Custom => ("pii_exposure", Severity::Moderate),
            _ => continue,
        };
        let detection = Detection::new(finding.rule, severity, Confidence::FACT);
        finding.detection =
            Some(Box::new(Detection { detector: "channel_mismatch", sub_type, ..detection }));
    }
}
