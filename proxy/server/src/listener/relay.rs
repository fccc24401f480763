//! A tunnel to a host that is no upstream. It is relayed unread, unless it may carry the HTTP of an
//! agent that is restricted or halted.

use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;

use http::uri::Scheme;
use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepidle};
use tokio::net::TcpStream;

use super::sniff::{Preface, Protocol, Server};
use super::tunnel::{Dialled, Stream, TunnelClient, replay};
use crate::route::Tunnel;
use crate::upstream::Detour;
use crate::{limits, relay};

/// Where TLS that does not say what it carries is mail, LDAP, DNS, FTP, SIP, XMPP, AMQP, PostgreSQL,
/// Redis, IRC, MQTT, Kafka or MongoDB. Their clients often have roots of their own.
const NOT_HTTP: [u16; 16] =
    [465, 636, 853, 990, 993, 995, 5061, 5223, 5432, 5671, 6379, 6380, 6697, 8883, 9093, 27017];

impl TunnelClient {
    /// A client that resolves names itself connects to an IP address, so its first bytes are read
    /// for a host that must be intercepted after all.
    pub(super) async fn relay(
        &self,
        mut caller: impl Stream,
        mut server: TcpStream,
        mut to: Dialled,
    ) {
        let pipeline = &self.listener.pipeline;
        let is_noted = !self.must_read(&to);
        if is_noted {
            self.note_unread(&to);
        }
        // SSH and IMAP sit silent for hours, and their own keep-alive now ends at the supervisor.
        if self.captured.is_some() {
            let _ = set_tcp_keepidle(&server, limits::CAPTURED_KEEPALIVE);
            let _ = set_socket_keepalive(&server, true);
        }
        let mut preface = Preface::default();
        let read = preface.read(&pipeline.shutdown, &mut caller, Some(&mut server)).await;
        if !self.may_go_on(read, &preface, to.port) {
            return;
        }
        if let Some(name) = preface.hosts.first().filter(|_| to.host.parse::<IpAddr>().is_ok()) {
            to.is_known |= pipeline.config.load().upstreams.by_server_name(name, to.port).is_some();
            to.name.clone_from(name);
        }
        let may_be_http = match preface.protocol {
            Protocol::Http | Protocol::Https => true,
            Protocol::Tls => !NOT_HTTP.contains(&to.port),
            Protocol::Other => false,
        };
        // Boxed, or every blind tunnel would keep room for a handshake.
        if let Some(authority) = self.named_upstream(&preface, to.port) {
            drop(server);
            return Box::pin(self.intercept(replay(preface.bytes, caller), authority, None)).await;
        } else if may_be_http && self.must_read(&to) {
            return Box::pin(self.read(preface, Box::new(caller), server, to)).await;
        } else if !is_noted {
            self.note_unread(&to);
        }

        // Its client then opens another, which is read.
        let outlawed = async {
            match may_be_http {
                true => pipeline.tool_guard.steering.until(|| self.must_read(&to)).await,
                false => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = outlawed => self.cut(),
            () = self.copy(preface, &mut caller, server) => {}
        }
    }

    fn must_read(&self, to: &Dialled) -> bool {
        let (pipeline, agent) = (&self.listener.pipeline, &self.agent);
        let config = pipeline.config.load();
        let is_marked = |host| config.policy(agent).egress.tunnels(host, to.port, false);
        pipeline.tool_guard.steering.watches(&config, agent)
            && !(to.is_known || is_marked(&to.host) || is_marked(&to.name))
    }

    async fn read(
        &self,
        preface: Preface,
        caller: Box<dyn Stream>,
        server: TcpStream,
        to: Dialled,
    ) {
        let (pipeline, Dialled { host, port, pinned, .. }) = (&self.listener.pipeline, to);
        let bracketed = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let Ok(authority) = format!("{bracketed}:{port}").parse() else { return };
        let name = preface.hosts.first().unwrap_or(&host).clone();
        let tunnel = Tunnel {
            credentials: self.credentials.clone(),
            scheme: if preface.protocol == Protocol::Http { Scheme::HTTP } else { Scheme::HTTPS },
            authority,
            alias: None,
            detour: Some(Arc::new(Detour { host, port, pinned, server_name: name.clone() })),
        };
        self.listener.metrics.tunnel_opened(true);
        let server = Some(server).filter(|_| preface.protocol == Protocol::Tls);
        let mut caller: Box<dyn Stream> = Box::new(replay(preface.bytes, caller));
        if tunnel.scheme == Scheme::HTTPS {
            let Some(plain) = self.accept_tls(caller, &name, port).await else { return };
            caller = Box::new(plain);
        }

        // Only what is inside tells whether such TLS carries HTTP, and either side may speak first.
        if let Some(server) = server {
            match pipeline.clients.secure(server, &name).await {
                Ok(mut server) => {
                    let mut inner = Preface::default();
                    let read = inner.read(&pipeline.shutdown, &mut caller, Some(&mut server)).await;
                    if !self.may_go_on(read, &inner, port) {
                        return;
                    } else if inner.protocol != Protocol::Http {
                        return self.copy(inner, &mut caller, server).await;
                    }
                    caller = Box::new(replay(inner.bytes, caller));
                }
                // An HTTP client is told too, unless an upstream has roots for this address.
                Err(failure) => pipeline.recorder.turned_away(&failure),
            }
        }
        self.serve(tunnel, caller).await;
    }

    async fn copy(&self, mut preface: Preface, caller: &mut impl Stream, mut server: impl Server) {
        if preface.pass_to(&mut server).await.is_err() {
            return;
        }
        drop(preface);
        let idle =
            if self.captured.is_some() { limits::CAPTURED_IDLE } else { limits::STREAM_IDLE };
        if !relay::both_ways(&self.listener.pipeline.shutdown, idle, caller, server).await {
            self.cut();
        }
    }

    /// A captured client would take a plain close for the end of its answer.
    fn cut(&self) {
        if self.captured.is_some() {
            self.connection.slot.cut();
        }
    }

    fn note_unread(&self, to: &Dialled) {
        let (pipeline, agent) = (&self.listener.pipeline, &self.agent);
        let shown = pipeline.config.load().host_label(agent, &to.name);
        pipeline.agents.activity.tunnelled(pipeline.agents.label(agent), &shown);
        self.listener.metrics.tunnel_opened(false);
    }
}
