//! Reads a gateway or a Socket Mode connection as it is relayed.

use outwarden_wire::inbound::Socket;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Feed;
use crate::clock::now;
use crate::relay::{self, Tap};

/// Each side comes with a tap that stands between the agent and what is read here.
pub(crate) async fn observe(
    feed: Feed,
    socket: Socket,
    (caller, on_caller): (impl AsyncRead + AsyncWrite, impl Tap),
    (upstream, on_upstream): (impl AsyncRead + AsyncWrite, impl Tap),
) {
    let (shutdown, socket) = (feed.observer.shutdown.clone(), &Mutex::new(socket));
    let caller = (caller, (on_caller, FromAgent(socket)));
    let upstream = (upstream, (ToAgent { socket, feed }, on_upstream));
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
