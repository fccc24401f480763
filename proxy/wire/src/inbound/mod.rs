//! What the channels tell an agent, read in passing.
//!
//! A [`Poll`] or a [`Socket`] takes bytes as they come, cut anywhere, and gives the [`Event`]s that
//! those bytes complete.

mod discord;
mod fields;
mod frames;
mod inflate;
mod links;
mod reported;
mod service;
mod slack;
mod socket;
mod telegram;
#[cfg(test)]
mod tests;

use outwarden_rules::Inbound;

pub use self::links::{Link, Relink};
pub use self::reported::reported;
pub use self::socket::Socket;
pub use self::telegram::Poll;

#[derive(Debug)]
pub enum Event {
    Message(Box<Inbound>),
    /// Whether the stream makes sense. Given once that is known, and again whenever it changes.
    Readable(bool),
}

/// Bytes after which the rest of a stream cannot be followed.
#[derive(Debug)]
struct Lost;

/// One update or socket message, compressed or not. Discord describes a whole server in one.
const MAX_PAYLOAD_BYTES: usize = 32 << 20;
