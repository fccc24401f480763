//! A request to change what a chat shows, and the two decisions about it: reserve and settle.

use std::borrow::Cow;
use std::time::Duration;

use super::fingerprint::{Content, Fingerprint};
use super::fleet::{self, Speaker};
use super::handle::{self, Cleanup, ContentKey};
use super::parts::{self, PartState};
use super::plan::{Decision, Disposition, Plan, Settled, Step, Ticket};
use super::preview::{self, Unfinished};
use super::scope::{ChatScope, Digest};
use super::{Alias, Sender, delete, edit, send};
use crate::checks::Repair;
use crate::ledger::{Key, Keyer, Ledger};
use crate::{Act, Action, Chat, Finding, Message, Mode, Outcome, Policy, RuleId, Time, halt};

#[derive(Clone)]
pub struct Intent<'a> {
    pub sender: Sender<'a>,
    pub approval: Approval,
    pub(super) message: &'a Message,
    pub(super) policy: &'a Policy,
    pub(super) scope: ChatScope<'a>,
    pub(super) fingerprint: Fingerprint,
    pub(super) agent: Digest,
    pub(super) cut: Option<parts::Cut>,
    is_empty: bool,
}

impl<'a> Intent<'a> {
    /// `chat` is the message's own, or the real one behind it where that is a name.
    pub fn new(
        message: &'a Message,
        chat: Cow<'a, Chat>,
        policy: &'a Policy,
        keyer: &'a Keyer,
        sender: Sender<'a>,
    ) -> Self {
        let scope = ChatScope::new(keyer, message.channel, chat, &message.account);
        let fingerprint = Fingerprint::of_message(message, keyer);
        let agent = Digest::of(keyer, [sender.note.agent.as_bytes()]);
        let approval = Approval::Unasked;
        Self {
            message,
            policy,
            sender,
            scope,
            fingerprint,
            agent,
            cut: None,
            is_empty: false,
            approval,
        }
    }

    /// Takes note of a repair that splits the message, or leaves nothing of it.
    pub fn repaired(self, repair: &Repair<'_>) -> Self {
        let cut = repair.split.as_ref().map(|split| parts::Cut::of(split, self.scope.keyer));
        Self { cut, is_empty: repair.is_empty, ..self }
    }

    pub fn scope(&self) -> Key {
        self.scope.key
    }

