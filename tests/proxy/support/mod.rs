//! What the tests share: the binary, mock upstreams and a small client.

mod channels;
mod client;
mod command;
mod doors;
mod mock;
mod proxy;
mod redis;
mod redis_server;
pub(crate) mod sockets;
mod traffic;

use std::time::{Duration, Instant};

pub(crate) use channels::{
    Channels, Fault, api_call, by_second_bot, change, change_buttons, head_of_a_send, send,
    send_with,
};
pub(crate) use client::{Reply, call, connect, get, post, read_head, tls, try_call};
pub(crate) use doors::{Door, Doors};
pub(crate) use mock::{Mock, MockResponse, dated, json_response, streamed_response};
pub(crate) use proxy::{Proxy, outwarden, outwarden_after};
pub(crate) use redis::{StoreState, start_hosts, start_hosts_on};
pub(crate) use redis_server::Redis;
pub(crate) use traffic::Traffic;

pub(crate) const CARD: &str = "4242 4242 4242 4242";
pub(crate) const GROUP: &str = "-100500";
pub(crate) const BOT: &str = "/bot123456:made-up-token";

/// Waits for `condition`. The deadline only keeps a broken test from hanging.
pub(crate) async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The proxy with `rules`, in front of mocks of every channel.
pub(crate) async fn start(rules: &str) -> (Proxy, Channels) {
    let channels = Channels::start().await;
    (Proxy::start(&format!("{rules}\n{}", channels.upstreams())).await, channels)
}
