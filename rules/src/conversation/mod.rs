//! What each chat has been shown lately, and the rules that need to know.
//!
//! The aim: a chat ends up showing what it would have shown without Outwarden, minus repeated
//! copies. An [`Intent`] is reserved before it is forwarded and settled afterwards, each in one
//! transaction on its chat's ledger.
//!
//! - `print` and `spelling` say when two messages are the same, and `copy` finds a live one.
//! - `supersede` says when a short text is news again, and `alias` when two chats are one.
//! - `send` locks new messages, and `retry` deals with those that may have arrived.
//! - `edit` and `delete` follow what becomes of them, and `preview` finishes a streamed one.
//! - `handle` keeps the books on stand-in ids, where several callers share one real message.
//! - `parts` follows a message that goes out in several.
//! - `pace` and `likeness` hold the rules that are off unless set.
//! - `fleet` holds the protocols among agents that share a chat.
//! - `turn` takes in what the chat says, and `recovery` what a crash left behind.

mod alias;
mod copy;
mod delete;
mod edit;
mod fleet;
mod handle;
mod inventory;
mod likeness;
mod pace;
mod parts;
mod place;
mod preview;
mod print;
mod recovery;
mod retry;
mod send;
mod spelling;
mod supersede;
mod turn;

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::alias::Alias;
pub(crate) use self::fleet::Orders;
use self::fleet::Speaker;
pub use self::fleet::{
    History, Order, Reader, Rulebook, Said, Stop, Venue, Venues, Voice, Whom, is_escalation,
};
pub use self::handle::Cleanup;
pub use self::inventory::{Held, held, lists_locks};
pub use self::parts::PartState;
use self::place::{Digest, Place};
pub use self::preview::Unfinished;
use self::print::Print;
pub use self::recovery::{is_unsettled, recover, recover_sends};
pub use self::retry::Retry;
pub use self::turn::{Heard, Hearing, Listener};
use crate::checks::Repair;
use crate::ledger::{Key, Keyer, Ledger};
use crate::{
    Act, Action, Channel, Chat, Finding, Message, Mode, Outcome, Policy, Receipt, RuleId, Time,
    halt,
};

/// A request to change what a chat shows.
#[derive(Clone)]
pub struct Intent<'a> {
    message: &'a Message,
    policy: &'a Policy,
    sender: &'a dyn Sender,
    place: Place<'a>,
    print: Print,
    agent: Digest,
    cut: Option<parts::Cut>,
    is_empty: bool,
    pub approval: Approval,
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

/// What is known of a request besides its message.
pub trait Sender: Sync {
    /// Unique to this request. It owns the locks that the request takes.
    fn id(&self) -> u64;
    fn agent(&self) -> &str;
    fn book(&self) -> Rulebook<'_>;
    fn note(&self) -> Note;
    /// The longest that the outcome can take.
    fn patience(&self) -> Duration;
    /// Whether a person's message to this agent would be seen.
    fn hears(&self) -> bool;
    /// When this agent last edited or deleted a message on this channel that we did not know.
    fn last_unknown_change(&self) -> Option<Time>;
    /// Whether the caller is still there to get the answer.
    fn is_waiting(&self) -> bool;
    /// Whether this edit says enough to be posted as a message of its own.
    fn can_post(&self) -> bool;
    /// Whether this request could be written as an edit of the message `id`.
    fn can_edit(&self, id: &str) -> bool;
    /// Makes up a message id.
    fn stand_in(&self) -> String;
}

/// Enough to put a send on record when its outcome is learnt late. It holds no text.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Note {
    pub agent: String,
    pub upstream: String,
    pub channel: Channel,
    /// As the audit log names it.
    pub chat: String,
}

/// An outcome that is learnt after its request has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Late {
    pub id: u64,
    pub note: Note,
    pub outcome: Outcome,
}

pub enum Step {
    /// A receipt has just taught the chat's real id. Start again there.
    Moved(Chat),
    /// It depends on a request that is under way. Ask again once the scope has changed.
    Wait,
    /// It is not this agent's turn. Ask again after this long, or once the scope has changed.
    Hold(Duration),
    /// It would go out if the operator agreed. It holds no lock meanwhile, so it blocks nothing,
    /// and no crash can leave it in doubt.
    Ask(Vec<Finding>),
    Decided(Decision),
}

