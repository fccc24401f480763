//! The stateful rules: what each chat has shown lately, and the decisions that depend on it.
//!
//! The aim: a chat shows what it would have shown without Outwarden, minus duplicates. An
//! [`Intent`] is reserved before it is forwarded and settled afterwards, each in one transaction on
//! its chat's ledger. Start reading at `intent`, which calls the other modules:
//!
//! - `sender` is the input, `plan` the output, and `txn` what each step works on.
//! - `fingerprint` and `normalize` say when two messages are the same, and `lock` finds originals.
//! - `supersede` says when a short text may be repeated, and `alias` when two ids are one chat.
//! - `send` locks new messages, and `retry` deals with those that may have arrived.
//! - `edit` and `delete` keep the locks up to date, and `preview` finishes a streamed message.
//! - `handle` tracks stand-in ids, by which several callers share one real message.
//! - `parts` tracks a message that is split.
//! - `notice` shows a runtime's own notices once.
//! - `pace` and `near_duplicate` hold the rules that are off by default.
//! - `fleet` holds the rules among agents that share a chat.
//! - `turn` handles inbound messages, and `recovery` what a crash left in flight.

mod alias;
mod delete;
mod edit;
mod fingerprint;
mod fleet;
mod handle;
mod intent;
mod inventory;
mod lock;
mod near_duplicate;
mod normalize;
mod notice;
mod pace;
mod parts;
mod plan;
mod preview;
mod recovery;
mod retry;
mod scope;
mod send;
mod sender;
mod supersede;
mod turn;
mod txn;

use std::time::Duration;

pub use self::alias::Alias;
pub use self::fleet::{
    AuthorKind, History, HistoryReader, Order, OrderTarget, Orders, Rulebook, Said, Stop,
    StoppedChat, StoppedChats, is_escalation,
};
pub use self::handle::Cleanup;
pub use self::intent::{Approval, Intent};
pub use self::inventory::{Held, held, lists_locks};
pub use self::parts::PartState;
use self::plan::Ticket;
pub use self::plan::{Decision, Disposition, LateOutcome, Plan, Settled, Step};
pub use self::preview::Unfinished;
pub use self::recovery::{is_unsettled, recover, recover_sends};
pub use self::retry::Retry;
pub use self::sender::{Rewrites, SendInfo, Sender};
pub use self::turn::{InboundKind, Observation, Recipient};
use self::txn::Txn;

/// How long stand-in ids, aliases, turns and unsettled sends are remembered.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
