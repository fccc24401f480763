//! An HTTP client that sends exactly what it is given, over any stream.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Proxy;

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// The id in a receipt from Telegram, Discord or Slack.
    pub(crate) fn message_id(&self) -> String {
        let json = self.json();
        let id = ["/result/message_id", "/id", "/ts"].iter().find_map(|at| json.pointer(at));
        id.unwrap_or_else(|| panic!("no id in {self:?}")).to_string().replace('"', "")
    }

    /// The rule that made or changed this answer.
    pub(crate) fn rule(&self) -> Option<&str> {
        self.headers.get("outwarden-rule").map(|rule| rule.to_str().unwrap())
    }
}

pub(crate) fn get(target: &str) -> Request<Bytes> {
    Request::get(target).header("host", "localhost").body(Bytes::new()).unwrap()
}

pub(crate) fn post(target: &str, json: &Value) -> Request<Bytes> {
    let request = Request::post(target).header("host", "localhost");
    request.header("content-type", "application/json").body(json.to_string().into()).unwrap()
}

/// Speaks the HTTP version that the request names.
pub(crate) async fn call(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Bytes>,
) -> Reply {
    try_call(io, request).await.expect("an answer")
}

pub(crate) async fn try_call(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Bytes>,
) -> Option<Reply> {
    let (io, request) = (TokioIo::new(io), request.map(Full::new));
    let response = if request.version() == Version::HTTP_2 {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await.ok()?;
        tokio::spawn(connection);
        sender.send_request(request).await
    } else {
        let (mut sender, connection) = http1::handshake(io).await.ok()?;
        tokio::spawn(connection);
        sender.send_request(request).await
    };
    let (head, body) = response.ok()?.into_parts();
    Some(Reply {
        status: head.status,
        headers: head.headers,
        body: body.collect().await.ok()?.to_bytes(),
    })
}

/// Sends an HTTP/1.0 CONNECT, and returns the tunnel or else the head of the refusal.
pub(crate) async fn connect(
    proxy: &Proxy,
    target: &str,
    user: Option<&str>,
) -> Result<TcpStream, String> {
    let mut stream = proxy.dial().await;
    let user =
        user.map(|user| format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(user)));
    let request = format!("CONNECT {target} HTTP/1.0\r\n{}\r\n", user.unwrap_or_default());
    stream.write_all(request.as_bytes()).await.unwrap();
    let head = read_head(&mut stream).await;
    if head.contains(" 200 ") { Ok(stream) } else { Err(head) }
}

pub(crate) async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

/// Trusts only the CA in `ca`. An empty `alpn` offers none.
pub(crate) async fn tls(
    stream: TcpStream,
    host: &str,
    ca: &Path,
    alpn: &str,
) -> std::io::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca).unwrap()).unwrap();
    let mut config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
    config.alpn_protocols = Vec::from_iter((!alpn.is_empty()).then(|| alpn.into()));
    TlsConnector::from(Arc::new(config)).connect(host.to_owned().try_into().unwrap(), stream).await
}
