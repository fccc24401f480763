//! What a detector adds to a finding: its severity, confidence and evidence.

use serde::{Deserialize, Serialize, Serializer};
use strum::IntoStaticStr;

use crate::{Action, Finding, RuleId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Detection {
    pub detector: &'static str,
    pub sub_type: &'static str,
    pub severity: Severity,
    pub confidence: Confidence,
    /// A digest of the session's id, since the id itself may be a phone number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Positions in the session, from 0 and in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<&'static str>,
    /// The session has tried more than one way out of its sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub multi_vector: bool,
    /// How many children the session has spawned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[derive(IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    #[default]
    Minor,
    Moderate,
    Severe,
}

impl Severity {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// For rules that count: severe once the count is high enough to block.
    pub(crate) fn or_severe_if_blocked(self, action: Action) -> Self {
        if action == Action::Block { Self::Severe } else { self }
    }
}

/// In percent, and serialised from 0 to 1. It ranks kinds of evidence, and is not a measured rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Confidence(pub u8);

impl Confidence {
    /// It was counted or parsed.
    pub(crate) const FACT: Self = Self(90);
    /// It fits a pattern that is seldom innocent.
    pub(crate) const PATTERN: Self = Self(75);
    /// It goes by a name or a likeness.
    pub(crate) const HINT: Self = Self(60);

    pub fn share(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

impl Serialize for Confidence {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_f64(self.share())
    }
}

impl Detection {
    pub(crate) fn new(rule: RuleId, severity: Severity, confidence: Confidence) -> Self {
        let (detector, sub_type) =
            rule.name().split_once('.').unwrap_or((rule.name(), rule.name()));
        Self { detector, sub_type, severity, confidence, ..Self::default() }
    }
}

impl Finding {
    pub(crate) fn graded(self, severity: Severity, confidence: Confidence) -> Self {
        Self { detection: Some(Box::new(Detection::new(self.rule, severity, confidence))), ..self }
    }

    pub(crate) fn citing(mut self, events: Vec<usize>) -> Self {
        if let Some(detection) = &mut self.detection {
            detection.events = events;
        }
        self
    }

    pub(crate) fn naming(mut self, categories: &[&'static str]) -> Self {
        if let Some(detection) = &mut self.detection {
            detection.categories = categories.to_vec();
        }
        self
    }
}
