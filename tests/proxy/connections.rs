//! Connections to upstreams: what is sent again, what never is, and which connection a send gets.

mod server;

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Version};
use http_body_util::{BodyExt, Full};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};

use self::server::Step::*;
use self::server::{CANCEL, INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM, Server};
use crate::support::*;

#[tokio::test]
async fn a_send_that_was_not_processed_is_sent_again() {
    let (proxy, server) = start_http2(128, "").await;
    for steps in [
        &[GoAwayBefore(NO_ERROR)][..],
        &[GoAwayBefore(INTERNAL_ERROR), Close],
        &[GoAwayNotice, GoAwayBefore(NO_ERROR), Close],
        &[Reset(REFUSED_STREAM)],
    ] {
        let text = format!("{steps:?}");
        server.next(steps);
        assert_eq!(say(&proxy, &text).await.status, 200, "{text}");
        let connections = server.received(&text);
        assert!(matches!(connections[..], [first, second] if first != second), "{text}");
    }
    assert_eq!(proxy.metric(&["outcomes_total", "delivered"]).await, 4);
    assert_eq!(proxy.metric(&["outcomes_total"]).await, 4);
}

#[tokio::test]
async fn a_send_that_may_have_been_processed_is_never_sent_again() {
    let (proxy, server) = start_http2(128, "").await;
    let endings = [
        &[Close][..],
        &[GoAwayAfter(NO_ERROR), Close],
        &[GoAwayAfter(INTERNAL_ERROR), Close],
        &[GoAwayAfter(REFUSED_STREAM), Close],
        &[GoAwayNotice, Close],
        &[GoAwayNotice, GoAwayAfter(NO_ERROR), Close],
        &[GoAwayAfter(NO_ERROR), GoAwayAfter(INTERNAL_ERROR), Close],
        // The last stream id may not rise.
        &[GoAwayAfter(NO_ERROR), GoAwayNotice],
        &[GoAwayAfter(NO_ERROR), Garble],
        &[Reset(NO_ERROR)],
        &[Reset(INTERNAL_ERROR)],
        &[Reset(CANCEL)],
    ];
    for steps in endings {
        let text = format!("{steps:?}");
        server.next(steps);
        let reply = say(&proxy, &text).await;
        assert!(reply.text().contains("may or may not have arrived"), "{text}: {reply:?}");
        assert_eq!(server.received(&text).len(), 1, "{text}");
    }
    assert_eq!(proxy.metric(&["outcomes_total", "unknown"]).await, endings.len() as u64);
}

#[tokio::test]
async fn a_goaway_spares_the_send_that_it_covers() {
    let (proxy, server) = start_http2(128, "").await;
    server.next(&[GoAwayAfter(NO_ERROR), Answer]);
    for (text, connection) in [("First", 0), ("Second", 1)] {
        assert_eq!(say(&proxy, text).await.status, 200);
        assert_eq!(server.received(text), [connection]);
    }
}

#[tokio::test]
async fn a_send_that_is_refused_every_time_is_not_sent_and_may_be_retried() {
    const ATTEMPTS: usize = 10;
    let (proxy, server) = start_http2(128, "").await;
    (0..ATTEMPTS).for_each(|_| server.next(&[Reset(REFUSED_STREAM)]));
    assert!(say(&proxy, "Hello").await.text().contains("nothing was sent"));
    assert_eq!(server.received("Hello").len(), ATTEMPTS);
    assert_eq!(proxy.metric(&["outcomes_total", "unknown"]).await, 0);
    assert_eq!(say(&proxy, "Hello").await.status, 200);
}

#[tokio::test]
async fn a_send_that_no_connection_has_room_for_is_not_sent() {
    let (proxy, server) = start_http2(0, "").await;
    assert!(say(&proxy, "Hello").await.text().contains("nothing was sent"));
    assert!(server.received("Hello").is_empty());
}

