//! Reads a server's responses as they pass. The judge has each result before the caller does.
//!
//! A result that is too large, or past its agent's share of memory, passes unread. Its tool has run
//! by then, so refusing it would only lose it.

use std::{io, mem};

use bytes::Bytes;
use futures_util::stream;
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use outwarden_wire::sse::SseReader;

use super::legacy::{NewStream, Stream};
use super::sessions::Session;
use super::{ENDPOINT_EVENT, RESULT_BYTES, media_type};
use crate::body::Body;
use crate::shares::{Resource, SharePermit};

pub(super) fn observe(
    mut answer: Response<Body>,
    session: Session,
    new_stream: Option<NewStream>,
) -> Response<Body> {
    match media_type(answer.headers()).as_str() {
        "application/json" => answer.map(|body| json(body, session)),
        "text/event-stream" => {
            if new_stream.is_some() {
                answer.headers_mut().remove(header::CONTENT_LENGTH);
            }
            answer.map(|body| EventStream::new(body, session, new_stream).into_body())
        }
        _ => answer,
    }
}

fn json(body: Body, session: Session) -> Body {
    let memory = session.account.empty(Resource::Memory);
    let start = (body, session, Some((Vec::new(), memory)));
    let frames = stream::unfold(start, async |(mut body, session, mut copy)| {
        let frame = body.frame().await;
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            copy.take_if(|(copy, memory)| {
                copy.extend_from_slice(data);
                copy.len() > RESULT_BYTES || memory.resize(copy.capacity() as u64).is_err()
            });
        }
        // hyper asks for nothing more once it has as many bytes as were announced.
        if let Some((whole, _)) = copy.take_if(|_| frame.is_none() || body.is_end_stream()) {
            session.report_results(&whole);
        }
        Some((frame?, (body, session, copy)))
    });
    StreamBody::new(frames).boxed_unsync()
}

struct EventStream {
    body: Body,
    session: Session,
    events: SseReader,
    memory: SharePermit,
    unread: Bytes,
    /// Until the first event has come.
    new_stream: Option<NewStream>,
    /// The start of a first event that may have to be replaced.
    held: Vec<u8>,
    legacy: Option<Stream>,
}

impl EventStream {
    fn new(body: Body, session: Session, new_stream: Option<NewStream>) -> Self {
        let (events, unread, held) = (SseReader::new(RESULT_BYTES), Bytes::new(), Vec::new());
        let memory = session.account.empty(Resource::Memory);
        Self { body, session, events, memory, unread, new_stream, held, legacy: None }
    }

    fn into_body(self) -> Body {
        let frames = stream::unfold(self, async |mut this| Some((this.next().await?, this)));
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next(&mut self) -> Option<io::Result<Frame<Bytes>>> {
        loop {
            let has_room = self.events.is_between_events();
            let refusals = self.legacy.as_mut().filter(|_| has_room).map(|open| &mut open.refusals);
            tokio::select! {
                biased;
                Some(refusal) = async { refusals?.recv().await } => {
                    return Some(Ok(Frame::data(refusal)));
                }
                () = async {}, if !self.unread.is_empty() => {
                    if let Some(piece) = self.read() {
                        return Some(Ok(Frame::data(piece)));
                    }
                }
                frame = self.body.frame() => match frame?.map(Frame::into_data) {
                    Ok(Ok(data)) => self.unread = data,
                    Ok(Err(trailers)) => return Some(Ok(trailers)),
                    Err(error) => return Some(Err(error)),
                },
            }
        }
    }

    /// Reads up to the end of an event, and gives what may be passed on.
    fn read(&mut self) -> Option<Bytes> {
        let (len, event) = self.events.read(&self.unread);
        if self.memory.resize(self.events.size() as u64).is_err() {
            self.events.skip();
        }
        let mut piece = self.unread.split_to(len);
        if self.new_stream.as_ref().is_some_and(|new_stream| new_stream.rewrites) {
            self.held.extend_from_slice(&piece);
            if self.held.len() > ENDPOINT_EVENT {
                self.new_stream = None;
            } else if !self.events.is_between_events() {
                return None;
            }
            piece = mem::take(&mut self.held).into();
        }

        let Some(event) = event else { return Some(piece) };
        if let Some((stream, replacement)) = self.new_stream.take().and_then(|at| at.accept(&event))
        {
            self.session = stream.session.clone();
            self.legacy = Some(stream);
            return replacement.or(Some(piece));
        }
        self.session.report_results(&event.data);
        Some(piece)
    }
}
