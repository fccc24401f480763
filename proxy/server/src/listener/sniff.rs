//! The first bytes in a tunnel to an unknown host. They show its protocol, and can name another host
//! than its CONNECT did.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::OptionFuture;
use http::Uri;
use rustls::server::Acceptor;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};
use tokio_rustls::client::TlsStream;

use crate::route::host_in;
use crate::shutdown::Shutdown;
use crate::{limits, relay};

/// The first bytes from the caller.
#[derive(Default)]
pub(crate) struct Preface {
    pub(crate) bytes: Vec<u8>,
    /// How many of them have been forwarded.
    passed: usize,
    /// The hosts in a ClientHello's SNI, or in the head of an HTTP/1 request.
    pub(crate) hosts: Vec<String>,
    pub(crate) protocol: Protocol,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http,
    /// TLS that offers HTTP.
    Https,
    /// TLS that does not say what it carries.
    Tls,
    #[default]
    Other,
}

/// The server's end of a tunnel.
pub(crate) trait Server: AsyncRead + AsyncWrite + Unpin + Send {
    /// Ready once it has spoken or closed. No byte is taken.
    fn poll_speaks(&mut self, cx: &mut Context<'_>) -> Poll<()>;
}

impl Server for TcpStream {
    fn poll_speaks(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_peek(cx, &mut ReadBuf::new(&mut [0])).map(drop)
    }
}

impl Server for TlsStream<TcpStream> {
    fn poll_speaks(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(self).poll_fill_buf(cx).map(drop)
    }
}

/// Why a tunnel ends before its host is known.
pub(crate) enum SniffError {
    Closed,
    /// It began as TLS or HTTP, and could be for any host.
    Unreadable,
}

impl Preface {
    /// Holds bytes back only once they are certainly TLS or HTTP. It also ends if the server speaks
    /// first, which a TLS or HTTP server never does. So no other protocol is delayed.
    ///
    /// With no server yet, it holds every byte back. It keeps them if it is cancelled.
    pub(crate) async fn read(
        &mut self,
        shutdown: &Shutdown,
        caller: &mut (impl AsyncRead + Unpin),
        mut server: Option<&mut dyn Server>,
    ) -> Result<(), SniffError> {
        let mut reader = None::<Reader>;
        let mut deadline = Instant::now() + limits::STREAM_IDLE;
        loop {
            let speaks = server.as_mut().map(|it| poll_fn(|cx| it.poll_speaks(cx)));
            let chunk = tokio::select! {
                biased;
                chunk = relay::next_chunk(caller) => chunk.map_err(|_| SniffError::Closed)?,
                Some(()) = OptionFuture::from(speaks) => None,
                () = sleep_until(deadline) => return Err(SniffError::Closed),
                () = shutdown.closing() => return Err(SniffError::Closed),
            };
            let Some(chunk) = chunk else {
                return if reader.is_none() { Ok(()) } else { Err(SniffError::Closed) };
            };
            self.bytes.extend(chunk);

            let reader = match &mut reader {
                Some(reader) => reader,
                None => match Reader::for_start(&self.bytes) {
                    Start::Other => return Ok(()),
                    Start::TooShort if self.bytes.len() > limits::TUNNEL_PREFACE => {
                        return Err(SniffError::Unreadable);
                    }
                    Start::TooShort => {
                        if let Some(server) = &mut server {
                            self.pass_to(*server).await?;
                        }
                        continue;
                    }
                    Start::Known(known) => {
                        deadline = Instant::now() + limits::REQUEST_HEAD;
                        reader.insert(known)
                    }
                },
            };
            match reader.hosts(&self.bytes)? {
                Some(found) => {
                    (self.protocol, self.hosts) = found;
                    return Ok(());
                }
                _ if self.bytes.len() > limits::TUNNEL_PREFACE => {
                    return Err(SniffError::Unreadable);
                }
                None => {}
            }
        }
    }

    pub(crate) async fn pass_to(&mut self, server: &mut dyn Server) -> Result<(), SniffError> {
        let unsent = &self.bytes[std::mem::replace(&mut self.passed, self.bytes.len())..];
        let write = async {
            server.write_all(unsent).await?;
            server.flush().await
        };
        match tokio::time::timeout(limits::REQUEST_HEAD, write).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(SniffError::Closed),
        }
    }
}

