//! The HTTP+SSE transport of 2024, where a call is posted to one URL and answered on a stream.
//!
//! The stream's first event names that URL. For a caller that uses a base URL, we replace it with a
//! relative `?query`. That resolves to the stream's own URL, so the posts come through us too.

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode, Uri, header};
use outwarden_wire::sse::SseEvent;
use tokio::sync::mpsc;

use super::sessions::{STATE, Session};
use super::{Exchange, LEGACY_STREAMS, QUEUED_REFUSALS};
use crate::failure::Failure;
use crate::pipeline::Way;
use crate::route::Route;

/// An agent, and the URL that it posts to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    agent: String,
    url: Uri,
}

/// How a POST reaches the stream that it belongs to.
#[derive(Clone)]
pub(super) struct PostRoute {
    pub(super) session: String,
    pub(super) server: blake3::Hash,
    /// Where the server takes posts, if the caller was told otherwise.
    endpoint: Option<Uri>,
    refusals: mpsc::Sender<Bytes>,
}

impl PostRoute {
    pub(super) fn of(exchange: &Exchange, head: &Parts) -> Option<Self> {
        let url = exchange.route.uri(&head.uri).ok()?;
        let address = Address { agent: exchange.agent.clone(), url };
        STATE.routes.get(&address).map(|legacy| legacy.clone())
    }

    /// Sends a refusal down the stream, since the client ignores the response to its POST. If the
    /// stream is not being read, the POST fails with it instead.
    pub(super) fn deliver(&self, mut refusal: Response<Bytes>) -> Response<Bytes> {
        if refusal.body().is_empty() {
            return refusal;
        }
        if self.refusals.try_send(SseEvent::encode("message", refusal.body())).is_err() {
            *refusal.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
            return refusal;
        }
        *refusal.status_mut() = StatusCode::ACCEPTED;
        refusal.headers_mut().remove(header::CONTENT_TYPE);
        refusal.map(|_| Bytes::new())
    }

    /// Aims a POST at the server's own endpoint, which may lie outside the upstream's `url`.
    pub(super) fn redirect(
        &self,
        exchange: &Exchange,
        head: &mut Parts,
    ) -> Result<Option<Exchange>, Failure> {
        let Some(endpoint) = &self.endpoint else { return Ok(None) };
        let (source, upstreams) = (&exchange.route.upstream, &exchange.config.upstreams);
        let (mut route, path) = Route::named_by(source, endpoint, upstreams)?;
        if route.uri(&path)?.authority() != endpoint.authority() {
            return Err(Failure::BadTarget);
        }
        route.upstream = exchange.route.upstream.clone();
        head.uri = path;
        Ok(Some(Exchange { route, base: None, ..exchange.clone() }))
    }
}

/// A new stream, which is a legacy one if its first event names an endpoint.
pub(super) struct NewStream {
    session: Session,
    url: Uri,
    pub(super) rewrites: bool,
}

impl NewStream {
    pub(super) fn of(exchange: &Exchange, head: &Parts) -> Option<Self> {
        let server = Session::named_in(exchange, head).server;
        Some(Self {
            // The server's own id is a credential, so the session gets another.
            session: Session::new(exchange, &format!("sse-{:016x}", exchange.id), server),
            url: exchange.route.uri(&head.uri).ok()?,
            rewrites: exchange.way == Way::BaseUrl,
        })
    }

    /// Takes posts for the stream if `first` names an endpoint. Also gives what replaces that event.
    pub(super) fn accept(self, first: &SseEvent) -> Option<(Stream, Option<Bytes>)> {
        if first.name != b"endpoint" || STATE.routes.len() >= LEGACY_STREAMS {
            return None;
        }
        let endpoint = resolve(&self.url, str::from_utf8(&first.data).ok()?.trim())?;
        let session = self.session.judge.session.id.clone();
        let (url, endpoint, replacement) = if self.rewrites {
            let query = format!("?outwarden-session={session}");
            let event = SseEvent::encode("endpoint", query.as_bytes());
            (resolve(&self.url, &query)?, Some(endpoint), Some(event))
        } else {
            (endpoint, None, None)
        };

        let address = Address { agent: self.session.judge.agent.clone(), url };
        let (sender, refusals) = mpsc::channel(QUEUED_REFUSALS);
        let route = PostRoute { session, server: self.session.server, endpoint, refusals: sender };
        STATE.routes.insert(address.clone(), route);
        Some((Stream { session: self.session, address, refusals }, replacement))
    }
}

/// An open legacy stream. Dropping it removes its route.
pub(super) struct Stream {
    pub(super) session: Session,
    address: Address,
    pub(super) refusals: mpsc::Receiver<Bytes>,
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A newer stream may have been given the same endpoint.
        let own = &self.session.judge.session.id;
        STATE.routes.remove_if(&self.address, |_, legacy| legacy.session == *own);
    }
}

/// Keeps the origin of `base` whatever `reference` says, so a server cannot aim us at another.
fn resolve(base: &Uri, reference: &str) -> Option<Uri> {
    let absolute = reference.parse::<Uri>().ok().filter(|url| url.scheme().is_some());
    let path = match (absolute, reference.as_bytes().first()?) {
        (Some(url), _) => url.path_and_query()?.to_string(),
        (None, b'/') => reference.to_owned(),
        (None, b'?') => format!("{}{reference}", base.path()),
        (None, _) => {
            let (folder, _) = base.path().rsplit_once('/')?;
            format!("{folder}/{}", reference.trim_start_matches("./"))
        }
    };
    let mut parts = base.clone().into_parts();
    parts.path_and_query = Some(path.parse().ok()?);
    Uri::from_parts(parts).ok()
}
