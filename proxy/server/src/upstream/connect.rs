//! Opens a connection to one origin: TCP, then TLS, then the HTTP version that the server picks.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use http::uri::{Authority, Scheme};
use rustls::CertificateError::NotValidForNameContext;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::dial::{DialError, Dialer};
use super::{host_and_port, http1, http2};
use crate::failure::Failure;
use crate::limits;

pub(super) struct Connector {
    dialer: Dialer,
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
}

pub(super) enum Connection {
    Http1(http1::Connection),
    Http2(http2::Connection),
}

impl Connector {
    pub(super) fn new(
        dialer: Dialer,
        scheme: &Scheme,
        authority: &Authority,
        tls: Option<Arc<ClientConfig>>,
    ) -> Self {
        let (host, port) = host_and_port(scheme, authority);
        Self { dialer, host, port, tls: tls.map(TlsConnector::from) }
    }

    pub(super) fn offers_http2(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| !tls.config().alpn_protocols.is_empty())
    }

    pub(super) async fn connect(&self) -> Result<Connection, ConnectError> {
        in_time(async {
            let tcp = self.dialer.dial(&self.host, self.port).await?;
            let opened = match &self.tls {
                None => http1::Connection::open(tcp).await.map(Connection::Http1),
                Some(tls) => {
                    let name = ServerName::try_from(self.host.clone()).map_err(io::Error::other)?;
                    let stream = tls.connect(name, tcp).await?;
                    match stream.get_ref().1.alpn_protocol() {
                        Some(b"h2") => http2::Connection::open(stream).await.map(Connection::Http2),
                        _ => http1::Connection::open(stream).await.map(Connection::Http1),
                    }
                }
            };
            opened.ok_or(ConnectError::Closed)
        })
        .await
    }
}

pub(super) async fn in_time<T>(
    connecting: impl Future<Output = Result<T, impl Into<ConnectError>>>,
) -> Result<T, ConnectError> {
    let connected = tokio::time::timeout(limits::CONNECT, connecting).await;
    connected.map_err(|_| ConnectError::TimedOut)?.map_err(Into::into)
}

#[derive(Clone)]
pub(super) enum ConnectError {
    /// Accepted and then closed, as by a server that is reloading. Worth another try.
    Closed,
    TimedOut,
    OwnPort,
    Other(String),
}

impl From<DialError> for ConnectError {
    fn from(error: DialError) -> Self {
        match error {
            DialError::OwnPort => Self::OwnPort,
            DialError::Io(error) => error.into(),
        }
    }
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
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Closed => Self::Unreachable("it closed the connection".into()),
            ConnectError::TimedOut => Self::Unreachable("connecting took too long".into()),
            ConnectError::OwnPort => Self::OwnPort,
            ConnectError::Other(cause) => Self::Unreachable(cause),
        }
    }
}
