//! The rules among agents that share a chat.
//!
//! - `orders` stores the operator's stop and resume orders, which override the rest.
//! - `wording` parses those orders, and `stopped` lists the chats that have any.
//! - `turns`, `markers` and `chatter` each hold one rule, and `history` holds `stale_reply`.
//! - `log` records who said what lately, and `roster` maps ids and names to bots.
//! - `outbound` applies all this to a send, and `inbound` to an inbound message.
//!
//! A chat keeps a log only if it is a room, or has `turn` or `markers` on.

mod chatter;
mod history;
mod inbound;
mod log;
mod markers;
mod orders;
mod outbound;
mod roster;
mod stopped;
mod turns;
mod wording;
mod words;

use std::time::Duration;

pub use self::history::{AuthorKind, History, HistoryReader, Said};
pub(super) use self::log::Page;
pub use self::markers::is_escalation;
pub(super) use self::orders::is_stopped;
pub use self::orders::{Order, OrderTarget, Orders, Stop};
pub(super) use self::outbound::Speaker;
pub use self::stopped::{StoppedChat, StoppedChats};
use super::scope::{ChatScope, Digest};
use crate::capped::include;
use crate::file::Room;
use crate::pii::Secrets;

use crate::{Action, Credential, Policy, RuleFile, checks};

/// What these rules need besides one agent's policy.
#[derive(Clone, Copy)]
pub struct Rulebook<'a> {
    pub rules: &'a RuleFile,
    /// The operator's own secrets, which are masked in a room's history.
    pub secrets: &'a Secrets,
}

impl Rulebook<'_> {
    /// Masks tokens and personal data in a name or an id that a caller chose.
    pub fn mask(self, name: &str, credentials: &[Credential], policy: &Policy) -> String {
        checks::mask(name, credentials, &policy.pii, self.secrets)
    }
}

/// Why a send cannot be decided yet.
pub(super) enum Delay {
    /// Its turn may come after this long.
    Hold(Duration),
    /// It depends on a send that is under way.
    Wait,
}

/// One chat, with the policy that one of its agents has there.
struct ChatContext<'a> {
    scope: &'a ChatScope<'a>,
    policy: &'a Policy,
    book: Rulebook<'a>,
    room: Option<&'a Room>,
}

impl<'a> ChatContext<'a> {
    fn new(scope: &'a ChatScope<'a>, policy: &'a Policy, book: Rulebook<'a>) -> Self {
        Self { scope, policy, book, room: book.rules.room_at(scope.channel, &scope.chat) }
    }

    fn is_logged(&self) -> bool {
        let is_on = [self.policy.turn.action, self.policy.markers.action] != [Action::Off; 2];
        self.room.is_some() || is_on && !self.scope.chat.private
    }

    fn agent(&self, name: &str) -> Digest {
        Digest::of_text(self.scope.keyer, name)
    }

    /// The digest of a user's id or name, ignoring case. It also identifies outside speakers.
    fn handle(&self, name: &str) -> Digest {
        Digest::of(self.scope.keyer, [b"@", name.to_lowercase().as_bytes()])
    }
}

/// How many agents are tracked in one chat.
const AGENTS: usize = 32;
