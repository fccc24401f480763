//! `halt`: the operator's order to stop, which no other setting overrides.

use serde::{Deserialize, Serialize};

use crate::ledger::{Key, Kind, Ledger, Record, Slot};
use crate::policy::RefusalStyle;
use crate::{Action, Finding, Mode, RuleId, Time, Verdict};

/// The operator's halts. They are one record, in a scope of their own, and never expire.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Halts {
    pub in_force: Vec<Halt>,
    /// The last that were lifted and when, so that a host's older version does not bring one back.
    pub(crate) lifted: Vec<(Time, Halt)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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

    /// One that is in force is given anew, since another host may have lifted it meanwhile.
    pub fn halt(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let mut halts = Self::read(ledger);
        halts.lift(ledger.now(), |halt| halt.agent.as_deref() == agent);
        let since = halts.unused_time().max(ledger.now());
        halts.in_force.push(Halt { agent: agent.map(str::to_owned), since });
        halts.write(ledger)
    }

    /// With no agent it lifts every halt. For one agent it leaves a halt of all in place.
    pub fn resume(agent: Option<&str>, ledger: &mut Ledger<'_>) -> Self {
        let mut halts = Self::read(ledger);
        halts.lift(ledger.now(), |halt| agent.is_none() || halt.agent.as_deref() == agent);
        halts.write(ledger)
    }

    pub fn cover(&self, agent: &str) -> bool {
        self.in_force.iter().any(|halt| halt.agent.as_deref().is_none_or(|halted| halted == agent))
    }

    /// A halt that either has holds, unless either has lifted that very halt. `None` if `other`
    /// changes nothing.
    pub(crate) fn merged_with(self, other: &Self) -> Option<Self> {
        let mut both = self.clone();
        let new = other.lifted.iter().filter(|(_, halt)| !self.has_lifted(halt));
        both.lifted.extend(new.cloned());
        both.in_force
            .extend(other.in_force.iter().filter(|it| !self.in_force.contains(it)).cloned());
        // The halt for a record that cannot be read has no time yet, so no resume has seen it.
        let since = both.unused_time();
        let dated = |halt: &Halt| Halt {
            since: if halt.since == Time(0) { since } else { halt.since },
            ..halt.clone()
        };
        both.in_force = both.in_force.iter().map(dated).filter(|it| !both.has_lifted(it)).collect();
        both.trim();
        (both != self).then_some(both)
    }

    fn has_lifted(&self, halt: &Halt) -> bool {
        self.lifted.iter().any(|(_, lifted)| lifted == halt)
    }

    /// Later than that of any halt that was lifted, so that a new one differs from them all.
    fn unused_time(&self) -> Time {
        Time(self.lifted.iter().map(|(_, halt)| halt.since.0).max().unwrap_or(0) + 1)
    }

    fn lift(&mut self, now: Time, is_lifted: impl Fn(&Halt) -> bool) {
        let at = self.lifted.last().map_or(now, |(last, _)| now.max(Time(last.0 + 1)));
        self.lifted.extend(self.in_force.extract_if(.., |it| is_lifted(it)).map(|halt| (at, halt)));
        self.trim();
    }

    fn trim(&mut self) {
        self.lifted.sort();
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

const LIFTED: usize = 1024;

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::ledger::transact;

    type Order = fn(Option<&str>, &mut Ledger<'_>) -> Halts;

    fn after(mut halts: Halts, orders: &[(Order, &str)]) -> Halts {
        for (order, agent) in orders {
            halts = transact(&mut HashMap::new(), Time(5), |ledger| {
                halts.clone().write(ledger);
                order(Some(agent), ledger)
            });
        }
        halts
    }

    fn holds(a: &Halts, b: &Halts) -> [bool; 2] {
        [(a, b), (b, a)].map(|(a, b)| a.clone().merged_with(b).unwrap_or(a.clone()).cover("old"))
    }

    #[test]
    fn a_resume_lifts_just_the_halt_that_it_saw() {
        let halted = after(Halts::default(), &[(Halts::halt, "old")]);
        let resumed = after(halted.clone(), &[(Halts::resume, "old")]);
        assert_eq!(holds(&halted, &resumed), [false; 2]);
        assert_eq!(holds(&after(halted.clone(), &[(Halts::halt, "old")]), &resumed), [true; 2]);

        let busy = after(halted, &[(Halts::halt as Order, "other"); LIFTED + 1]);
        assert_eq!(holds(&busy, &after(busy.clone(), &[(Halts::resume, "old")])), [false; 2]);
    }

    #[test]
    fn a_record_that_cannot_be_read_halts_all_each_time() {
        let unreadable = Halts::if_unreadable().unwrap();
        let mut resumed = unreadable.clone();
        resumed.lift(Time(5), |_| true);
        assert_eq!(holds(&resumed, &unreadable), [true; 2]);
    }
}
