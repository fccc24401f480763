//! CONNECT: interception for the hosts of known upstreams, and a blind tunnel for the rest.

use std::io::{self, Cursor};
use std::sync::Arc;

use http::Response;
use http::request::Parts;
use http::uri::{Authority, Scheme};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use outwarden_rules::Channel;
use rustls::AlertDescription;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader, join, split};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Listener;
use super::sniff::{Preface, SniffError};
use crate::body::Body;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::pipeline::Pipeline;
use crate::route::Tunnel;
use crate::upstream::{Upstream, host_and_port};
use crate::{answer, limits, relay};

pub(super) async fn open(
    listener: &Arc<Listener>,
    connection: Arc<Connection>,
    mut head: Parts,
) -> Result<Response<Body>, Failure> {
    if connection.tunnel.is_some() {
        return Err(Failure::WrongHost);
    }
    let pipeline = &listener.pipeline;
    let config = pipeline.config.snapshot();
    let credentials = Credentials::of_proxy_user(&head.headers);
    let agent = credentials.verify(pipeline.config.settings.auth, &config)?;
    connection.admit(&pipeline.agents, &agent)?;
    let authority = head.uri.authority().ok_or(Failure::BadTarget)?.clone();
    let upgrade = head.extensions.remove::<OnUpgrade>().ok_or(Failure::BadTarget)?;

    let (host, port) = host_and_port(&Scheme::HTTPS, &authority);
    let owner = config.upstreams.owning(&host, port);
    // Some clients CONNECT for plain HTTP too, which can be read with no certificate.
    let known =
        owner.or_else(|| Some(config.upstreams.served_at(&Scheme::HTTP, &host, port).next()?.0));
    let upstream = known.unwrap_or(&config.upstreams.unknown);
    let pinned =
        match pipeline.check_egress(&connection, &config, &agent, upstream, (&host, port)).await {
            Err(refusal @ Failure::Egress(_)) => return Ok(answer::failed(&refusal, None)),
            admitted => admitted?,
        };
    let unread_channel = owner.and_then(|owner| unread_channel(pipeline, &agent, owner, &host));
    let intercepted = known.is_some() && unread_channel.is_none();

    let mut server = None;
    if !intercepted {
        let redirect = owner.filter(|owner| owner.redirected).and_then(|owner| owner.url.as_ref());
        let (host, real_port) =
            redirect.map_or((host, port), |url| host_and_port(&url.scheme, &url.authority));
        server = Some(pipeline.clients.dial(&host, real_port, pinned).await?);
        pipeline.alerts.counters.note_request(&agent, &config.rules, || unread_channel.is_some());
        let agents = &pipeline.agents;
        agents.activity.tunnelled(agents.label(&agent), &config.host_label(&agent, &host));
        if let Some(channel) = unread_channel {
            listener.metrics.inbound_stream(channel, false);
        }
    }
    let client = TunnelClient { listener: listener.clone(), connection, agent, credentials };
    // Two tasks, since `authority` would make a blind tunnel keep the buffer that it was read into.
    match server {
        Some(server) => pipeline.shutdown.spawn(async move {
            let Ok(caller) = upgrade.await else { return };
            client.relay(TokioIo::new(caller), server, port).await
        }),
        None => pipeline.shutdown.spawn(async move {
            let Ok(caller) = upgrade.await else { return };
            client.intercept(TokioIo::new(caller), authority).await
        }),
    };
    listener.metrics.tunnel_opened(intercepted);
    Ok(Response::default())
}

/// Returns the channel if this agent rejected our CA for this socket host.
fn unread_channel(
    pipeline: &Pipeline,
    agent: &str,
    owner: &Upstream,
    host: &str,
) -> Option<Channel> {
    owner.socket_only.filter(|_| pipeline.observer.listeners.is_distrusted(agent, host))
}

/// Who a tunnel is for.
struct TunnelClient {
    listener: Arc<Listener>,
    connection: Arc<Connection>,
    agent: String,
    credentials: Credentials,
}

impl TunnelClient {
    /// A client that resolves names itself connects to an IP address, so its first bytes are read
    /// for a host that must be intercepted after all.
    async fn relay(&self, mut caller: impl Stream, mut server: TcpStream, port: u16) {
        let (Self { listener, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let mut preface = match Preface::read(&pipeline.shutdown, &mut caller, &mut server).await {
            Ok(preface) => preface,
            Err(SniffError::Closed) => return,
            Err(SniffError::Unreadable) => {
                return pipeline.recorder.turned_away(&Failure::UnreadablePreface);
            }
        };
        let guarded = preface.hosts.iter().find_map(|host| {
            let config = pipeline.config.load();
            let (owner, authority) = config.upstreams.by_server_name(host, port)?;
            unread_channel(pipeline, agent, owner, host).is_none().then_some(authority)
        });
        if let Some(authority) = guarded {
            drop(server);
            listener.metrics.tunnel_opened(true);
            let (from_caller, to_caller) = split(caller);
            let caller = join(Cursor::new(preface.bytes).chain(from_caller), to_caller);
            // Boxed, or every blind tunnel would keep room for a handshake.
            Box::pin(self.intercept(caller, authority)).await;
        } else if preface.pass_to(&mut server).await.is_ok() {
            drop(preface);
            relay::both_ways(&pipeline.shutdown, caller, server).await;
        }
    }

    async fn intercept(&self, caller: impl Stream, authority: Authority) {
        let (Self { listener, agent, .. }, pipeline) = (self, &self.listener.pipeline);
        let (host, port) = host_and_port(&Scheme::HTTPS, &authority);
        let Err(error) = self.serve(caller, authority).await else { return };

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
    async fn serve(&self, caller: impl Stream, authority: Authority) -> io::Result<()> {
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

        let (host, _) = host_and_port(&scheme, &authority);
        let tunnel = Tunnel { credentials, scheme: scheme.clone(), authority };
        let inner = Connection { tunnel: Some(tunnel), slot: outer.slot.clone(), ..*outer };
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

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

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
