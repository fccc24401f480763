//! Chat and tool protocols as Outwarden reads them. Nothing here owns a socket, a file or a clock.
//!
//! A chat request is decoded in three steps. Its path names an act. Its query and body become one
//! tree of parameters (`params`). The dialect's tables (`shape`) then say what each parameter is to
//! a reader, and one walk over the tree (`reader`) turns it into a [`Message`].
//!
//! The tree remembers where each value stood, so a request can be patched in its own encoding.
//!
//! [`Message`]: outwarden_rules::Message

mod answer;
mod author;
pub mod compression;
mod credentials;
mod described;
mod discord;
mod envelope;
mod example;
pub mod inbound;
mod json;
mod limits;
pub mod mcp;
pub mod model;
pub mod notice;
mod params;
mod path;
mod pause;
mod reader;
mod rewrite;
mod shape;
mod slack;
mod spelling;
pub mod sse;
mod telegram;
mod texts;
mod twilio;
mod unlisted;
mod unreadable;
mod upload;
mod whatsapp;

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use outwarden_rules::{Act, Chat, Outcome, Receipt, Time};

pub use described::{HttpApi, HttpSend};
pub use envelope::Envelope;
pub use example::example;
pub use path::{climbs_out, is_below};
pub use pause::Pause;
pub use rewrite::{Amendment, Part, Piece, Rewritten};
pub use unreadable::Unreadable;

/// One chat service's HTTP dialect.
///
/// `head.uri` is the path and query as the channel would get them. Its host is never consulted.
pub trait ChatApi: Send + Sync {
    /// Whether a request needs decoding, from its method, path, query and headers alone.
    fn interest(&self, head: &Parts) -> Interest;

    /// Reads a request whose `body` is already de-chunked and decompressed.
    ///
    /// `Ok(None)` is no message after all, such as a read mark or a deferred interaction.
    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>, Unreadable>;

    /// An error in the channel's own shape.
    ///
    /// With no `status` it is a refusal, which the channel's SDKs report and do not retry. With
    /// one, it is a failure of the proxy's own.
    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes>;

    /// The refusal of a request that was decoded.
    fn refusal(&self, _sent: &Envelope, rule: &str, sentence: &str) -> Response<Bytes> {
        self.error(None, rule, sentence)
    }

    /// What an answer says of the channel's rate limit.
    fn pause(&self, status: StatusCode, headers: &HeaderMap, _body: &[u8]) -> Option<Pause> {
        Pause::of_status(status, headers)
    }

    /// The acceptance in the channel's whole, decompressed answer to `sent`, if it holds one.
    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt>;

    /// Whether an answer with a success status says that the request was not taken.
    fn declines(&self, body: &[u8]) -> bool {
        answer::is_error(body)
    }

    /// What the channel's whole, decompressed answer to `sent` proves.
    fn outcome(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Outcome {
        match (self.receipt(sent, status, body), status.as_u16()) {
            (Some(receipt), _) => Outcome::Delivered(receipt),
            // A gateway gave up waiting, and what is behind it may well go on. 524 is Cloudflare's.
            (None, 504 | 524) => Outcome::Unknown,
            (None, 500..) => Outcome::Inconclusive,
            (None, 200..300) if !self.declines(body) => Outcome::Inconclusive,
            (None, _) => Outcome::Rejected,
        }
    }

    /// The request of `sent`, whose head is `head`, amended. None if the channel cannot express it.
    ///
    /// An act may keep its kind, an edit may become a send or a delete, and a send an edit.
    /// [`Self::receipt`] reads the answer with the same `sent`, also for each part of a split.
    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten>;

    /// The success that the channel would answer `sent` with, for a request that is not forwarded.
    ///
    /// `id` is the message id to report. `chat` is the real chat, as far as a receipt has told it.
    fn acceptance(
        &self,
        sent: &Envelope,
        head: &Parts,
        chat: &Chat,
        id: Option<&str>,
        now: Time,
    ) -> Response<Bytes>;

    /// An id in the channel's own form that no real message will have.
    fn stand_in_id(&self, now: Time, random: u64) -> String;
}

/// How much a request matters to the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Passes unread.
    None,
    /// Typing, a reaction, a pin, a delete or a bare upload: passes if it cannot be decoded.
    Aside,
    /// May carry text, so it must be decoded or refused.
    Message,
}

impl Interest {
    fn in_act(act: Act) -> Self {
        match act {
            Act::Send | Act::Edit | Act::Draft | Act::Open | Act::Append => Self::Message,
            Act::Delete | Act::Gesture => Self::Aside,
        }
    }
}

/// The Telegram Bot API.
pub static TELEGRAM: &dyn ChatApi = &telegram::Telegram;
/// Discord's bot routes, webhooks and interactions.
pub static DISCORD: &dyn ChatApi = &discord::Discord;
/// Slack's Web API.
pub static SLACK: &dyn ChatApi = &slack::WebApi;
/// Slack's incoming webhooks and response URLs.
pub static SLACK_HOOKS: &dyn ChatApi = &slack::Hooks;
/// The WhatsApp Cloud API, which shares its host with the rest of Meta's Graph API.
pub static WHATSAPP: &dyn ChatApi = &whatsapp::WhatsApp;
/// Twilio's Messages and Conversations APIs.
pub static TWILIO: &dyn ChatApi = &twilio::Twilio;
