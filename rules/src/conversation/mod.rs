//! What each chat has been shown lately, and the rules that need to know.
//!
//! The aim: a chat ends up showing what it would have shown without Outwarden, minus repeated
//! copies. An [`Intent`] is reserved before it is forwarded and settled afterwards, each in one
//! transaction on its chat's ledger. Start reading at `intent`, which calls the other modules:
//!
//! - `sender` is what it is told, and `plan` what it decides.
//! - `fingerprint` and `normalize` say when two messages are the same, and `lock` finds a live one.
//! - `supersede` says when a short text is news again, and `alias` when two chats are one.
//! - `send` locks new messages, and `retry` deals with those that may have arrived.
//! - `edit` and `delete` follow what becomes of them, and `preview` finishes a streamed one.
//! - `handle` keeps track of stand-in ids, where several callers share one real message.
//! - `parts` follows a message that goes out in several.
//! - `pace` and `near_duplicate` hold the rules that are off unless set.
//! - `fleet` holds the protocols among agents that share a chat.
//! - `turn` takes in inbound messages, and `recovery` what a crash left behind.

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
pub(crate) use self::fleet::Orders;
pub use self::fleet::{
    AuthorKind, History, HistoryReader, Order, OrderTarget, Rulebook, Said, Stop, StoppedChat,
    StoppedChats, is_escalation,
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

/// How long stand-in ids, names, turns and unsettled sends are remembered.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
