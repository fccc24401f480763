//! What each chat has been shown lately, and the rules that need to know.
//!
//! The aim: a chat ends up showing what it would have shown without Outwarden, minus repeated
//! copies. An [`Intent`] is reserved before it is forwarded and settled afterwards, each in one
//! transaction on its chat's ledger.
//!
//! - `print` says when two messages are the same, and `copy` finds a live one.
//! - `send` locks new messages, and `change` follows edits and deletes.
//! - `handle` keeps the books on stand-in ids, where several callers share one real message.
//! - `parts` follows a message that goes out in several.
//! - `pace` and `likeness` hold the rules that are off unless set.
//! - `fleet` holds the protocols among agents that share a chat.
//! - `turn` takes in what the chat says, and `recovery` what a crash left behind.

mod change;
mod copy;
mod fleet;
mod handle;
mod inventory;
mod likeness;
mod pace;
mod parts;
mod place;
mod print;
mod recovery;
mod send;
mod turn;

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::fleet::Orders;
use self::fleet::Speaker;
pub use self::fleet::{
    History, Order, Reader, Rulebook, Said, Stop, Venue, Venues, Voice, Whom, is_escalation,
};
pub use self::inventory::{Held, held, lists_locks};
pub use self::parts::PartState;
pub use self::place::Alias;
use self::place::{Digest, Place};
use self::print::Print;
pub use self::recovery::{is_unsettled, recover, recover_sends};
pub use self::turn::{Heard, Hearing, Listener};
use crate::checks::Repair;
use crate::ledger::{Key, Keyer, Ledger};
use crate::{
    Act, Action, Channel, Chat, Finding, Message, Outcome, Policy, Receipt, RuleId, Time, halt,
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
    /// Whether the caller is still there to get the answer.
    fn is_waiting(&self) -> bool;
    /// Whether this edit says enough to be posted as a message of its own.
    fn can_post(&self) -> bool;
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
    Decided(Decision),
}

pub struct Decision {
    pub course: Course,
    pub findings: Vec<Finding>,
    /// Messages that no caller holds any more, and that should now be deleted.
    pub orphans: Vec<String>,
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
    ticket: Ticket,
}

enum Ticket {
    None,
    Send(send::Ticket),
    Edit(handle::Face),
    Delete,
}

/// What follows from an outcome.
#[derive(Default)]
pub struct Settled {
    /// The chat echoed a send whose answer was lost, so it did arrive.
    pub echoed: Option<Receipt>,
    pub late: Vec<Late>,
    pub orphans: Vec<String>,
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
        let print = Print::of(&message.texts, &message.media, keyer);
        let agent = Digest::of(keyer, [sender.agent().as_bytes()]);
        Self { message, policy, sender, place, print, agent, cut: None, is_empty: false }
    }

    /// Takes note of a repair that splits the message, or leaves nothing of it.
    pub fn repaired(self, repair: &Repair<'_>) -> Self {
        let cut = repair.split.as_ref().map(|split| parts::Cut::of(&split.parts, self.place.keyer));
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
        if let Some(real) = self.place.real_chat(ledger) {
            return Step::Moved(real);
        }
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
                Act::Edit | Act::Append => speaker.reword(target, ledger),
                Act::Delete => speaker.retract(&plan.targets, ledger),
                _ => {}
            }
        }
        match &plan.ticket {
            Ticket::Send(ticket) => self.settle_send(ticket, outcome, ledger),
            Ticket::Edit(face) => Settled {
                orphans: self.settle_edit(plan, face, outcome, ledger),
                ..Settled::default()
            },
            Ticket::Delete => {
                self.settle_delete(plan, outcome, ledger);
                Settled::default()
            }
            Ticket::None => Settled::default(),
        }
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
            ticket: Ticket::None,
        }
    }

    fn deadline(&self, ledger: &Ledger<'_>) -> Time {
        ledger.now() + self.sender.patience()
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
        Self::Decided(Decision { course, findings, orphans: Vec::new() })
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
