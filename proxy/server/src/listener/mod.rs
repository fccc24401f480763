//! Accepts connections, and speaks HTTP/1 or HTTP/2 on them and inside intercepted tunnels.

mod caller;
mod connect;
mod intercept;
mod pending;
mod relay;
mod sniff;
mod tunnel;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select};
use http::{HeaderValue, Method, Request, Response, Version, header};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use outwarden_certs::Authority;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use self::pending::Pending;
use crate::body::{self, Body};
use crate::connection::{Connection, Slot};
use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::pipeline::Pipeline;
use crate::route::is_forward;
use crate::{answer, limits};

pub(crate) struct Listener {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) authority: Authority,
    pub(crate) metrics: Arc<Metrics>,
}

impl Listener {
    /// At most `max_pending` connections may wait without having named their agent.
    pub(crate) async fn accept(self: Arc<Self>, socket: TcpListener, max_pending: usize) {
        let (shutdown, mut pending) = (&self.pipeline.shutdown, Pending::new(max_pending));
        let mut sweeps = tokio::time::interval(limits::PENDING_SWEEP);
        let mut closing = pin!(shutdown.closing());
        loop {
            let (stream, peer) = tokio::select! {
                biased;
                // Under enough load the backlog is never empty.
                () = &mut closing => return,
                _ = sweeps.tick() => {
                    pending.close_expired();
                    continue;
                }
                // Before the drain, since closing the port resets those that wait in its backlog.
                accepted = next_caller(&socket) => accepted,
                () = shutdown.draining() => return,
            };
            let Ok(local) = stream.local_addr() else { continue };
            let is_from_another_host =
                !peer.ip().to_canonical().is_loopback() && local.ip() != peer.ip();
            let slot = Arc::<Slot>::default();
            let connection = Connection {
                tunnel: None,
                signed_in: None,
                local,
                is_from_another_host,
                slot: slot.clone(),
            };
            let stream = caller::Caller(stream, slot.clone());
            pending
                .add(&slot, shutdown.spawn(self.clone().serve(connection, stream)).abort_handle());
            // Lets it read its request first, or a burst of callers would overflow `pending`.
            tokio::task::yield_now().await;
        }
    }

    /// Boxed, since serving a CONNECT calls this again.
    fn serve(
        self: Arc<Self>,
        connection: Connection,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let (shutdown, connection) = (self.pipeline.shutdown.clone(), Arc::new(connection));
        // Boxed, or every idle connection would keep room for a request.
        let service =
            service_fn(move |request| Box::pin(self.clone().answer(connection.clone(), request)));

        let mut http = auto::Builder::new(TokioExecutor::new())
            .preserve_header_case(true)
            .title_case_headers(true);
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::REQUEST_HEAD)
            .max_buf_size(limits::HEAD_BYTES);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(limits::HTTP2_PING)
            .max_header_list_size(limits::HEAD_BYTES as u32);

        Box::pin(async move {
            let mut serving = pin!(http.serve_connection_with_upgrades(TokioIo::new(io), service));
            // A caller that hangs up is routine, so errors are not logged.
            if shutdown.until_closing(serving.as_mut()).await.is_none() {
                serving.as_mut().graceful_shutdown();
                select(serving, Box::pin(shutdown.answered())).await;
            }
        })
    }

    async fn answer(
        self: Arc<Self>,
        mut connection: Arc<Connection>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let stream = (head.version == Version::HTTP_2).then(|| {
            Arc::make_mut(&mut connection).slot = connection.slot.clone().for_stream();
            connection.slot.clone()
        });
        let is_connect = head.method == Method::CONNECT;
        let as_proxy = connection.tunnel.is_some() || is_forward(&head);
        let serving = async {
            match head.method {
                Method::CONNECT => Box::pin(connect::open(&self, connection, head)).await,
                _ => self.pipeline.serve(connection, head, body).await,
            }
        };
        let served = AssertUnwindSafe(serving).catch_unwind().await;
        let mut response = served.unwrap_or(Err(Failure::Panicked)).unwrap_or_else(|failure| {
            self.pipeline.recorder.turned_away(&failure);
            if as_proxy {
                answer::failed_as_proxy(&failure)
            } else {
                answer::failed(&failure, None)
            }
        });

        if stream.is_some() {
            return Ok(response.map(|body| body::holding(body, stream)));
        }
        // Or the caller could write its next request just as the connection is closed.
        if self.pipeline.shutdown.is_stopping() && !is_connect {
            response.headers_mut().entry(header::CONNECTION).or_insert(CLOSE);
        }
        Ok(response)
    }
}

pub(crate) async fn next_caller(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let _ = stream.set_nodelay(true);
                return (stream, peer);
            }
            Err(error) => tracing::warn!("cannot accept a connection: {error}"),
        }
        tokio::time::sleep(limits::ACCEPT_BACKOFF).await;
    }
}

const CLOSE: HeaderValue = HeaderValue::from_static("close");
