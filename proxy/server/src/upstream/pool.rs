//! The connections to one origin. A request gets one that is alive and has room, or else a new
//! one, and so never waits for another request to end.

use std::io;
use std::sync::{Arc, Weak};

use http::Request;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;

use super::dial::{ConnectError, Dialer, in_time};
use super::replay::{Attempt, ReplayBody};
use super::{http1, http2};
use crate::limits;

pub(super) struct Pool {
    dialer: Dialer,
    host: String,
    port: u16,
    transport: Transport,
    /// Whether a late response is a bad sign. For a poll or a model it is not.
    expects_prompt_answers: bool,
    state: Mutex<State>,
}

pub(super) enum Transport {
    Http1,
    /// Without TLS, as its caller speaks it.
    Http2,
    /// With the name that the certificate must have.
    Tls(TlsConnector, String),
}

struct State {
    /// The idle ones, with the most recently used last.
    http1: Vec<http1::Connection>,
    http2: Vec<http2::Connection>,
    /// The newest connection that is being opened. Each request that waits for it holds it.
    connecting: Weak<Connecting>,
    /// How many requests a new connection should take, going by the last one.
    capacity: usize,
}

type Connecting = OnceCell<Result<(), ConnectError>>;

/// Room for one request.
pub(super) enum Lease {
    Http1(http1::Connection),
    Http2(http2::Slot),
}

impl Pool {
    pub(super) fn new(
        dialer: Dialer,
        (host, port): (String, u16),
        transport: Transport,
        expects_prompt_answers: bool,
    ) -> Self {
        let offers_http2 = match &transport {
            Transport::Http1 => false,
            Transport::Http2 => true,
            Transport::Tls(tls, _) => !tls.config().alpn_protocols.is_empty(),
        };
        let capacity = if offers_http2 { limits::HTTP2_STREAMS } else { 1 };
        let state =
            State { http1: Vec::new(), http2: Vec::new(), connecting: Weak::new(), capacity };
        Self { dialer, host, port, transport, expects_prompt_answers, state: Mutex::new(state) }
    }

    pub(super) async fn checkout(&self) -> Result<Lease, ConnectError> {
        loop {
            match self.lease_or_connecting() {
                Ok(Lease::Http2(slot)) if !slot.is_alive().await => {
                    // The other quiet ones are probably dead too, and each would cost a PING.
                    slot.retire();
                    self.state.lock().http2.retain(|connection| !connection.is_quiet());
                }
                Ok(lease) => return Ok(lease),
                // Boxed, since a handshake's state is large and most requests need none.
                Err(connecting) => {
                    if let Some(lease) = Box::pin(self.open(&connecting)).await? {
                        return Ok(lease);
                    }
                }
            }
        }
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        lease: Lease,
        request: Request<ReplayBody>,
    ) -> Attempt {
        match lease {
            Lease::Http1(connection) => {
                let pool = self.clone();
                connection.send(request, move |idle| pool.put_back(idle)).await
            }
            // Boxed, so that a request on HTTP/1 does not carry its state.
            Lease::Http2(slot) => Box::pin(slot.send(request)).await,
        }
    }

    /// A connection that leaves the pool closes once its requests have ended.
    pub(super) fn close_idle(&self) {
        let mut state = self.state.lock();
        state.http1.retain(|connection| !connection.is_expired());
        state.http2.retain_mut(|connection| connection.is_open() && !connection.is_expired());
    }

    fn lease_or_connecting(&self) -> Result<Lease, Arc<Connecting>> {
        let mut state = self.state.lock();
        if let Some(newest) = state.http1.iter().rposition(http1::Connection::is_ready) {
            return Ok(Lease::Http1(state.http1.remove(newest)));
        }
        state.http2.retain_mut(http2::Connection::is_open);
        let mut usable = (state.http2.iter())
            .filter(|connection| !(self.expects_prompt_answers && connection.is_stalled()));
        if let Some(slot) = usable.find_map(http2::Connection::reserve) {
            return Ok(Lease::Http2(slot));
        }

        let has_room = state.connecting.strong_count() < state.capacity;
        let shared =
            state.connecting.upgrade().filter(|connecting| has_room && !connecting.initialized());
        let connecting = shared.unwrap_or_default();
        state.connecting = Arc::downgrade(&connecting);
        Err(connecting)
    }

    /// One of the requests that wait connects, and gets a lease. The rest look in the pool again.
    async fn open(&self, connecting: &Connecting) -> Result<Option<Lease>, ConnectError> {
        let mut lease = None;
        let connect = async || in_time(self.connect()).await.map(|new| lease = Some(new));
        connecting.get_or_init(connect).await.clone()?;
        Ok(lease)
    }

    /// TCP, then TLS, then the HTTP version that the server picks.
    async fn connect(&self) -> Result<Lease, ConnectError> {
        let tcp = self.dialer.dial(&self.host, self.port).await?;
        let opened = match &self.transport {
            Transport::Http1 => http1::Connection::open(tcp).await,
            Transport::Http2 => return self.add(http2::Connection::open(tcp).await),
            Transport::Tls(tls, name) => {
                let name = ServerName::try_from(name.clone()).map_err(io::Error::other)?;
                let stream = tls.connect(name, tcp).await?;
                if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                    return self.add(http2::Connection::open(stream).await);
                }
                http1::Connection::open(stream).await
            }
        };
        let opened = opened.ok_or(ConnectError::Closed)?;
        self.state.lock().capacity = 1;
        Ok(Lease::Http1(opened))
    }

    fn add(&self, opened: Option<http2::Connection>) -> Result<Lease, ConnectError> {
        let opened = opened.ok_or(ConnectError::Closed)?;
        let mut state = self.state.lock();
        let slot = opened.reserve().ok_or(ConnectError::Closed)?;
        state.capacity = opened.capacity();
        state.http2.push(opened);
        Ok(Lease::Http2(slot))
    }

    fn put_back(&self, connection: http1::Connection) {
        let idle = &mut self.state.lock().http1;
        if idle.len() == limits::HTTP1_IDLE_PER_POOL {
            idle.remove(0);
        }
        idle.push(connection);
    }
}
