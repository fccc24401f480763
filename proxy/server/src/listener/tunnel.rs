//! Who a tunnel is for, and where it leads: to a known upstream, or to a host that is dialled.

use std::io::Cursor;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::join_all;
use http::uri::Authority;
use outwarden_rules::Channel;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, join, split};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Listener;
use super::sniff::{Preface, SniffError};
use crate::activity::Containment;
use crate::config::Config;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::limits;
use crate::upstream::{PinnedIps, Upstream, host_and_port, is_loopback};

/// Who a tunnel is for.
pub(super) struct TunnelClient {
    pub(super) listener: Arc<Listener>,
    pub(super) connection: Arc<Connection>,
    pub(super) agent: String,
    pub(super) credentials: Credentials,
    /// Present if the client does not know of the proxy, and its supervisor asked for the tunnel.
    pub(super) captured: Option<Containment>,
}

/// Where a tunnel leads that is not for a known upstream.
pub(super) struct Dialled {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) pinned: PinnedIps,
    /// What the client calls it.
    pub(super) name: String,
    /// Whether it is a known upstream's after all, and is relayed unread all the same.
    pub(super) is_known: bool,
}

impl TunnelClient {
    /// Judges a host, and connects to it unless it is to be intercepted. The operator is shown `name`.
    pub(super) async fn dial(
        &self,
        host: &str,
        port: u16,
        name: &str,
    ) -> Result<Option<(TcpStream, Dialled)>, Failure> {
        let (Self { listener, connection, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let config = pipeline.config.snapshot();
        let (owner, known) =
            (config.upstreams.owning(host, port), config.upstreams.intercepting(host, port));
        let upstream = known.unwrap_or(&config.upstreams.unknown);
        let pinned = match known.is_none() && self.is_local_service(&config, host) {
            true if pipeline.refuses_name(connection, agent, (host, port)) => {
                return Err(Failure::Egress("This agent may not reach this port.".into()));
            }
            true => None,
            false => {
                pipeline.check_egress(connection, &config, agent, upstream, (host, port)).await?
            }
        };
        if known.is_some_and(|known| self.intercepts(&config, known, host, port)) {
            return Ok(None);
        }

        let redirect = owner.filter(|owner| owner.redirected).and_then(|owner| owner.url.as_ref());
        let (real_host, real_port) = redirect
            .map_or((host.to_owned(), port), |url| host_and_port(&url.scheme, &url.authority));
        let server = pipeline.clients.dial(&real_host, real_port, pinned.clone()).await?;
        let unread_channel = owner.and_then(|owner| self.unread_channel(owner, host));
        pipeline.alerts.counters.note_request(agent, &config.rules, || unread_channel.is_some());
        if let Some(channel) = unread_channel {
            listener.metrics.inbound_stream(channel, false);
        }
        let (host, name) = (host.to_owned(), name.to_owned());
        Ok(Some((server, Dialled { host, port, pinned, name, is_known: known.is_some() })))
    }

    /// Whether the agent would reach `host` directly, if it were neither restricted nor halted. It
    /// comes here only to be read, so `egress.allow` has no say.
    fn is_local_service(&self, config: &Config, host: &str) -> bool {
        let own = config.rules.agent(&self.agent);
        self.captured == Some(Containment::Contained)
            && is_loopback(host)
            && !(self.connection.is_from_another_host
                || own.sandboxed
                || own.contain == Some(false))
            && self.listener.pipeline.tool_guard.steering.watches(config, &self.agent)
    }

    fn intercepts(&self, config: &Config, known: &Upstream, host: &str, port: u16) -> bool {
        self.unread_channel(known, host).is_none()
            && !config.policy(&self.agent).egress.tunnels(host, port, true)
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
            if let Ok(Some((server, to))) =
                self.dial(host, port, name.as_ref().unwrap_or(&ip)).await
            {
                return self.relay(caller, server, to).await;
            }
        }
    }

    /// The known upstream's host that an address stands for.
    pub(super) fn known_at(&self, address: SocketAddr) -> Option<Authority> {
        let (config, ip) = (self.listener.pipeline.config.load(), address.ip().to_string());
        let is_known = |host: &str| {
            let known = config.upstreams.intercepting(host, address.port());
            known.is_some_and(|known| self.intercepts(&config, known, host, address.port()))
        };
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
        let config = pipeline.config.snapshot();
        // Or each connection to a local service would wait for a name server.
        let is_local = self.is_local_service(&config, &address.ip().to_string());
        let names = config.policy(&self.agent).egress.names_at(port);
        let names: Vec<_> = names.filter(|name| !is_local || is_loopback(name)).collect();
        let found = join_all(names.iter().map(|name| pipeline.clients.resolve(name, port))).await;
        let has_it =
            found.iter().map(|it| matches!(it, Ok(Some(ips)) if ips.contains(&address.ip())));
        names.into_iter().zip(has_it).find_map(|(name, has_it)| has_it.then_some(name))
    }

    pub(super) fn may_go_on(
        &self,
        read: Result<(), SniffError>,
        preface: &Preface,
        port: u16,
    ) -> bool {
        let (Self { connection, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        if let Err(SniffError::Unreadable) = read {
            pipeline.recorder.turned_away(&Failure::UnreadablePreface);
        }
        let is_denied = |host: &String| pipeline.refuses_name(connection, agent, (host, port));
        read.is_ok() && !preface.hosts.iter().any(is_denied)
    }

    pub(super) fn named_upstream(&self, preface: &Preface, port: u16) -> Option<Authority> {
        let config = self.listener.pipeline.config.load();
        preface.hosts.iter().find_map(|host| {
            let (owner, authority) = config.upstreams.by_server_name(host, port)?;
            self.intercepts(&config, owner, host, port).then_some(authority)
        })
    }

    /// Returns the channel if this agent rejected our CA for this socket host.
    fn unread_channel(&self, owner: &Upstream, host: &str) -> Option<Channel> {
        let listeners = &self.listener.pipeline.observer.listeners;
        owner.socket_only.filter(|_| listeners.is_distrusted(&self.agent, host))
    }
}

/// The caller, with the bytes that were read from it put back.
pub(super) fn replay(bytes: Vec<u8>, caller: impl Stream) -> impl Stream {
    let (from_caller, to_caller) = split(caller);
    join(Cursor::new(bytes).chain(from_caller), to_caller)
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}
