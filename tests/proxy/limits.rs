//! Input past a stated limit, and agents that take all they can.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use http::Request;
use http_body_util::Full;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::*;

const MIB: usize = 1 << 20;
/// 768 MiB. Only Linux enforces it.
const MEMORY_CAP: &str = "-d 786432";
/// Room for 96 connections, and for 32 that have not spoken.
const FEW_FILES: &str = "-n 256";

async fn start_limited(ulimit: &str) -> (Proxy, Channels) {
    let (dir, channels) = (tempfile::tempdir().unwrap(), Channels::start().await);
    let tools = format!("{}dialect = 'mcp'\n", channels.mock.serving("tools"));
    let rules = channels.upstreams() + &channels.mock.serving("anthropic") + &tools;
    std::fs::write(dir.path().join("rules.toml"), rules).unwrap();
    std::fs::write(dir.path().join("ulimit"), ulimit).unwrap();
    (Proxy::start_in(dir).await, channels)
}

fn with_body(path: &str, body: impl Into<Bytes>) -> Request<Bytes> {
    post(path, &json!({})).map(|_| body.into())
}

async fn http2(proxy: &Proxy) -> SendRequest<Full<Bytes>> {
    let io = TokioIo::new(proxy.dial().await);
    let (sender, connection) = handshake(TokioExecutor::new(), io).await.unwrap();
    tokio::spawn(connection);
    sender
}

fn over_http2(mut request: Request<Bytes>) -> Request<Full<Bytes>> {
    *request.uri_mut() = format!("http://localhost{}", request.uri()).parse().unwrap();
    request.map(Full::new)
}

async fn still_serves(proxy: &Proxy, agent: &str) {
    let reply = proxy.call(send(agent, "telegram", GROUP, &format!("Hello from {agent}"))).await;
    assert_eq!((reply.status.as_u16(), reply.rule()), (200, None), "{reply:?}");
}

