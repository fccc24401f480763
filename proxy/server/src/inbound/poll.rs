//! Reads the response to a poll as it streams to its agent.

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use outwarden_wire::inbound::{InboundEvent, Poll};

use super::Feed;
use crate::body::Body;
use crate::clock::now;

pub(crate) fn observe(feed: Feed, poll: Poll, answer: Body) -> Body {
    let since = feed.observer.listeners.polled.get(&feed.listener).unwrap_or_else(now);
    let frames = stream::unfold((feed, poll, answer), move |(mut feed, mut poll, mut answer)| {
        async move {
            let frame = answer.frame().await;
            let data =
                frame.as_ref().and_then(|frame| frame.as_ref().ok()).and_then(Frame::data_ref);
            let mut events = data.map(|data| poll.receive(data)).unwrap_or_default();
            // hyper asks for nothing more once it has as many bytes as were announced.
            if data.is_none() || answer.is_end_stream() {
                events.extend(poll.end());
            }
            if matches!(events.last(), Some(InboundEvent::Readable(true))) {
                feed.observer.listeners.polled.insert(feed.listener.clone(), now());
            }
            feed.take(events, since).await;
            Some((frame?, (feed, poll, answer)))
        }
    });
    StreamBody::new(frames).boxed_unsync()
}