pub struct Decision {
    pub course: Course,
    pub findings: Vec<Finding>,
    pub cleanup: Cleanup,
    /// A preview that this request's text should be written into.
    pub unfinished: Option<Unfinished>,
    /// Set if the message, or a part of it, is kept back because an earlier try may have arrived.
    pub retry: Option<Retry>,
}

pub enum Course {
    /// The chat is already as the caller wants it, so answer with a success that gives this id.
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

/// What to ask of the channel. It differs from the request only where that named a stand-in.
pub struct Plan {
    pub act: Act,
    pub targets: Vec<String>,
    pub reply_to: Option<String>,
    pub thread: Option<String>,
    /// For a split message, what an earlier try has done with each part.
    pub parts: Vec<PartState>,
    /// The key to send it under, where that is not the caller's own.
    pub idempotency_key: Option<String>,
    ticket: Ticket,
}

enum Ticket {
    None,
    Send(send::Ticket),
    Edit,
    Finish,
    Delete,
}

/// What follows from an outcome.
#[derive(Default)]
pub struct Settled {
    /// The chat echoed a send whose answer was lost, so it did arrive.
    pub echoed: Option<Receipt>,
    pub late: Vec<Late>,
    /// Set if it may have edited or deleted a message that we know by another id, or not at all.
    pub unknown_change: Option<Time>,
    pub cleanup: Cleanup,
}

impl<'a> Intent<'a> {
    /// `chat` is the message's own, or the real one behind it where that is a name.
    pub fn new(
        message: &'a Message,
        chat: Cow<'a, Chat>,
        policy: &'a Policy,
        keyer: &'a Keyer,
        sender: &'a dyn Sender,
    ) -> Self {
        let place = Place::new(keyer, message.channel, chat, &message.account);
        let print = Print::of_message(message, keyer);
        let agent = Digest::of(keyer, [sender.agent().as_bytes()]);
        let approval = Approval::Unasked;
        Self { message, policy, sender, place, print, agent, cut: None, is_empty: false, approval }
    }

    /// Takes note of a repair that splits the message, or leaves nothing of it.
    pub fn repaired(self, repair: &Repair<'_>) -> Self {
        let cut = repair.split.as_ref().map(|split| parts::Cut::of(split, self.place.keyer));
        Self { cut, is_empty: repair.is_empty, ..self }
    }

    pub fn scope(&self) -> Key {
        self.place.scope
    }

    pub fn message(&self) -> &'a Message {
        self.message
    }

