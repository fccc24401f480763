//! A request to change what a chat shows, and the two decisions about it: reserve and settle.

use std::borrow::Cow;
use std::time::Duration;

use super::fingerprint::{Content, Fingerprint};
use super::fleet::{self, Speaker};
use super::handle::{self, ContentKey};
use super::parts::{self, PartState};
use super::plan::{Decision, Disposition, Plan, Settled, Step, Ticket};
use super::preview::{self, Unfinished};
use super::scope::{ChatScope, Digest};
use super::{Alias, Sender, Txn, delete, edit, send};
use crate::checks::Repair;
use crate::ledger::{Key, Keyer, Ledger};
use crate::{
    Act, Action, Chat, Finding, Markup, Message, Mode, Outcome, Policy, Role, RuleId, Text, halt,
};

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
    /// It is a runtime's own notice, and says nothing else.
    pub(super) is_notice: bool,
    /// A notice was taken out of it.
    pub(super) is_neutral: bool,
    is_empty: bool,
}

impl<'a> Intent<'a> {
    /// `chat` is the message's own, or the real chat if the message used an alias.
    pub fn new(
        message: &'a Message,
        chat: Cow<'a, Chat>,
        policy: &'a Policy,
        keyer: &'a Keyer,
        sender: Sender<'a>,
    ) -> Self {
        Self {
            scope: ChatScope::new(keyer, message.channel, chat, &message.account),
            fingerprint: Fingerprint::of_message(message, keyer),
            agent: Digest::of_text(keyer, &sender.note.agent),
            approval: Approval::Unasked,
            cut: None,
            is_notice: false,
            is_neutral: false,
            is_empty: false,
            message,
            policy,
            sender,
        }
    }

    /// Takes note of a repair that splits the message, leaves nothing of it, or finds a notice.
    pub fn repaired(mut self, repair: &Repair<'_>) -> Self {
        let gist = repair.notice.as_ref().and_then(|notice| notice.gist.as_ref());
        self.cut = repair.split.as_ref().map(|split| parts::Cut::of(split, self.scope.keyer));
        (self.is_empty, self.is_notice) = (repair.is_empty, gist.is_some());
        self.is_neutral = repair.notice.as_ref().is_some_and(|notice| notice.is_withheld);
        if let Some(gist) = gist.filter(|_| self.shows_once()) {
            let gist = Text::new("text", Role::Body, gist, Markup::Plain);
            self.fingerprint = Fingerprint::of(&[gist], &[], self.scope.keyer);
        }
        self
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
        let Message { channel, account, .. } = self.message;
        self.scope = ChatScope::new(self.scope.keyer, *channel, Cow::Owned(chat), account);
    }

    /// Whether the operator has silenced this agent in this chat.
    pub fn is_stopped(&self, ledger: &Ledger<'_>) -> bool {
        fleet::is_stopped(ledger, self.scope.side, self.agent)
    }

    /// Decides whether the request may go out, and takes its locks. If `may_wait` is false, an
    /// earlier request that is still in flight counts as having an unknown outcome.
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
        let tx = &mut Txn::new(self, ledger);
        match self.message.act {
            _ if self.is_empty => Step::decided(tx.synthetic_success(), Vec::new()),
            act if act.speaks() && self.is_stopped(tx.ledger) => {
                tx.withhold(vec![halt::finding(self.policy.halt.answer)])
            }
            Act::Send | Act::Open => send::reserve(tx, may_wait),
            Act::Edit | Act::Append => edit::reserve(tx, may_wait),
            Act::Delete => delete::reserve(tx, may_wait),
            Act::Draft => self.reserve_draft(tx),
            Act::Gesture => Step::go(tx.plan(), Vec::new()),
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
        let tx = &mut Txn::new(self, ledger);
        let is_unknown = matches!(plan.ticket, Ticket::Edit | Ticket::Delete)
            && plan.targets.last().is_some_and(|id| handle::get_posted(tx, id).is_none());
        let mut settled = Settled::default();
        match &plan.ticket {
            Ticket::Send(ticket) => settled = send::settle(tx, ticket, outcome),
            Ticket::Edit => settled.cleanup.orphans = edit::settle(tx, plan, outcome),
            Ticket::Finish => preview::settle_finish(tx, plan, outcome),
            Ticket::Delete => delete::settle(tx, plan, outcome),
            Ticket::None => {}
        }
        Settled { unknown_change: is_unknown.then(|| ledger.now()), ..settled }
    }

