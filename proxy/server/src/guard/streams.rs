//! What each streamed message says so far. That is users' text, so it is kept in memory only.

use outwarden_rules::{Act, Message, Outcome, Role, Text};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::limits;

pub(super) struct Streams(Cache<StreamId, Stream, ByBytes>);

impl Default for Streams {
    fn default() -> Self {
        Self(Cache::with_weighter(64, limits::KEPT_STREAMS, ByBytes))
    }
}

impl Streams {
    /// What `message` adds to, which is nothing unless it is an append.
    pub(super) fn before(&self, message: &Message) -> Stream {
        let id = message.targets.first().filter(|_| message.act == Act::Append);
        id.and_then(|id| self.0.get(&stream_id(message, id))).unwrap_or_default()
    }

    /// Notes how a piece ended. `whole` is the message with that piece.
    pub(super) fn note(&self, before: Stream, sent: &Message, whole: &Message, outcome: &Outcome) {
        let id = match (sent.act, outcome) {
            (Act::Open, Outcome::Delivered(receipt)) => receipt.message_id.as_ref(),
            (Act::Append, Outcome::Delivered(_) | Outcome::Unknown) => sent.targets.first(),
            _ => None,
        };
        if let (Some(id), Some(text)) = (id, pieces(whole).next()) {
            let mut unmasked = before.unmasked_end;
            unmasked.extend(pieces(sent).map(|piece| piece.rendered().text()));
            let (raw, unmasked_end) =
                (end(text.raw(), limits::KEPT_STREAM), end(&unmasked, limits::STREAM_OVERLAP));
            self.0.insert(stream_id(sent, id), Stream { raw, unmasked_end });
        }
    }
}

/// A streamed message so far.
#[derive(Clone, Default)]
pub(crate) struct Stream {
    /// As it went out.
    raw: String,
    /// As it came in, so that a value is known even if it began in an earlier piece.
    pub(super) unmasked_end: String,
}

impl Stream {
    /// All pieces up to `message`. `None` if that is no piece of a stream.
    pub(super) fn whole(&self, message: &Message) -> Option<Message> {
        let (Act::Open | Act::Append, Some(piece)) = (message.act, pieces(message).next()) else {
            return None;
        };
        let raw: String =
            [self.raw.as_str()].into_iter().chain(pieces(message).map(Text::raw)).collect();
        let mut texts = vec![Text::new(piece.field, Role::Body, raw, piece.markup())];
        texts.extend(message.texts.iter().filter(|text| text.role != Role::Body).cloned());
        Some(Message { texts, ..message.clone() })
    }
}

fn pieces(message: &Message) -> impl Iterator<Item = &Text> {
    message.texts.iter().filter(|text| text.role == Role::Body)
}

fn end(text: &str, bytes: usize) -> String {
    text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned()
}

type StreamId = (String, String);

/// By account and not by chat, which the first piece may have given by name.
fn stream_id(message: &Message, id: &str) -> StreamId {
    (message.account.clone(), id.to_owned())
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<StreamId, Stream> for ByBytes {
    fn weight(&self, (_, id): &StreamId, stream: &Stream) -> u64 {
        (OVERHEAD + id.len() + stream.raw.len() + stream.unmasked_end.len()) as u64
    }
}

const OVERHEAD: usize = 1024;
