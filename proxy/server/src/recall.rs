//! What is worth remembering but holds text or a token, and so is kept in memory only and may be forgotten.

use std::borrow::Cow;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response};
use outwarden_rules::ledger::Key;
use outwarden_rules::{Act, Channel, Message, Outcome, Role, Text, Time};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::limits;
use crate::payload::Payload;

pub(crate) struct Recall {
    /// Receipts that their callers hung up on, by request.
    answers: Cache<u64, Response<Bytes>, ByBytes>,
    /// What each streamed message says so far, by message id.
    streams: Cache<StreamId, Stream, ByBytes>,
    /// The deletes of messages that their author has let go of and others hold, by upstream.
    deletes: Cache<(String, Key), Request<Bytes>, ByBytes>,
    /// When each agent last edited or deleted a message that we did not know.
    pub(crate) unknown_changes: Cache<(String, Channel), Time>,
}

impl Recall {
    /// Copies every byte, since a mere clone would keep its connection's whole buffer alive.
    pub(crate) fn keep_answer(&self, request: u64, answer: &Response<Payload>) {
        let Payload::Memory(body) = answer.body() else { return };
        let mut kept = Response::new(Bytes::copy_from_slice(body));
        (*kept.status_mut(), *kept.headers_mut()) = (answer.status(), copied(answer.headers()));
        self.answers.insert(request, kept);
    }

    pub(crate) fn take_answer(&self, request: u64) -> Option<Response<Payload>> {
        self.answers.remove(&request).map(|(_, answer)| answer.map(Payload::Memory))
    }

    /// Copies every byte, as [`keep_answer`](Self::keep_answer) does.
    pub(crate) fn keep_delete(&self, upstream: &str, message: Key, (head, body): (Parts, Payload)) {
        let Payload::Memory(body) = body else { return };
        let kept = Request::builder().method(head.method).uri(head.uri.to_string());
        if let Ok(mut kept) = kept.body(Bytes::copy_from_slice(&body)) {
            *kept.headers_mut() = copied(&head.headers);
            self.deletes.insert((upstream.to_owned(), message), kept);
        }
    }

    pub(crate) fn take_delete(&self, upstream: &str, message: Key) -> Option<(Parts, Payload)> {
        let (_, delete) = self.deletes.remove(&(upstream.to_owned(), message))?;
        Some(delete.map(Payload::Memory).into_parts())
    }

    /// What `message` adds to, which is nothing unless it is an append.
    pub(crate) fn stream(&self, message: &Message) -> Stream {
        let id = message.targets.first().filter(|_| message.act == Act::Append);
        id.and_then(|id| self.streams.get(&stream_id(message, id))).unwrap_or_default()
    }

    /// Notes how a piece ended. `whole` is as [`Stream::whole`] gave it.
    pub(crate) fn streamed(
        &self,
        before: Stream,
        sent: &Message,
        whole: &Message,
        outcome: &Outcome,
    ) {
        let id = match (sent.act, outcome) {
            (Act::Open, Outcome::Delivered(receipt)) => receipt.message_id.as_ref(),
            (Act::Append, Outcome::Delivered(_) | Outcome::Unknown) => sent.targets.first(),
            _ => None,
        };
        if let (Some(id), Some(text)) = (id, pieces(whole).next()) {
            let mut unmasked = before.unmasked_end;
            unmasked.extend(pieces(sent).map(|piece| piece.reading().text()));
            let (raw, unmasked_end) =
                (end(text.raw(), limits::KEPT_STREAM), end(&unmasked, limits::STREAM_OVERLAP));
            self.streams.insert(stream_id(sent, id), Stream { raw, unmasked_end });
        }
    }
}

/// A streamed message so far.
#[derive(Clone, Default)]
pub(crate) struct Stream {
    /// As it went out.
    raw: String,
    /// As it came in, so that a value is known even if it began in an earlier piece.
    pub(crate) unmasked_end: String,
}

impl Stream {
    /// The message as the chat will show it, which for a stream is all of its pieces.
    pub(crate) fn whole<'a>(&self, message: &'a Message) -> Cow<'a, Message> {
        let (Act::Open | Act::Append, Some(piece)) = (message.act, pieces(message).next()) else {
            return Cow::Borrowed(message);
        };
        let raw: String =
            [self.raw.as_str()].into_iter().chain(pieces(message).map(Text::raw)).collect();
        let mut texts = vec![Text::new(piece.field, Role::Body, raw, piece.markup())];
        texts.extend(message.texts.iter().filter(|text| text.role != Role::Body).cloned());
        Cow::Owned(Message { texts, ..message.clone() })
    }
}

fn copied(headers: &HeaderMap) -> HeaderMap {
    let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    headers.iter().filter_map(|(name, value)| Some((name.clone(), copy(value)?))).collect()
}

fn pieces(message: &Message) -> impl Iterator<Item = &Text> {
    message.texts.iter().filter(|text| text.role == Role::Body)
}

fn end(text: &str, bytes: usize) -> String {
    text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned()
}

impl Default for Recall {
    fn default() -> Self {
        Self {
            answers: Cache::with_weighter(64, limits::KEPT_ANSWERS, ByBytes),
            streams: Cache::with_weighter(64, limits::KEPT_STREAMS, ByBytes),
            deletes: Cache::with_weighter(64, limits::KEPT_DELETES, ByBytes),
            unknown_changes: Cache::new(limits::LISTENERS),
        }
    }
}

type StreamId = (String, String);

/// By account and not by chat, which the first piece may have given by name.
fn stream_id(message: &Message, id: &str) -> StreamId {
    (message.account.clone(), id.to_owned())
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<u64, Response<Bytes>> for ByBytes {
    fn weight(&self, _: &u64, answer: &Response<Bytes>) -> u64 {
        weight(answer.headers(), answer.body().len())
    }
}

impl Weighter<(String, Key), Request<Bytes>> for ByBytes {
    fn weight(&self, _: &(String, Key), delete: &Request<Bytes>) -> u64 {
        weight(delete.headers(), delete.uri().to_string().len() + delete.body().len())
    }
}

impl Weighter<StreamId, Stream> for ByBytes {
    fn weight(&self, (_, id): &StreamId, stream: &Stream) -> u64 {
        (OVERHEAD + id.len() + stream.raw.len() + stream.unmasked_end.len()) as u64
    }
}

fn weight(headers: &HeaderMap, rest: usize) -> u64 {
    let headers = headers.values().map(|value| OVERHEAD_OF_A_HEADER + value.len());
    (OVERHEAD + rest + headers.sum::<usize>()) as u64
}

const OVERHEAD: usize = 1024;
const OVERHEAD_OF_A_HEADER: usize = 192;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_answer_lets_go_of_the_buffer_that_it_was_read_into() {
        let (recall, buffer) = (Recall::default(), Bytes::from(vec![b'a'; 8192]));
        let header = HeaderValue::from_maybe_shared(buffer.slice(..3)).unwrap();
        let answer =
            Response::builder().header("via", header).body(Payload::Memory(buffer.slice(..9)));
        recall.keep_answer(1, &answer.unwrap());

        assert!(buffer.is_unique());
        let kept = recall.take_answer(1).unwrap();
        assert_eq!((kept.headers()["via"].as_bytes(), kept.body().len()), (&b"aaa"[..], 9));
    }
}
