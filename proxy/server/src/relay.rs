//! Copies bytes both ways, for blind tunnels and WebSockets.

use std::future::{pending, poll_fn};
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf, split};
use tokio::time::{Instant, sleep_until};

use crate::limits;
use crate::shutdown::{Shutdown, Work};

/// Sees each chunk of one direction before it goes on, and may change it or hold part of it back.
pub(crate) trait Tap {
    async fn pass(&mut self, _chunk: &mut Vec<u8>) {}

    /// Hands over what it held back, once no more will come. `chunk` has that of an earlier tap.
    fn rest(&mut self, _chunk: &mut Vec<u8>) {}
}

struct Blind;

impl Tap for Blind {}

impl<T: Tap> Tap for Option<T> {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        if let Some(tap) = self {
            tap.pass(chunk).await;
        }
    }

    fn rest(&mut self, chunk: &mut Vec<u8>) {
        self.iter_mut().for_each(|tap| tap.rest(chunk));
    }
}

/// One after the other.
impl<A: Tap, B: Tap> Tap for (A, B) {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        self.0.pass(chunk).await;
        self.1.pass(chunk).await;
    }

    fn rest(&mut self, chunk: &mut Vec<u8>) {
        self.0.rest(chunk);
        self.1.rest(chunk);
    }
}

/// A stop waits until it is idle, since there may be a request in it. True if both sides closed.
pub(crate) async fn both_ways(
    shutdown: &Shutdown,
    idle: Duration,
    caller: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) -> bool {
    tapped(shutdown, shutdown.work(), idle, (caller, Blind), (upstream, Blind)).await
}

/// Each side comes with the tap on what it sends.
///
/// Ends when both sides have closed, one fails, both have been silent too long, or in a drain.
pub(crate) async fn tapped(
    shutdown: &Shutdown,
    work: Option<Work>,
    idle: Duration,
    (caller, on_caller): (impl AsyncRead + AsyncWrite, impl Tap),
    (upstream, on_upstream): (impl AsyncRead + AsyncWrite, impl Tap),
) -> bool {
    let (from_caller, to_caller) = split(caller);
    let (from_upstream, to_upstream) = split(upstream);
    let active = Mutex::new(Instant::now());
    let copying = async {
        tokio::try_join!(
            pump(from_caller, on_caller, to_upstream, &active),
            pump(from_upstream, on_upstream, to_caller, &active)
        )
    };
    let idle = async {
        if shutdown.until_stop(silence(idle, &active)).await.is_none() {
            silence(limits::TUNNEL_IDLE, &active).await;
            drop(work);
            pending().await
        }
    };
    tokio::select! {
        copied = copying => copied.is_ok(),
        () = idle => false,
        () = shutdown.closing() => false,
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut tap: impl Tap,
    mut to: impl AsyncWrite + Unpin,
    active: &Mutex<Instant>,
) -> io::Result<()> {
    while let Some(mut chunk) = next_chunk(&mut from).await? {
        *active.lock() = Instant::now();
        tap.pass(&mut chunk).await;
        to.write_all(&chunk).await?;
        to.flush().await?;
    }
    let mut rest = Vec::new();
    tap.rest(&mut rest);
    to.write_all(&rest).await?;
    to.shutdown().await
}

/// It waits with no buffer, since most tunnels are idle most of the time.
pub(crate) async fn next_chunk(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    poll_fn(|cx| {
        let mut space = [MaybeUninit::uninit(); limits::RELAY_BUFFER];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut *from).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok(Some(buffer.filled().to_vec()).filter(|chunk| !chunk.is_empty())))
    })
    .await
}

/// Completes once nothing has been copied for `period`.
async fn silence(period: Duration, active: &Mutex<Instant>) {
    let deadline = || *active.lock() + period;
    while Instant::now() < deadline() {
        sleep_until(deadline()).await;
    }
}
