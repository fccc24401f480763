//! `halt`: the operator's order to stop, which no other setting overrides.

use serde::{Deserialize, Serialize};

use crate::ledger::{Key, Kind, Ledger, Record, Slot};
use crate::policy::RefusalStyle;
use crate::{Action, Finding, Mode, RuleId, Time, Verdict};

/// The halts in force. They are one record, in a scope of their own, and never expire.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Halts(pub Vec<Halt>);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Halt {
    /// `None` is every agent.
    pub agent: Option<String>,
    pub since: Time,
}

impl Record for Halts {
    const KIND: Kind = Kind::Halts;
}

impl Halts {
    pub const SCOPE: Key = Key([0; 16]);

    pub fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::from(Self::SCOPE)).unwrap_or_default()
    }

    pub fn halt(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let mut halts = Self::read(ledger);
        if halts.0.iter().all(|halt| halt.agent.as_deref() != agent) {
            halts.0.push(Halt { agent: agent.map(str::to_owned), since: ledger.now() });
        }
        halts.write(ledger)
    }

    /// With no agent it lifts every halt. For one agent it leaves a halt of all in place.
    pub fn resume(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let mut halts = Self::read(ledger);
        halts.0.retain(|halt| agent.is_some() && halt.agent.as_deref() != agent);
        halts.write(ledger)
    }

    pub fn cover(&self, agent: &str) -> bool {
        self.0.iter().any(|halt| halt.agent.as_deref().is_none_or(|halted| halted == agent))
    }

    /// With those that another host set meanwhile. `None` if it has them all.
    pub(crate) fn joined_by(mut self, other: &Self) -> Option<Self> {
        let is_new = |halt: &&Halt| self.0.iter().all(|held| held.agent != halt.agent);
        let new: Vec<Halt> = other.0.iter().filter(is_new).cloned().collect();
        self.0.extend_from_slice(&new);
        (!new.is_empty()).then_some(self)
    }

    fn write(self, ledger: &mut Ledger<'_>) -> Self {
        ledger.put(Slot::from(Self::SCOPE), &self, Time(u64::MAX));
        self
    }
}

/// The verdict on anything from a halted agent. It is enforced in observe mode too.
pub fn verdict(answer: RefusalStyle) -> Verdict {
    Verdict { mode: Mode::Enforce, findings: vec![finding(answer)] }
}

pub(crate) fn finding(answer: RefusalStyle) -> Finding {
    let action = if answer == RefusalStyle::Quiet { Action::Drop } else { Action::Block };
    Finding::new(RuleId::Halt, action, "The operator has halted this agent, so stop and wait.")
}
