//! `ask`: holds a message or a tool call until the operator answers.
//!
//! A question outlives the request that raised it, since callers time out long before a person
//! answers. An identical request joins it. An approval can be used once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use outwarden_rules::ledger::Key;
use outwarden_rules::{Action, Finding, Verdict};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::limits;
use crate::shutdown::Shutdown;

pub(crate) struct Approvals {
    /// By the keyed hash of the agent and the exact payload.
    entries: Mutex<HashMap<Key, Entry>>,
    alerts: Arc<Alerts>,
    agents: Arc<Agents>,
    shutdown: Shutdown,
}

/// What the operator is asked about.
pub(crate) struct Subject {
    pub(crate) payload: Key,
    /// `tool_call` or `message`.
    pub(crate) kind: &'static str,
    /// It is about a refused retry, so no caller is waiting. These have a separate limit.
    pub(crate) is_retry: bool,
    pub(crate) target: String,
    /// Masked.
    pub(crate) content: String,
}

#[derive(Clone, Serialize)]
pub(crate) struct Question {
    id: String,
    agent: String,
    kind: &'static str,
    target: String,
    rule: &'static str,
    reason: String,
    content: String,
    asked: Timestamp,
    expires: Timestamp,
}

/// A question that a request has raised or joined.
pub(crate) struct Pending {
    subject: Subject,
    answer: watch::Receiver<Option<bool>>,
    deadline: Instant,
    /// Whether this request raised it.
    pub(crate) is_new: bool,
}

struct Entry {
    question: Question,
    is_retry: bool,
    answer: watch::Sender<Option<bool>>,
    /// When the question expires or, once it is answered, when the answer does.
    deadline: Instant,
    is_spent: bool,
}

impl Approvals {
    pub(crate) fn new(alerts: Arc<Alerts>, agents: Arc<Agents>, shutdown: Shutdown) -> Self {
        Self { entries: Mutex::default(), alerts, agents, shutdown }
    }

    /// If the verdict is `ask`, waits for the operator. A refusal is written into the verdict. An
    /// approval is returned, for [`Self::spend`] once the request goes ahead.
    pub(crate) async fn await_approval(
        &self,
        agent: &str,
        wait: Duration,
        verdict: &mut Verdict,
        subject: impl FnOnce() -> Subject,
    ) -> Option<Pending> {
        let finding = verdict.refusal().filter(|finding| finding.action == Action::Ask)?;
        let refusal = match self.raise(agent, finding, wait, subject()) {
            None if self.shutdown.is_stopping() => RESTARTING,
            None => "Too much is waiting for the operator already, so do without this.",
            Some(mut pending) => match self.answer_to(&mut pending).await {
                Some(true) => return Some(pending),
                Some(false) => DENIED,
                None if self.shutdown.is_stopping() => RESTARTING,
                None => "The operator did not approve this in time, so do without it.",
            },
        };
        verdict.answer(Action::Block, refusal);
        None
    }

    /// `None` if too many questions are open, or the server is stopping.
    pub(crate) fn raise(
        &self,
        agent: &str,
        finding: &Finding,
        wait: Duration,
        subject: Subject,
    ) -> Option<Pending> {
        let (asked, wait) = (Timestamp::now(), wait.min(limits::LONGEST_ASK));
        self.agents.saw(agent);
        let question = Question {
            id: format!("{:06x}", fastrand::u32(..1 << 24)),
            agent: agent.to_owned(),
            kind: subject.kind,
            target: shortened(&subject.target),
            rule: finding.rule.name(),
            reason: finding.reason.clone(),
            content: shortened(&subject.content),
            asked,
            expires: asked.checked_add(wait).unwrap_or(asked),
        };
        self.join(subject, question, wait)
    }

    /// Waits for the operator's answer. `None` on timeout or shutdown.
    pub(crate) async fn answer_to(&self, pending: &mut Pending) -> Option<bool> {
        let answered = timeout_at(pending.deadline, pending.answer.wait_for(Option::is_some));
        drop(self.shutdown.until_stop(answered).await);
        *pending.answer.borrow()
    }

    /// Oldest first.
    pub(crate) fn pending(&self) -> Vec<Question> {
        let entries = self.entries.lock();
        let open = entries.values().filter(|entry| entry.is_open());
        let mut open: Vec<_> = open.map(|entry| entry.question.clone()).collect();
        open.sort_by_key(|question| question.asked);
        open
    }

