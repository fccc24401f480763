//! Copies bytes both ways, for blind tunnels and WebSockets.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};

use crate::{Proxy, limits};

/// Sees each chunk of one direction before it goes on, and may change it or hold part of it back.
pub(crate) trait Tap {
    async fn pass(&mut self, _chunk: &mut Vec<u8>) {}

    /// Hands over what it held back, once no more will come.
    fn rest(&mut self, _chunk: &mut Vec<u8>) {}
}

struct Blind;

impl Tap for Blind {}

pub(crate) async fn both_ways(
    proxy: &Proxy,
    caller: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) {
    tapped(proxy, (caller, Blind), (upstream, Blind)).await;
}

/// Each side comes with the tap on what it sends.
///
/// Ends when both sides have closed, one fails, or both have been silent too long.
pub(crate) async fn tapped(
    proxy: &Proxy,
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
        if proxy.draining.run_until_cancelled(silence(limits::STREAM_IDLE, &active)).await.is_none()
        {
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
    let mut buffer = Vec::with_capacity(limits::RELAY_BUFFER);
    while from.read_buf(&mut buffer).await? > 0 {
        active.store(true, Relaxed);
        tap.pass(&mut buffer).await;
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
        buffer.shrink_to(limits::RELAY_BUFFER);
    }
    tap.rest(&mut buffer);
    to.write_all(&buffer).await?;
    to.shutdown().await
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
