//! Opens TCP connections, directly or through a company proxy, to anywhere but our own ports.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use futures_util::future::select_ok;
use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use outwarden_rules::file;
use rustls::CertificateError::NotValidForNameContext;
use tokio::net::{TcpStream, lookup_host};
use tower::{ServiceExt, service_fn};

use super::host_and_port;
use crate::failure::Failure;
use crate::limits;

/// The addresses that were judged, and so the only ones to dial. `None` leaves the look-up to
/// whoever dials: for a known upstream, or for a name that only the company proxy can resolve.
pub(crate) type PinnedIps = Option<Arc<[IpAddr]>>;

#[derive(Clone)]
pub(super) struct Dialer {
    own: [SocketAddr; 2],
    company: Option<Arc<Matcher>>,
    pinned: PinnedIps,
}

impl Dialer {
    pub(super) fn new(own: [SocketAddr; 2], settings: &file::Server) -> Self {
        let direct =
            format!("localhost,127.0.0.0/8,::1,{}", settings.no_proxy.join(",")).replace("*.", ".");
        let company = settings
            .proxy
            .as_ref()
            .map(|url| Matcher::builder().all(url.as_str()).no(direct).build());
        Self { own, company: company.map(Arc::new), pinned: None }
    }

    pub(super) fn to(&self, pinned: PinnedIps) -> Self {
        Self { pinned, ..self.clone() }
    }

    /// `None` for a name that is left to the company proxy.
    pub(super) async fn resolve(&self, host: &str, port: u16) -> Result<PinnedIps, ConnectError> {
        let addresses: Arc<[IpAddr]> = match (&self.pinned, self.company_proxy(host, port)) {
            (Some(pinned), _) => pinned.clone(),
            (None, company) => match lookup_host((host, port)).await {
                Ok(found) => found.map(|address| address.ip()).collect(),
                Err(_) if company.is_some() => return Ok(None),
                Err(error) => return Err(error.into()),
            },
        };
        let is_own =
            |ip: &IpAddr| self.own.iter().any(|own| reaches((*ip, port).into(), *own, is_local));
        if addresses.iter().any(is_own) { Err(ConnectError::OwnPort) } else { Ok(Some(addresses)) }
    }

    pub(super) async fn dial(&self, host: &str, port: u16) -> Result<TcpStream, ConnectError> {
        let Some((target, company)) = self.company_proxy(host, port) else {
            return self.dial_directly(host, port).await;
        };
        let own = self.own;
        let to_proxy = service_fn(move |uri: Uri| async move {
            let authority =
                uri.authority().ok_or_else(|| io::Error::other("the URL has no host"))?;
            let (host, port) = host_and_port(uri.scheme().unwrap_or(&Scheme::HTTPS), authority);
            let dialer = Self { own, company: None, pinned: None };
            dialer.dial_directly(&host, port).await.map(TokioIo::new)
        });
        let mut tunnel = Tunnel::new(company.uri().clone(), to_proxy);
        if let Some(credentials) = company.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let refused = |why| io::Error::other(format!("the company proxy gave no tunnel: {why}"));
        Ok(tunnel.oneshot(target).await.map_err(refused)?.into_inner())
    }

    async fn dial_directly(&self, host: &str, port: u16) -> Result<TcpStream, ConnectError> {
        let addresses = self.resolve(host, port).await?.filter(|found| !found.is_empty());
        let addresses = addresses.ok_or_else(|| io::Error::other("the name has no address"))?;
        // Staggered, so that one dead address, or a dead IPv6 route, costs a moment only.
        let attempts = addresses.iter().copied().zip(0..).map(|(address, turn)| {
            Box::pin(async move {
                if turn > 0 {
                    tokio::time::sleep(limits::NEXT_ADDRESS * turn).await;
                }
                TcpStream::connect((address, port)).await
            })
        });
        let (stream, _) = select_ok(attempts.collect::<Vec<_>>()).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    fn company_proxy(&self, host: &str, port: u16) -> Option<(Uri, Intercept)> {
        let company = self.company.as_ref()?;
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let target: Uri = format!("https://{host}:{port}").parse().ok()?;
        company.intercept(&target).map(|proxy| (target, proxy))
    }
}

pub(super) async fn in_time<T>(
    connecting: impl Future<Output = Result<T, ConnectError>>,
) -> Result<T, ConnectError> {
    tokio::time::timeout(limits::CONNECT, connecting).await.unwrap_or(Err(ConnectError::TimedOut))
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ConnectError {
    /// Accepted and then closed, as by a server that is reloading. Worth another try.
    #[error("it closed the connection")]
    Closed,
    #[error("connecting took too long")]
    TimedOut,
    #[error("that is one of Outwarden's own ports")]
    OwnPort,
    #[error("{0}")]
    Other(String),
}

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        let tls = error.get_ref().and_then(|inner| inner.downcast_ref());
        match (error.kind(), tls) {
            (ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe, _) => {
                Self::Closed
            }
            // rustls's own sentence quotes the name, which a caller chose.
            (_, Some(rustls::Error::InvalidCertificate(NotValidForNameContext { .. }))) => {
                Self::Other("its certificate is for another name".into())
            }
            (_, Some(rustls::Error::InvalidCertificate(_))) => Self::Other(format!(
                "{error}; name its CA in an upstream's `ca_file`, or relay its host unread with \
                 `egress.tunnel`"
            )),
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::OwnPort => Self::OwnPort,
            other => Self::Unreachable(other.to_string()),
        }
    }
}

/// Whether a connection to `to` would land on a listener bound to `own`.
fn reaches(to: SocketAddr, own: SocketAddr, is_local: impl Fn(IpAddr) -> bool) -> bool {
    let (ip, own_ip) = (to.ip().to_canonical(), own.ip().to_canonical());
    to.port() == own.port()
        && (ip == own_ip || ip.is_unspecified() || own_ip.is_unspecified() && is_local(ip))
}

/// Only an address of this host can be bound.
fn is_local(ip: IpAddr) -> bool {
    ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_ports_are_known_under_any_address() {
        let is_local = |ip: IpAddr| ip.is_loopback() || ip.to_string() == "192.0.2.1";
        for (to, own, expected) in [
            ("127.0.0.1:8877", "127.0.0.1:8877", true),
            ("[::ffff:127.0.0.1]:8877", "127.0.0.1:8877", true),
            ("0.0.0.0:8877", "127.0.0.1:8877", true),
            ("192.0.2.1:8877", "0.0.0.0:8877", true),
            ("127.0.0.9:8877", "[::]:8877", true),
            ("192.0.2.2:8877", "0.0.0.0:8877", false),
            ("127.0.0.1:3000", "127.0.0.1:8877", false),
        ] {
            assert_eq!(
                reaches(to.parse().unwrap(), own.parse().unwrap(), is_local),
                expected,
                "{to}"
            );
        }
    }
}
