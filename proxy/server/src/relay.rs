//! Copies bytes both ways, for blind tunnels and WebSockets.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf, split};

use crate::limits;
use crate::shutdown::Shutdown;

/// Sees each chunk of one direction before it goes on, and may change it or hold part of it back.
pub(crate) trait Tap {
    async fn pass(&mut self, _chunk: &mut Vec<u8>) {}

    /// Hands over what it held back, once no more will come.
    fn rest(&mut self, _chunk: &mut Vec<u8>) {}
}

struct Blind;

impl Tap for Blind {}

pub(crate) async fn both_ways(
    shutdown: &Shutdown,
    caller: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) {
    tapped(shutdown, (caller, Blind), (upstream, Blind)).await;
}

/// Each side comes with the tap on what it sends.
///
/// Ends when both sides have closed, one fails, or both have been silent too long.
pub(crate) async fn tapped(
    shutdown: &Shutdown,
    (caller, on_caller): (impl AsyncRead + AsyncWrite, impl Tap),
    (upstream, on_upstream): (impl AsyncRead + AsyncWrite, impl Tap),
) {
    let (from_caller, to_caller) = split(caller);
    let (from_upstream, to_upstream) = split(upstream);
    let active = AtomicBool::new(false);
    let copying = async {
        tokio::try_join!(
            pump(from_caller, on_caller, to_upstream, &active),
            pump(from_upstream, on_upstream, to_caller, &active)
        )
    };
    let idle = async {
        if shutdown.until_drain(silence(limits::STREAM_IDLE, &active)).await.is_none() {
            active.store(false, Relaxed);
            silence(limits::DRAIN_IDLE, &active).await;
        }
    };
    tokio::select! {
        _ = copying => {}
        () = idle => {}
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut tap: impl Tap,
    mut to: impl AsyncWrite + Unpin,
    active: &AtomicBool,
) -> io::Result<()> {
    while let Some(mut chunk) = next_chunk(&mut from).await? {
        active.store(true, Relaxed);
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

/// Completes after a whole `period` in which nothing was copied.
async fn silence(period: Duration, active: &AtomicBool) {
    loop {
        tokio::time::sleep(period).await;
        if !active.swap(false, Relaxed) {
            return;
        }
    }
}
