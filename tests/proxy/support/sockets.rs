//! WebSockets through the proxy, with both ends in the test's hands.

use bytes::Bytes;
use http::{HeaderValue, Request};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::{Mock, dated, json_response, read_head};

/// A mock that accepts every upgrade, and hands its end of the socket to the test.
pub(crate) struct Sockets {
    pub(crate) mock: Mock,
    accepted: mpsc::UnboundedReceiver<Request<Bytes>>,
}

impl Sockets {
    pub(crate) async fn start() -> Self {
        Self::behind(0).await
    }

    /// With a clock that is so many seconds behind ours.
    pub(crate) async fn behind(seconds: i64) -> Self {
        let (sender, accepted) = mpsc::unbounded_channel();
        let mock = Mock::start(move |request| {
            sender.send(request).unwrap();
            let mut response = json_response(101, &json!(null));
            response.headers_mut().insert("upgrade", HeaderValue::from_static("websocket"));
            std::future::ready(Some(dated(response, seconds)))
        });
        Self { mock: mock.await, accepted }
    }

    pub(crate) async fn open(&mut self, client: &mut impl Stream, path: &str) -> TokioIo<Upgraded> {
        // A tunnel has a host of its own.
        let host = if path.starts_with("/?") { "" } else { "Host: localhost\r\n" };
        let request = format!(
            "GET {path} HTTP/1.1\r\n{host}Connection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
        );
        client.write_all(request.as_bytes()).await.unwrap();
        assert!(read_head(client).await.starts_with("HTTP/1.1 101"));
        TokioIo::new(hyper::upgrade::on(self.accepted.recv().await.unwrap()).await.unwrap())
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(crate) async fn expect(stream: &mut impl Stream, bytes: &[u8]) {
    let mut got = vec![0; bytes.len()];
    stream.read_exact(&mut got).await.unwrap();
    assert_eq!(got, bytes);
}

pub(crate) const TEXT: u8 = 0x81;
pub(crate) const BINARY: u8 = 0x82;

pub(crate) fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    match u16::try_from(payload.len()).unwrap().to_be_bytes() {
        [0, short @ ..126] => [&[kind, short], payload].concat(),
        [high, low] => [&[kind, 126, high, low], payload].concat(),
    }
}