#[tokio::test]
async fn a_connection_that_closes_in_its_handshake_is_opened_again() {
    let (proxy, server) = start_http2(128, "").await;
    server.hang_up_on_next(2);
    assert_eq!(say(&proxy, "Hello").await.status, 200);
    assert_eq!(server.received("Hello").len(), 1);
}

#[tokio::test]
async fn polls_and_model_and_mcp_requests_are_sent_again_whole() {
    let server = Server::start(128).await;
    let rules = ["telegram", "anthropic", "tools"].map(|name| server.serving(name)).concat();
    let proxy = Proxy::start(&format!("{rules}dialect = 'mcp'")).await;
    let numbers = |count: u32| (0..count).collect::<Vec<_>>();
    for (path, body) in [
        (format!("/@a/telegram{BOT}/getUpdates"), json!({ "offset": numbers(30_000) })),
        // Held, and so not bound by the replay buffer.
        ("/@a/anthropic/v1/messages".into(), json!({ "messages": [], "x": numbers(200_000) })),
        ("/@a/tools".into(), json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })),
    ] {
        server.next(&[GoAwayBefore(NO_ERROR)]);
        server.next(&[Reset(REFUSED_STREAM)]);
        assert_eq!(call_in_time(&proxy, post(&path, &body)).await.status, 200, "{path}");
        assert_eq!(server.received(&body.to_string()).len(), 3, "{path}");
    }
}

#[tokio::test]
async fn a_stream_past_the_replay_buffer_is_reported_as_not_sent() {
    let (proxy, server) = start_http2(128, "").await;
    server.next(&[GoAwayBefore(NO_ERROR)]);
    let poll = post(&format!("/@a/telegram{BOT}/getUpdates"), &json!("long ".repeat(60_000)));
    assert!(call_in_time(&proxy, poll).await.text().contains("nothing was sent"));
    assert_eq!(server.received("").len(), 1);
}

#[tokio::test]
async fn an_alert_that_was_not_processed_is_sent_again() {
    let notify = "[operator.notify]\nchannel = 'telegram'\nchat = 7001\ntoken_env = 'SCOUT_TOKEN'";
    let (proxy, server) = start_http2(128, notify).await;
    server.next(&[GoAwayBefore(NO_ERROR)]);
    for _ in 0..3 {
        proxy.call(post("/@a/outwarden/v1/report", &json!({ "outcome": "error" }))).await;
    }
    eventually("it is sent", async || proxy.metric(&["alerts_total", "sent"]).await == 1).await;
    assert_eq!(server.received("7001").len(), 2);
}

#[tokio::test]
async fn a_quiet_connection_takes_a_send_only_if_it_is_alive() {
    let (proxy, server) = start_http2(128, "").await;
    assert_eq!(say(&proxy, "First").await.status, 200);
    server.silence_open_connections();
    sleep(QUIET).await;
    assert_eq!(say(&proxy, "Second").await.status, 200);
    assert_eq!(server.received("Second"), [1]);

    sleep(QUIET).await;
    assert_eq!(say(&proxy, "Third").await.status, 200);
    assert_eq!(server.received("Third"), [1]);
}

#[tokio::test]
async fn a_connection_that_answers_only_pings_takes_no_more_sends() {
    let (proxy, server) = start_http2(128, "").await;
    server.next(&[]);
    leave_open(&proxy, send("a", "telegram", "-100600", "First")).await;
    eventually("it has arrived", async || server.received("First") == [0]).await;
    sleep(UNANSWERED).await;
    assert_eq!(say(&proxy, "Second").await.status, 200);
    assert_eq!(server.received("Second"), [1]);
}

