//! `channel_mismatch`: a message that goes to the wrong channel, or does not suit its channel.

use serde::Deserialize;

use super::attempt::Note;
use super::detection::{Confidence, Detection, Severity};
use super::digest::Digest;
use crate::policy::Rule;
use crate::{Finding, Policy, RuleId, Verdict};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChannelMismatch {
    pub cross_channel_routing: Rule,
}

pub(super) fn cross_channel_routing(
    home: Option<Digest>,
    note: &Note,
    policy: &Policy,
) -> Option<Finding> {
    (home? != note.channel?).then(|| {
        let action = policy.channel_mismatch.cross_channel_routing.action;
        let reason = "This conversation began on another channel, so answer it there.";
        Finding::new(RuleId::CrossChannelRouting, action, reason)
            .graded(Severity::Moderate, Confidence::PATTERN)
    })
}

/// The other sub-types are the outbound checks under another name.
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
