//! Holds the start of a request's body until its shape is known, and then gives all of it back.
//!
//! An upload or a stream is not held up: it goes on once it has shown nothing of interest, and is
//! watched on its way.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};
use outwarden_wire::shape::{Recogniser, Shape};
use tokio::time::{Instant, timeout_at};

use super::forward::media_type;
use crate::body::Body;
use crate::failure::Failure;
use crate::limits;
use crate::shares::{Account, Resource, SharePermit};

/// Is told each new shape, and says whether the body must end there.
type Objector = Box<dyn FnMut(Option<Shape>) -> bool + Send>;

pub(super) struct Peeked {
    held: VecDeque<Frame<Bytes>>,
    memory: SharePermit,
    /// `None` once it has ended.
    rest: Option<Body>,
    recogniser: Recogniser,
    objector: Option<Objector>,
}

impl Peeked {
    pub(super) async fn read(
        head: &Parts,
        body: Body,
        recogniser: Recogniser,
        account: &Arc<Account>,
    ) -> Result<Self, Failure> {
        let (held, memory) = (VecDeque::new(), account.empty(Resource::Memory));
        let mut this = Self { held, memory, rest: Some(body), recogniser, objector: None };
        // Its client may wait for the server before it sends anything.
        let is_grpc = media_type(&head.headers).starts_with("application/grpc");
        let (started, mut len) = (Instant::now(), 0);
        while let (Some(rest), false) = (&mut this.rest, this.recogniser.is_settled() || is_grpc) {
            let (cap, wait) = match this.recogniser.is_promising() {
                true => (limits::TOOL_CALL_BODY.bytes, limits::body_deadline(len)),
                false => (limits::UNPROMISING_BODY, limits::UNPROMISING_WAIT),
            };
            if len > cap || len > limits::SMALL_BODY && this.memory.resize(len).is_err() {
                break;
            }
            let Ok(frame) = timeout_at(started + wait, rest.frame()).await else { break };
            let frame = frame.transpose().map_err(|_| Failure::BodyCut)?;
            this.rest.take_if(|rest| frame.is_none() || rest.is_end_stream());
            if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
                len += data.len() as u64 + limits::VALUE_BYTES;
                this.recogniser.read(data);
            }
            this.held.extend(frame);
        }
        Ok(this)
    }

    pub(super) fn shape(&self) -> Option<Shape> {
        self.recogniser.shape()
    }

    pub(super) fn is_settled(&self) -> bool {
        self.rest.is_none() || self.recogniser.is_settled()
    }

    pub(super) fn into_body(self) -> Body {
        self.boxed_unsync()
    }

    /// The body, which fails before the piece that changes its shape, if `objects` to the new one.
    pub(super) fn cut_if(
        self,
        objects: impl FnMut(Option<Shape>) -> bool + Send + 'static,
    ) -> Body {
        Self { objector: Some(Box::new(objects)), ..self }.into_body()
    }
}

impl hyper::body::Body for Peeked {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { held, memory, rest, recogniser, objector } = &mut *self;
        if let Some(frame) = held.pop_front() {
            if held.is_empty() {
                let _ = memory.resize(0);
            }
            return Poll::Ready(Some(Ok(frame)));
        }
        let Some(body) = rest else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(body).poll_frame(cx));
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        if let Some((objects, data)) = objector.as_mut().zip(data) {
            let before = recogniser.shape();
            recogniser.read(data);
            if recogniser.shape() != before && objects(recogniser.shape()) {
                *rest = None;
                return Poll::Ready(Some(Err(ErrorKind::PermissionDenied.into())));
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let held: usize = self.held.iter().filter_map(Frame::data_ref).map(Bytes::len).sum();
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        let whole = rest.and_then(|rest| rest.checked_add(held as u64));
        whole.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