#[tokio::test]
async fn nothing_queues_behind_open_polls_or_sends() {
    const OPEN: usize = 30;
    let (proxy, server) = start_http2(4, "").await;
    for number in 0..OPEN {
        (0..2).for_each(|_| server.next(&[]));
        leave_open(&proxy, post(&format!("/@a/telegram{BOT}/getUpdates"), &json!("Poll"))).await;
        leave_open(&proxy, send("a", "telegram", &format!("-1006{number}"), "Slow")).await;
    }
    eventually("all have arrived", async || server.received("").len() == 2 * OPEN).await;

    assert_eq!(say(&proxy, "Hello").await.status, 200);
    let (polls, sends) = (server.received("Poll"), server.received("chat_id"));
    assert!(sends.iter().all(|connection| !polls.contains(connection)), "{polls:?} {sends:?}");
}

#[tokio::test]
async fn bodies_larger_than_an_http2_window_pass_whole_both_ways() {
    let echo = Mock::start(async |request: Request<Bytes>| {
        Some(Response::new(Full::new(request.into_body()).boxed()))
    })
    .await;
    let (address, ca) = (echo.address, echo.ca.path());
    let rules = format!("[upstream.telegram]\nurl = 'https://{address}'\nca_file = {ca:?}");
    let proxy = Proxy::start(&rules).await;
    let request = post("/@a/telegram/file/echo", &json!("0123456789".repeat(600_000)));
    let reply = call_in_time(&proxy, request.clone()).await;
    assert!(reply.body == request.body(), "{} with {} bytes", reply.status, reply.body.len());
    assert_eq!(echo.received()[0].version(), Version::HTTP_2);
}

#[tokio::test]
async fn an_upload_goes_on_after_its_answer_has_begun() {
    let (proxy, server) = start_http2(128, "").await;
    server.answer_before_the_body();
    server.next(&[]);
    let mut caller = proxy.dial().await;
    let start =
        "POST /@a/telegram/file HTTP/1.1\r\nHost: localhost\r\nContent-Length: 6\r\n\r\nOne";
    caller.write_all(start.as_bytes()).await.unwrap();
    assert!(read_head(&mut caller).await.starts_with("HTTP/1.1 200"));
    caller.write_all(b"Two").await.unwrap();
    eventually("all of it has arrived", async || server.received("OneTwo") == [0]).await;
}

#[tokio::test]
async fn an_http1_connection_is_not_reused_once_quiet_or_past_its_servers_timeout() {
    for (keep_alive, pause) in [("timeout=60", QUIET), ("timeout=0", Duration::ZERO)] {
        let upstream = Mock::start(move |_| async move {
            let mut receipt = json_response(200, &json!({ "ok": true, "result": {} }));
            receipt.headers_mut().insert("keep-alive", keep_alive.parse().unwrap());
            Some(receipt)
        })
        .await;
        let proxy = Proxy::start(&upstream.serving("telegram")).await;
        assert_eq!(say(&proxy, "First").await.status, 200);
        sleep(pause).await;
        assert_eq!(say(&proxy, "Second").await.status, 200);
        assert_eq!(upstream.connections(), 2, "{keep_alive}");
    }
}

async fn start_http2(max_streams: u32, rules: &str) -> (Proxy, Server) {
    let server = Server::start(max_streams).await;
    (Proxy::start(&format!("{rules}\n{}", server.serving("telegram"))).await, server)
}

async fn say(proxy: &Proxy, text: &str) -> Reply {
    call_in_time(proxy, send("a", "telegram", GROUP, text)).await
}

/// The deadline only keeps a broken test from hanging.
async fn call_in_time(proxy: &Proxy, request: Request<Bytes>) -> Reply {
    timeout(Duration::from_secs(30), proxy.call(request)).await.expect("an answer")
}

async fn leave_open(proxy: &Proxy, request: Request<Bytes>) {
    tokio::spawn(try_call(proxy.dial().await, request));
}

/// Past the silence after which a connection is no longer trusted, on either HTTP version.
const QUIET: Duration = Duration::from_millis(1200);
const UNANSWERED: Duration = Duration::from_millis(2200);
