//! Accepts connections, and speaks HTTP/1 or HTTP/2 on them and inside intercepted tunnels.

mod pending;
mod sniff;
mod tunnel;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Method, Request, Response, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use outwarden_certs::Authority;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use self::pending::Pending;
use crate::body::Body;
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
    /// At most `max_pending` connections may wait without saying whose they are.
    pub(crate) async fn accept(self: Arc<Self>, socket: TcpListener, max_pending: usize) {
        let (shutdown, mut pending) = (&self.pipeline.shutdown, Pending::new(max_pending));
        let mut sweeps = tokio::time::interval(limits::PENDING_SWEEP);
        loop {
            let (stream, peer) = tokio::select! {
                accepted = next_caller(&socket) => accepted,
                _ = sweeps.tick() => {
                    pending.close_expired();
                    continue;
                }
                () = shutdown.draining() => return,
            };
            let (ip, own) = (peer.ip().to_canonical(), stream.local_addr());
            let is_from_another_host =
                !ip.is_loopback() && !own.is_ok_and(|own| own.ip() == peer.ip());
            let slot = Arc::<Slot>::default();
            let connection = Connection { tunnel: None, is_from_another_host, slot: slot.clone() };
            pending
                .add(&slot, shutdown.spawn(self.clone().serve(connection, stream)).abort_handle());
            // It reads its request before the next is let in, so a burst is not taken for idle ones.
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
            // A caller's broken connection is its own affair, so errors are not logged.
            tokio::select! {
                biased;
                _ = serving.as_mut() => return,
                () = shutdown.draining() => serving.as_mut().graceful_shutdown(),
            }
            let _ = serving.await;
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
        let as_proxy = connection.tunnel.is_some() || is_forward(&head);
        let serving = async {
            match head.method {
                Method::CONNECT => Box::pin(tunnel::open(&self, connection, head)).await,
                _ => self.pipeline.serve(connection, head, body).await,
            }
        };
        let served = AssertUnwindSafe(serving).catch_unwind().await;
        let response = served.unwrap_or(Err(Failure::Panicked)).unwrap_or_else(|failure| {
            self.pipeline.recorder.turned_away(&failure);
            if as_proxy {
                answer::failed_as_proxy(&failure)
            } else {
                answer::failed(&failure, None)
            }
        });

        let Some(slot) = stream else { return Ok(response) };
        let keep_slot = move |error| {
            let _ = &slot;
            error
        };
        Ok(response.map(|body| body.map_err(keep_slot).boxed_unsync()))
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