    /// Locks a send in its real chat, after the receipt has shown that its chat id was an alias.
    pub fn adopt(&self, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        send::adopt(&mut Txn::new(self, ledger), outcome);
    }

    /// Notes what has become of one part of a split message, so that a retry sends just the rest.
    pub fn note_part(&self, plan: &Plan, index: usize, state: &PartState, ledger: &mut Ledger<'_>) {
        parts::note(&mut Txn::new(self, ledger), plan, index, state);
    }

    /// Notes that one of a plan's targets is gone, so that a retry deletes just the rest.
    pub fn note_deleted(&self, plan: &Plan, index: usize, ledger: &mut Ledger<'_>) {
        delete::note_deleted(&mut Txn::new(self, ledger), plan, index);
    }

    /// Plans the edit that finishes a preview, unless the preview has changed meanwhile.
    pub fn reserve_finish(&self, preview: &Unfinished, ledger: &mut Ledger<'_>) -> Option<Plan> {
        preview::reserve_finish(&mut Txn::new(self, ledger), preview)
    }

    /// This account's id for a message in a [`Cleanup`], if it has one.
    pub fn local_id<'i>(&self, message: &'i str) -> Option<&'i str> {
        self.scope.local(message)
    }

    /// A key for a message that is the same for every account.
    pub fn message_key(&self, message: &str) -> Key {
        let id = self.scope.message_id(message).0.to_le_bytes();
        self.scope.keyer.key([&self.scope.key.0[..], &id])
    }

    /// A draft cannot wait, so it is dropped if its message would be held or stopped.
    fn reserve_draft(&self, tx: &mut Txn) -> Step {
        let plan = tx.plan();
        let speaker = Speaker::new(self, (plan.thread.as_deref(), None), tx.now());
        let rule = match speaker.objections(&mut tx.ledger.draft(), true) {
            Ok(findings) => {
                findings.iter().find(|it| self.policy.withholds(it.action)).map(|it| it.rule)
            }
            Err(_) => Some(RuleId::Turn),
        };
        let reason = "This agent may not speak here now, so its preview was dropped.";
        match rule {
            Some(rule) => tx.withhold(vec![Finding::new(rule, Action::Drop, reason)]),
            None => Step::go(plan, Vec::new()),
        }
    }

    /// How long this message locks its content.
    pub(super) fn window(&self) -> Duration {
        if self.shows_once() {
            return self.policy.notice.window;
        }
        let rule = &self.policy.duplicate;
        let is_long = || !self.fingerprint.has_fewer_chars_than(rule.long_text);
        if rule.long_window > rule.window && is_long() { rule.long_window } else { rule.window }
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

    /// The key of this request's own content.
    pub(super) fn own_key(&self, thread: Option<String>) -> ContentKey {
        self.content_key(self.fingerprint.content(), thread, self.fingerprint.media)
    }

    pub(super) fn account(&self) -> Digest {
        Digest::of_text(self.scope.keyer, &self.message.account)
    }

    /// Whether an id holds a token or personal data. A caller can put anything where one belongs.
    pub(super) fn is_sensitive(&self, id: &str) -> bool {
        self.sender.book.mask(id, &self.message.credentials, self.policy) != id
    }
}

/// Whether the operator has approved a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// No rule has asked for it so far.
    Unasked,
    Needed,
    Given,
    /// Approved for a retry of a message that may have arrived already.
    Resend,
}

const UNCHECKED_COPY: &str =
    "This chat seems to have the same message already, but the shared store cannot confirm it now.";
