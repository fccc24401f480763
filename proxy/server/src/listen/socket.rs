//! Reads a gateway or a Socket Mode connection as it is relayed.

use outwarden_wire::inbound::Socket;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Ear;
use crate::now;
use crate::relay::{self, Tap};

pub(crate) async fn overhear(
    ear: Ear,
    socket: Socket,
    caller: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) {
    let (proxy, socket) = (ear.proxy.clone(), &Mutex::new(socket));
    relay::tapped(&proxy, (caller, FromAgent(socket)), (upstream, ToAgent { socket, ear })).await;
}

struct FromAgent<'a>(&'a Mutex<Socket>);

impl Tap for FromAgent<'_> {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        self.0.lock().send(chunk);
    }
}

struct ToAgent<'a> {
    socket: &'a Mutex<Socket>,
    ear: Ear,
}

impl Tap for ToAgent<'_> {
    async fn pass(&mut self, chunk: &mut Vec<u8>) {
        let input = chunk.split_off(0);
        let events = self.socket.lock().receive(&input, chunk);
        self.ear.take(events, now()).await;
    }

    fn rest(&mut self, chunk: &mut Vec<u8>) {
        self.socket.lock().flush(chunk);
    }
}
