//! What a [stop](crate::shutdown) does to a request that is not a chat message.

use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use outwarden_rules::file::Dialect;
use outwarden_wire::inbound::Poll;
use serde_json::json;

use super::Exchange;
use super::mcp::{accepts_events, media_type};
use crate::answer;
use crate::body::{self, Body};
use crate::failure::Failure;

pub(super) enum Kind {
    Model,
    Poll,
    /// A GET, which may subscribe to events that never end.
    Get {
        asks_for_events: bool,
    },
    Other,
}

impl Kind {
    pub(super) fn of(exchange: &Exchange, head: &Parts) -> Self {
        match exchange.route.upstream.dialect {
            Dialect::Model => Self::Model,
            Dialect::Telegram if Poll::at(head.uri.path()).is_some() => Self::Poll,
            _ if head.method != Method::GET => Self::Other,
            _ => Self::Get { asks_for_events: accepts_events(&head.headers) },
        }
    }

    /// Makes a stop wait for the whole answer, unless the request only waits for news.
    pub(super) async fn answer(
        self,
        exchange: &Exchange,
        handling: impl Future<Output = Response<Body>>,
    ) -> Response<Body> {
        let shutdown = &exchange.pipeline.shutdown;
        let work = match self {
            // It could outlast the stop, so its retry is timed to reach the next process.
            Self::Model if shutdown.is_stopping() => {
                shutdown.draining().await;
                let mut refusal = exchange.fail(&Failure::Stopping);
                refusal.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
                return refusal;
            }
            // Telegram keeps an update until a later poll confirms it, so none is lost.
            Self::Poll => {
                let empty = || answer::json(StatusCode::OK, &json!({ "ok": true, "result": [] }));
                let polled = shutdown.until_closing(handling).await;
                return polled.unwrap_or_else(|| empty().map(body::full));
            }
            Self::Get { asks_for_events: true } => None,
            _ => Some(shutdown.work()),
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
