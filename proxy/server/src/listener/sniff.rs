//! The first bytes in a blind tunnel, which can name another host than its CONNECT did.

use futures_util::future::OptionFuture;
use http::Uri;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};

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
        mut server: Option<&mut TcpStream>,
    ) -> Result<(), SniffError> {
        let mut reader = None::<Reader>;
        let (mut deadline, mut first_byte) = (Instant::now() + limits::STREAM_IDLE, [0]);
        loop {
            let chunk = tokio::select! {
                biased;
                chunk = relay::next_chunk(caller) => chunk.map_err(|_| SniffError::Closed)?,
                Some(_) = OptionFuture::from(server.as_ref().map(|it| it.peek(&mut first_byte))) => None,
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
                            self.pass_to(server).await?;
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
                Some(hosts) => {
                    self.hosts = hosts;
                    return Ok(());
                }
                _ if self.bytes.len() > limits::TUNNEL_PREFACE => {
                    return Err(SniffError::Unreadable);
                }
                None => {}
            }
        }
    }

    pub(crate) async fn pass_to(&mut self, server: &mut TcpStream) -> Result<(), SniffError> {
        let unsent = &self.bytes[std::mem::replace(&mut self.passed, self.bytes.len())..];
        match tokio::time::timeout(limits::REQUEST_HEAD, server.write_all(unsent)).await {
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
        match [&b"/"[..], b"http://", b"https://"].into_iter().find(|start| agrees(start)) {
            Some(start) if target.len() >= start.len() => known(None),
            Some(_) => Start::TooShort,
            None => Start::Other,
        }
    }

    /// Takes all the bytes so far, and reads the new ones. `None` if it needs more.
    fn hosts(&mut self, bytes: &[u8]) -> Result<Option<Vec<String>>, SniffError> {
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
                return Ok(Some(Vec::from_iter(name)));
            }
        }
        Ok(None)
    }
}

/// `None` until the head is whole. It is as lenient as any server might be, unlike a parser.
fn hosts_in_head(bytes: &[u8]) -> Option<Vec<String>> {
    let lines = bytes.trim_ascii_start().split_inclusive(|byte| *byte == b'\n');
    let mut lines = lines.filter(|line| line.ends_with(b"\n"));
    let words = lines.next()?.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let words: Vec<_> = words.collect();
    let [_, target, .., [b'H' | b'h', _, _, _, b'/', ..]] = words[..] else {
        return Some(Vec::new());
    };
    let url = Uri::try_from(target).ok();
    let mut hosts = Vec::from_iter(url.and_then(|url| host_in(url.host()?.as_bytes())));
    for line in lines {
        if matches!(line, b"\n" | b"\r\n") {
            return Some(hosts);
        }
        if let Some((name, value)) = memchr::memchr(b':', line).map(|colon| line.split_at(colon))
            && name.trim_ascii().eq_ignore_ascii_case(b"host")
        {
            hosts.extend(host_in(value[1..].trim_ascii()));
        }
    }
    None
}