enum Start {
    TooShort,
    Known(Reader),
    Other,
}

struct Reader {
    /// With none, it reads HTTP.
    tls: Option<Box<Acceptor>>,
    seen: usize,
}

impl Reader {
    fn for_start(bytes: &[u8]) -> Start {
        const LONGEST_METHOD: usize = 24;

        let known = |tls| Start::Known(Self { tls, seen: 0 });
        // Any kind of TLS record, since some servers let others come before the ClientHello.
        match bytes {
            [0x14..=0x17] => return Start::TooShort,
            [0x14..=0x17, 3, ..] => return known(Some(Box::default())),
            _ => {}
        }
        let line = bytes.trim_ascii_start();
        let method = line.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let target = match &line[method..] {
            _ if method > LONGEST_METHOD => return Start::Other,
            [] => return Start::TooShort,
            [b' ' | b'\t', target @ ..] => target.trim_ascii_start(),
            _ => return Start::Other,
        };
        let agrees =
            |start: &[u8]| target.iter().zip(start).all(|(a, b)| a.eq_ignore_ascii_case(b));
        let starts: &[&[u8]] = if line.starts_with(b"PRI ") {
            &[b"* HTTP/2"]
        } else {
            &[b"/", b"http://", b"https://"]
        };
        match starts.iter().find(|start| agrees(start)) {
            Some(start) if target.len() >= start.len() => known(None),
            Some(_) => Start::TooShort,
            None => Start::Other,
        }
    }

    /// Takes all the bytes so far, and reads the new ones. `None` if it needs more.
    fn hosts(&mut self, bytes: &[u8]) -> Result<Option<(Protocol, Vec<String>)>, SniffError> {
        let mut new = &bytes[std::mem::replace(&mut self.seen, bytes.len())..];
        let Some(tls) = &mut self.tls else {
            return Ok(new.contains(&b'\n').then(|| hosts_in_head(bytes)).flatten());
        };
        while !new.is_empty() {
            if !tls.read_tls(&mut new).is_ok_and(|count| count > 0) {
                return Err(SniffError::Unreadable);
            }
            if let Some(accepted) = tls.accept().map_err(|_| SniffError::Unreadable)? {
                let hello = accepted.client_hello();
                let name = hello.server_name().and_then(|name| host_in(name.as_bytes()));
                let is_http = |name: &[u8]| matches!(name, b"h2" | b"http/1.1");
                let protocol = match hello.alpn().map(|mut offered| offered.any(is_http)) {
                    Some(true) => Protocol::Https,
                    Some(false) => Protocol::Other,
                    None => Protocol::Tls,
                };
                return Ok(Some((protocol, Vec::from_iter(name))));
            }
        }
        Ok(None)
    }
}

/// `None` until the head is whole. It is as lenient as any server might be, unlike a parser.
fn hosts_in_head(bytes: &[u8]) -> Option<(Protocol, Vec<String>)> {
    let lines = bytes.trim_ascii_start().split_inclusive(|byte| *byte == b'\n');
    let mut lines = lines.filter(|line| line.ends_with(b"\n"));
    let words = lines.next()?.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let words: Vec<_> = words.collect();
    let [_, target, .., [b'H' | b'h', _, _, _, b'/', ..]] = words[..] else {
        return Some((Protocol::Other, Vec::new()));
    };
    let url = Uri::try_from(target).ok();
    let mut hosts = Vec::from_iter(url.and_then(|url| host_in(url.host()?.as_bytes())));
    // A whole URL is for another proxy, which makes a connection of its own.
    let protocol = if hosts.is_empty() { Protocol::Http } else { Protocol::Other };
    for line in lines {
        if matches!(line, b"\n" | b"\r\n") {
            return Some((protocol, hosts));
        }
        if let Some((name, value)) = memchr::memchr(b':', line).map(|colon| line.split_at(colon))
            && name.trim_ascii().eq_ignore_ascii_case(b"host")
        {
            hosts.extend(host_in(value[1..].trim_ascii()));
        }
    }
    None
}
