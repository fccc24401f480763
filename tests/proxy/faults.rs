//! Upstreams, callers and the machine going wrong.

use std::future::pending;
use std::time::Duration;

use futures_util::future::join_all;
use outwarden_server::{Options, Server};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::*;

const RECEIPT_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"ok\":true,";

#[derive(Clone, Copy)]
enum Then {
    Reset,
    Close,
    Stall,
}

/// A proxy whose upstream takes one request, says `answer`, and never takes another.
async fn before_a_broken_upstream(name: &str, answer: &'static str, then: Then) -> Proxy {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rules = format!("upstream.{name}.url = 'http://{}'", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        drop(listener);
        while stream.read_u8().await.unwrap() != b'}' {}
        stream.write_all(answer.as_bytes()).await.unwrap();
        match then {
            Then::Reset => stream.set_zero_linger().unwrap(),
            Then::Close => {}
            Then::Stall => pending().await,
        }
    });
    Proxy::start(&rules).await
}

async fn ends_unknown_and_is_not_repeated(answer: &'static str, then: Then) {
    let proxy = before_a_broken_upstream("telegram", answer, then).await;
    let reply = proxy.call(send("a", "telegram", GROUP, "Hello")).await;
    assert!(reply.status == 502 && reply.text().contains("may or may not"), "{reply:?}");
    assert_eq!(proxy.audit()[0]["outcome"], "unknown");
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hello")).await.rule(), Some("duplicate"));
}

#[tokio::test]
async fn a_reset_leaves_a_send_unknown_and_unrepeated() {
    for answer in ["", RECEIPT_HEAD] {
        ends_unknown_and_is_not_repeated(answer, Then::Reset).await;
    }
}

#[tokio::test]
async fn a_truncated_receipt_is_not_taken_for_delivery() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nb\r\n{\"ok\":true}\r\n";
    for answer in ["", "HTTP/1.1 200 O", "not HTTP\r\n\r\n", RECEIPT_HEAD, chunked] {
        ends_unknown_and_is_not_repeated(answer, Then::Close).await;
    }
}

#[tokio::test]
async fn a_stalled_upstream_is_given_up_on() {
    join_all(["", RECEIPT_HEAD].map(|said| ends_unknown_and_is_not_repeated(said, Then::Stall)))
        .await;
}

#[tokio::test]
async fn a_truncated_stream_breaks_for_its_caller_too() {
    let cut = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\
               Transfer-Encoding: chunked\r\n\r\n8\r\n: ping\n\n\r\n";
    for path in ["/anthropic/v1/messages", "/anthropic/v1/files"] {
        let proxy = before_a_broken_upstream("anthropic", cut, Then::Close).await;
        let reply = try_call(proxy.dial().await, post(path, &json!({ "stream": true }))).await;
        assert!(reply.is_none(), "{reply:?}");
    }
}

#[tokio::test]
async fn an_upstream_with_a_bad_certificate_gets_nothing() {
    let upstream = Mock::answering(json!({})).await;
    let (port, ca) = (upstream.address.port(), upstream.ca.path());
    let untrusted = format!("url = 'https://127.0.0.1:{port}'");
    let for_another_name = format!("url = 'https://localhost:{port}'\nca_file = {ca:?}");
    for table in [untrusted, for_another_name] {
        let proxy = Proxy::start(&format!("[upstream.telegram]\n{table}")).await;
        let reply = proxy.call(send("a", "telegram", GROUP, "Hello")).await;
        assert!(reply.status == 502 && reply.text().contains("certificate"), "{reply:?}");
        assert_eq!(proxy.audit()[0]["outcome"], "not_sent");
    }
    assert!(upstream.received().is_empty());
}

