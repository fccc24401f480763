//! An answer that is streamed. Text goes on at once, and calls once they have been judged.

use std::io::{self, ErrorKind};
use std::pin::pin;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::poll_fn;
use http::Response;
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use hyper::body::Frame;
use outwarden_wire::compression::Decompressor;
use outwarden_wire::model::answer::Broken;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::forget_bytes;
use super::screen::Screen;
use crate::body::{Body, Watched};
use crate::shutdown::Shutdown;
use crate::{limits, tool_guard};

pub(super) fn check(
    shutdown: &Shutdown,
    response: Response<Body>,
    decoder: Decompressor,
    screen: Screen,
) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let only_observes = screen.only_observes();
    if !only_observes {
        forget_bytes(&mut head.headers);
    }
    let (sender, mut receiver) = mpsc::channel(1);
    let upstream = Watched::new(body, limits::STREAM_IDLE).into_data_stream();
    let caller = Outlet { sender: sender.clone(), last_sent: Instant::now() };
    let mut relay = Relay { upstream, decoder, screen, caller };

    shutdown.spawn(async move {
        let relaying = async {
            let ended = if only_observes { relay.observe().await } else { relay.enforce().await };
            // The caller sees the break as it would have without us, and retries as it would have.
            if let Err(error) = ended {
                let _ = timeout(limits::STREAM_IDLE, sender.send(Err(error))).await;
            }
        };
        tokio::select! {
            biased;
            () = relaying => {}
            () = sender.closed() => {}
        }
    });
    let frames = poll_fn(move |cx| receiver.poll_recv(cx)).map_ok(Frame::data);
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}

struct Relay {
    upstream: BodyDataStream<Watched>,
    decoder: Decompressor,
    screen: Screen,
    caller: Outlet,
}

impl Relay {
    async fn enforce(&mut self) -> io::Result<()> {
        loop {
            let beat = self.beat();
            let piece = self.caller.kept_alive(beat, self.upstream.try_next()).await?;
            let plain = match piece.map(|piece| self.decoder.decode(&piece)).transpose() {
                Ok(plain) => plain,
                // What is left cannot be passed on either, now that the headers call it plain.
                Err(cause) => {
                    self.screen.give_up(cause.into());
                    return Err(ErrorKind::InvalidData.into());
                }
            };
            if let Err(broken) = self.advance(plain.as_deref()).await? {
                return self.give_up(broken).await;
            }
            if plain.is_none() {
                return Ok(());
            }
        }
    }

    /// Takes in a piece, or else the end, and sends what that sets free.
    async fn advance(&mut self, plain: Option<&[u8]>) -> io::Result<Result<(), Broken>> {
        let mut text = Vec::new();
        let read = self.screen.read(plain, &mut text);
        // Sent first, since a ruling may wait for the operator.
        self.caller.send(text.into()).await?;
        if read.is_err() {
            return Ok(read);
        }
        let (beat, mut released) = (self.beat(), Vec::new());
        let ruled = self.caller.kept_alive(beat, self.screen.rule(&mut released)).await;
        // The gate may release the calls and then break on what follows them.
        if ruled.is_ok() || !released.is_empty() {
            self.caller.send(released.into()).await?;
            self.screen.delivered();
        }
        Ok(ruled)
    }

    /// Ends with an error event, unless the operator lets what is unreadable pass.
    async fn give_up(&mut self, broken: Broken) -> io::Result<()> {
        match self.screen.give_up(broken) {
            Some(refusal) => {
                let event = self.screen.gate.error_event(&tool_guard::sentence(&refusal));
                self.caller.send(event.into()).await
            }
            None if matches!(broken, Broken::Unreadable) => self.pass_unread().await,
            None => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    async fn pass_unread(&mut self) -> io::Result<()> {
        self.caller.send(self.screen.surrender().into()).await?;
        self.screen.delivered();
        while let Some(piece) = self.upstream.try_next().await? {
            let plain = self.decoder.decode(&piece).map_err(|_| ErrorKind::InvalidData)?;
            self.caller.send(plain).await?;
        }
        Ok(())
    }

    /// Passes every piece on as it came, and judges a copy.
    async fn observe(&mut self) -> io::Result<()> {
        let mut is_readable = true;
        loop {
            let piece = self.upstream.try_next().await?;
            if is_readable && let Err(broken) = self.overhear(piece.as_ref()).await {
                self.screen.give_up(broken);
                is_readable = false;
            }
            self.screen.delivered();
            match piece {
                Some(piece) => self.caller.send(piece).await?,
                None => return Ok(()),
            }
        }
    }

    async fn overhear(&mut self, piece: Option<&Bytes>) -> Result<(), Broken> {
        let plain = piece.map(|piece| self.decoder.decode(piece)).transpose()?;
        let mut unused = Vec::new();
        self.screen.read(plain.as_deref(), &mut unused)?;
        self.screen.rule(&mut unused).await
    }

    /// Only a silence of our own making is ours to fill.
    fn beat(&self) -> Option<&'static [u8]> {
        self.screen.gate.keep_alive().filter(|_| self.screen.gate.is_holding())
    }
}

/// The way to the caller.
struct Outlet {
    sender: mpsc::Sender<io::Result<Bytes>>,
    last_sent: Instant,
}

impl Outlet {
    async fn send(&mut self, bytes: Bytes) -> io::Result<()> {
        if !bytes.is_empty() {
            let sent = timeout(limits::STREAM_IDLE, self.sender.send(Ok(bytes))).await?;
            sent.map_err(|_| ErrorKind::BrokenPipe)?;
            self.last_sent = Instant::now();
        }
        Ok(())
    }

    /// Waits for `work`, and sends `beat` whenever the caller has heard nothing for long.
    async fn kept_alive<F: Future>(&mut self, beat: Option<&'static [u8]>, work: F) -> F::Output {
        let Some(beat) = beat else { return work.await };
        let mut work = pin!(work);
        loop {
            if let Ok(output) = timeout_at(self.last_sent + limits::KEEP_ALIVE, &mut work).await {
                return output;
            }
            // A caller that has yet to read the last piece needs no other.
            let _ = self.sender.try_send(Ok(Bytes::from_static(beat)));
            self.last_sent = Instant::now();
        }
    }
}
