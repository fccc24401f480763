//! Bodies that pass through as they come.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::{Frame, Incoming, SizeHint};
use tokio::time::Sleep;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(crate) fn full(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn boxed(body: Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

/// Keeps `guard` until the body has been sent or dropped.
pub(crate) fn holding(body: impl Source + Send + 'static, guard: impl Send + 'static) -> Body {
    let hold = move |error| {
        let _ = &guard;
        io::Error::other(error)
    };
    body.map_err(hold).boxed_unsync()
}

/// Breaks off `body` at the first piece that comes once `is_due`.
pub(crate) fn until(body: Body, is_due: impl Fn() -> bool + Send + 'static) -> Body {
    let piece = move |it| if is_due() { Err(ErrorKind::ConnectionAborted.into()) } else { it };
    StreamBody::new(BodyStream::new(body).map(piece)).boxed_unsync()
}

/// A body that comes off the network: a caller's request, or an upstream's response.
pub(crate) trait Source:
    hyper::body::Body<Data = Bytes, Error: Error + Send + Sync + 'static> + Unpin
{
}

impl Source for Incoming {}
impl Source for Body {}

/// A body that fails once it has been silent for `idle`, however long it has run.
pub(crate) struct IdleTimeout<B = Body> {
    inner: B,
    idle: Duration,
    /// Made only when there is a wait, which most bodies never have.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<B> IdleTimeout<B> {
    pub(crate) fn new(inner: B, idle: Duration) -> Self {
        Self { inner, idle, timer: None }
    }
}

impl<B: Source> hyper::body::Body for IdleTimeout<B> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.inner).poll_frame(cx) {
            self.timer = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)));
        }
        let idle = self.idle;
        ready!(
            self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(idle))).as_mut().poll(cx)
        );
        Poll::Ready(Some(Err(ErrorKind::TimedOut.into())))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
