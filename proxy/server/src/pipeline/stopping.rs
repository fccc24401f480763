//! What a [stop](crate::shutdown) does to a request that is not a chat message.

use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderValue, Method, Response, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use outwarden_rules::file::Dialect;
use outwarden_wire::inbound::Poll;

use super::Exchange;
use super::forward::{accepts_events, media_type};
use crate::body::{self, Body};
use crate::failure::Failure;

pub(super) enum Kind {
    /// One that may take long and may have an effect, as a model's or a tool's does.
    Call,
    /// With the channel's empty answer.
    Poll(&'static str),
    /// A GET, which may subscribe to events that never end.
    Get {
        asks_for_events: bool,
    },
    Other,
}

impl Kind {
    pub(super) fn of(exchange: &Exchange, head: &Parts) -> Self {
        let upstream = &exchange.route.upstream;
        let poll = Poll::at(head.uri.path()).filter(|it| Some(it.channel) == upstream.channel());
        match poll {
            Some(poll) => Self::Poll(poll.empty),
            _ if upstream.dialect == Dialect::Model => Self::Call,
            _ if head.method != Method::GET && upstream.chat_api().is_none() => Self::Call,
            _ if head.method != Method::GET => Self::Other,
            _ => Self::Get { asks_for_events: accepts_events(&head.headers) },
        }
    }

    /// Makes a stop wait for the whole answer, unless the request only waits for events.
    pub(super) async fn answer(
        self,
        exchange: &Exchange,
        handling: impl Future<Output = Response<Body>>,
    ) -> Response<Body> {
        let shutdown = &exchange.pipeline.shutdown;
        let work = match self {
            // It could outlast the stop, so its retry is timed to reach the next process.
            Self::Call if shutdown.is_stopping() => {
                shutdown.draining().await;
                let mut refusal = exchange.fail(&Failure::Stopping);
                refusal.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
                return refusal;
            }
            Self::Poll(empty) => {
                return shutdown.until_closing(handling).await.unwrap_or_else(|| {
                    let mut answer = Response::new(body::full(empty.into()));
                    let json = HeaderValue::from_static("application/json");
                    answer.headers_mut().insert(header::CONTENT_TYPE, json);
                    answer
                });
            }
            Self::Get { asks_for_events: true } => None,
            _ => shutdown.work(),
        };
        let response = handling.await;
        if matches!(self, Self::Get { .. }) && media_type(response.headers()) == "text/event-stream"
        {
            let events = |body| BodyStream::new(body).take_until(shutdown.draining());
            return response.map(|body| StreamBody::new(events(body)).boxed_unsync());
        }
        response.map(|body| body::holding(body, work))
    }
}
