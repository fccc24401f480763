//! What every step of a decision works on.

use super::fingerprint::Fingerprint;
use super::scope::ChatScope;
use super::{Disposition, Intent, Plan, Sender, Step, Ticket, handle, send};
use crate::ledger::Ledger;
use crate::{Act, Action, Finding, Message, Policy, Time};

/// A request and its chat's ledger, for the length of one transaction.
pub(super) struct Txn<'t, 'l> {
    pub(super) intent: &'t Intent<'t>,
    pub(super) ledger: &'t mut Ledger<'l>,
    // The rest are the intent's.
    pub(super) message: &'t Message,
    pub(super) policy: &'t Policy,
    pub(super) sender: &'t Sender<'t>,
    pub(super) scope: &'t ChatScope<'t>,
    pub(super) fingerprint: &'t Fingerprint,
}

impl<'t, 'l> Txn<'t, 'l> {
    pub(super) fn new(intent: &'t Intent<'t>, ledger: &'t mut Ledger<'l>) -> Self {
        let Intent { message, policy, sender, scope, fingerprint, .. } = intent;
        Self { intent, ledger, message, policy, sender, scope, fingerprint }
    }

    pub(super) fn now(&self) -> Time {
        self.ledger.now()
    }

    /// Refuses the request if a finding blocks it, and else drops it quietly.
    pub(super) fn withhold(&mut self, findings: Vec<Finding>) -> Step {
        let refusal = findings.iter().find(|finding| finding.action == Action::Block).cloned();
        Step::decided(
            refusal.map_or_else(|| self.synthetic_success(), Disposition::Refuse),
            findings,
        )
    }

    /// A success for a request that is not carried out.
    pub(super) fn synthetic_success(&mut self) -> Disposition {
        let id = match self.message.act {
            Act::Send | Act::Open => Some(send::stand_in_for_unsent(self)),
            _ => self.message.targets.first().cloned(),
        };
        Disposition::Answer { id }
    }

    /// The request as it is, with real ids in place of stand-ins.
    pub(super) fn plan(&self) -> Plan {
        let real = |id: &String| handle::real_id(self, id);
        let Message { act, targets, reply_to, thread, .. } = self.message;
        Plan {
            act: *act,
            targets: targets.iter().map(|id| real(id).unwrap_or_else(|| id.clone())).collect(),
            reply_to: reply_to.as_ref().and_then(real),
            thread: thread.as_ref().and_then(real),
            parts: Vec::new(),
            idempotency_key: None,
            ticket: Ticket::None,
        }
    }

    pub(super) fn deadline(&self) -> Time {
        self.now() + self.sender.timeout
    }
}
