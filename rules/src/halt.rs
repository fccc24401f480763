//! `halt`: the operator's order to stop, which no other setting overrides.

use serde::{Deserialize, Serialize};

use crate::ledger::{Key, Kind, Ledger, Record, Slot};
use crate::policy::RefusalStyle;
use crate::{Action, Finding, Mode, RuleId, Time, Verdict};

/// The operator's halts. They are one record, in a scope of their own, and never expire.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Halts {
    pub in_force: Vec<Halt>,
    /// The last that were lifted, so that a host's older version does not bring one back.
    pub(crate) lifted: Vec<Halt>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Halt {
    /// `None` is every agent.
    pub agent: Option<String>,
    pub since: Time,
}

impl Record for Halts {
    const KIND: Kind = Kind::Halts;
    const VERSION: u8 = 2;

    fn if_unreadable() -> Option<Self> {
        Some(Self { in_force: vec![Halt { agent: None, since: Time(0) }], lifted: Vec::new() })
    }
}

impl Halts {
    pub const SCOPE: Key = Key([0; 16]);

    pub fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::sole()).unwrap_or_default()
    }

    pub fn halt(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let (mut halts, is_same) = (Self::read(ledger), |it: &Halt| it.agent.as_deref() == agent);
        if !ledger.is_authoritative() {
            // Another host may have lifted the halt that this one knows of, so it is given anew.
            halts.lift(is_same);
        }
        if !halts.in_force.iter().any(is_same) {
            let later = halts.lifted.iter().filter(|it| is_same(it)).map(|it| Time(it.since.0 + 1));
            let since = later.fold(ledger.now(), Time::max);
            halts.in_force.push(Halt { agent: agent.map(str::to_owned), since });
        }
        halts.write(ledger)
    }

    /// With no agent it lifts every halt. For one agent it leaves a halt of all in place.
    pub fn resume(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let mut halts = Self::read(ledger);
        halts.lift(|halt| agent.is_none() || halt.agent.as_deref() == agent);
        halts.write(ledger)
    }

    pub fn cover(&self, agent: &str) -> bool {
        self.in_force.iter().any(|halt| halt.agent.as_deref().is_none_or(|halted| halted == agent))
    }

    /// A halt that either has holds, unless either has lifted that very halt. `None` if `other`
    /// changes nothing.
    pub(crate) fn merged_with(self, other: &Self) -> Option<Self> {
        let mut both = self.clone();
        let is_new = |halt: &&Halt| !self.in_force.contains(halt) && !self.lifted.contains(halt);
        both.in_force.extend(other.in_force.iter().chain(&other.lifted).filter(is_new).cloned());
        both.lift(|halt| other.lifted.contains(halt));
        (both != self).then_some(both)
    }

    fn lift(&mut self, is_lifted: impl Fn(&Halt) -> bool) {
        self.lifted.extend(self.in_force.extract_if(.., |halt| is_lifted(halt)));
        self.lifted.sort_by(|a, b| (a.since, &a.agent).cmp(&(b.since, &b.agent)));
        self.lifted.drain(..self.lifted.len().saturating_sub(LIFTED));
    }

    fn write(self, ledger: &mut Ledger<'_>) -> Self {
        ledger.put(Slot::sole(), &self, Time(u64::MAX));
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

const LIFTED: usize = 256;