#[tokio::test]
async fn a_caller_that_trickles_is_cut_off() {
    let (proxy, channels) = start("").await;
    let whoami = "GET /outwarden/v1/whoami HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let (second_head, body) = (format!("{whoami}GET /"), head_of_a_send("a", 9000));
    let trickles = [
        (proxy.listen, "", ""),
        (proxy.listen, "PRI", ""),
        (proxy.listen, "GET /", "x"),
        (proxy.listen, second_head.as_str(), "x"),
        (proxy.listen, body.as_str(), ""),
        (proxy.listen, body.as_str(), " "),
        (proxy.listen, "CONNECT api.telegram.org:443 HTTP/1.1\r\n\r\n", ""),
        (proxy.admin, "GET /", "x"),
    ];
    let trickle = async |(address, start, drip): (_, &str, &str)| {
        let (mut from, mut to) = TcpStream::connect(address).await.unwrap().into_split();
        let dripping = async {
            to.write_all(start.as_bytes()).await.unwrap();
            loop {
                sleep(Duration::from_secs(1)).await;
                let _ = to.write_all(drip.as_bytes()).await;
            }
        };
        let mut heard = Vec::new();
        tokio::select! {
            _ = from.read_to_end(&mut heard) => {}
            ended = timeout(Duration::from_secs(120), dripping) => panic!("{start:?}: {ended:?}"),
        }
    };
    join_all(trickles.map(trickle)).await;
    assert!(channels.mock.received().is_empty());
}

#[tokio::test]
async fn a_caller_that_vanishes_in_mid_body_sends_nothing_and_locks_nothing() {
    let (proxy, channels) = start("").await;
    let whole = json!({ "chat_id": GROUP, "text": "Hello" }).to_string();
    let cut_short = head_of_a_send("a", whole.len() + 1) + &whole;
    proxy.dial().await.write_all(cut_short.as_bytes()).await.unwrap();
    proxy.prints("did not arrive whole").await;

    assert!(channels.mock.received().is_empty());
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hello")).await.status, 200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn running_out_of_files_loses_no_message() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (proxy, channels) = start("").await;
    let mut open = proxy.dial().await;
    open.write_all(b"HEAD /outwarden/v1/none HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    read_head(&mut open).await;
    let (pid, usual) = (Pid::from_raw(proxy.pid().parse().unwrap()), getrlimit(Resource::Nofile));
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();

    let refused = call(open, send("a", "telegram", GROUP, "Hello")).await;
    assert!(refused.status == 502 && refused.text().contains("nothing was sent"), "{refused:?}");
    let retry = tokio::spawn(call(proxy.dial().await, send("a", "telegram", GROUP, "Hello")));
    proxy.prints("cannot accept a connection").await;

    prlimit(pid, Resource::Nofile, usual).unwrap();
    assert_eq!(retry.await.unwrap().status, 200);
    assert_eq!(channels.shown(), ["Hello"]);
}

/// The server runs on this thread, and panics where it would log a card or a lost answer.
#[tokio::test]
async fn a_panic_costs_one_request() {
    struct Tripwire;

    impl<S: tracing::Subscriber> Layer<S> for Tripwire {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
            let logged = format!("{event:?}");
            assert!(!logged.contains("pii.credit_card") && !logged.contains("no whole answer"));
        }
    }

    let (dir, channels) = (tempfile::tempdir().unwrap(), Channels::start().await);
    std::fs::write(dir.path().join("rules.toml"), channels.upstreams()).unwrap();
    let any = "127.0.0.1:0".parse().unwrap();
    let state_dir = dir.path().to_owned();
    let _tripwire = tracing::subscriber::set_default(tracing_subscriber::registry().with(Tripwire));
    let options = Options {
        rules: None,
        state_dir,
        listen: any,
        admin: any,
        sockets: [None, None],
        store: None,
    };
    let server = Server::start(options).await.unwrap();
    let dial = async || TcpStream::connect(server.addresses().listen).await.unwrap();

    let gate = channels.hold_next(None);
    let under_way = tokio::spawn(call(dial().await, send("a", "telegram", GROUP, "Before")));
    eventually("it is under way", async || channels.mock.received().len() == 1).await;
    channels.next(Fault::DropBeforeAccept);
    for request in [send("a", "telegram", GROUP, CARD), get(&format!("/telegram{BOT}/getMe"))] {
        let reply = call(dial().await, request).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (500, Some("panic")));
    }
    gate.add_permits(1);
    assert_eq!(under_way.await.unwrap().status, 200);
    assert_eq!(call(dial().await, send("a", "telegram", GROUP, "After")).await.status, 200);

    assert_eq!(channels.shown(), ["Before", "After"]);
    let audit = std::fs::read_to_string(dir.path().join("audit.jsonl")).unwrap();
    let outcome = |line| serde_json::from_str::<Value>(line).unwrap()["outcome"].take();
    assert_eq!(Vec::from_iter(audit.lines().map(outcome)), ["unknown", "delivered", "delivered"]);
}
