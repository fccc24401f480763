//! Reads the tool calls in a model's response, and rewrites it without the forbidden ones.
//!
//! A `framing` cuts the body into events and a `dialect` says what each event means. The [`Gate`]
//! between them is the only state machine: it passes text on, holds calls until they are
//! judged, and then releases either the original bytes or the dialect's edit of them.

mod client;
mod dialect;
mod errors;
mod framing;
mod gate;
mod held;
mod hold;

pub use client::Client;
pub use errors::error;
pub use gate::Gate;

use crate::compression::Undecodable;

/// What becomes of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallAction {
    Allow,
    /// The call is taken out, and this notice is added to the response's text as a paragraph.
    Remove(String),
    /// The call keeps its id and place, but names a tool that no runtime has and gives this reason.
    Stub(String),
}

/// Why a response cannot go on. No held call is released afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    #[error("The model's answer ended before its tool calls were complete.")]
    Cut,
    #[error("The model's answer is too large to check for tool calls.")]
    TooLarge,
    #[error("The model's answer may hold a tool call that cannot be read.")]
    Unreadable,
}

type Result<T> = std::result::Result<T, GateError>;

impl From<Undecodable> for GateError {
    fn from(cause: Undecodable) -> Self {
        match cause {
            Undecodable::TooLarge => Self::TooLarge,
            Undecodable::Corrupt => Self::Unreadable,
        }
    }
}
