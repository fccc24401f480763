//! A response that is one JSON document. It is held, so its headers can say what was changed.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http::response::Parts;
use http::{Response, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use outwarden_wire::compression::{Coding, Decompressor};
use outwarden_wire::model::answer::GateError;
use tokio::time::timeout;

use super::filter::{CallFilter, Unchecked};
use super::refuse;
use crate::answer;
use crate::body::{self, Body, IdleTimeout};
use crate::failure::Failure;
use crate::limits;
use crate::pipeline::forward::drop_body_headers;
use crate::shares::{Account, Resource};

pub(super) async fn check(
    response: Response<Body>,
    decoder: Decompressor,
    filter: CallFilter,
) -> Result<Response<Body>, Failure> {
    let (head, body) = response.into_parts();
    let mut rest = IdleTimeout::new(body, limits::STREAM_IDLE);
    let read = read_to_cap(&mut rest, &filter.memory.account).await?;
    let mut early_head = head.clone();
    let mut concluding = conclude(head, read, rest, decoder, filter).boxed();
    // White space cannot go before a compressed body.
    if Coding::of(&early_head.headers) != Some(Coding::Identity) {
        return concluding.await;
    }
    if let Ok(response) = timeout(limits::HEAD_HELD, &mut concluding).await {
        return response;
    }
    drop_body_headers(&mut early_head.headers);
    Ok(Response::from_parts(early_head, after_spaces(concluding)))
}

/// The body of a response that waits for the operator. White space keeps its reader from giving up.
fn after_spaces(response: BoxFuture<'static, Result<Response<Body>, Failure>>) -> Body {
    let bodies = stream::unfold(Some(response), async |response| {
        let mut response = response?;
        Some(match timeout(limits::KEEP_ALIVE, &mut response).await {
            Err(_) => (Ok(body::full(Bytes::from_static(b" "))), Some(response)),
            Ok(Ok(response)) if response.status().is_success() => (Ok(response.into_body()), None),
            Ok(_) => (Err(io::Error::from(ErrorKind::ConnectionAborted)), None),
        })
    });
    StreamBody::new(bodies.map_ok(BodyStream::new).try_flatten()).boxed_unsync()
}

async fn conclude(
    mut head: Parts,
    (original, counted): (Bytes, Result<(), Unchecked>),
    rest: IdleTimeout,
    decoder: Decompressor,
    mut filter: CallFilter,
) -> Result<Response<Body>, Failure> {
    let rewritten = match counted {
        Ok(()) => rewrite(&original, decoder, &mut filter).await,
        Err(why) => Err(why),
    };

    match rewritten {
        Ok(rewritten) => {
            if let Some(refusal) = filter.refusal().cloned() {
                filter.delivered();
                drop_body_headers(&mut head.headers);
                head.headers.insert(header::CONTENT_LENGTH, rewritten.len().into());
                let response = Response::from_parts(head, body::full(filter.released(rewritten)));
                return Ok(answer::by_rule(response, &refusal));
            }
        }
        Err(why) if filter.only_observes() => filter.abandon(why),
        Err(Unchecked::PastShare(failure)) => return Err(failure),
        Err(Unchecked::Gate(error)) => match filter.give_up(error) {
            Some(refusal) => return Ok(refuse(filter.terms.format, &refusal)),
            None if error == GateError::Unreadable => {}
            None => return Err(Failure::NoAnswer),
        },
    }
    filter.delivered();
    let frames = stream::iter([Ok(Frame::data(original))]).chain(BodyStream::new(rest));
    Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()))
}

/// Stops early, and says why, at the first piece that passes the cap or the agent's share.
async fn read_to_cap(
    body: &mut IdleTimeout,
    account: &Arc<Account>,
) -> Result<(Bytes, Result<(), Unchecked>), Failure> {
    let (mut bytes, mut memory, mut fits) = (Vec::new(), account.empty(Resource::Memory), Ok(()));
    while fits.is_ok()
        && let Some(frame) = body.frame().await
    {
        if let Some(piece) = frame.map_err(|_| Failure::NoAnswer)?.data_ref() {
            bytes.extend_from_slice(piece);
        }
        fits = match bytes.len() {
            ..=limits::MODEL_ANSWER => memory.resize(bytes.capacity() as u64).map_err(Into::into),
            _ => Err(GateError::TooLarge.into()),
        };
    }
    Ok((memory.attach(bytes), fits))
}

async fn rewrite(
    original: &Bytes,
    mut decoder: Decompressor,
    filter: &mut CallFilter,
) -> Result<Vec<u8>, Unchecked> {
    let mut out = Vec::new();
    for piece in [Some(decoder.decode(original).map_err(GateError::from)?), None] {
        filter.read(piece.as_deref(), &mut out)?;
        filter.rule_on_all(&mut out).await?;
    }
    Ok(out)
}
