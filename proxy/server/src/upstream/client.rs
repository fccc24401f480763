//! Sends a request to its upstream, and again only if the upstream provably did not process it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use http::uri::{Authority, Scheme};
use http::{Request, Response};
use outwarden_rules::file;
use quick_cache::sync::Cache;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};

use super::dial::{ConnectError, Dialer, in_time};
use super::pool::Pool;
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
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PoolKey {
    scheme: Scheme,
    authority: Authority,
    trust: Option<blake3::Hash>,
    /// A pool that is pinned to addresses serves only requests that were judged for them.
    pinned: PinnedIps,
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

    fn pool(&self, key: PoolKey, trust: &Trust) -> Arc<Pool> {
        let Ok(pool) = self.pools.get_or_insert_with(&key, || {
            let offers_http2 = key.traffic != Traffic::Sockets;
            let tls = (key.scheme != Scheme::HTTP).then(|| {
                let build = || Arc::new(trust.tls(&self.public_roots, offers_http2));
                self.tls.entry((trust.id, offers_http2)).or_insert_with(build).clone().into()
            });
            let dialer = self.dialer.to(key.pinned.clone());
            let origin = host_and_port(&key.scheme, &key.authority);
            let pool = Pool::new(dialer, origin, tls, key.traffic == Traffic::Messages);
            Ok::<_, Infallible>(Arc::new(pool))
        });
        pool
    }
}

async fn sweep(pools: Weak<Cache<PoolKey, Arc<Pool>>>) {
    loop {
        sleep(limits::POOL_SWEEP).await;
        let Some(pools) = pools.upgrade() else { return };
        pools.iter().for_each(|(_, pool)| pool.close_idle());
    }
}
