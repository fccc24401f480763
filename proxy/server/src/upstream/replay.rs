//! What it takes to send a request again: proof that it was not processed, and its body.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::{Frame, SizeHint};

use crate::body::Body;
use crate::limits;
use crate::payload::Payload;

/// How one try on one connection ended.
pub(super) enum Attempt {
    Answered(Response<Body>),
    /// Never written, past a GOAWAY or refused. Only here does the request come back.
    Unprocessed(Request<ReplayBody>),
    /// The upstream may have acted on it.
    Unanswered,
}

/// A request's body that can start over.
pub(crate) struct ReplayBody {
    /// Goes out before `rest`.
    replayed: Bytes,
    /// `None` once it has ended.
    rest: Option<Body>,
    kept: Kept,
}

enum Kept {
    Whole(Payload),
    /// All that has been read of a stream.
    Start(Vec<u8>),
    /// The stream outgrew the buffer, failed, or had trailers.
    Nothing,
}

impl ReplayBody {
    pub(crate) fn held(payload: Payload) -> Self {
        let mut body = Self { replayed: Bytes::new(), rest: None, kept: Kept::Whole(payload) };
        body.rewind();
        body
    }

    pub(crate) fn streamed(body: Body) -> Self {
        Self { replayed: Bytes::new(), rest: Some(body), kept: Kept::Start(Vec::new()) }
    }

    /// Returns false if its start is no longer known.
    pub(super) fn rewind(&mut self) -> bool {
        match &self.kept {
            Kept::Whole(Payload::Memory(bytes)) => self.replayed = bytes.clone(),
            Kept::Whole(payload) => self.rest = Some(payload.clone().into_body()),
            Kept::Start(start) => self.replayed = Bytes::copy_from_slice(start),
            Kept::Nothing => return false,
        }
        true
    }
}

impl hyper::body::Body for ReplayBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.replayed.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.replayed)))));
        }
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let Some(frame) = ready!(Pin::new(rest).poll_frame(cx)) else {
            self.rest = None;
            return Poll::Ready(None);
        };
        if let Kept::Start(start) = &mut self.kept {
            match frame.as_ref().ok().and_then(Frame::data_ref) {
                Some(data) if start.len() + data.len() <= limits::REPLAY_BUFFER => {
                    start.extend_from_slice(data);
                }
                _ => self.kept = Kept::Nothing,
            }
        }
        Poll::Ready(Some(frame))
    }

    fn is_end_stream(&self) -> bool {
        self.replayed.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let whole = rest.and_then(|rest| rest.checked_add(self.replayed.len() as u64));
        whole.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
