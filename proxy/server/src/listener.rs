//! Accepts connections, and speaks HTTP/1 or HTTP/2 on them and inside intercepted tunnels.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::route::Tunnel;
use crate::{Proxy, limits, pipeline};

/// A caller's connection. A tunnel or a socket keeps it, and so its place in the count.
pub(crate) struct Connection {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) tunnel: Option<Tunnel>,
    pub(crate) is_from_another_host: bool,
    pub(crate) place: Arc<OwnedSemaphorePermit>,
}

pub(crate) async fn accept(proxy: Arc<Proxy>, listener: TcpListener) {
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    while let Some(accepted) = proxy.draining.run_until_cancelled(listener.accept()).await {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(limits::ACCEPT_BACKOFF).await;
                continue;
            }
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            tracing::warn!("turned a caller away, as {} connections are open", limits::CONNECTIONS);
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (ip, own) = (peer.ip().to_canonical(), stream.local_addr());
        let is_from_another_host = !ip.is_loopback() && !own.is_ok_and(|own| own.ip() == peer.ip());
        let connection = Connection {
            proxy: proxy.clone(),
            tunnel: None,
            is_from_another_host,
            place: Arc::new(place),
        };
        proxy.tasks.spawn(connection.serve(stream));
    }
}

impl Connection {
    /// Boxed, since serving a CONNECT calls this again.
    pub(crate) fn serve(
        self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let draining = self.proxy.draining.clone();
        let connection = Arc::new(self);
        let service = service_fn(move |request| {
            pipeline::handle(connection.clone(), request).map(Ok::<_, Infallible>)
        });

        let mut http = auto::Builder::new(TokioExecutor::new())
            .preserve_header_case(true)
            .title_case_headers(true);
        http.http1().timer(TokioTimer::new()).header_read_timeout(limits::REQUEST_HEAD);
        http.http2().timer(TokioTimer::new()).keep_alive_interval(limits::HTTP2_PING);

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
}