    pub fn message(&self) -> &'a Message {
        self.message
    }

    pub fn policy(&self) -> &'a Policy {
        self.policy
    }

    pub fn chat(&self) -> &Chat {
        &self.scope.chat
    }

    pub fn move_to(&mut self, chat: Chat) {
        self.scope = ChatScope::new(
            self.scope.keyer,
            self.message.channel,
            Cow::Owned(chat),
            &self.message.account,
        );
    }

    /// Whether the operator has silenced this agent in this chat.
    pub fn is_stopped(&self, ledger: &Ledger<'_>) -> bool {
        fleet::is_stopped(ledger, self.scope.side, self.agent)
    }

    /// With `may_wait` false, a request that is still under way counts as having no answer.
    pub fn reserve(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let Message { channel, chat, account, .. } = self.message;
        let alias = Alias::of(*channel, chat, account, self.scope.keyer);
        if let Some(real) = alias.filter(|_| self.chat() == chat).and_then(|it| it.resolve(ledger))
            && real != *chat
        {
            return Step::Moved(real);
        }

        let is_copy = |finding: &Finding| finding.rule == RuleId::Duplicate;
        let untouched = ledger.draft();
        match self.decide(ledger, may_wait) {
            Step::Decided(Decision { disposition: Disposition::Forward(_), findings, .. })
                if self.needs_approval(&findings) =>
            {
                *ledger = untouched;
                Step::Ask(findings)
            }
            // Another host may have seen a person ask again, or the first message being deleted.
            Step::Decided(Decision {
                disposition: Disposition::Answer { .. }, findings, ..
            }) if !ledger.is_authoritative()
                && self.message.act.speaks()
                && findings.iter().any(is_copy) =>
            {
                *ledger = untouched;
                Step::refuse(UNCHECKED_COPY)
            }
            step => step,
        }
    }

    fn needs_approval(&self, findings: &[Finding]) -> bool {
        let asks = || findings.iter().any(|finding| finding.action == Action::Ask);
        match self.approval {
            Approval::Unasked => self.policy.mode == Mode::Enforce && asks(),
            Approval::Needed => true,
            Approval::Given | Approval::Resend => false,
        }
    }

    fn decide(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        match self.message.act {
            _ if self.is_empty => Step::decided(self.synthetic_success(ledger), Vec::new()),
            act if act.speaks() && self.is_stopped(ledger) => {
                self.withhold(vec![halt::finding(self.policy.halt.answer)], ledger)
            }
            Act::Send | Act::Open => send::reserve(self, ledger, may_wait),
            Act::Edit | Act::Append => edit::reserve(self, ledger, may_wait),
            Act::Delete => delete::reserve(self, ledger, may_wait),
            Act::Draft => self.reserve_draft(ledger),
            Act::Gesture => Step::go(self.plan(ledger), Vec::new()),
        }
    }

    pub fn settle(&self, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) -> Settled {
        if let (Outcome::Delivered(_), Some(target)) = (outcome, plan.targets.first()) {
            let speaker = Speaker::new(self, (None, None), ledger.now());
            match plan.act {
                Act::Edit | Act::Append if self.message.replaces.text => {
                    speaker.note_edit(target, ledger)
                }
                Act::Delete => speaker.note_delete(&plan.targets, ledger),
                _ => {}
            }
        }
        let is_unknown = matches!(plan.ticket, Ticket::Edit | Ticket::Delete)
            && plan.targets.last().is_some_and(|id| handle::get_posted(self, id, ledger).is_none());
        let settled = match &plan.ticket {
            Ticket::Send(ticket) => send::settle(self, ticket, outcome, ledger),
            Ticket::Edit => {
                let orphans = edit::settle(self, plan, outcome, ledger);
                Settled { cleanup: Cleanup { orphans, left: Vec::new() }, ..Settled::default() }
            }
            Ticket::Finish => {
                preview::settle_finish(self, plan, outcome, ledger);
                Settled::default()
            }
            Ticket::Delete => {
                delete::settle(self, plan, outcome, ledger);
                Settled::default()
            }
            Ticket::None => Settled::default(),
        };
        Settled { unknown_change: is_unknown.then(|| ledger.now()), ..settled }
    }

    /// Takes the lock in this chat for a send that was delivered here under another name.
    pub fn adopt(&self, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        send::adopt(self, outcome, ledger);
    }

    /// Notes what has become of one part of a split message, so that a retry sends just the rest.
    pub fn note_part(&self, plan: &Plan, index: usize, state: &PartState, ledger: &mut Ledger<'_>) {
        parts::note(self, plan, index, state, ledger);
    }

    /// Notes that one of a plan's targets is gone, so that a retry deletes just the rest.
    pub fn note_deleted(&self, plan: &Plan, index: usize, ledger: &mut Ledger<'_>) {
        delete::note_deleted(self, plan, index, ledger);
    }

    /// The edit that finishes the preview, unless that has been changed meanwhile.
    pub fn reserve_finish(&self, preview: &Unfinished, ledger: &mut Ledger<'_>) -> Option<Plan> {
        preview::reserve_finish(self, preview, ledger)
    }

    /// What this account calls a message in a [`Cleanup`], if it has an id for it.
    pub fn local_id<'i>(&self, message: &'i str) -> Option<&'i str> {
        self.scope.local(message)
    }

    /// What every account calls it.
    pub fn message_key(&self, message: &str) -> Key {
        let id = self.scope.message_id(message).0.to_le_bytes();
        self.scope.keyer.key([&self.scope.key.0[..], &id])
    }

    /// A preview cannot wait, so it is dropped where its message would be held or stopped.
    fn reserve_draft(&self, ledger: &mut Ledger<'_>) -> Step {
        let plan = self.plan(ledger);
        let speaker = Speaker::new(self, (plan.thread.as_deref(), None), ledger.now());
        let rule = match speaker.objections(&mut ledger.draft(), true) {
            Ok(findings) => {
                findings.iter().find(|it| self.policy.withholds(it.action)).map(|it| it.rule)
            }
            Err(_) => Some(RuleId::Turn),
        };
        let reason = "This agent may not speak here now, so its preview was dropped.";
        match rule {
            Some(rule) => self.withhold(vec![Finding::new(rule, Action::Drop, reason)], ledger),
            None => Step::go(plan, Vec::new()),
        }
    }

    /// Refuses the request if a finding blocks it, and else drops it quietly.
    pub(super) fn withhold(&self, findings: Vec<Finding>, ledger: &mut Ledger<'_>) -> Step {
        let refusal = findings.iter().find(|finding| finding.action == Action::Block).cloned();
        Step::decided(
            refusal.map_or_else(|| self.synthetic_success(ledger), Disposition::Refuse),
            findings,
        )
    }

    /// A success for a request that is not carried out.
    fn synthetic_success(&self, ledger: &mut Ledger<'_>) -> Disposition {
        let id = match self.message.act {
            Act::Send | Act::Open => Some(send::stand_in_for_nothing(self, ledger)),
            _ => self.message.targets.first().cloned(),
        };
        Disposition::Answer { id }
    }

    /// The request as it is, with real ids in place of stand-ins.
    pub(super) fn plan(&self, ledger: &Ledger<'_>) -> Plan {
        let real = |id: &String| handle::real_id(self, id, ledger);
        Plan {
            act: self.message.act,
            targets: self
                .message
                .targets
                .iter()
                .map(|id| real(id).unwrap_or_else(|| id.clone()))
                .collect(),
            reply_to: self.message.reply_to.as_ref().and_then(real),
            thread: self.message.thread.as_ref().and_then(real),
            parts: Vec::new(),
            idempotency_key: None,
            ticket: Ticket::None,
        }
    }

    pub(super) fn deadline(&self, ledger: &Ledger<'_>) -> Time {
        ledger.now() + self.sender.timeout
    }

    /// How long this message locks its content.
    pub(super) fn window(&self) -> Duration {
        let rule = &self.policy.duplicate;
        match rule.long_window > rule.window
            && !self.fingerprint.has_fewer_chars_than(rule.long_text)
        {
            true => rule.long_window,
            false => rule.window,
        }
    }

    pub(super) fn content_key(
        &self,
        content: Content,
        thread: Option<String>,
        media: Digest,
    ) -> ContentKey {
        let conversation = self.scope.conversation(thread.as_deref());
        let parts = [conversation, content.words, content.extras(), content.details.texts, media];
        ContentKey { lock: self.scope.slot(parts), thread, media }
    }

    pub(super) fn account(&self) -> Digest {
        Digest::of(self.scope.keyer, [self.message.account.as_bytes()])
    }

    /// Whether an id holds a token or personal data. A caller can put anything where one belongs.
    pub(super) fn is_sensitive(&self, id: &str) -> bool {
        self.sender.book.mask(id, &self.message.credentials, self.policy) != id
    }
}

/// Where a request stands with the operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// No rule has asked for it so far.
    Unasked,
    Needed,
    Given,
    /// Given for a message that may have arrived already.
    Resend,
}

const UNCHECKED_COPY: &str =
    "This chat seems to have the same message already, but the shared store cannot confirm it now.";
