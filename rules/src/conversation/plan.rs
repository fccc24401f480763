//! What the rules decide about a request, for the caller to carry out.

use std::time::Duration;

use super::handle::Cleanup;
use super::parts::PartState;
use super::preview::Unfinished;
use super::retry::Retry;
use super::send;
use super::sender::SendInfo;
use crate::{Act, Action, Chat, Finding, Message, Outcome, Receipt, RuleId, Time};

pub enum Step {
    /// The chat's id was an alias for this chat. Start again there.
    Moved(Chat),
    /// It depends on a request that is under way. Ask again once the scope has changed.
    Wait,
    /// It is not this agent's turn. Ask again after this long, or once the scope has changed.
    Hold(Duration),
    /// It needs the operator's approval. No lock is taken, so it blocks no other send meanwhile.
    Ask(Vec<Finding>),
    /// It depends on [`Sender::rewrites`](super::Sender::rewrites). Fill that in, and ask again.
    NeedsRewrites,
    Decided(Decision),
}

impl Step {
    pub(super) fn decided(disposition: Disposition, findings: Vec<Finding>) -> Self {
        Self::Decided(Decision { findings, ..disposition.into() })
    }

    pub(super) fn with(mut self, add: impl FnOnce(&mut Decision)) -> Self {
        if let Self::Decided(decision) = &mut self {
            add(decision);
        }
        self
    }

    /// Forwards nothing, and answers with a success that gives `id`.
    pub(super) fn drop_quietly(id: Option<&String>, reason: &str) -> Self {
        let dropped = Finding::new(RuleId::Duplicate, Action::Drop, reason);
        Self::decided(Disposition::Answer { id: id.cloned() }, vec![dropped])
    }

    pub(super) fn refuse(reason: &str) -> Self {
        let refusal = Finding::new(RuleId::Duplicate, Action::Block, reason);
        Self::decided(Disposition::Refuse(refusal.clone()), vec![refusal])
    }

    pub(super) fn go(plan: Plan, findings: Vec<Finding>) -> Self {
        Self::decided(Disposition::Forward(Box::new(plan)), findings)
    }
}

pub struct Decision {
    pub disposition: Disposition,
    pub findings: Vec<Finding>,
    pub cleanup: Cleanup,
    /// A preview that this request's text should be written into.
    pub unfinished: Option<Unfinished>,
    /// Set if the message, or a part of it, is kept back because an earlier try may have arrived.
    pub retry: Option<Retry>,
}

impl From<Disposition> for Decision {
    fn from(disposition: Disposition) -> Self {
        let (findings, cleanup) = Default::default();
        Self { disposition, findings, cleanup, unfinished: None, retry: None }
    }
}

pub enum Disposition {
    /// Forward nothing, and answer with a synthetic success that gives this id.
    Answer {
        id: Option<String>,
    },
    /// The caller never got the answer to its request `first`, which was delivered as `id`.
    Replay {
        id: Option<String>,
        first: u64,
    },
    Refuse(Finding),
    Forward(Box<Plan>),
}

/// What to send to the channel. It is the request, with real ids in place of stand-ins.
pub struct Plan {
    pub act: Act,
    pub targets: Vec<String>,
    pub reply_to: Option<String>,
    pub thread: Option<String>,
    /// For a split message, what an earlier try has done with each part.
    pub parts: Vec<PartState>,
    /// The key to send it under, where that is not the caller's own.
    pub idempotency_key: Option<String>,
    pub(super) ticket: Ticket,
}

impl Plan {
    pub fn differs_from(&self, message: &Message) -> bool {
        (self.act, &self.targets, &self.reply_to, &self.thread)
            != (message.act, &message.targets, &message.reply_to, &message.thread)
    }
}

/// What `settle` needs to know of the reservation.
pub(super) enum Ticket {
    None,
    Send(send::Ticket),
    Edit,
    Finish,
    Delete,
}

/// What the caller must do or record after an outcome.
#[derive(Default)]
pub struct Settled {
    /// The chat echoed a send whose answer was lost, so it did arrive.
    pub echoed: Option<Receipt>,
    pub late: Vec<LateOutcome>,
    /// Set if it edited or deleted a message that we do not know by that id.
    pub unknown_change: Option<Time>,
    pub cleanup: Cleanup,
}

/// An outcome that is learnt after its request has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct LateOutcome {
    pub id: u64,
    pub note: SendInfo,
    pub outcome: Outcome,
}