    /// False if no such question is open.
    pub(crate) fn answer(&self, id: &str, approved: bool) -> bool {
        let mut entries = self.entries.lock();
        let is_it = |entry: &&mut Entry| entry.is_open() && entry.question.id == id;
        let Some(entry) = entries.values_mut().find(is_it) else { return false };
        let lasts = if approved { limits::APPROVAL_LASTS } else { limits::DENIAL_LASTS };
        entry.deadline = Instant::now() + lasts;
        entry.answer.send_replace(Some(approved));
        true
    }

    /// Opens the question, or joins an identical one. `None` if too many are open.
    fn join(&self, subject: Subject, question: Question, wait: Duration) -> Option<Pending> {
        let (mut entries, now) = (self.entries.lock(), Instant::now());
        entries.retain(|_, entry| now < entry.deadline);
        let (is_retry, earlier) = (subject.is_retry, entries.get(&subject.payload));
        let is_new = earlier.is_none_or(|entry| entry.is_spent);
        if is_new {
            let all = entries.values().filter(|entry| entry.is_retry == is_retry);
            let own = all.clone().filter(|it| it.is_open() && it.question.agent == question.agent);
            if own.count() >= limits::QUESTIONS_PER_AGENT
                || all.count() >= limits::QUESTIONS
                || self.shutdown.is_stopping()
            {
                return None;
            }
            let Question { id, kind, agent, target, rule, .. } = &question;
            tracing::warn!(
                "ask {rule}: {kind} from {agent} to {target:?} waits for `outwarden approve {id}`"
            );
            let why = if is_retry { ", whose first try may or may not have arrived" } else { "" };
            let kind = kind.replace('_', " ");
            let what = format!("{rule} holds a {kind} from {agent} to {target:?}{why}");
            self.alerts.asked(id, &what, wait);
            let (answer, deadline) = (watch::Sender::new(None), now + wait);
            let entry = Entry { question, is_retry, answer, deadline, is_spent: false };
            entries.insert(subject.payload, entry);
        }
        let Entry { answer, deadline, .. } = entries.get(&subject.payload)?;
        Some(Pending { answer: answer.subscribe(), deadline: *deadline, is_new, subject })
    }

    /// Uses up the approval of `payload`. False if there is none to use.
    pub(crate) fn take(&self, payload: Key) -> bool {
        let mut entries = self.entries.lock();
        let stands = |entry: &&mut Entry| entry.is_unspent() && Instant::now() < entry.deadline;
        entries.get_mut(&payload).filter(stands).map(|entry| entry.is_spent = true).is_some()
    }

    /// The same, and writes the result into the verdict in place of its `ask`.
    pub(crate) fn spend(&self, approval: &Pending, verdict: &mut Verdict) {
        match self.take(approval.subject.payload) {
            true => verdict.answer(Action::Approve, APPROVED),
            false => verdict.answer(
                Action::Block,
                "The operator approved this once, and it has gone ahead, so do not repeat it.",
            ),
        }
    }

    /// Takes back a question that no longer needs an answer.
    pub(crate) fn withdraw(&self, payload: Key) {
        self.entries.lock().remove(&payload);
    }
}

impl Entry {
    fn is_unspent(&self) -> bool {
        *self.answer.borrow() == Some(true) && !self.is_spent
    }

    fn is_open(&self) -> bool {
        self.answer.borrow().is_none() && Instant::now() < self.deadline
    }
}

pub(crate) const APPROVED: &str = "The operator approved it.";
pub(crate) const DENIED: &str = "The operator denied this, so do not try it again.";
/// For a caller that can wait no longer. Its question stays open.
pub(crate) const UNANSWERED: &str =
    "This still waits for the operator, so try the very same again later.";

/// An approval covers all of a payload, so the operator must know if some is not shown.
fn shortened(content: &str) -> String {
    match content.char_indices().nth(limits::QUESTION_CHARS) {
        Some((end, _)) => {
            format!("{}… ({} more bytes are not shown)", &content[..end], content.len() - end)
        }
        None => content.to_owned(),
    }
}
pub(crate) const RESTARTING: &str =
    "Outwarden is restarting, so the operator cannot be asked now. Try again in a moment.";
