//! Pooled HTTP clients. Certificates are always verified, and a request is never sent twice.

use std::convert::Infallible;
use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use dashmap::DashMap;
use http::{Request, Response, Uri, header};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use outwarden_rules::file;
use quick_cache::sync::Cache;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::BoxError;
use tower::timeout::Timeout;
use tower::util::BoxCloneSyncService;

use super::Upstream;
use super::dial::{DialError, Dialer};
use crate::answer::Failure;
use crate::body::Body;
use crate::egress::Pinned;
use crate::limits;

/// Lives as long as the process, so that a reload drops no pooled connection.
pub(crate) struct Clients {
    dialer: Dialer,
    public_roots: RootCertStore,
    tls: DashMap<Flavour, Arc<ClientConfig>>,
    /// A pool that is pinned to addresses serves only requests that were judged for them.
    pools: Cache<(Flavour, Pinned), Arc<Client>>,
}

/// What a client trusts, and whether it is for upgrades, which HTTP/2 cannot carry.
type Flavour = (Option<blake3::Hash>, bool);

impl Clients {
    pub(crate) fn new(
        roots: Vec<CertificateDer<'static>>,
        own: [SocketAddr; 2],
        settings: &file::Server,
    ) -> Self {
        let mut public_roots = RootCertStore::empty();
        public_roots.add_parsable_certificates(roots);
        Self {
            dialer: Dialer::new(own, settings),
            public_roots,
            tls: DashMap::new(),
            pools: Cache::new(limits::POOLS),
        }
    }

    pub(crate) async fn send(
        &self,
        upstream: &Upstream,
        pinned: &Pinned,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, Failure> {
        let flavour = (upstream.trust.id, request.headers().contains_key(header::UPGRADE));
        let build = || Ok::<_, Infallible>(Arc::new(self.build(&upstream.trust, flavour, pinned)));
        let Ok(client) = self.pools.get_or_insert_with(&(flavour, pinned.clone()), build);
        // hyper's own retry is safe to leave on: it repeats only a request that it never wrote.
        client.request(request).await.map_err(|error| match error.is_connect() {
            true => unreachable_because(&error),
            false => Failure::NoAnswer,
        })
    }

    pub(crate) async fn resolve(&self, host: &str, port: u16) -> Result<Pinned, Failure> {
        in_time(self.dialer.resolve(host, port)).await
    }

    pub(crate) async fn dial(
        &self,
        host: &str,
        port: u16,
        pinned: Pinned,
    ) -> Result<TcpStream, Failure> {
        in_time(self.dialer.to(pinned).dial(host, port)).await
    }

    fn tls(&self, trust: &Trust, upgrade: bool) -> ClientConfig {
        let mut roots = self.public_roots.clone();
        roots.add_parsable_certificates(trust.roots.iter().cloned());
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols =
            if upgrade { Vec::new() } else { vec![b"h2".into(), b"http/1.1".into()] };
        tls
    }

    fn build(&self, trust: &Trust, flavour: Flavour, pinned: &Pinned) -> Client {
        let tls =
            self.tls.entry(flavour).or_insert_with(|| Arc::new(self.tls(trust, flavour.1))).clone();
        let connector = HttpsConnector::from((self.dialer.to(pinned.clone()), tls));
        hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(limits::POOL_IDLE)
            .pool_max_idle_per_host(limits::POOL_PER_HOST)
            .http1_preserve_header_case(true)
            .http1_title_case_headers(true)
            .http2_keep_alive_interval(limits::HTTP2_PING)
            .build(Connector::new(Timeout::new(connector, limits::CONNECT)))
    }
}

type Client = hyper_util::client::legacy::Client<Connector, Body>;
type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// The roots that one upstream trusts besides the public ones.
#[derive(Default)]
pub(super) struct Trust {
    id: Option<blake3::Hash>,
    roots: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub(super) fn with_roots_from(path: &Path) -> Result<Self, BoxError> {
        let pem = std::fs::read(path)?;
        let roots: Vec<_> = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?;
        match RootCertStore::empty().add_parsable_certificates(roots.iter().cloned()) {
            (0, _) => Err("it holds none".into()),
            _ => Ok(Self { id: Some(blake3::hash(&pem)), roots }),
        }
    }
}

pub(crate) fn public_roots() -> Vec<CertificateDer<'static>> {
    let roots = rustls_native_certs::load_native_certs().certs;
    if roots.is_empty() {
        tracing::warn!(
            "this host trusts no public CA, so HTTPS will fail. Install ca-certificates"
        );
    }
    roots
}

async fn in_time<T>(dialling: impl Future<Output = Result<T, DialError>>) -> Result<T, Failure> {
    match tokio::time::timeout(limits::CONNECT, dialling).await {
        Ok(dialled) => dialled.map_err(|error| unreachable_because(&error)),
        Err(elapsed) => Err(unreachable_because(&elapsed)),
    }
}

fn unreachable_because(error: &(dyn Error + 'static)) -> Failure {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    match cause.downcast_ref() {
        Some(DialError::OwnPort) => Failure::OwnPort,
        _ if is_for_another_name(cause) => {
            Failure::Unreachable("its certificate is for another name".into())
        }
        _ => Failure::Unreachable(cause.to_string()),
    }
}

/// rustls's own sentence quotes the name, which a caller chose.
fn is_for_another_name(cause: &(dyn Error + 'static)) -> bool {
    use rustls::CertificateError::NotValidForNameContext;
    match cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(inner) => is_for_another_name(inner),
        None => matches!(
            cause.downcast_ref(),
            Some(rustls::Error::InvalidCertificate(NotValidForNameContext { .. }))
        ),
    }
}
