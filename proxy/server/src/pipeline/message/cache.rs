//! Responses and requests that are kept for later, in memory only since they hold text or a token.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response};
use outwarden_rules::ledger::Key;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::preview::Registry;
use crate::limits;
use crate::payload::Payload;

pub(crate) struct ResponseCache {
    /// Receipts that their callers hung up on, by request.
    answers: Cache<u64, Response<Bytes>, ByBytes>,
    /// Each author's delete of a message that other senders still hold, by upstream.
    deletes: Cache<(String, Key), Request<Bytes>, ByBytes>,
    pub(super) previews: Registry,
}

impl Default for ResponseCache {
    fn default() -> Self {
        Self {
            answers: Cache::with_weighter(64, limits::KEPT_ANSWERS, ByBytes),
            deletes: Cache::with_weighter(64, limits::KEPT_DELETES, ByBytes),
            previews: Registry::default(),
        }
    }
}

impl ResponseCache {
    /// Copies every byte, since a mere clone would keep its connection's whole buffer alive.
    pub(super) fn keep_answer(&self, request: u64, answer: &Response<Payload>) {
        let Payload::Memory(body) = answer.body() else { return };
        let mut kept = Response::new(Bytes::copy_from_slice(body));
        (*kept.status_mut(), *kept.headers_mut()) = (answer.status(), copied(answer.headers()));
        self.answers.insert(request, kept);
    }

    pub(super) fn take_answer(&self, request: u64) -> Option<Response<Payload>> {
        self.answers.remove(&request).map(|(_, answer)| answer.map(Payload::Memory))
    }

    /// Copies every byte, as [`keep_answer`](Self::keep_answer) does.
    pub(super) fn keep_delete(&self, upstream: &str, message: Key, (head, body): (Parts, Payload)) {
        let Payload::Memory(body) = body else { return };
        let kept = Request::builder().method(head.method).uri(head.uri.to_string());
        if let Ok(mut kept) = kept.body(Bytes::copy_from_slice(&body)) {
            *kept.headers_mut() = copied(&head.headers);
            self.deletes.insert((upstream.to_owned(), message), kept);
        }
    }

    pub(super) fn take_delete(&self, upstream: &str, message: Key) -> Option<(Parts, Payload)> {
        let (_, delete) = self.deletes.remove(&(upstream.to_owned(), message))?;
        Some(delete.map(Payload::Memory).into_parts())
    }
}

fn copied(headers: &HeaderMap) -> HeaderMap {
    let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    headers.iter().filter_map(|(name, value)| Some((name.clone(), copy(value)?))).collect()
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
        let (cache, buffer) = (ResponseCache::default(), Bytes::from(vec![b'a'; 8192]));
        let header = HeaderValue::from_maybe_shared(buffer.slice(..3)).unwrap();
        let answer =
            Response::builder().header("via", header).body(Payload::Memory(buffer.slice(..9)));
        cache.keep_answer(1, &answer.unwrap());

        assert!(buffer.is_unique());
        let kept = cache.take_answer(1).unwrap();
        assert_eq!((kept.headers()["via"].as_bytes(), kept.body().len()), (&b"aaa"[..], 9));
    }
}
