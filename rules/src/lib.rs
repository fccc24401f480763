//! What Outwarden knows and decides: the vocabulary, the rule file and the checks.
//!
//! Nothing here owns a socket, a file or a clock. Callers pass in `now`, so a dry run and a test
//! use the code that live traffic uses.

pub mod alert;
mod capped;
mod channel;
pub mod checks;
pub mod claim;
pub mod conflict;
pub mod conversation;
pub mod deliberation;
pub mod detect;
pub mod file;
pub mod halt;
mod inbound;
pub mod ledger;
pub mod markup;
mod message;
pub mod owed;
mod parse;
pub mod pii;
pub mod policy;
pub mod rate_limit;
mod time;
pub mod tool;
mod tool_call;
mod verdict;

pub use channel::{Channel, Quirks};
pub use file::RuleFile;
pub use inbound::{Addressing, Inbound, Press};
pub use markup::{Limit, Markup, Role, Span, SpanKind, Splice, Text, Unit};
pub use message::{Act, Chat, Credential, Message, Outcome, Receipt, Replaces, Unscanned, User};
pub use policy::Policy;
pub use time::{Time, parse_duration};
pub use tool_call::{Door, SessionInfo, ToolCall, ToolDefinition, ToolResult};
pub use verdict::{Action, Finding, Mode, RuleId, Verdict};
