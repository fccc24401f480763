//! The sending side of a channel.

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use outwarden_rules::{Act, Chat, Message, Outcome, Receipt, Time, User};
use serde_json::Value;

use super::{Amendment, Envelope, RateLimits};
use crate::params::{Node, Rewritten};
use crate::response;
use crate::unreadable::Unreadable;

/// One HTTP API that sends messages.
///
/// `head.uri` is the path and query as the channel would get them. Its host is never consulted.
pub trait ChatApi: RateLimits + Send + Sync {
    /// Whether a request needs decoding, from its method, path, query and headers alone.
    fn interest(&self, head: &Parts) -> Interest;

    /// Reads a request whose `body` is already de-chunked and decompressed.
    ///
    /// A write that is no message is an [`Act::Gesture`]. `Ok(None)` is a read after all.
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

    /// Whether an answer says that `sent` was not taken because of its formatting.
    fn refuses_markup(&self, _sent: &Envelope, _status: StatusCode, _body: &[u8]) -> bool {
        false
    }

    /// A request that adds `text` to the stream `id`, which `sent` is a piece of. `None` if that
    /// piece ends it.
    fn append(
        &self,
        _sent: &Envelope,
        _head: &Parts,
        _chat: &Chat,
        _id: &str,
        _text: &str,
    ) -> Option<Rewritten> {
        None
    }

    /// The receipt in the channel's whole, decompressed answer to `sent`, if it holds one.
    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt>;

    /// Whether an answer with a success status says that the request was not taken.
    fn declines(&self, body: &[u8]) -> bool {
        response::is_error(body)
    }

    /// The outcome of `sent`, from the channel's whole, decompressed answer.
    fn outcome(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Outcome {
        let receipt = match sent.message.act {
            // Each method answers in a shape of its own, which names no message.
            Act::Gesture => (status.is_success() && !self.declines(body)).then(Receipt::default),
            _ => self.receipt(sent, status, body),
        };
        match (receipt, status.as_u16()) {
            (Some(receipt), _) => Outcome::Delivered(receipt),
            // A gateway timed out, and the server behind it may still send. 524 is Cloudflare's.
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

    /// The success that the channel would have answered with.
    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes>;

    /// An id in the channel's own form that no real message will have.
    fn synthetic_id(&self, now: Time, random: u64) -> String;
}

/// A request that is not forwarded, and is answered as though it had been.
#[derive(Clone, Copy)]
pub struct Withheld<'a> {
    pub sent: &'a Envelope,
    pub head: &'a Parts,
    /// The real chat, as far as a receipt has told it.
    pub chat: &'a Chat,
    /// The message id to report.
    pub id: Option<&'a str>,
    pub now: Time,
}

/// How much a request matters to the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// A read, which passes as it is.
    None,
    /// Typing, a reaction, a pin, a delete or a bare upload: passes if it cannot be decoded.
    BestEffort,
    /// Any other write. It may carry text, so it must be decoded or refused.
    Message,
}

impl Interest {
    pub(crate) fn in_act(act: Act) -> Self {
        match act {
            Act::Send | Act::Edit | Act::Draft | Act::Open | Act::Append => Self::Message,
            Act::Delete | Act::Gesture => Self::BestEffort,
        }
    }
}

/// What a POST of `body` to `path` decodes to.
pub(crate) fn decode_json(api: &dyn ChatApi, path: &str, body: &Value) -> Option<Message> {
    let (head, ()) = Request::post(path).body(()).ok()?.into_parts();
    Some(api.decode(&head, &mut body.to_string().as_bytes()).ok()??.message)
}

/// The author in a receipt. `None` at any fault, which must not make a delivery look rejected.
pub(crate) fn bot_author(user: Node<'_>, id_key: &str) -> Option<User> {
    let name = user.text_at("username").ok().flatten().map(str::to_owned);
    Some(User::bot(user.text_at(id_key).ok()??.to_owned(), name))
}
