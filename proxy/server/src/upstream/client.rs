//! Sends a request to its upstream, and again only if the upstream provably did not process it.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use http::uri::{Authority, Scheme};
use http::{Request, Response};
use outwarden_rules::file;
use quick_cache::sync::Cache;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::dial::{ConnectError, Dialer, in_time};
use super::pool::{Pool, Transport};
use super::replay::{Attempt, ReplayBody};
use super::trust::Trust;
use super::{PinnedIps, Upstream, host_and_port};
use crate::body::Body;
use crate::failure::Failure;
use crate::limits;

/// Lives as long as the process, so that a reload drops no pooled connection.
pub(crate) struct Clients {
    dialer: Dialer,
    public_roots: RootCertStore,
    /// By what is trusted, and whether HTTP/2 is offered.
    tls: DashMap<(Option<blake3::Hash>, bool), Arc<ClientConfig>>,
    pools: Arc<Cache<PoolKey, Arc<Pool>>>,
}

/// Each kind has connections of its own, so that a message shares no flow control with a stream.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Traffic {
    /// Requests that a channel answers at once.
    Messages,
    /// Polls, model and MCP requests, and whatever else may stay open for minutes.
    Streams,
    /// Upgrades, which HTTP/2 cannot carry.
    Sockets,
    /// HTTP/2 without TLS, from a caller that knows that its server speaks it.
    PlainHttp2,
}

/// Where a tunnel to an unknown host leads. A request that has this as an extension goes there,
/// whatever its URL says, since only that address was judged.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Detour {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) pinned: PinnedIps,
    /// What the client expects of the certificate.
    pub(crate) server_name: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PoolKey {
    scheme: Scheme,
    authority: Authority,
    trust: Option<blake3::Hash>,
    /// A pool that is pinned to addresses serves only requests that were judged for them.
    pinned: PinnedIps,
    detour: Option<Arc<Detour>>,
    traffic: Traffic,
}

impl Clients {
    pub(crate) fn new(
        roots: Vec<CertificateDer<'static>>,
        own: [SocketAddr; 2],
        settings: &file::Server,
    ) -> Self {
        let mut public_roots = RootCertStore::empty();
        public_roots.add_parsable_certificates(roots);
        let pools = Arc::new(Cache::new(limits::POOLS));
        tokio::spawn(sweep(Arc::downgrade(&pools)));
        Self { dialer: Dialer::new(own, settings), public_roots, tls: DashMap::new(), pools }
    }

    /// Returns once the response's head has come. [`Failure::NoAnswer`] is the only failure after
    /// which the upstream may have acted.
    pub(crate) async fn send(
        &self,
        upstream: &Upstream,
        pinned: &PinnedIps,
        traffic: Traffic,
        mut request: Request<ReplayBody>,
        deadline: Instant,
    ) -> Result<Response<Body>, Failure> {
        let key = PoolKey {
            scheme: request.uri().scheme().ok_or(Failure::BadTarget)?.clone(),
            authority: request.uri().authority().ok_or(Failure::BadTarget)?.clone(),
            trust: upstream.trust.id,
            pinned: pinned.clone(),
            detour: request.extensions_mut().remove(),
            traffic,
        };
        let pool = self.pool(key, &upstream.trust);

        let mut attempts = 0;
        loop {
            let checkout = timeout_at(deadline, pool.checkout()).await;
            let cause = match checkout.unwrap_or(Err(ConnectError::TimedOut)) {
                Ok(lease) => match timeout_at(deadline, pool.send(lease, request)).await {
                    Ok(Attempt::Answered(response)) => return Ok(response),
                    Ok(Attempt::Unanswered) | Err(_) => return Err(Failure::NoAnswer),
                    Ok(Attempt::Unprocessed(returned)) => {
                        request = returned;
                        Failure::Unreachable("it did not take the request".into())
                    }
                },
                Err(closed @ ConnectError::Closed) => closed.into(),
                Err(lasting) => return Err(lasting.into()),
            };

            attempts += 1;
            let pause = limits::pause_after(attempts);
            let may_retry = attempts < limits::ATTEMPTS && Instant::now() + pause < deadline;
            if !may_retry || !request.body_mut().rewind() {
                return Err(cause);
            }
            sleep(pause).await;
        }
    }

    pub(crate) async fn resolve(&self, host: &str, port: u16) -> Result<PinnedIps, Failure> {
        Ok(in_time(self.dialer.resolve(host, port)).await?)
    }

    pub(crate) async fn dial(
        &self,
        host: &str,
        port: u16,
        pinned: PinnedIps,
    ) -> Result<TcpStream, Failure> {
        Ok(in_time(self.dialer.to(pinned).dial(host, port)).await?)
    }

    /// TLS to a host that is no upstream, for a protocol that is not known yet.
    pub(crate) async fn secure(
        &self,
        server: TcpStream,
        name: &str,
    ) -> Result<TlsStream<TcpStream>, Failure> {
        let handshake = async {
            let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
            Ok(self.connector(&Trust::default(), false).connect(name, server).await?)
        };
        Ok(in_time(handshake).await?)
    }

    fn pool(&self, key: PoolKey, trust: &Trust) -> Arc<Pool> {
        let Ok(pool) = self.pools.get_or_insert_with(&key, || {
            let (origin, name) = match key.detour.as_deref() {
                Some(to) => ((to.host.clone(), to.port), Some(to.server_name.clone())),
                None => (host_and_port(&key.scheme, &key.authority), None),
            };
            let transport = match key.traffic {
                traffic if key.scheme != Scheme::HTTP => Transport::Tls(
                    self.connector(trust, traffic != Traffic::Sockets),
                    name.unwrap_or_else(|| origin.0.clone()),
                ),
                Traffic::PlainHttp2 => Transport::Http2,
                _ => Transport::Http1,
            };
            let dialer = self.dialer.to(key.pinned.clone());
            let pool = Pool::new(dialer, origin, transport, key.traffic == Traffic::Messages);
            Ok::<_, Infallible>(Arc::new(pool))
        });
        pool
    }

    fn connector(&self, trust: &Trust, offers_http2: bool) -> TlsConnector {
        let build = || Arc::new(trust.tls(&self.public_roots, offers_http2));
        self.tls.entry((trust.id, offers_http2)).or_insert_with(build).clone().into()
    }
}

async fn sweep(pools: Weak<Cache<PoolKey, Arc<Pool>>>) {
    loop {
        sleep(limits::POOL_SWEEP).await;
        let Some(pools) = pools.upgrade() else { return };
        pools.iter().for_each(|(_, pool)| pool.close_idle());
    }
}
