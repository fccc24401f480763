//! The guard that every chat message passes, whether it came on the wire or by `/v1/check`.
//!
//! [`Guard::run`] shows all of its steps. A [`Transport`] is what differs between the ways in: how
//! a message reaches its channel, and how its caller is answered.

mod judged;
mod question;
mod streams;
mod transport;

use std::sync::Arc;

use outwarden_rules::checks::excerpt;
use outwarden_rules::conversation::{
    Alias, Approval, Decision, Disposition, Intent, Plan, Retry, SendInfo, Sender, Settled, Step,
};
use outwarden_rules::detect::Likeness;
use outwarden_rules::ledger::Ledger;
use outwarden_rules::policy::RefusalStyle;
use outwarden_rules::{
    Act, Action, Channel, Finding, Message, Outcome, Receipt, RuleId, Time, Verdict,
};
use outwarden_store::Purpose;
use quick_cache::sync::Cache;
use tokio::time::{Instant, timeout, timeout_at};

pub(crate) use self::judged::Judged;
pub(crate) use self::streams::Stream;
use self::streams::Streams;
pub(crate) use self::transport::{Conclusion, Ending, Transport, Unwritable};
use crate::alerts::Alerts;
use crate::approvals::{APPROVED, Approvals, Pending, RESTARTING, UNANSWERED};
use crate::detectors::Detectors;
use crate::failure::Failure;
use crate::inbound::Listeners;
use crate::limits;
use crate::record::{Caller, Recorder, Subject};
use crate::shares::Account;
use crate::steering::Steering;
use crate::storage::Storage;

pub(crate) struct Guard {
    pub(crate) storage: Arc<Storage>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) detectors: Arc<Detectors>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) memory: Memory,
}

/// Caches that carry state from one message to the next.
pub(crate) struct Memory {
    streams: Streams,
    /// When each agent last edited or deleted a message that we did not know.
    unknown_changes: Cache<(String, Channel), Time>,
}

/// A message on its way to a chat.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing<'a> {
    pub(crate) caller: Caller<'a>,
    pub(crate) account: &'a Account,
    pub(crate) message: &'a Message,
    /// Roughly how many bytes the checks must read.
    pub(crate) weight: u64,
    pub(crate) approval: Approval,
}

/// A retry that was refused because the first try may have arrived. The operator is being asked.
pub(crate) struct HeldRetry {
    retry: Retry,
    pending: Pending,
}

