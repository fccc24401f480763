//! What every channel is built from: its [`Descriptor`], its [`ChatApi`]s, and their shared parts.
//!
//! A request is decoded in three steps. Its path names an act. Its query and body become one tree
//! of parameters (`params`). The channel's tables (`shape`) then give some of them a role, a markup
//! and a limit (`reader`), and every other string is taken to be scanned (`sweep`).
//!
//! The tree remembers where each value stood, so a request can be patched in its own encoding.

mod amendment;
mod api;
pub(crate) mod credentials;
mod descriptor;
mod envelope;
pub(crate) mod fields;
pub(crate) mod ids;
pub(crate) mod incoming;
mod link;
pub(crate) mod other;
pub(crate) mod pause;
pub(crate) mod reader;
pub(crate) mod shape;
mod sweep;
pub(crate) mod texts;
mod unlisted;

pub(crate) use self::amendment::Conversion;
pub use self::amendment::{Amendment, Part};
pub use self::api::{ChatApi, Interest, Withheld};
pub(crate) use self::api::{bot_author, decode_json};
pub use self::descriptor::{BuiltIn, Descriptor};
pub(crate) use self::descriptor::{Notifier, SocketProtocol, UpdateReader, shortened};
pub use self::envelope::Envelope;
pub(crate) use self::envelope::Source;
pub use self::link::{Link, LinkRewriter};
pub use self::pause::{Counted, RateLimits};
pub(crate) use self::reader::{FileNames, Reader};