    pub fn policy(&self) -> &'a Policy {
        self.policy
    }

    pub fn chat(&self) -> &Chat {
        &self.place.chat
    }

    pub fn move_to(&mut self, chat: Chat) {
        self.place = Place::new(
            self.place.keyer,
            self.message.channel,
            Cow::Owned(chat),
            &self.message.account,
        );
    }

    /// With `may_wait` false, a request that is still under way counts as having no answer.
    pub fn reserve(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let Message { channel, chat, account, .. } = self.message;
        let alias = Alias::of(*channel, chat, account, self.place.keyer);
        if let Some(real) = alias.filter(|_| self.chat() == chat).and_then(|it| it.resolve(ledger))
            && real != *chat
        {
            return Step::Moved(real);
        }

        let untouched = ledger.draft();
        match self.decide(ledger, may_wait) {
            Step::Decided(Decision { course: Course::Forward(_), findings, .. })
                if self.needs_approval(&findings) =>
            {
                *ledger = untouched;
                Step::Ask(findings)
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
            _ if self.is_empty => Step::decided(self.pretend(ledger), Vec::new()),
            act if act.speaks() && self.is_stopped(ledger) => {
                self.withhold(vec![halt::finding(self.policy.halt.answer)], ledger)
            }
            Act::Send | Act::Open => self.reserve_send(ledger, may_wait),
            Act::Edit | Act::Append => self.reserve_edit(ledger, may_wait),
            Act::Delete => self.reserve_delete(ledger, may_wait),
            Act::Draft => self.reserve_draft(ledger),
            Act::Gesture => Step::go(self.plan(ledger), Vec::new()),
        }
    }

    pub fn settle(&self, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) -> Settled {
        if let (Outcome::Delivered(_), Some(target)) = (outcome, plan.targets.first()) {
            let speaker = Speaker::new(self, (None, None), ledger.now());
            match plan.act {
                Act::Edit | Act::Append if self.message.replaces.text => {
                    speaker.reword(target, ledger)
                }
                Act::Delete => speaker.retract(&plan.targets, ledger),
                _ => {}
            }
        }
        let is_unknown = matches!(plan.ticket, Ticket::Edit | Ticket::Delete)
            && plan.targets.last().is_some_and(|id| self.posted(id, ledger).is_none());
        let settled = match &plan.ticket {
            Ticket::Send(ticket) => self.settle_send(ticket, outcome, ledger),
            Ticket::Edit => {
                let orphans = self.settle_edit(plan, outcome, ledger);
                Settled { cleanup: Cleanup { orphans, left: Vec::new() }, ..Settled::default() }
            }
            Ticket::Finish => {
                self.settle_finish(plan, outcome, ledger);
                Settled::default()
            }
            Ticket::Delete => {
                self.settle_delete(plan, outcome, ledger);
                Settled::default()
            }
            Ticket::None => Settled::default(),
        };
        Settled { unknown_change: is_unknown.then(|| ledger.now()), ..settled }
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
    fn withhold(&self, findings: Vec<Finding>, ledger: &mut Ledger<'_>) -> Step {
        let refusal = findings.iter().find(|finding| finding.action == Action::Block).cloned();
        Step::decided(refusal.map_or_else(|| self.pretend(ledger), Course::Refuse), findings)
    }

    /// A success for a request that is not carried out.
    fn pretend(&self, ledger: &mut Ledger<'_>) -> Course {
        let id = match self.message.act {
            Act::Send | Act::Open => Some(self.stand_in_for_nothing(ledger)),
            _ => self.message.targets.first().cloned(),
        };
        Course::Answer { id }
    }

    /// The request as it is, with real ids in place of stand-ins.
    fn plan(&self, ledger: &Ledger<'_>) -> Plan {
        let real = |id: &String| self.real_id(id, ledger);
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

    fn deadline(&self, ledger: &Ledger<'_>) -> Time {
        ledger.now() + self.sender.patience()
    }
}

impl From<Course> for Decision {
    fn from(course: Course) -> Self {
        let (findings, cleanup) = Default::default();
        Self { course, findings, cleanup, unfinished: None, retry: None }
    }
}

impl Plan {
    pub fn differs_from(&self, message: &Message) -> bool {
        (self.act, &self.targets, &self.reply_to, &self.thread)
            != (message.act, &message.targets, &message.reply_to, &message.thread)
    }
}

impl Step {
    fn decided(course: Course, findings: Vec<Finding>) -> Self {
        Self::Decided(Decision { findings, ..course.into() })
    }

    fn with(mut self, add: impl FnOnce(&mut Decision)) -> Self {
        if let Self::Decided(decision) = &mut self {
            add(decision);
        }
        self
    }

    /// Forwards nothing, and answers with a success that gives `id`.
    fn absorb(id: Option<&String>, reason: &str) -> Self {
        let dropped = Finding::new(RuleId::Duplicate, Action::Drop, reason);
        Self::decided(Course::Answer { id: id.cloned() }, vec![dropped])
    }

    fn refuse(reason: &str) -> Self {
        let refusal = Finding::new(RuleId::Duplicate, Action::Block, reason);
        Self::decided(Course::Refuse(refusal.clone()), vec![refusal])
    }

    fn go(plan: Plan, findings: Vec<Finding>) -> Self {
        Self::decided(Course::Forward(Box::new(plan)), findings)
    }
}

/// How long stand-in ids, names, turns and unsettled sends are remembered.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
