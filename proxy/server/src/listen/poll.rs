//! Reads the answer to a poll as it streams to its agent.

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use outwarden_wire::inbound::{Event, Poll};

use super::Ear;
use crate::body::Body;
use crate::now;

pub(crate) fn overhear(ear: Ear, poll: Poll, answer: Body) -> Body {
    let since = ear.proxy.ears.polled.get(&ear.listener).unwrap_or_else(now);
    let frames = stream::unfold((ear, poll, answer), move |(mut ear, mut poll, mut answer)| {
        async move {
            let frame = answer.frame().await;
            let data =
                frame.as_ref().and_then(|frame| frame.as_ref().ok()).and_then(Frame::data_ref);
            let mut events = data.map(|data| poll.receive(data)).unwrap_or_default();
            // hyper asks for nothing more once it has as many bytes as were announced.
            if data.is_none() || answer.is_end_stream() {
                events.extend(poll.end());
            }
            if matches!(events.last(), Some(Event::Readable(true))) {
                ear.proxy.ears.polled.insert(ear.listener.clone(), now());
            }
            ear.take(events, since).await;
            Some((frame?, (ear, poll, answer)))
        }
    });
    StreamBody::new(frames).boxed_unsync()
}
