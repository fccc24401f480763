//! CONNECT: interception for the hosts of known upstreams, and a blind tunnel for the rest.

use std::io;
use std::sync::Arc;

use http::Response;
use http::request::Parts;
use http::uri::{Authority, Scheme};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use rustls::AlertDescription;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::answer::Failure;
use crate::body::Body;
use crate::identity::Credentials;
use crate::listener::Connection;
use crate::record::label;
use crate::route::Tunnel;
use crate::upstream::host_and_port;
use crate::{egress, limits, listen, relay};

pub(crate) async fn open(
    connection: Arc<Connection>,
    mut head: Parts,
) -> Result<Response<Body>, Failure> {
    if connection.tunnel.is_some() {
        return Err(Failure::WrongHost);
    }
    let proxy = connection.proxy.clone();
    let config = proxy.config.load_full();
    let credentials = Credentials::of_proxy_user(&head.headers);
    let agent = credentials.verify(proxy.settings.auth, &config)?;
    connection.admit(&agent)?;
    let authority = head.uri.authority().ok_or(Failure::BadTarget)?.clone();
    let upgrade = head.extensions.remove::<OnUpgrade>().ok_or(Failure::BadTarget)?;

    let (host, port) = host_and_port(&Scheme::HTTPS, &authority);
    let owner = config.upstreams.owning(&host, port);
    // Some clients CONNECT for plain HTTP too, which can be read with no certificate.
    let known =
        owner.or_else(|| Some(config.upstreams.served_at(&Scheme::HTTP, &host, port).next()?.0));
    let upstream = known.unwrap_or(&config.upstreams.unknown);
    let pinned = match egress::admit(&connection, &config, &agent, upstream, (&host, port)).await {
        Err(refusal @ Failure::Egress(_)) => return Ok(refusal.response(None)),
        admitted => admitted?,
    };
    let listen_only = owner.and_then(|owner| listen::listen_only_channel(owner));
    let given_up = listen_only.filter(|_| proxy.ears.is_distrusted(&agent, &host));
    let intercepted = known.is_some() && given_up.is_none();

    if intercepted {
        proxy.tasks.spawn(async move {
            let Err(error) = intercept(&connection, &agent, upgrade, credentials, authority).await
            else {
                return;
            };
            let proxy = &connection.proxy;
            proxy.metrics.handshake_failures.inc();
            proxy.recorder.watch.shook_hands(proxy.agent_label(&agent), &host, false);
            if listen_only.is_none() || !rejects_certificate(&error) {
                tracing::warn!(
                    "TLS from {agent} for {host} failed ({error}). Does it trust ca.pem?"
                );
            } else if proxy.ears.note_distrust(&agent, &host) {
                tracing::warn!(
                    "{agent} does not trust ca.pem for {host}, so its sockets there will be \
                     tunnelled unread, and people's messages on them will release no lock"
                );
            }
        });
    } else {
        let redirect = owner.filter(|owner| owner.redirected).and_then(|owner| owner.url.as_ref());
        let (host, port) =
            redirect.map_or((host, port), |url| host_and_port(&url.scheme, &url.authority));
        let upstream = proxy.clients.dial(&host, port, pinned).await?;
        proxy.alerts.pulses.beat(&agent, &config.rules, || given_up.is_some());
        proxy.recorder.watch.tunnelled(proxy.agent_label(&agent), &label(&host));
        if let Some(channel) = given_up {
            proxy.metrics.listened(channel, false);
        }
        proxy.tasks.spawn(async move {
            if let Ok(caller) = upgrade.await {
                relay::both_ways(&connection.proxy, TokioIo::new(caller), upstream).await;
            }
        });
    }
    proxy.metrics.tunnel_opened(intercepted);
    Ok(Response::default())
}

/// Whatever the caller speaks is served here or dropped. It is never passed on unread.
async fn intercept(
    outer: &Connection,
    agent: &str,
    upgrade: OnUpgrade,
    credentials: Credentials,
    authority: Authority,
) -> io::Result<()> {
    const TLS_RECORD: u8 = 0x16;

    let proxy = &outer.proxy;
    let Ok(caller) = upgrade.await else { return Ok(()) };
    let mut caller = BufReader::with_capacity(1, TokioIo::new(caller));
    let first_byte =
        proxy.draining.run_until_cancelled(timeout(limits::REQUEST_HEAD, caller.fill_buf()));
    let scheme = match first_byte.await {
        Some(Ok(Ok([TLS_RECORD]))) => Scheme::HTTPS,
        Some(Ok(Ok([_]))) => Scheme::HTTP,
        _ => return Ok(()),
    };

    let (host, _) = host_and_port(&scheme, &authority);
    let tunnel = Tunnel { credentials, scheme: scheme.clone(), authority };
    let inner = Connection {
        proxy: proxy.clone(),
        tunnel: Some(tunnel),
        place: outer.place.clone(),
        ..*outer
    };
    if scheme == Scheme::HTTP {
        inner.serve(caller).await;
        return Ok(());
    }
    let tls = proxy.authority.server_config(&host).map_err(io::Error::other)?;
    let caller = timeout(limits::TLS_HANDSHAKE, TlsAcceptor::from(tls).accept(caller)).await??;
    proxy.recorder.watch.shook_hands(proxy.agent_label(agent), &host, true);
    inner.serve(caller).await;
    Ok(())
}

/// Only a client that says so counts. A mere broken connection must not cost an agent its hearing.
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
