//! Stands in for Telegram and for a model, over TLS, and counts what arrives.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use outwarden_certs::{Authority, AuthorityPem};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) struct Upstream {
    /// With HTTP/1.1, which is all that nginx speaks to an upstream.
    pub(crate) address: SocketAddr,
    pub(crate) http2_address: SocketAddr,
    pub(crate) ca: String,
    /// How many times each send has arrived, by its serial.
    arrivals: Arc<Mutex<Vec<u8>>>,
    serials: AtomicU64,
}

type Body = UnsyncBoxBody<Bytes, Infallible>;

impl Upstream {
    pub(crate) async fn start() -> anyhow::Result<Self> {
        let (pem, arrivals) = (AuthorityPem::generate()?, Arc::default());
        let address = listen(&pem, "http/1.1", &arrivals).await?;
        let http2_address = listen(&pem, "h2", &arrivals).await?;
        Ok(Self {
            address,
            http2_address,
            ca: pem.certificate,
            arrivals,
            serials: AtomicU64::new(0),
        })
    }

    pub(crate) fn next_serial(&self) -> u64 {
        self.serials.fetch_add(1, Relaxed)
    }

    /// Fails unless each send since the last call has arrived exactly once.
    pub(crate) fn verify(&self) -> anyhow::Result<()> {
        let (arrivals, sent) = (&mut *self.arrivals.lock().unwrap(), self.serials.load(Relaxed));
        let once = arrivals.iter().filter(|times| **times == 1).count() as u64;
        anyhow::ensure!(once == sent, "of {sent} sends, {once} arrived exactly once");
        Ok(())
    }
}

async fn listen(
    pem: &AuthorityPem,
    protocol: &str,
    arrivals: &Arc<Mutex<Vec<u8>>>,
) -> anyhow::Result<SocketAddr> {
    let mut tls = Arc::unwrap_or_clone(Authority::load(pem)?.server_config("localhost")?);
    tls.alpn_protocols = vec![protocol.into()];
    let (tls, arrivals) = (TlsAcceptor::from(Arc::new(tls)), arrivals.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, arrivals) = (tls.clone(), arrivals.clone());
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                let io = TokioIo::new(tls.accept(stream).await?);
                let service = service_fn(move |request| answer(request, arrivals.clone()));
                let http = auto::Builder::new(TokioExecutor::new());
                http.serve_connection_with_upgrades(io, service).await
            });
        }
    });
    Ok(address)
}

async fn answer(
    mut request: Request<Incoming>,
    arrivals: Arc<Mutex<Vec<u8>>>,
) -> anyhow::Result<Response<Body>> {
    if request.headers().contains_key("upgrade") {
        let socket = hyper::upgrade::on(&mut request);
        tokio::spawn(async move {
            anyhow::Ok(
                tokio::io::copy(&mut TokioIo::new(socket.await?), &mut tokio::io::sink()).await?,
            )
        });
        let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
        let response = response.header("connection", "upgrade").header("upgrade", "websocket");
        return Ok(response.body(Body::default())?);
    }
    let is_for_model = request.uri().path() == "/v1/messages";
    let body = request.into_body().collect().await?.to_bytes();
    if is_for_model {
        return Ok(Response::builder()
            .header("content-type", "text/event-stream")
            .body(stream())?);
    }

    // The body is `{"chat_id":CHAT,"text":"Report SERIAL ..."}`.
    let body = std::str::from_utf8(&body)?;
    let (chat, text) = body[11..body.len() - 1].split_once(",\"text\":").expect("our own send");
    let serial: usize = text.split(' ').nth(1).expect("our own send").parse()?;
    let arrivals = &mut *arrivals.lock().unwrap();
    arrivals.resize(arrivals.len().max(serial + 1), 0);
    arrivals[serial] += 1;
    let receipt = format!(
        r#"{{"ok":true,"result":{{"message_id":{},"from":{{"id":123456,"is_bot":true,"first_name":"Bench","username":"bench_bot"}},"chat":{{"id":{chat},"title":"Bench","type":"supergroup"}},"date":1798000000,"text":{text}}}}}"#,
        serial + 1
    );
    let response = Response::builder().header("content-type", "application/json");
    Ok(response.body(Full::from(receipt).boxed_unsync())?)
}

/// The first text at once, and the rest a moment later.
fn stream() -> Body {
    let whole = include_str!("../../tests/samples/streams/anthropic/text.sse");
    let first_text = whole.find("text_delta").expect("the sample has text");
    let (first, rest) = whole.split_at(first_text + whole[first_text..].find("\n\n").unwrap() + 2);
    let rest = stream::once(async move {
        tokio::time::sleep(Duration::from_millis(2)).await;
        rest
    });
    let frames = stream::iter([first]).chain(rest).map(|piece| Ok(Frame::data(piece.into())));
    StreamBody::new(frames).boxed_unsync()
}
