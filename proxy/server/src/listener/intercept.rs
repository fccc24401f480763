//! A tunnel that is read: the proxy ends its TLS, and serves the HTTP inside.

use std::io;

use futures_util::future::BoxFuture;
use http::uri::{Authority, Scheme};
use rustls::AlertDescription;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::tunnel::{Stream, TunnelClient};
use crate::connection::Connection;
use crate::limits;
use crate::route::Tunnel;
use crate::upstream::host_and_port;

const TLS_RECORD: u8 = 0x16;

impl TunnelClient {
    /// Serves a known upstream's HTTP, with or without TLS. Anything else is dropped, and never
    /// passed on unread.
    pub(super) async fn intercept(
        &self,
        caller: impl Stream,
        authority: Authority,
        alias: Option<String>,
    ) {
        let shutdown = &self.listener.pipeline.shutdown;
        self.listener.metrics.tunnel_opened(true);
        let mut caller = BufReader::with_capacity(1, caller);
        let first_byte = shutdown.until_closing(timeout(limits::REQUEST_HEAD, caller.fill_buf()));
        let scheme = match first_byte.await {
            Some(Ok(Ok([TLS_RECORD]))) => Scheme::HTTPS,
            Some(Ok(Ok([_]))) => Scheme::HTTP,
            _ => return,
        };

        let (host, port) = host_and_port(&scheme, &authority);
        let (name, credentials) = (alias.clone().unwrap_or(host), self.credentials.clone());
        let tunnel = Tunnel { credentials, scheme, authority, alias, detour: None };
        // Boxed and awaited apart, or every idle tunnel would keep room for its handshake.
        let serving = if tunnel.scheme == Scheme::HTTP {
            self.serve(tunnel, caller)
        } else if let Some(caller) = Box::pin(self.accept_tls(caller, &name, port)).await {
            self.serve(tunnel, caller)
        } else {
            return;
        };
        serving.await;
    }

    pub(super) fn serve(&self, tunnel: Tunnel, caller: impl Stream) -> BoxFuture<'static, ()> {
        let inner = Connection { tunnel: Some(tunnel), ..(*self.connection).clone() };
        self.listener.clone().serve(inner, caller)
    }

    /// Shows the client a certificate for `host`. The operator is told if that fails.
    pub(super) async fn accept_tls<S: Stream>(
        &self,
        caller: S,
        host: &str,
        port: u16,
    ) -> Option<TlsStream<S>> {
        let (Self { listener, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let handshake = async {
            let tls = listener.authority.server_config(host).map_err(io::Error::other)?;
            timeout(limits::TLS_HANDSHAKE, TlsAcceptor::from(tls).accept(caller)).await?
        };
        let accepted = pipeline.shutdown.until_closing(handshake).await?;
        let config = pipeline.config.load();
        let (label, shown) = (pipeline.agents.label(agent), config.host_label(agent, host));
        pipeline.agents.activity.note_handshake(label, &shown, accepted.is_ok());
        let Err(error) = &accepted else { return accepted.ok() };

        listener.metrics.handshake_failures.inc();
        let socket_only = config.upstreams.owning(host, port).and_then(|owner| owner.socket_only);
        if socket_only.is_none() || !rejects_certificate(error) {
            tracing::warn!(
                "TLS from {agent} for {shown} failed ({error}). Does it trust ca.pem? If it cannot, \
                 list the host in `egress.tunnel` to relay it unread"
            );
        } else if pipeline.observer.listeners.note_distrust(agent, host) {
            tracing::warn!(
                "{agent} does not trust ca.pem for {shown}, so its sockets there will be \
                 tunnelled unread, and people's messages on them will release no lock"
            );
        }
        None
    }
}

/// Only a TLS alert counts. A broken connection must not stop us reading that client's sockets.
fn rejects_certificate(error: &io::Error) -> bool {
    use AlertDescription::{
        BadCertificate, CertificateUnknown, DecryptError, UnknownCA, UnsupportedCertificate,
    };
    matches!(
        error.get_ref().and_then(|cause| cause.downcast_ref()),
        Some(rustls::Error::AlertReceived(
            UnknownCA | BadCertificate | CertificateUnknown | UnsupportedCertificate | DecryptError
        ))
    )
}
