//! Opens a connection to one origin: TCP, then TLS, then the HTTP version that the server picks.

use std::io;

use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::dial::{ConnectError, Dialer, in_time};
use super::{http1, http2};

pub(super) struct Connector {
    pub(super) dialer: Dialer,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Option<TlsConnector>,
}

pub(super) enum Connection {
    Http1(http1::Connection),
    Http2(http2::Connection),
}

impl Connector {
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