impl Guard {
    /// Judges a message, reserves its lock, forwards it, settles the lock, records it and answers.
    pub(crate) async fn run<T: Transport>(
        &self,
        outgoing: Outgoing<'_>,
        transport: &mut T,
    ) -> Option<HeldRetry> {
        let Outgoing { caller, account, message, weight, approval } = outgoing;
        let Caller { id, agent, config, .. } = caller;

        // Judge: the checks that need no lock give a verdict, and a repair.
        self.storage.has_key().await;
        let chat = self
            .storage
            .real_chat(Purpose::Observation, message.channel, &message.chat, &message.account)
            .await;
        let policy = config.chat_policy(agent, message.channel, Some(&chat));
        let stream = self.memory.streams.before(message);
        let permit = account.cpu_permit(weight).await;
        let (mut judged, mut verdict) = Judged::new(config, policy, message, chat, &stream);
        drop(permit);
        if approval == Approval::Unasked {
            self.detectors.message(agent, message, policy, &mut verdict);
            // The operator may have approved it as the call of the tool that now sends it.
            if verdict.refusal() != verdict.block()
                && self.detectors.take_answer(agent, &Likeness::of_message(message), None)
                    == Some(true)
            {
                verdict.answer(Action::Approve, APPROVED);
            }
        }
        // Only a message has a success that can be made up.
        let answer = if message.act.speaks() { policy.halt.answer } else { RefusalStyle::Error };
        if message.says_anything()
            && let Some(halted) = self.steering.verdict(agent, answer)
        {
            (verdict, judged.repair.is_empty) = (halted, true);
        } else if message.act == Act::Draft && verdict.refusal() != verdict.block() {
            verdict.answer(Action::Drop, DRAFT_UNASKED);
            judged.repair.is_empty = true;
        }
        tracing::debug!("{id:016x} judged a {:?}: {}", message.act, summary(&verdict));
        // The operator hears of an escalation even if a rule keeps it out of the chat.
        if matches!(message.act, Act::Send | Act::Open) {
            let (author, texts) = ((agent, (message.channel, &message.chat)), &message.texts);
            self.alerts.relay_escalation(config, policy, author, texts, &message.credentials);
        }

        // Reserve: take the lock, or find it taken. This may wait for a peer or for the operator.
        let mut intent =
            judged.intent(&self.storage.keyer, self.sender(outgoing, &judged, transport));
        intent.approval = approval;
        let reserved = match verdict.block() {
            Some(refusal) => Ok(Disposition::Refuse(refusal.clone()).into()),
            None => self.reserve(outgoing, &judged, &mut intent, &mut verdict, transport).await,
        };

        // Forward, and settle: a receipt keeps the lock, and a refusal releases it.
        let (mut outcome, mut retry) = (Outcome::NotSent, None);
        let (mut cleanup, mut unfinished) = Default::default();
        let ending = match reserved {
            Err(failure) => Ending::Failed(failure),
            Ok(decision) => {
                (cleanup, unfinished, retry) =
                    (decision.cleanup, decision.unfinished, decision.retry);
                match decision.disposition {
                    Disposition::Refuse(finding) => Ending::Refused(finding),
                    Disposition::Answer { id } => Ending::Accepted { id },
                    Disposition::Replay { id, first } => Ending::Replayed { id, first },
                    Disposition::Forward(plan) => {
                        tracing::debug!("{id:016x} is reserved, and goes out as a {:?}", plan.act);
                        let mut ending = match transport
                            .forward(&judged, &intent, &plan, &mut verdict)
                            .await
                        {
                            Ok((sent, reply)) => {
                                outcome = sent;
                                Ending::Forwarded(reply)
                            }
                            Err(Unwritable) => Ending::Refused(verdict.give_up_repair().clone()),
                        };
                        intent.sender.is_waiting = transport.is_waiting();
                        let settled = self.settle(&intent, &plan, &outcome).await;
                        cleanup.extend(settled.cleanup);
                        if let Some(id) =
                            redirect(message, &plan, settled.echoed, &mut outcome, &mut verdict)
                        {
                            ending = Ending::Accepted { id };
                        }
                        retry.take_if(|_| outcome != Outcome::Unknown);
                        ending
                    }
                }
            }
        };
        self.memory.streams.note(stream, message, judged.message(), &outcome);
        let held = retry.and_then(|retry| self.hold::<T>(outgoing, &judged, retry));

        // Record.
        if message.act != Act::Gesture
            || !verdict.findings.is_empty()
            || !message.unscanned.is_empty()
        {
            let subject = Subject::Message(message, self.excerpt(outgoing, &judged, &verdict));
            self.recorder.queue(caller, subject, &verdict, &outcome);
        }
        // The caller is told nothing that a crash could make us forget.
        tokio::join!(self.recorder.written(), self.storage.store.saved());

        transport
            .answer(&judged, &intent, Conclusion { ending, verdict, cleanup, unfinished })
            .await;
        held
    }

    /// Waits for the operator's decision on a retry. True if it is to be sent after all.
    pub(crate) async fn may_resend(
        &self,
        HeldRetry { retry, mut pending }: HeldRetry,
        agent: &str,
    ) -> bool {
        let needless = async {
            loop {
                let changed = self.storage.store.changed(retry.scope);
                if self.storage.read(retry.scope, |ledger| retry.is_needless(ledger)).await {
                    break;
                }
                changed.await;
            }
        };
        let answer = tokio::select! {
            answer = self.approvals.answer_to(&mut pending) => answer,
            () = needless => {
                self.approvals.withdraw(retry.key);
                return false;
            }
        };
        if answer.is_none() {
            tracing::warn!(
                "a retry from {agent} was not approved in time, and its first try may not have arrived"
            );
        }
        answer == Some(true) && self.approvals.take(retry.key)
    }

