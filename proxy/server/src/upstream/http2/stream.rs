//! One request and its response, on an HTTP/2 stream.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use http::request::Parts;
use http::{Method, Request, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};
use tokio::time::timeout;

use super::Slot;
use crate::limits;
use crate::upstream::replay::{Attempt, ReplayBody};

impl Slot {
    pub(in crate::upstream) async fn send(mut self, request: Request<ReplayBody>) -> Attempt {
        let (head, body) = request.into_parts();
        let is_empty = body.is_end_stream();
        // On an error, h2 has queued nothing.
        let Ok((mut response, stream)) = self.sender.send_request(copy(&head, &body), is_empty)
        else {
            return Attempt::Unprocessed(Request::from_parts(head, body));
        };
        self.shared.state.lock().unanswered_since.get_or_insert_with(Instant::now);

        let mut upload = Upload { stream, body, unsent: None, has_ended: is_empty };
        let response = poll_fn(|cx| {
            let _ = upload.poll(cx);
            Pin::new(&mut response).poll(cx)
        });
        let response = match response.await {
            Ok(response) => response,
            Err(error) if proves_unprocessed(&error) => {
                self.retire();
                return Attempt::Unprocessed(Request::from_parts(head, upload.body));
            }
            Err(_) => return Attempt::Unanswered,
        };
        self.shared.state.lock().unanswered_since = None;

        let slot = Arc::new(self);
        if !upload.has_ended {
            tokio::spawn(upload.finish(slot.clone()));
        }
        let length = response.headers().get(header::CONTENT_LENGTH);
        let left = length.and_then(|length| length.to_str().ok()?.parse().ok());
        Attempt::Answered(
            response.map(|stream| ResponseBody { stream, left, _slot: slot }.boxed_unsync()),
        )
    }
}

/// RFC 9113, section 8.7. This holds only for the error of the stream's own response future: h2
/// puts a peer's GOAWAY there only if the stream is above its last stream id, and the others get
/// an I/O error when the connection closes. The connection and `poll_ready` report the GOAWAY
/// whatever the stream, and a GOAWAY that is not remote is our own, for a protocol error.
fn proves_unprocessed(error: &h2::Error) -> bool {
    error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM))
}

/// h2 keeps the head that it is given, and another attempt needs one too.
fn copy(head: &Parts, body: &ReplayBody) -> Request<()> {
    let mut copy = Request::new(());
    *copy.method_mut() = head.method.clone();
    *copy.uri_mut() = head.uri.clone();
    *copy.headers_mut() = head.headers.clone();
    if let Some(length) = body.size_hint().exact()
        && (length > 0 || matches!(head.method, Method::POST | Method::PUT | Method::PATCH))
    {
        copy.headers_mut().entry(header::CONTENT_LENGTH).or_insert_with(|| length.into());
    }
    copy
}

/// Writes a request's body as fast as flow control allows. A failure shows in the response.
struct Upload {
    stream: SendStream<Bytes>,
    body: ReplayBody,
    /// Read from the body, and waiting for the server's window to open.
    unsent: Option<Bytes>,
    has_ended: bool,
}

impl Upload {
    /// For a server that answers before it has read the whole request.
    async fn finish(mut self, _slot: Arc<Slot>) {
        while !self.has_ended {
            match timeout(limits::STREAM_IDLE, poll_fn(|cx| self.poll_step(cx))).await {
                Ok(Some(())) => {}
                Ok(None) => return,
                Err(_) => return self.stream.send_reset(Reason::CANCEL),
            }
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.has_ended {
            if ready!(self.poll_step(cx)).is_none() {
                self.has_ended = true;
            }
        }
        Poll::Ready(())
    }

    /// Moves one frame on. `None` if the stream or the body has failed.
    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        if self.stream.poll_reset(cx).is_ready() {
            return Poll::Ready(None);
        }
        if self.unsent.is_some() && self.stream.capacity() == 0 {
            return self.stream.poll_capacity(cx).map(|capacity| capacity?.ok().map(drop));
        }
        let sent = if let Some(data) = self.unsent.take() {
            self.has_ended = self.body.is_end_stream();
            self.stream.send_data(data, self.has_ended)
        } else {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
            match frame.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(data))) => {
                    // Asked for only now, so that a silent body holds none of the shared window.
                    self.stream.reserve_capacity(1);
                    self.unsent = Some(data);
                    Ok(())
                }
                Some(Ok(Err(trailers))) => {
                    self.has_ended = true;
                    self.stream.send_trailers(trailers.into_trailers().unwrap_or_default())
                }
                None => {
                    self.has_ended = true;
                    self.stream.send_data(Bytes::new(), true)
                }
                Some(Err(_)) => {
                    self.stream.send_reset(Reason::CANCEL);
                    return Poll::Ready(None);
                }
            }
        };
        Poll::Ready(sent.ok())
    }
}

struct ResponseBody {
    stream: RecvStream,
    /// Of its `Content-Length`, which h2 holds the server to.
    left: Option<u64>,
    _slot: Arc<Slot>,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = match ready!(self.stream.poll_data(cx)) {
            Some(data) => Some(data.map(|data| {
                // This fails only on a stream that has ended.
                let _ = self.stream.flow_control().release_capacity(data.len());
                self.left = self.left.map(|left| left.saturating_sub(data.len() as u64));
                Frame::data(data)
            })),
            None => {
                ready!(self.stream.poll_trailers(cx)).transpose().map(|t| t.map(Frame::trailers))
            }
        };
        Poll::Ready(frame).map_err(io::Error::other)
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let left = if self.is_end_stream() { Some(0) } else { self.left };
        left.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
