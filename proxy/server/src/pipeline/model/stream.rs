//! A response that is streamed. Text goes on at once, and calls once they have been judged.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::poll_fn;
use http::Response;
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use hyper::body::Frame;
use outwarden_wire::compression::Decompressor;
use outwarden_wire::model::answer::{Client, Gate, GateError};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::filter::{CallFilter, Unchecked};
use crate::body::{Body, IdleTimeout};
use crate::pipeline::forward::drop_body_headers;
use crate::shutdown::Shutdown;
use crate::{limits, tool_guard};

pub(super) fn check(
    shutdown: &Shutdown,
    response: Response<Body>,
    decoder: Decompressor,
    filter: CallFilter,
) -> Response<Body> {
    let (mut head, body) = response.into_parts();
    let only_observes = filter.only_observes();
    if !only_observes {
        drop_body_headers(&mut head.headers);
    }
    let (sender, mut receiver) = mpsc::channel(1);
    let upstream = IdleTimeout::new(body, limits::STREAM_IDLE).into_data_stream();
    let caller = Downstream { sender: sender.clone(), client: filter.terms.client, due: None };
    let mut relay = Relay { upstream, decoder, filter, caller };

    shutdown.spawn(async move {
        let relaying = async {
            let ended = if only_observes { relay.observe().await } else { relay.enforce().await };
            // The caller sees the connection break, as it would have without us, and so retries.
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
    upstream: BodyDataStream<IdleTimeout>,
    decoder: Decompressor,
    filter: CallFilter,
    caller: Downstream,
}

impl Relay {
    async fn enforce(&mut self) -> io::Result<()> {
        loop {
            let piece = self.next_piece().await?;
            let plain = match piece.map(|piece| self.decoder.decode(&piece)).transpose() {
                Ok(plain) => plain,
                // The rest cannot be passed on either, since `Content-Encoding` was removed.
                Err(cause) => {
                    self.filter.give_up(cause.into());
                    return Err(ErrorKind::InvalidData.into());
                }
            };
            match self.advance(plain.as_deref()).await? {
                Ok(()) if plain.is_none() => return Ok(()),
                Ok(()) => {}
                Err(Unchecked::Gate(error)) => return self.give_up(error).await,
                Err(past_share) => {
                    let event = self.filter.gate.overload_event(&past_share.to_string());
                    self.filter.abandon(past_share);
                    return self.caller.send(event.into()).await;
                }
            }
        }
    }

    /// The caller is kept alive only by what the upstream sends, so it still notices a silent one.
    async fn next_piece(&mut self) -> io::Result<Option<Bytes>> {
        let piece = loop {
            let Some(due) = self.caller.due else { break self.upstream.try_next().await };
            if Instant::now() < due
                && let Ok(piece) = timeout_at(due, self.upstream.try_next()).await
            {
                break piece;
            }
            self.caller.keep_alive(&mut self.filter.gate);
        };
        self.caller.due.get_or_insert_with(|| Instant::now() + limits::KEEP_ALIVE);
        piece
    }

    /// Reads a piece, or with `None` the end, and sends on all that may then pass.
    async fn advance(&mut self, plain: Option<&[u8]>) -> io::Result<Result<(), Unchecked>> {
        let mut text = Vec::new();
        let read = self.filter.read(plain, &mut text);
        // Sent first, since a ruling may wait for the operator.
        self.caller.send(text.into()).await?;
        if read.is_err() {
            return Ok(read);
        }
        while self.filter.gate.calls().is_some() {
            let mut released = Vec::new();
            let ruled = self.filter.rule(&mut released, |gate| self.caller.keep_alive(gate)).await;
            // The gate may release the calls and then break on what follows them.
            if ruled.is_ok() || !released.is_empty() {
                self.caller.send(self.filter.released(released)).await?;
                self.filter.delivered();
            }
            if let Err(error) = ruled {
                return Ok(Err(error.into()));
            }
        }
        Ok(Ok(()))
    }

    /// Ends with an error event, unless the operator lets what is unreadable pass.
    async fn give_up(&mut self, error: GateError) -> io::Result<()> {
        match self.filter.give_up(error) {
            Some(refusal) => {
                let event = self.filter.gate.error_event(&tool_guard::sentence(&refusal));
                self.caller.send(event.into()).await
            }
            None if matches!(error, GateError::Unreadable) => self.pass_unread().await,
            None => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    async fn pass_unread(&mut self) -> io::Result<()> {
        self.caller.send(self.filter.take_unsent()).await?;
        self.filter.delivered();
        while let Some(piece) = self.upstream.try_next().await? {
            if self.filter.terms.judge.is_halted() {
                return Err(ErrorKind::ConnectionAborted.into());
            }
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
            if is_readable && let Err(why) = self.judge_copy(piece.as_ref()).await {
                self.filter.abandon(why);
                is_readable = false;
            }
            // A halt has come, and the start of a call may be out already.
            let may_call = self.filter.gate.is_holding() || self.filter.refusal().is_some();
            if (may_call || !is_readable) && !self.filter.only_observes() {
                return Err(ErrorKind::ConnectionAborted.into());
            }
            self.filter.delivered();
            match piece {
                Some(piece) => self.caller.send(piece).await?,
                None => return Ok(()),
            }
        }
    }

    async fn judge_copy(&mut self, piece: Option<&Bytes>) -> Result<(), Unchecked> {
        let plain =
            piece.map(|piece| self.decoder.decode(piece)).transpose().map_err(GateError::from)?;
        let mut unused = Vec::new();
        self.filter.read(plain.as_deref(), &mut unused)?;
        Ok(self.filter.rule_on_all(&mut unused).await?)
    }
}

/// Writes the body that the caller reads.
struct Downstream {
    sender: mpsc::Sender<io::Result<Bytes>>,
    client: Client,
    /// When it must be shown that the upstream has sent something, if it has not seen any of that.
    due: Option<Instant>,
}

impl Downstream {
    async fn send(&mut self, bytes: Bytes) -> io::Result<()> {
        if !bytes.is_empty() {
            let sent = timeout(limits::STREAM_IDLE, self.sender.send(Ok(bytes))).await?;
            sent.map_err(|_| ErrorKind::BrokenPipe)?;
            self.due = None;
        }
        Ok(())
    }

    fn keep_alive(&mut self, gate: &mut Gate) {
        self.due = None;
        // A caller that has yet to read the last piece needs no other.
        if let Ok(room) = self.sender.try_reserve() {
            let event = gate.keep_alive(self.client);
            if !event.is_empty() {
                room.send(Ok(event.into()));
            }
        }
    }
}
