//! Accepts connections, and speaks HTTP/1 or HTTP/2 on them and inside intercepted tunnels.

mod lobby;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use http::{Request, Response, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use self::lobby::Lobby;
use crate::answer::Failure;
use crate::body::Body;
use crate::route::Tunnel;
use crate::shares::{Account, Resource, Taken};
use crate::{Proxy, limits, pipeline};

/// A caller's connection. A tunnel, a socket or a send under way keeps it, and so its place.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) tunnel: Option<Tunnel>,
    pub(crate) is_from_another_host: bool,
    pub(crate) place: Arc<Place>,
}

pub(crate) async fn accept(proxy: Arc<Proxy>, listener: TcpListener, strangers: usize) {
    let (mut lobby, mut rounds) =
        (Lobby::new(strangers), tokio::time::interval(limits::LOBBY_ROUND));
    loop {
        let (stream, peer) = tokio::select! {
            accepted = next_caller(&listener) => accepted,
            _ = rounds.tick() => {
                lobby.show_out_the_late();
                continue;
            }
            () = proxy.draining.cancelled() => return,
        };
        let (ip, own) = (peer.ip().to_canonical(), stream.local_addr());
        let is_from_another_host = !ip.is_loopback() && !own.is_ok_and(|own| own.ip() == peer.ip());
        let place = Arc::<Place>::default();
        let connection = Connection {
            proxy: proxy.clone(),
            tunnel: None,
            is_from_another_host,
            place: place.clone(),
        };
        lobby.enter(&place, proxy.tasks.spawn(connection.serve(stream)).abort_handle());
        // It reads its request before the next is let in, so a burst is not taken for a silent crowd.
        tokio::task::yield_now().await;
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

impl Connection {
    /// Counts the connection against the first agent that uses it.
    pub(crate) fn admit(&self, agent: &str) -> Result<Arc<Account>, Failure> {
        match self.place.taken.get() {
            Some(Taken { account, .. }) if account.agent == agent => Ok(account.clone()),
            _ => {
                let account = self.proxy.account(agent);
                self.place.take(&account).map(|()| account)
            }
        }
    }

    /// Boxed, since serving a CONNECT calls this again.
    pub(crate) fn serve(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let draining = self.proxy.draining.clone();
        let connection = Arc::new(self);
        // Boxed, or every idle connection would keep room for a request.
        let service = service_fn(move |request| Box::pin(connection.clone().answer(request)));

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
                () = draining.cancelled() => serving.as_mut().graceful_shutdown(),
            }
            let _ = serving.await;
        })
    }

    async fn answer(
        mut self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let stream = (request.version() == Version::HTTP_2).then(|| {
            let place = Place { taken: OnceLock::new(), carrier: Some(self.place.clone()) };
            Arc::make_mut(&mut self).place = Arc::new(place);
            self.place.clone()
        });
        let response = pipeline::handle(self, request).await;
        let Some(place) = stream else { return Ok(response) };
        let keep_place = move |error| {
            let _ = &place;
            error
        };
        Ok(response.map(|body| body.map_err(keep_place).boxed_unsync()))
    }
}

/// What a connection, or a stream of an HTTP/2 one, takes of its agent's share.
#[derive(Default)]
pub(crate) struct Place {
    taken: OnceLock<Taken>,
    carrier: Option<Arc<Self>>,
}

impl Place {
    fn take(&self, account: &Arc<Account>) -> Result<(), Failure> {
        self.carrier.iter().try_for_each(|carrier| carrier.take(account))?;
        if !self.is_taken() {
            let _ = self.taken.set(account.take(Resource::Connections, 1)?);
        }
        Ok(())
    }

    fn is_taken(&self) -> bool {
        self.taken.get().is_some()
    }
}
