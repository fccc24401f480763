//! Inside a tunnel: interception for the hosts of known upstreams, and a blind relay for the rest.

use std::io::{self, Cursor};
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::join_all;
use http::uri::{Authority, Scheme};
use outwarden_rules::Channel;
use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepidle};
use rustls::AlertDescription;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader, join, split};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Listener;
use super::sniff::{Preface, SniffError};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::route::Tunnel;
use crate::upstream::{Upstream, host_and_port, is_loopback};
use crate::{limits, relay};

/// Who a tunnel is for.
pub(super) struct TunnelClient {
    pub(super) listener: Arc<Listener>,
    pub(super) connection: Arc<Connection>,
    pub(super) agent: String,
    pub(super) credentials: Credentials,
    /// Whether the client does not know of the proxy, and its supervisor asked for it.
    pub(super) is_captured: bool,
}

impl TunnelClient {
    /// Judges a host, and connects to it unless it is to be intercepted. The operator is shown `name`.
    pub(super) async fn dial(
        &self,
        host: &str,
        port: u16,
        name: &str,
    ) -> Result<Option<TcpStream>, Failure> {
        let (Self { listener, connection, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let config = pipeline.config.snapshot();
        let (owner, known) =
            (config.upstreams.owning(host, port), config.upstreams.intercepting(host, port));
        let upstream = known.unwrap_or(&config.upstreams.unknown);
        let pinned =
            pipeline.check_egress(connection, &config, agent, upstream, (host, port)).await?;
        let unread_channel = owner.and_then(|owner| self.unread_channel(owner, host));
        if known.is_some() && unread_channel.is_none() {
            return Ok(None);
        }

        let redirect = owner.filter(|owner| owner.redirected).and_then(|owner| owner.url.as_ref());
        let (real_host, real_port) = redirect
            .map_or((host.to_owned(), port), |url| host_and_port(&url.scheme, &url.authority));
        let server = pipeline.clients.dial(&real_host, real_port, pinned).await?;
        pipeline.alerts.counters.note_request(agent, &config.rules, || unread_channel.is_some());
        let agents = &pipeline.agents;
        agents.activity.tunnelled(agents.label(agent), &config.host_label(agent, name));
        if let Some(channel) = unread_channel {
            listener.metrics.inbound_stream(channel, false);
        }
        listener.metrics.tunnel_opened(false);
        Ok(Some(server))
    }

    /// Learns the host's name before anything is dialled, so that a known upstream's address gets no
    /// connection, and an allow-list of names works.
    pub(super) async fn capture(&self, mut caller: impl Stream, address: SocketAddr) {
        let (pipeline, port) = (&self.listener.pipeline, address.port());
        let mut preface = Preface::default();
        let reading = preface.read(&pipeline.shutdown, &mut caller, None);
        let read = timeout(limits::CLIENT_SPEAKS_FIRST, reading).await.unwrap_or(Ok(()));
        if !self.may_go_on(read, &preface, port) {
            return;
        }
        let (ip, name) = (address.ip().to_string(), preface.hosts.first().cloned());
        let (named, caller) = (self.named_upstream(&preface, port), replay(preface.bytes, caller));
        if let Some(authority) = named {
            return self.intercept(caller, authority, None).await;
        } else if let Some(authority) = self.known_at(address) {
            return self.intercept(caller, authority, Some(name.unwrap_or(ip))).await;
        }

        let name = match name {
            None => self.listed_name_of(address).await,
            name => name,
        };
        // The name is only the client's word, so it is never a reason to dial this address. But
        // where the address is refused or dead, the name's own may do.
        let is_allowed = pipeline.allows(&self.connection, &self.agent, (&ip, port));
        let is_denied = |name| pipeline.refuses_name(&self.connection, &self.agent, (name, port));
        if name.as_deref().is_some_and(is_denied) {
            return;
        }
        let name = name.filter(|name| *name != ip);
        let first = Some(&ip).filter(|_| is_allowed || name.is_none());
        for host in first.into_iter().chain(&name) {
            if let Ok(Some(server)) = self.dial(host, port, name.as_ref().unwrap_or(&ip)).await {
                return self.relay(caller, server, port).await;
            }
        }
    }

    /// The known upstream's host that an address stands for.
    pub(super) fn known_at(&self, address: SocketAddr) -> Option<Authority> {
        let (config, ip) = (self.listener.pipeline.config.load(), address.ip().to_string());
        let is_known = |host: &str| config.upstreams.intercepting(host, address.port()).is_some();
        match () {
            () if is_known(&ip) => address.to_string().parse().ok(),
            () if is_loopback(&ip) && is_known("localhost") => {
                format!("localhost:{}", address.port()).parse().ok()
            }
            () => None,
        }
    }

    /// The name in the agent's egress lists that has this address, for protocols that tell none.
    pub(super) async fn listed_name_of(&self, address: SocketAddr) -> Option<String> {
        let (pipeline, port) = (&self.listener.pipeline, address.port());
        let names: Vec<_> =
            pipeline.config.load().policy(&self.agent).egress.names_at(port).collect();
        let found = join_all(names.iter().map(|name| pipeline.clients.resolve(name, port))).await;
        let has_it =
            found.iter().map(|it| matches!(it, Ok(Some(ips)) if ips.contains(&address.ip())));
        names.into_iter().zip(has_it).find_map(|(name, has_it)| has_it.then_some(name))
    }

    /// A client that resolves names itself connects to an IP address, so its first bytes are read
    /// for a host that must be intercepted after all.
    pub(super) async fn relay(&self, mut caller: impl Stream, mut server: TcpStream, port: u16) {
        let (shutdown, mut preface) = (&self.listener.pipeline.shutdown, Preface::default());
        let read = preface.read(shutdown, &mut caller, Some(&mut server)).await;
        if !self.may_go_on(read, &preface, port) {
            return;
        }
        if let Some(authority) = self.named_upstream(&preface, port) {
            drop(server);
            // Boxed, or every blind tunnel would keep room for a handshake.
            Box::pin(self.intercept(replay(preface.bytes, caller), authority, None)).await;
        } else if preface.pass_to(&mut server).await.is_ok() {
            drop(preface);
            // SSH and IMAP sit silent for hours, and their own keep-alive now ends at the supervisor.
            let is_probed = self.is_captured
                && set_tcp_keepidle(&server, limits::CAPTURED_KEEPALIVE).is_ok()
                && set_socket_keepalive(&server, true).is_ok();
            let idle = if is_probed { limits::CAPTURED_IDLE } else { limits::STREAM_IDLE };
            if !relay::both_ways(shutdown, idle, &mut caller, server).await && self.is_captured {
                self.connection.slot.cut();
            }
        }
    }

    fn may_go_on(&self, read: Result<(), SniffError>, preface: &Preface, port: u16) -> bool {
        let (Self { connection, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        if let Err(SniffError::Unreadable) = read {
            pipeline.recorder.turned_away(&Failure::UnreadablePreface);
        }
        let is_denied = |host: &String| pipeline.refuses_name(connection, agent, (host, port));
        read.is_ok() && !preface.hosts.iter().any(is_denied)
    }

    fn named_upstream(&self, preface: &Preface, port: u16) -> Option<Authority> {
        let config = self.listener.pipeline.config.load();
        preface.hosts.iter().find_map(|host| {
            let (owner, authority) = config.upstreams.by_server_name(host, port)?;
            self.unread_channel(owner, host).is_none().then_some(authority)
        })
    }

    /// Returns the channel if this agent rejected our CA for this socket host.
    fn unread_channel(&self, owner: &Upstream, host: &str) -> Option<Channel> {
        let listeners = &self.listener.pipeline.observer.listeners;
        owner.socket_only.filter(|_| listeners.is_distrusted(&self.agent, host))
    }

    pub(super) async fn intercept(
        &self,
        caller: impl Stream,
        authority: Authority,
        alias: Option<String>,
    ) {
        let (Self { listener, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let (host, port) = host_and_port(&Scheme::HTTPS, &authority);
        listener.metrics.tunnel_opened(true);
        let Err(error) = self.serve(caller, authority, alias).await else { return };

        let config = pipeline.config.load();
        let (owner, shown) =
            (config.upstreams.owning(&host, port), config.host_label(agent, &host));
        let socket_only = owner.and_then(|owner| owner.socket_only);
        listener.metrics.handshake_failures.inc();
        pipeline.agents.activity.note_handshake(pipeline.agents.label(agent), &shown, false);
        if socket_only.is_none() || !rejects_certificate(&error) {
            tracing::warn!("TLS from {agent} for {shown} failed ({error}). Does it trust ca.pem?");
        } else if pipeline.observer.listeners.note_distrust(agent, &host) {
            tracing::warn!(
                "{agent} does not trust ca.pem for {shown}, so its sockets there will be \
                 tunnelled unread, and people's messages on them will release no lock"
            );
        }
    }

    /// Serves HTTP, with or without TLS. Anything else is dropped, and never passed on unread.
    async fn serve(
        &self,
        caller: impl Stream,
        authority: Authority,
        alias: Option<String>,
    ) -> io::Result<()> {
        const TLS_RECORD: u8 = 0x16;

        let (outer, agent, credentials) =
            (&*self.connection, &self.agent, self.credentials.clone());
        let pipeline = &self.listener.pipeline;
        let mut caller = BufReader::with_capacity(1, caller);
        let first_byte =
            pipeline.shutdown.until_closing(timeout(limits::REQUEST_HEAD, caller.fill_buf()));
        let scheme = match first_byte.await {
            Some(Ok(Ok([TLS_RECORD]))) => Scheme::HTTPS,
            Some(Ok(Ok([_]))) => Scheme::HTTP,
            _ => return Ok(()),
        };

        let host = alias.clone().unwrap_or_else(|| host_and_port(&scheme, &authority).0);
        let tunnel = Tunnel { credentials, scheme: scheme.clone(), authority, alias };
        let inner = Connection { tunnel: Some(tunnel), ..outer.clone() };
        if scheme == Scheme::HTTP {
            self.listener.clone().serve(inner, caller).await;
            return Ok(());
        }
        let tls = self.listener.authority.server_config(&host).map_err(io::Error::other)?;
        let handshake = timeout(limits::TLS_HANDSHAKE, TlsAcceptor::from(tls).accept(caller));
        let Some(caller) = pipeline.shutdown.until_closing(handshake).await else { return Ok(()) };
        let caller = caller??;
        let shown = pipeline.config.load().host_label(agent, &host);
        pipeline.agents.activity.note_handshake(pipeline.agents.label(agent), &shown, true);
        self.listener.clone().serve(inner, caller).await;
        Ok(())
    }
}

/// The caller, with the bytes that were read from it put back.
fn replay(bytes: Vec<u8>, caller: impl Stream) -> impl Stream {
    let (from_caller, to_caller) = split(caller);
    join(Cursor::new(bytes).chain(from_caller), to_caller)
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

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
