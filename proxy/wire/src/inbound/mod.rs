//! Inbound messages, read from the polls and sockets that are relayed to an agent.
//!
//! A [`Poll`] or a [`Socket`] takes bytes as they come, cut anywhere, and gives the [`InboundEvent`]s that
//! those bytes complete.

pub(crate) mod frames;
mod poll;
mod reported;
mod socket;
#[cfg(test)]
mod tests;

use outwarden_rules::Inbound;

pub use self::poll::Poll;
pub use self::reported::reported;
pub use self::socket::Socket;
pub use crate::chat::{Link, LinkRewriter};

#[derive(Debug)]
pub enum InboundEvent {
    Message(Box<Inbound>),
    /// Whether the stream can be parsed. Given once that is known, and again whenever it changes.
    Readable(bool),
}

/// An error after which the rest of a stream cannot be parsed.
#[derive(Debug)]
pub(crate) struct Lost;