    /// Notes which ids a receipt shows to mean one chat.
    pub(crate) async fn learn_chat(&self, intent: &Intent<'_>, receipt: &Receipt) {
        let (message, assumed) = (intent.message(), intent.chat());
        let keyer = &self.storage.keyer;
        let alias = |chat| Alias::of(message.channel, chat, &message.account, keyer);
        let named = receipt.chat.as_ref().filter(|real| !real.alias);
        let real = named.unwrap_or(assumed);

        let is_other = named.is_some() && (real.id != message.chat.id || real.id != assumed.id);
        let given = alias(&message.chat).filter(|_| is_other);
        // First, so that a duplicate that is sent on to the real chat finds the lock there.
        if given.is_some() && real.id != assumed.id {
            let (mut there, outcome) = (intent.clone(), Outcome::Delivered(receipt.clone()));
            there.move_to(real.clone());
            let _ = self
                .storage
                .transact_degraded(there.scope(), |ledger| there.adopt(&outcome, ledger))
                .await;
        }
        for alias in [given, receipt.alias.as_deref().and_then(alias)].into_iter().flatten() {
            let _ = self
                .storage
                .transact_degraded(alias.scope(), |ledger| alias.learn(real, ledger))
                .await;
        }
    }

    /// All that the rules may need to know, since they call nothing while the chat is locked.
    fn sender<'a>(
        &self,
        outgoing: Outgoing<'a>,
        judged: &Judged<'_>,
        transport: &impl Transport,
    ) -> Sender<'a> {
        let Outgoing { caller: Caller { id, agent, upstream, config }, message, .. } = outgoing;
        let (channel, chat) = (message.channel, config.chat_label(agent, message));
        let changes = &self.memory.unknown_changes;
        Sender {
            id,
            note: SendInfo {
                agent: agent.to_owned(),
                upstream: upstream.to_owned(),
                channel,
                chat,
            },
            book: config.book(),
            timeout: transport.timeout(judged),
            sees_inbound: self.listeners.sees(config, agent, channel),
            last_unknown_change: judged
                .chat
                .alias
                .then(|| changes.get(&(agent.to_owned(), channel)))
                .flatten(),
            is_waiting: true,
            stand_ins: [transport.synthetic_id(), transport.synthetic_id()],
            rewrites: None,
        }
    }

    /// Asks the rules until they decide. The decision's findings go into `verdict`.
    async fn reserve<T: Transport>(
        &self,
        outgoing: Outgoing<'_>,
        judged: &Judged<'_>,
        intent: &mut Intent<'_>,
        verdict: &mut Verdict,
        transport: &mut T,
    ) -> Result<Decision, Failure> {
        let (storage, Caller { id, agent, .. }) = (&self.storage, outgoing.caller);
        outgoing.account.may_store(storage.store.records())?;
        if intent.approval == Approval::Unasked && verdict.refusal().is_some() {
            intent.approval = Approval::Needed;
        }

        let (mut give_up, mut may_wait, mut approval) =
            (Instant::now() + T::DUPLICATE_WAIT, true, None);
        let mut decision = loop {
            let changed = storage.store.changed(intent.scope());
            intent.sender.is_waiting = transport.is_waiting();
            match storage.transact(intent.scope(), |it| intent.reserve(it, may_wait)).await? {
                // The operator has approved an earlier retry, which nobody was there to send.
                Step::Decided(Decision {
                    disposition: Disposition::Refuse(_),
                    retry: Some(retry),
                    ..
                }) if self.approvals.take(retry.key) => intent.approval = Approval::Resend,
                Step::Decided(decision) => break decision,
                Step::Moved(chat) => intent.move_to(chat),
                Step::NeedsRewrites => intent.sender.rewrites = Some(transport.rewrites()),
                Step::Hold(pause) => {
                    tracing::debug!("{id:016x} waits for its turn");
                    let _ = timeout(pause, changed).await;
                    give_up = Instant::now() + T::DUPLICATE_WAIT;
                }
                Step::Wait => {
                    tracing::debug!("{id:016x} waits for the outcome of another request");
                    // The outcome of another host's send cannot be learnt without the store.
                    if storage.is_given_up() {
                        give_up = give_up.min(Instant::now() + limits::STORE.gone);
                    }
                    may_wait =
                        timeout_at(give_up, changed).await.is_ok() && Instant::now() < give_up
                }
                // It is decided anew afterwards, since the chat may come to show it meanwhile.
                Step::Ask(findings) => {
                    tracing::debug!("{id:016x} waits for the operator");
                    verdict.extend(findings);
                    approval =
                        Box::pin(self.ask(outgoing, judged, intent, verdict, transport)).await;
                    if let Some(refusal) = verdict.block() {
                        if refusal.reason == RESTARTING {
                            return Err(Failure::Stopping);
                        }
                        return Ok(Disposition::Refuse(refusal.clone()).into());
                    }
                    intent.approval = Approval::Given;
                    (give_up, may_wait) = (Instant::now() + T::DUPLICATE_WAIT, true);
                }
            }
        };
        verdict.extend(decision.findings.drain(..));

        let Disposition::Forward(plan) = &decision.disposition else {
            verdict.findings.retain(|finding| finding.action != Action::Ask);
            return Ok(decision);
        };
        if let Some(approval) = &approval {
            self.approvals.spend(approval, verdict);
        } else if intent.approval == Approval::Resend {
            verdict.answer(Action::Approve, APPROVED);
            verdict.add(RuleId::Duplicate, Action::Approve, APPROVED);
        }
        if outgoing.message.says_anything()
            && let Some(halted) = self.steering.verdict(agent, RefusalStyle::Error)
        {
            *verdict = halted;
        }
        if let Some(refusal) = verdict.block() {
            let release = |ledger: &mut Ledger<'_>| intent.settle(plan, &Outcome::NotSent, ledger);
            let _ = Box::pin(storage.transact_degraded(intent.scope(), release)).await;
            (decision.disposition, decision.retry) = (Disposition::Refuse(refusal.clone()), None);
        }
        Ok(decision)
    }

    /// Anything but an approval leaves a refusal in `verdict`. If the caller gives up first, the
    /// question stays open for its next try.
    async fn ask(
        &self,
        Outgoing { caller, message, .. }: Outgoing<'_>,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        verdict: &mut Verdict,
        transport: &mut impl Transport,
    ) -> Option<Pending> {
        let subject = || question::about(caller, judged, &self.storage.keyer);
        let wait = judged.policy.ask_timeout;
        let approval = tokio::select! {
            biased;
            approval = self.approvals.await_approval(caller.agent, wait, verdict, subject) => approval,
            () = transport.abandoned() => {
                verdict.answer(Action::Block, UNANSWERED);
                None
            }
        };
        if message.says_anything()
            && let Some(halted) = self.steering.recheck(caller.agent, intent).await
        {
            *verdict = halted;
        }
        approval
    }

    /// If the store fails here, the reservation runs out by itself and counts as unknown.
    async fn settle(&self, intent: &Intent<'_>, plan: &Plan, outcome: &Outcome) -> Settled {
        if let Outcome::Delivered(receipt) = outcome {
            self.learn_chat(intent, receipt).await;
        }
        let settle = |ledger: &mut Ledger<'_>| intent.settle(plan, outcome, ledger);
        let settled = self.storage.transact_as(Purpose::Settlement, intent.scope(), settle);
        let settled = settled.await.unwrap_or_default();
        if let Some(at) = settled.unknown_change {
            let SendInfo { agent, channel, .. } = &intent.sender.note;
            self.memory.unknown_changes.insert((agent.clone(), *channel), at);
        }
        settled.late.iter().for_each(|late| self.recorder.late(late));
        settled
    }

    /// What the log shows of a message that a rule objects to. Of a notice that is its detail, which
    /// also goes to the operator if the chat does not get it.
    fn excerpt(
        &self,
        Outgoing { caller: Caller { agent, config, .. }, message, .. }: Outgoing<'_>,
        judged: &Judged<'_>,
        verdict: &Verdict,
    ) -> Option<String> {
        verdict.objection()?;
        let (rules, secrets) = (&judged.policy.pii, &config.secrets);
        let Some(notice) = &judged.repair.notice else { return excerpt(message, rules, secrets) };
        let detail = notice.detail(&message.credentials, rules, secrets);
        if notice.is_withheld && verdict.change().is_some() {
            let chat = config.chat_name(message.channel, &judged.chat);
            self.alerts.relay_notice((agent, &chat), notice, &detail);
        }
        Some(detail)
    }

    /// Asks the operator about a retry that was refused. `None` if they are being asked already.
    fn hold<T: Transport>(
        &self,
        Outgoing { caller, .. }: Outgoing<'_>,
        judged: &Judged<'_>,
        retry: Retry,
    ) -> Option<HeldRetry> {
        let finding = Finding::new(RuleId::Duplicate, Action::Ask, IN_DOUBT);
        let mut subject = question::about(caller, judged, &self.storage.keyer);
        (subject.payload, subject.is_retry) = (retry.key, true);
        // No caller waits for a retry that we can send, so the operator has as long as anyone may.
        let wait = if T::CAN_RESEND { limits::LONGEST_ASK } else { judged.policy.ask_timeout };
        let pending = self.approvals.raise(caller.agent, &finding, wait, subject)?;
        pending.is_new.then_some(HeldRetry { retry, pending })
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { streams: Streams::default(), unknown_changes: Cache::new(limits::LISTENERS) }
    }
}