#[tokio::test]
async fn a_body_past_a_limit_is_refused_under_a_memory_cap() {
    let (proxy, channels) = start_limited(MEMORY_CAP).await;
    let telegram = format!("/telegram{BOT}/sendMessage");
    let message =
        |value: String| with_body(&telegram, format!(r#"{{"chat_id":1,"text":{value}}}"#));
    let mut zeros = GzEncoder::new(Vec::new(), Compression::fast());
    zeros.write_all(&vec![0; MIB]).unwrap();
    let mut bomb = with_body(&telegram, zeros.finish().unwrap().repeat(4096));
    bomb.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
    let crowd = format!(r#"{{"input":[{}0]}}"#, r#"{"a":0},"#.repeat(MIB));

    for (what, request, rule) in [
        ("a long text", message(format!("\"{}\"", "x".repeat(5 * MIB))), "unreadable"),
        ("many values", message(format!("[{}0]", "0,".repeat(200_000))), "unreadable"),
        ("deep nesting", message("[".repeat(100_000)), "unreadable"),
        ("4 GiB in gzip", bomb, "unreadable"),
        ("a crowd for a tool", with_body("/tools", crowd.clone()), "limit"),
        ("a crowd for a model", with_body("/anthropic/v1/messages", crowd.clone()), "limit"),
        ("a crowd for a check", with_body("/outwarden/v1/check", crowd), "limit"),
    ] {
        for reply in join_all((0..4).map(|_| proxy.call(request.clone()))).await {
            assert!(
                reply.status.is_client_error() && reply.rule() == Some(rule),
                "{what}: {reply:?}"
            );
        }
    }
    assert!(channels.mock.received().is_empty());
    still_serves(&proxy, "a").await;
}

#[tokio::test]
async fn a_head_past_a_limit_is_refused_before_any_body_is_read() {
    let (proxy, channels) = start_limited(MEMORY_CAP).await;
    let promise = |path: &str, bytes: usize| {
        format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {bytes}\r\n\r\n")
    };
    let with_headers = |headers: String| format!("GET /telegram/ HTTP/1.1\r\n{headers}\r\n");
    for (head, status) in [
        (head_of_a_send("a", 2049 * MIB), 400),
        (promise("/tools", 33 * MIB), 413),
        (promise("/anthropic/v1/messages", 257 * MIB), 413),
        (promise("/outwarden/v1/claims/x", MIB), 400),
        (promise(&format!("/@{}/telegram/", "a".repeat(65)), 1), 400),
        (promise(&format!("/telegram/{}", "x".repeat(70_000)), 1), 414),
        (with_headers("A: b\r\n".repeat(101)), 431),
        (with_headers(format!("A: {}\r\n", "b".repeat(300_000))), 431),
    ] {
        let mut caller = proxy.dial().await;
        // It may hang up before all is written.
        let _ = caller.write_all(head.as_bytes()).await;
        let answer = read_head(&mut caller).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{head:.60}: {answer}");
    }
    assert!(channels.mock.received().is_empty());
    still_serves(&proxy, "a").await;
}

#[tokio::test]
async fn one_agent_cannot_take_all_memory_or_disk() {
    let (proxy, _channels) = start_limited(MEMORY_CAP).await;
    let tool_call = |agent| {
        format!(
            "POST /@{agent}/tools HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
            4 * MIB
        )
    };
    let upload = head_of_a_send("greedy", 2048 * MIB);
    for (head, sent, fit) in [(tool_call("greedy"), 3 * MIB, 96), (upload, MIB, 3)] {
        let (head, part) = (&head, &vec![b' '; sent]);
        let hold = async |_| {
            let mut caller = proxy.dial().await;
            let _ = caller.write_all(&[head.as_bytes(), part].concat()).await;
            read_head(&mut caller).await
        };
        let mut held: FuturesUnordered<_> = (0..250).map(hold).collect();
        while held.len() > fit {
            assert!(held.next().await.unwrap().starts_with("HTTP/1.1 503"));
        }
        let text = "A long report. ".repeat(20_000);
        let check = json!({ "tool": "write", "input": { "text": text } });
        assert_eq!(proxy.call(post("/@other/outwarden/v1/check", &check)).await.status, 200);
    }
    for what in ["memory", "disk"] {
        proxy.prints(&format!("greedy has used up its share of {what}")).await;
    }
    still_serves(&proxy, "greedy").await;
}

#[tokio::test]
async fn one_agent_cannot_take_all_connections() {
    let (proxy, _channels) = start_limited(FEW_FILES).await;
    let (site, mut tunnels) = (Mock::answering(json!({})).await, Vec::new());
    let refusal = loop {
        match connect(&proxy, &site.address.to_string(), Some("greedy")).await {
            Ok(tunnel) => tunnels.push(tunnel),
            Err(refusal) => break refusal,
        }
    };
    assert!(tunnels.len() == 72 && refusal.contains(" 503 "), "{}: {refusal}", tunnels.len());
    still_serves(&proxy, "other").await;

    drop(tunnels);
    let whoami = get("/@greedy/outwarden/v1/whoami");
    eventually("it is let in again", async || proxy.call(whoami.clone()).await.status == 200).await;
}

#[tokio::test]
async fn copies_that_wait_and_http2_streams_count_as_connections() {
    let (proxy, channels) = start_limited(FEW_FILES).await;
    let gate = channels.hold_next(None);
    let sender = http2(&proxy).await;
    let copy = over_http2(send("greedy", "telegram", GROUP, "Again and again"));

    let copies = (0..100).map(|_| sender.clone().send_request(copy.clone()));
    let mut copies: FuturesUnordered<_> = copies.collect();
    while copies.len() > 71 {
        assert_eq!(copies.next().await.unwrap().unwrap().status(), 503);
    }
    eventually("the first is under way", async || channels.mock.received().len() == 1).await;
    still_serves(&proxy, "other").await;
    gate.add_permits(1);
    let statuses: Vec<_> = copies.map(|reply| reply.unwrap().status().as_u16()).collect().await;
    assert!(!statuses.contains(&503), "{statuses:?}");
    assert_eq!(channels.shown(), ["Hello from other", "Again and again"]);
}

#[tokio::test]
async fn one_agent_cannot_take_all_places_to_wait() {
    let (proxy, _channels) = start("").await;
    let mut senders = Vec::new();
    for _ in 0..16 {
        senders.push(http2(&proxy).await);
    }
    let claim = |agent: &str, topic: usize, wait: &str| {
        let path = format!("/@{agent}/outwarden/v1/claims/{topic}?wait={wait}");
        senders[topic % 16].clone().send_request(over_http2(post(&path, &json!({}))))
    };
    for held in join_all((0..3074).map(|topic| claim("holder", topic, "0"))).await {
        assert_eq!(held.unwrap().status(), 200);
    }

    let mut waiting: FuturesUnordered<_> =
        (0..3073).map(|topic| claim("greedy", topic, "10m")).collect();
    assert_eq!(waiting.next().await.unwrap().unwrap().status(), 503);
    assert_eq!(claim("other", 3073, "1s").await.unwrap().status(), 409);
    assert_eq!(proxy.metric(&["failures_total", "limit"]).await, 1);
}

#[tokio::test]
async fn silent_connections_keep_nobody_out() {
    let (proxy, _channels) = start_limited(FEW_FILES).await;
    let mut silent = Vec::new();
    for _ in 0..300 {
        silent.push(proxy.dial().await);
    }
    still_serves(&proxy, "a").await;
    assert!(!proxy.output().contains("cannot accept"));
}

#[tokio::test]
async fn made_up_agent_names_share_one_label() {
    let (proxy, _channels) = start("[agent.listed]").await;
    for agent in (0..120).map(|n| format!("agent{n}")).chain(["listed".into()]) {
        still_serves(&proxy, &agent).await;
    }
    for (label, sends) in
        [("\"agent99\"", 1), ("\"agent100\"", 0), ("\"other\"", 20), ("\"listed\"", 1)]
    {
        assert_eq!(proxy.metric(&["outcomes_total", label]).await, sends, "{label}");
    }
}
