//! The protocols among agents that share a chat.
//!
//! - `orders` keeps the operator's word, which comes before all the rest, and `wording` reads it.
//! - `stopped` lists the chats where it was given.
//! - `turns`, `markers` and `chatter` each hold one rule, and `history` holds `stale_reply`.
//! - `log` is who said what lately, and `roster` who goes by which name.
//! - `outbound` brings a send to these, and `inbound` an inbound message.
//!
//! A chat that is no room, and has neither turns nor markers, keeps no log.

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
pub(super) use self::log::Log;
pub use self::markers::is_escalation;
pub(crate) use self::orders::Orders;
pub(super) use self::orders::is_stopped;
pub use self::orders::{Order, OrderTarget, Stop};
pub(super) use self::outbound::Speaker;
pub use self::stopped::{StoppedChat, StoppedChats};
use super::scope::{ChatScope, Digest};
use crate::capped::include;
use crate::file::Room;
use crate::pii::Secrets;

use crate::{Action, Channel, Credential, Policy, RuleFile, checks};

/// What the protocols need to know beyond one agent's policy.
#[derive(Clone, Copy)]
pub struct Rulebook<'a> {
    pub rules: &'a RuleFile,
    /// The operator's own values, which a room's history masks.
    pub secrets: &'a Secrets,
}

impl Rulebook<'_> {
    /// A name or an id that a caller chose, without tokens or personal data.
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

/// One chat, as one of its agents finds it.
struct ChatContext<'a> {
    scope: &'a ChatScope<'a>,
    channel: Channel,
    policy: &'a Policy,
    book: Rulebook<'a>,
    room: Option<&'a Room>,
}

impl<'a> ChatContext<'a> {
    fn new(
        scope: &'a ChatScope<'a>,
        channel: Channel,
        policy: &'a Policy,
        book: Rulebook<'a>,
    ) -> Self {
        Self { scope, channel, policy, book, room: book.rules.room_at(channel, &scope.chat) }
    }

    fn is_logged(&self) -> bool {
        let is_on = [self.policy.turn.action, self.policy.markers.action] != [Action::Off; 2];
        self.room.is_some() || is_on && !self.scope.chat.private
    }

    fn agent(&self, name: &str) -> Digest {
        Digest::of_text(self.scope.keyer, name)
    }

    /// A user's id or name, in any case. It also stands for a speaker that is no agent of ours.
    fn handle(&self, name: &str) -> Digest {
        Digest::of(self.scope.keyer, [b"@", name.to_lowercase().as_bytes()])
    }
}

/// How many agents one chat keeps apart.
const AGENTS: usize = 32;
