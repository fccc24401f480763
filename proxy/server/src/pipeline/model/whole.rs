//! An answer that is one JSON document. It is held, so its headers can say what was changed.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use outwarden_wire::compression::Decompressor;
use outwarden_wire::model::answer::Broken;

use super::screen::Screen;
use super::{forget_bytes, refuse};
use crate::answer;
use crate::body::{self, Body, Watched};
use crate::failure::Failure;
use crate::limits;

pub(super) async fn check(
    response: Response<Body>,
    decoder: Decompressor,
    mut screen: Screen,
) -> Result<Response<Body>, Failure> {
    let (mut head, body) = response.into_parts();
    let mut rest = Watched::new(body, limits::STREAM_IDLE);
    let original = read_to_cap(&mut rest).await?;

    match rewrite(&original, decoder, &mut screen).await {
        Ok(rewritten) => {
            if let Some(refusal) = screen.refusal().cloned() {
                screen.delivered();
                forget_bytes(&mut head.headers);
                head.headers.insert(header::CONTENT_LENGTH, rewritten.len().into());
                let response = Response::from_parts(head, body::full(rewritten.into()));
                return Ok(answer::by_rule(response, &refusal));
            }
        }
        Err(broken) => {
            if let Some(refusal) = screen.give_up(broken) {
                return Ok(refuse(screen.format, &refusal));
            }
            if !screen.only_observes() && !matches!(broken, Broken::Unreadable) {
                return Err(Failure::NoAnswer);
            }
        }
    }
    screen.delivered();
    let frames = stream::iter([Ok(Frame::data(original))]).chain(BodyStream::new(rest));
    Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()))
}

/// Stops at the first piece that passes the cap.
async fn read_to_cap(body: &mut Watched) -> Result<Bytes, Failure> {
    let mut bytes = Vec::new();
    while bytes.len() <= limits::MODEL_ANSWER
        && let Some(frame) = body.frame().await
    {
        if let Some(piece) = frame.map_err(|_| Failure::NoAnswer)?.data_ref() {
            bytes.extend_from_slice(piece);
        }
    }
    Ok(bytes.into())
}

async fn rewrite(
    original: &Bytes,
    mut decoder: Decompressor,
    screen: &mut Screen,
) -> Result<Vec<u8>, Broken> {
    if original.len() > limits::MODEL_ANSWER {
        return Err(Broken::TooLarge);
    }
    let mut out = Vec::new();
    for piece in [Some(decoder.decode(original)?), None] {
        screen.read(piece.as_deref(), &mut out)?;
        screen.rule(&mut out).await?;
    }
    Ok(out)
}
