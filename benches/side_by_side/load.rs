//! The callers: connections, and the requests that they make.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use outwarden_server::Addresses;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::contender::{Contender, Way};

pub(crate) type Caller = SendRequest<Full<Bytes>>;

const CONNECTIONS: usize = 32;
const CHATS: u64 = 10_000;
pub(crate) const ROOMS: u64 = 32;
pub(crate) const FIRST_CHAT: u64 = 1_002_000_000_000;

impl Contender<'_> {
    /// Each has made a few sends, so that every pool is full.
    pub(crate) async fn callers(&self) -> anyhow::Result<Vec<Caller>> {
        let mut callers = try_join_all((0..CONNECTIONS).map(|_| self.caller())).await?;
        self.flood(&mut callers, 10 * CONNECTIONS, 300).await?;
        Ok(callers)
    }

    /// Sends as fast as they are answered.
    pub(crate) async fn flood(
        &self,
        callers: &mut [Caller],
        sends: usize,
        bytes: usize,
    ) -> anyhow::Result<()> {
        let left = &Cell::new(sends);
        let work = callers.iter_mut().map(|caller| async move {
            while left.replace(left.get().saturating_sub(1)) > 0 {
                self.send(caller, bytes).await?;
            }
            anyhow::Ok(())
        });
        try_join_all(work).await?;
        self.bench.upstream.verify()
    }

    /// Sends at a fixed rate, and returns each one's milliseconds. A send that had to wait for the
    /// one before it is timed from when it was due.
    pub(crate) async fn pace(
        &self,
        callers: &mut [Caller],
        rate: u32,
        sends: u32,
    ) -> anyhow::Result<Vec<f64>> {
        let (start, gap) = (Instant::now(), Duration::from_secs(1) / rate);
        let work = callers.iter_mut().zip(0..).map(|(caller, first)| async move {
            let (mut latencies, mut free) = (Vec::new(), start);
            for due in (first..sends).step_by(CONNECTIONS).map(|n| start + gap * (n + 1)) {
                tokio::time::sleep_until(due.into()).await;
                let began = if free > due { due } else { Instant::now() };
                self.send(caller, 300).await?;
                free = Instant::now();
                latencies.push((free - began).as_secs_f64() * 1e3);
            }
            anyhow::Ok(latencies)
        });
        let latencies = try_join_all(work).await?.concat();
        self.bench.upstream.verify()?;
        Ok(latencies)
    }

    /// Returns the milliseconds until the answer's first text.
    pub(crate) async fn ask_model(&self, caller: &mut Caller, body: Bytes) -> anyhow::Result<f64> {
        let (request, began) = (self.request("anthropic", "/v1/messages", body)?, Instant::now());
        caller.ready().await?;
        let (mut answer, mut first_text) = (caller.send_request(request).await?.into_body(), None);
        while let Some(frame) = answer.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if String::from_utf8_lossy(&data).contains("text_delta") {
                first_text.get_or_insert(began.elapsed());
            }
        }
        first_text.map(|wait| wait.as_secs_f64() * 1e3).ok_or(anyhow::anyhow!("no text came"))
    }

    /// Asks for the locks once a second, as an open console does. It ends only with an error.
    pub(crate) async fn watch_locks(&self) -> anyhow::Result<[f64; 2]> {
        let server: Addresses = serde_json::from_slice(&std::fs::read(self.state("server.json"))?)?;
        let bearer =
            format!("Bearer {}", std::fs::read_to_string(self.state("admin.token"))?.trim());
        let mut console = speak_http(TcpStream::connect(server.admin).await?).await?;
        loop {
            let request = Request::get("/v1/held").header("host", server.admin.to_string());
            let request = request.header("authorization", &bearer).body(Full::default())?;
            let answer = console.send_request(request).await?;
            ensure!(answer.status() == 200, "refused: {answer:?}");
            answer.collect().await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub(crate) async fn caller(&self) -> anyhow::Result<Caller> {
        match self.way {
            Way::Direct => {
                speak_http(secure(self.dial().await?, "localhost", &self.bench.upstream.ca).await?)
                    .await
            }
            Way::Connect => speak_http(self.intercepted("api.telegram.org").await?).await,
            _ => speak_http(self.dial().await?).await,
        }
    }

    pub(crate) async fn intercepted(
        &self,
        host: &'static str,
    ) -> anyhow::Result<TlsStream<TcpStream>> {
        let ca = std::fs::read_to_string(self.state("ca.pem"))?;
        secure(self.tunnel(&format!("{host}:443")).await?, host, &ca).await
    }

    pub(crate) async fn tunnel(&self, to: &str) -> anyhow::Result<TcpStream> {
        let mut stream = self.dial().await?;
        exchange_heads(&mut stream, &format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n\r\n"), 200)
            .await?;
        Ok(stream)
    }

    async fn dial(&self) -> anyhow::Result<TcpStream> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    pub(crate) async fn send(&self, caller: &mut Caller, bytes: usize) -> anyhow::Result<()> {
        let serial = self.bench.upstream.next_serial();
        let chats = if self.way == Way::Rooms { ROOMS } else { CHATS };
        let (chat, text) = (FIRST_CHAT + serial * 7919 % chats, prose(serial, bytes));
        let body = format!(r#"{{"chat_id":-{chat},"text":"{text}"}}"#);
        let request =
            self.request("telegram", "/bot123456:made-up-token/sendMessage", body.into())?;
        caller.ready().await?;
        let (head, answer) = caller.send_request(request).await?.into_parts();
        let answer = answer.collect().await?.to_bytes();
        ensure!(head.status == 200 && answer.starts_with(br#"{"ok":true"#), "refused: {answer:?}");
        Ok(())
    }

    fn request(
        &self,
        upstream: &str,
        path: &str,
        body: Bytes,
    ) -> http::Result<Request<Full<Bytes>>> {
        let (host, target) = match self.way {
            Way::Connect => ("api.telegram.org", path.to_owned()),
            Way::Direct | Way::Nginx | Way::Mitmproxy => ("localhost", path.to_owned()),
            Way::Relay => ("localhost", format!("/@bench/plain{path}")),
            _ => ("localhost", format!("/@bench/{upstream}{path}")),
        };
        let request = Request::post(target).header("host", host).header("user-agent", "bench");
        request.header("content-type", "application/json").body(body.into())
    }
}

/// A conversation of about `bytes`, most of it tool results, as a working agent's is.
pub(crate) fn model_request(bytes: usize) -> Bytes {
    let turn = |n: u64| {
        let call = json!({ "type": "tool_use", "id": format!("t{n}"), "name": "read", "input": { "path": format!("{n}.md") } });
        let result = json!({ "type": "tool_result", "tool_use_id": format!("t{n}"), "content": prose(n, 3800).replace(". ", ".\n") });
        [
            json!({ "role": "assistant", "content": [call] }),
            json!({ "role": "user", "content": [result] }),
        ]
    };
    let opening = json!({ "role": "user", "content": "Read these and sum them up." });
    let messages: Vec<_> =
        [opening].into_iter().chain((0..bytes as u64 / 4000).flat_map(turn)).collect();
    let request = json!({ "model": "sample-model", "max_tokens": 1024, "stream": true, "messages": messages });
    request.to_string().into()
}

/// A text of `bytes` that no other serial gives.
fn prose(serial: u64, bytes: usize) -> String {
    const TEXT: &str = "is ready. The nightly build passed 412 of 415 checks, and the three that \
        failed all wait on the staging database, which restarts at 06:30. I have moved the review \
        to Thursday and told the team. Nothing else needs your attention today, but the invoice \
        for March is still open. ";
    let mut text = format!("Report {serial} {}", TEXT.repeat(bytes / TEXT.len() + 1));
    text.truncate(bytes);
    text
}

pub(crate) async fn exchange_heads(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    head: &str,
    status: u16,
) -> anyhow::Result<()> {
    stream.write_all(head.as_bytes()).await?;
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") {
        ensure!(stream.read_buf(&mut answer).await? > 0, "the proxy hung up");
    }
    let answer = String::from_utf8(answer)?;
    ensure!(answer.starts_with(&format!("HTTP/1.1 {status}")), "refused: {answer}");
    Ok(())
}

async fn secure(
    stream: TcpStream,
    host: &'static str,
    ca: &str,
) -> anyhow::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca.as_bytes())?)?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)).connect(host.try_into()?, stream).await?)
}

async fn speak_http(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> anyhow::Result<Caller> {
    let (caller, connection) = http1::handshake(TokioIo::new(io)).await?;
    tokio::spawn(connection);
    Ok(caller)
}
