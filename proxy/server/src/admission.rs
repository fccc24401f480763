//! Takes a judged message to its lock, by way of the operator where a rule asks for that.

use std::pin::pin;
use std::time::Duration;

use outwarden_rules::checks::masked;
use outwarden_rules::conversation::{Approval, Course, Decision, Intent, Retry, Step};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::policy::Answer;
use outwarden_rules::{Action, Finding, Markup, Message, Outcome, Role, RuleId, Text, Verdict};
use tokio::time::{Instant, timeout, timeout_at};

use crate::answer::Failure;
use crate::approvals::{APPROVED, Pending, Subject};
use crate::config::Config;
use crate::shares::Account;
use crate::{Proxy, limits, now};

pub(crate) struct Admission<'a> {
    pub(crate) proxy: &'a Proxy,
    pub(crate) config: &'a Config,
    pub(crate) agent: &'a str,
    pub(crate) account: &'a Account,
    /// As it would go out.
    pub(crate) message: &'a Message,
    /// How long a copy waits for the outcome of the first.
    pub(crate) copy_wait: Duration,
}

impl Admission<'_> {
    /// The decision's findings go into `verdict`. A question to the operator is left for the
    /// caller's next try if `abandoned` completes first.
    pub(crate) async fn decide(
        &self,
        intent: &mut Intent<'_>,
        verdict: &mut Verdict,
        abandoned: impl Future<Output = ()>,
    ) -> Result<Decision, Failure> {
        let Self { proxy, agent, account, copy_wait, .. } = *self;
        account.may_store(proxy.store.records())?;
        if intent.approval == Approval::Unasked && verdict.refusal().is_some() {
            intent.approval = Approval::Needed;
        }

        let (mut abandoned, mut approval) = (pin!(abandoned), None);
        let (mut give_up, mut may_wait) = (Instant::now() + copy_wait, true);
        let mut decision = loop {
            let changed = proxy.store.changed(intent.scope());
            let reserve = |ledger: &mut Ledger<'_>| intent.reserve(ledger, may_wait);
            match proxy.store.transact(intent.scope(), now(), reserve).await? {
                Step::Decided(decision) => break decision,
                Step::Moved(chat) => intent.move_to(chat),
                Step::Hold(pause) => {
                    let _ = timeout(pause, changed).await;
                    give_up = Instant::now() + copy_wait;
                }
                Step::Wait => {
                    // The outcome of another host's send cannot be learnt without the store.
                    if proxy.store_is_lost() {
                        give_up = give_up.min(Instant::now() + limits::STORE.gone);
                    }
                    may_wait =
                        timeout_at(give_up, changed).await.is_ok() && Instant::now() < give_up
                }
                // It is decided anew afterwards, since the chat may come to show it meanwhile.
                Step::Ask(findings) => {
                    verdict.extend(findings);
                    approval = Box::pin(self.ask(intent, verdict, &mut abandoned)).await;
                    if let Some(refusal) = verdict.block() {
                        return Ok(Course::Refuse(refusal.clone()).into());
                    }
                    intent.approval = Approval::Given;
                    (give_up, may_wait) = (Instant::now() + copy_wait, true);
                }
            }
        };
        verdict.extend(decision.findings.drain(..));

        let Course::Forward(plan) = &decision.course else {
            verdict.findings.retain(|finding| finding.action != Action::Ask);
            return Ok(decision);
        };
        if let Some(approval) = &approval {
            proxy.approvals.spend(approval, verdict);
        } else if intent.approval == Approval::Resend {
            verdict.answer(Action::Approve, APPROVED);
            verdict.add(RuleId::Duplicate, Action::Approve, APPROVED);
        }
        if self.message.act.speaks()
            && let Some(halted) = proxy.halt(agent, Answer::Error)
        {
            *verdict = halted;
        }
        if let Some(refusal) = verdict.block() {
            let release = |ledger: &mut Ledger<'_>| intent.settle(plan, &Outcome::NotSent, ledger);
            let _ = Box::pin(proxy.store.note(intent.scope(), now(), release)).await;
            (decision.course, decision.retry) = (Course::Refuse(refusal.clone()), None);
        }
        Ok(decision)
    }

    /// Asks the operator about a retry that was refused. `None` if they are being asked already.
    pub(crate) fn ask_to_resend(
        &self,
        intent: &Intent<'_>,
        retry: &Retry,
        wait: Duration,
    ) -> Option<Pending> {
        let finding = Finding::new(RuleId::Duplicate, Action::Ask, IN_DOUBT);
        let subject = Subject { payload: retry.key, is_retry: true, ..self.subject(intent) };
        self.proxy.raise(self.agent, &finding, wait, subject).filter(|pending| pending.is_new)
    }

    /// Anything but an approval leaves a refusal in `verdict`.
    async fn ask(
        &self,
        intent: &Intent<'_>,
        verdict: &mut Verdict,
        abandoned: impl Future<Output = ()>,
    ) -> Option<Pending> {
        let Self { proxy, agent, message, .. } = *self;
        let (wait, subject) = (intent.policy().ask_timeout, || self.subject(intent));
        let approval = tokio::select! {
            biased;
            approval = proxy.await_approval(agent, wait, verdict, subject) => approval,
            () = abandoned => {
                verdict.answer(Action::Block, ABANDONED);
                None
            }
        };
        if message.act.speaks()
            && let Some(halted) = proxy.late_halt(agent, intent).await
        {
            *verdict = halted;
        }
        approval
    }

    fn subject(&self, intent: &Intent<'_>) -> Subject {
        let Self { proxy, config, agent, message, .. } = *self;
        let texts = message.texts.iter().map(Text::raw);
        let others = message.media.iter().chain(&message.targets).map(String::as_str);
        let place =
            [&message.thread, &message.reply_to].map(|id| id.as_deref().unwrap_or_default());
        let parts = [agent, message.channel.name(), &message.chat.id, &message.account];
        let parts = parts.into_iter().chain(place).chain(texts).chain(others).map(str::as_bytes);

        let mask =
            |text: &Text| masked(text, &message.credentials, &intent.policy().pii, &config.secrets);
        let plain = |text: &str| mask(&Text::new("text", Role::Body, text, Markup::Plain));
        let shown = message.texts.iter().filter(|text| text.role != Role::Data).flat_map(|text| {
            let links = text.reading().links().iter().map(|link| plain(&link.target));
            [mask(text)].into_iter().chain(links)
        });
        let media = message.media.iter().map(|item| plain(item));
        Subject {
            payload: proxy.keyer.key(parts.chain(message.unlisted.iter().map(|hash| &hash[..]))),
            unplaced: None,
            door: None,
            is_retry: false,
            target: format!("{} {}", message.channel.name(), config.chat_label(agent, message)),
            content: shown.chain(media).collect::<Vec<_>>().join("\n"),
        }
    }
}

const ABANDONED: &str = "Its caller left before the operator answered.";
const IN_DOUBT: &str =
    "The first try got no answer and may have arrived. Approve this if the chat does not show it.";