/// Adds a finding if the request was redirected, or an echo proved its delivery. Returns the id for
/// a synthetic success, if the caller must get one in place of the channel's response.
fn redirect(
    message: &Message,
    plan: &Plan,
    echoed: Option<Receipt>,
    outcome: &mut Outcome,
    verdict: &mut Verdict,
) -> Option<Option<String>> {
    if plan.differs_from(message) {
        verdict.add(RuleId::Duplicate, Action::Redirect, REDIRECTED);
    }
    let own_id = || message.targets.first().cloned();
    if let Some(receipt) = echoed {
        verdict.add(RuleId::Duplicate, Action::Redirect, ECHOED);
        let id = own_id().or_else(|| receipt.message_id.clone());
        *outcome = Outcome::Delivered(receipt);
        return Some(id);
    }
    // The caller goes on knowing its message by the id that it was given.
    let is_moved =
        message.act != Act::Send && (plan.act, &plan.targets) != (message.act, &message.targets);
    (is_moved && matches!(outcome, Outcome::Delivered(_))).then(own_id)
}

fn summary(verdict: &Verdict) -> String {
    let findings = verdict.findings.iter().map(|it| format!("{} {}", it.action.name(), it.rule));
    findings.reduce(|all, next| all + ", " + &next).unwrap_or_else(|| "no finding".into())
}

const DRAFT_UNASKED: &str = "A preview would show it before the operator has been asked.";
const IN_DOUBT: &str =
    "The first try got no answer and may have arrived. Approve this if the chat does not show it.";
const REDIRECTED: &str =
    "It named a message that was merged or split, and was carried out to match.";
const ECHOED: &str = "The channel's answer was lost, but the chat echoed the message.";
