//! A loopback upstream that keeps what it receives.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use outwarden_certs::{Authority, AuthorityPem};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;

pub(crate) type MockResponse = Response<BoxBody<Bytes, Infallible>>;

pub(crate) struct Mock {
    pub(crate) address: SocketAddr,
    /// The CA that it has its certificate from. It speaks TLS to whoever starts with that.
    pub(crate) ca: NamedTempFile,
    received: Arc<Mutex<Vec<Request<Bytes>>>>,
    connections: Arc<AtomicUsize>,
}

impl Mock {
    /// An answer of `None` drops the connection.
    pub(crate) async fn start<F>(
        answer: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Option<MockResponse>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (pem, ca) = (AuthorityPem::generate().unwrap(), NamedTempFile::new().unwrap());
        std::fs::write(&ca, &pem.certificate).unwrap();
        let tls =
            TlsAcceptor::from(Authority::load(&pem).unwrap().server_config("127.0.0.1").unwrap());
        let address = listener.local_addr().unwrap();
        let mock = Self { address, ca, received: Arc::default(), connections: Arc::default() };

        let (received, connections, answer) =
            (mock.received.clone(), mock.connections.clone(), Arc::new(answer));
        let service = service_fn(move |request: Request<Incoming>| {
            let (received, answer) = (received.clone(), answer.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let request = Request::from_parts(head, body);
                received.lock().unwrap().push(request.clone());
                // A real service finishes what it has taken, even if its caller goes away.
                tokio::spawn(answer(request)).await?.ok_or(io::Error::other("dropped on purpose"))
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, SeqCst);
                let (tls, service) = (tls.clone(), service.clone());
                tokio::spawn(async move {
                    let (http, mut first) = (auto::Builder::new(TokioExecutor::new()), [0]);
                    stream.set_nodelay(true)?;
                    stream.peek(&mut first).await?;
                    match first {
                        [0x16] => {
                            http.serve_connection(TokioIo::new(tls.accept(stream).await?), service)
                                .await
                        }
                        _ => {
                            http.serve_connection_with_upgrades(TokioIo::new(stream), service).await
                        }
                    }
                });
            }
        });
        mock
    }

    /// Answers everything with `body`.
    pub(crate) async fn answering(body: Value) -> Self {
        Self::start(move |_| std::future::ready(Some(json_response(200, &body)))).await
    }

    /// A table for the rule file that sends `upstream` here.
    pub(crate) fn serving(&self, upstream: &str) -> String {
        format!("[upstream.{upstream}]\nurl = \"http://{}\"\n", self.address)
    }

    pub(crate) fn received(&self) -> Vec<Request<Bytes>> {
        self.received.lock().unwrap().clone()
    }

    pub(crate) fn forget(&self) {
        self.received.lock().unwrap().clear();
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

pub(crate) fn json_response(status: u16, body: &Value) -> MockResponse {
    let response = Response::builder().status(status).header("content-type", "application/json");
    response.body(Full::from(body.to_string()).boxed()).unwrap()
}

/// As from a server whose clock is `behind` seconds.
pub(crate) fn dated(mut response: MockResponse, behind: i64) -> MockResponse {
    let time = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(behind);
    let date = time.strftime("%a, %d %b %Y %T GMT").to_string();
    response.headers_mut().insert("date", date.parse().unwrap());
    response
}

/// A response that goes on until the sender is dropped.
pub(crate) fn streamed_response() -> (mpsc::UnboundedSender<&'static str>, MockResponse) {
    let (sender, mut receiver) = mpsc::unbounded_channel::<&'static str>();
    let frames = futures_util::stream::poll_fn(move |cx| {
        receiver.poll_recv(cx).map(|piece| piece.map(|piece| Ok(Frame::data(piece.into()))))
    });
    (sender, Response::new(StreamBody::new(frames).boxed()))
}
