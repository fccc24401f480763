//! An HTTP/2 upstream that writes its own frames, so that a test decides how each request ends.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use outwarden_certs::{Authority, AuthorityPem};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub(super) struct Server {
    address: SocketAddr,
    ca: NamedTempFile,
    state: Arc<Mutex<State>>,
}

/// What the server does once it has a whole request.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Answer,
    /// RST_STREAM with this error code.
    Reset(u32),
    /// GOAWAY with this error code, and a last stream id below the request's.
    GoAwayBefore(u32),
    /// The same, with the request's own id.
    GoAwayAfter(u32),
    /// The first GOAWAY of a graceful shutdown, with the highest id there is.
    GoAwayNotice,
    /// A frame that breaks the protocol, so that the client sends the GOAWAY.
    Garble,
    Close,
}

pub(super) const NO_ERROR: u32 = 0;
pub(super) const INTERNAL_ERROR: u32 = 2;
pub(super) const REFUSED_STREAM: u32 = 7;
pub(super) const CANCEL: u32 = 8;

#[derive(Default)]
struct State {
    /// For the next requests, in order. After those, each is answered.
    script: Vec<Vec<Step>>,
    /// Each request's connection and body.
    received: Vec<(usize, String)>,
    connections: usize,
    /// Connections below this number read on, but take in nothing and say nothing.
    silent_below: usize,
    /// New connections that are closed before their TLS handshake.
    to_hang_up: usize,
    answers_early: bool,
}

impl Server {
    pub(super) async fn start(max_streams: u32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (pem, ca) = (AuthorityPem::generate().unwrap(), NamedTempFile::new().unwrap());
        std::fs::write(&ca, &pem.certificate).unwrap();
        let tls =
            TlsAcceptor::from(Authority::load(&pem).unwrap().server_config("127.0.0.1").unwrap());
        let server = Self { address: listener.local_addr().unwrap(), ca, state: Arc::default() };

        let shared = server.state.clone();
        tokio::spawn(async move {
            while let Ok((tcp, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                if state.to_hang_up > 0 {
                    state.to_hang_up -= 1;
                    continue;
                }
                let (number, tls, shared) = (state.connections, tls.clone(), shared.clone());
                state.connections += 1;
                tokio::spawn(async move {
                    tcp.set_nodelay(true)?;
                    serve(tls.accept(tcp).await?, number, max_streams, &shared).await
                });
            }
        });
        server
    }

    /// A table for the rule file that sends `upstream` here.
    pub(super) fn serving(&self, upstream: &str) -> String {
        let (address, ca) = (self.address, self.ca.path());
        format!("[upstream.{upstream}]\nurl = 'https://{address}'\nca_file = {ca:?}\n")
    }

    /// With no steps, the request stays open.
    pub(super) fn next(&self, steps: &[Step]) {
        self.state.lock().unwrap().script.push(steps.to_vec());
    }

    pub(super) fn silence_open_connections(&self) {
        let mut state = self.state.lock().unwrap();
        state.silent_below = state.connections;
    }

    pub(super) fn hang_up_on_next(&self, connections: usize) {
        self.state.lock().unwrap().to_hang_up = connections;
    }

    /// Sends each answer's head as soon as it has the request's.
    pub(super) fn answer_before_the_body(&self) {
        self.state.lock().unwrap().answers_early = true;
    }

    /// The connection of each request whose body held `text`.
    pub(super) fn received(&self, text: &str) -> Vec<usize> {
        let state = self.state.lock().unwrap();
        let matching = state.received.iter().filter(|(_, body)| body.contains(text));
        matching.map(|(connection, _)| *connection).collect()
    }
}

async fn serve(
    mut io: TlsStream<TcpStream>,
    number: usize,
    max_streams: u32,
    state: &Mutex<State>,
) -> io::Result<()> {
    io.read_exact(&mut [0; PREFACE_BYTES]).await?;
    let settings = [&MAX_CONCURRENT_STREAMS[..], &max_streams.to_be_bytes()].concat();
    io.write_all(&frame(SETTINGS, 0, 0, &settings)).await?;
    let mut bodies = HashMap::<u32, Vec<u8>>::new();
    loop {
        io.flush().await?;
        let [length @ .., kind] = io.read_u32().await?.to_be_bytes();
        let (flags, stream) = (io.read_u8().await?, io.read_u32().await?);
        let length = u32::from_be_bytes([0, length[0], length[1], length[2]]);
        let mut payload = vec![0; length as usize];
        io.read_exact(&mut payload).await?;
        if number < state.lock().unwrap().silent_below {
            continue;
        }

        match kind {
            SETTINGS if flags & ACK == 0 => io.write_all(&frame(SETTINGS, ACK, 0, &[])).await?,
            PING if flags & ACK == 0 => io.write_all(&frame(PING, ACK, 0, &payload)).await?,
            HEADERS if state.lock().unwrap().answers_early => {
                io.write_all(&frame(HEADERS, END_HEADERS, stream, &[STATUS_200])).await?;
            }
            DATA if length > 0 => {
                bodies.entry(stream).or_default().extend(payload);
                for id in [0, stream] {
                    io.write_all(&frame(WINDOW_UPDATE, 0, id, &length.to_be_bytes())).await?;
                }
            }
            _ => {}
        }
        if !matches!(kind, DATA | HEADERS) || flags & END_STREAM == 0 {
            continue;
        }
        let steps = {
            let body = String::from_utf8(bodies.remove(&stream).unwrap_or_default()).unwrap();
            let mut state = state.lock().unwrap();
            state.received.push((number, body));
            if state.script.is_empty() { vec![Step::Answer] } else { state.script.remove(0) }
        };
        for step in steps {
            match step.frames(stream) {
                Some(frames) => io.write_all(&frames).await?,
                None => io.shutdown().await?,
            }
        }
    }
}

impl Step {
    fn frames(self, stream: u32) -> Option<Vec<u8>> {
        let go_away = |last: u32, code: u32| {
            frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code.to_be_bytes()].concat())
        };
        Some(match self {
            Self::Answer => {
                let receipt = format!(r#"{{"ok":true,"result":{{"message_id":{stream}}}}}"#);
                let head = frame(HEADERS, END_HEADERS, stream, &[STATUS_200]);
                [head, frame(DATA, END_STREAM, stream, receipt.as_bytes())].concat()
            }
            Self::Reset(code) => frame(RST_STREAM, 0, stream, &code.to_be_bytes()),
            Self::GoAwayBefore(code) => go_away(stream.saturating_sub(2), code),
            Self::GoAwayAfter(code) => go_away(stream, code),
            Self::GoAwayNotice => go_away(u32::MAX >> 1, NO_ERROR),
            Self::Garble => frame(DATA, 0, 0, &[]),
            Self::Close => return None,
        })
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

// RFC 9113, section 6.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const ACK: u8 = 1;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];
const PREFACE_BYTES: usize = 24;
/// An entry of HPACK's static table.
const STATUS_200: u8 = 0x88;
