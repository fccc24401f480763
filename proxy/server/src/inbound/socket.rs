//! Reads a gateway or a Socket Mode connection as it is relayed.

use outwarden_wire::inbound::Socket;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Feed;
use crate::clock::now;
use crate::relay::{self, Tap};

pub(crate) async fn observe(
    feed: Feed,
    socket: Socket,
    caller: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) {
    let (shutdown, socket) = (feed.observer.shutdown.clone(), &Mutex::new(socket));
    let (caller, upstream) = ((caller, FromAgent(socket)), (upstream, ToAgent { socket, feed }));
    // A stop does not wait for it, since the channel sends again what the agent has missed.
    relay::tapped(&shutdown, None, crate::limits::STREAM_IDLE, caller, upstream).await;
}

struct FromAgent<'a>(&'a Mutex<Socket>);

impl Tap for FromAgent<'_> {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        self.0.lock().send(chunk);
    }
}

struct ToAgent<'a> {
    socket: &'a Mutex<Socket>,
    feed: Feed,
}

impl Tap for ToAgent<'_> {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        let input = chunk.split_off(0);
        let events = self.socket.lock().receive(&input, chunk);
        self.feed.take(events, now()).await;
    }

    fn rest(&mut self, chunk: &mut Vec<u8>) {
        self.socket.lock().flush(chunk);
    }
}
