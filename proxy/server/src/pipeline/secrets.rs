//! For an agent with a secret for the upstream: real values go into its body and its socket, and
//! are taken out of all that comes back.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};
use hyper::ext::ReasonPhrase;
use outwarden_wire::compression::{Coding, Decompressor};
use outwarden_wire::placeholder::{self, Keyring, Scrubber, SocketFiller, SocketScrubber};
use tokio::task::spawn_blocking;

use super::Exchange;
use super::forward::{decline_compression, drop_body_headers};
use crate::body::{Body, Source};
use crate::failure::Failure;
use crate::payload::Payload;
use crate::relay::Tap;
use crate::{answer, limits};

impl Exchange {
    /// Whether a field of this request's body may be a credential.
    pub(super) fn fills_body(&self, head: &Parts) -> bool {
        self.keyring.as_ref().is_some_and(|keyring| keyring.reads_body(head))
    }

    /// Holds the body of a request to a channel, with the real value in such a field.
    pub(super) async fn receive_filled(
        &self,
        head: &mut Parts,
        body: impl Source,
    ) -> Result<Payload, Response<Body>> {
        let payload = Payload::receive(body, limits::MESSAGE_BODY, &self.account).await;
        let payload = payload.map_err(|failure| self.fail(&failure))?;
        if !self.fills_body(head) {
            return Ok(payload);
        }
        let payload = Box::pin(self.fill_body(head, payload)).await?;
        if payload.len() > 0 {
            head.headers.insert(header::CONTENT_LENGTH, payload.len().into());
        }
        Ok(payload)
    }

    async fn fill_body(&self, head: &Parts, payload: Payload) -> Result<Payload, Response<Body>> {
        let is_clear = matches!(&payload, Payload::Memory(bytes) if !placeholder::is_in(bytes));
        let Some(keyring) = self.keyring.clone().filter(|_| !is_clear) else { return Ok(payload) };
        let (head, mut body) = (head.clone(), payload.clone());
        let mut fill = move || keyring.fill_body(&head, &mut body);
        let _permit = self.account.cpu_permit(payload.len()).await;
        let filled = match payload {
            Payload::Memory(_) => fill(),
            _ => spawn_blocking(fill).await.map_err(|_| self.fail(&Failure::Panicked))?,
        };
        match filled {
            Ok(Some(pieces)) => Ok(payload.assemble(pieces)),
            Ok(None) => Ok(payload),
            Err(refusal) => {
                let failure =
                    self.pipeline.placeholders.refuse(self.caller(), &self.route, refusal);
                Err(answer::failed(&failure, Some(&self.route.upstream)))
            }
        }
    }
}

/// Also asks for a response that can be searched as it comes.
pub(super) fn scrubber(keyring: &Keyring, request: &mut Parts) -> Box<Scrubber> {
    decline_compression(&mut request.headers);
    Box::new(keyring.scrubber())
}

/// The last step of all, so that it covers the responses that we make and keep too.
pub(super) fn scrubbed(
    response: Response<Body>,
    scrubber: Box<Scrubber>,
) -> Result<Response<Body>, Failure> {
    let (mut head, body) = response.into_parts();
    scrubber.headers(&mut head.headers);
    head.extensions.remove::<ReasonPhrase>();
    if body.is_end_stream() {
        return Ok(Response::from_parts(head, body));
    }
    let coding = Coding::of(&head.headers).ok_or(Failure::Unscrubbed)?;
    let decoder = Decompressor::new(coding, Vec::new(), limits::SCRUBBED_PIECE);
    let keeps_length = coding == Coding::Identity && scrubber.keeps_length();
    if !keeps_length {
        drop_body_headers(&mut head.headers);
    }
    let body = Scrubbed {
        length: body.size_hint().exact().filter(|_| keeps_length),
        inner: Some(body),
        decoder: decoder.ok_or(Failure::Unscrubbed)?,
        scrubber,
        trailers: None,
    };
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

struct Scrubbed {
    /// `None` once it has ended.
    inner: Option<Body>,
    decoder: Decompressor,
    scrubber: Box<Scrubber>,
    /// They wait for what the scrubber has held back.
    trailers: Option<Frame<Bytes>>,
    /// What is still to come, if that is known.
    length: Option<u64>,
}

impl hyper::body::Body for Scrubbed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while let Some(inner) = &mut self.inner {
            let frame = ready!(Pin::new(inner).poll_frame(cx)).transpose()?;
            let clean = match frame.map(Frame::into_data) {
                Some(Ok(piece)) => {
                    let plain = self.decoder.decode(&piece).map_err(|_| ErrorKind::InvalidData);
                    self.scrubber.piece(plain.map_err(io::Error::from)?)
                }
                end => {
                    let mut trailers = end.and_then(Result::err);
                    let fields = trailers.as_mut().and_then(Frame::trailers_mut);
                    fields.into_iter().for_each(|fields| self.scrubber.headers(fields));
                    (self.inner, self.trailers) = (None, trailers);
                    self.scrubber.end()
                }
            };
            if !clean.is_empty() {
                self.length = self.length.map(|left| left.saturating_sub(clean.len() as u64));
                return Poll::Ready(Some(Ok(Frame::data(clean))));
            }
        }
        Poll::Ready(self.trailers.take().map(Ok))
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

impl Tap for SocketFiller {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        *chunk = self.send(chunk);
    }
}

impl Tap for SocketScrubber {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        *chunk = self.receive(chunk);
    }

    fn rest(&mut self, chunk: &mut Vec<u8>) {
        *chunk = self.receive(chunk);
    }
}
