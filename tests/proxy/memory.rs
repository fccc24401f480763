//! What the proxy and its commands hold in memory, at ten times the usual sizes.

use std::convert::Infallible;
use std::fs::File;
use std::io::{BufWriter, Write};

use bytes::Bytes;
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use http::Response;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use crate::support::*;

const MIB: usize = 1 << 20;
const MESSAGES: &str = "anthropic/v1/messages";
/// Goes before a call that is held for long.
const PING: &str = "event: ping\ndata: {\"type\":\"ping\"}\n\n";

/// A proxy under a cap of 768 MiB, which only Linux enforces. Its upstreams answer with `start`,
/// and with `end` once the test says so.
async fn in_front_of(
    content_type: &'static str,
    start: String,
    end: String,
) -> (Proxy, watch::Sender<bool>) {
    let (may_end, start, end) = (watch::Sender::new(false), Bytes::from(start), Bytes::from(end));
    let ending = may_end.subscribe();
    let upstream = Mock::start(move |_| {
        let (mut ending, end) = (ending.clone(), end.clone());
        let end = async move {
            let _ = ending.wait_for(|may| *may).await;
            end
        };
        let pieces = stream::iter([start.clone()]).chain(stream::once(end));
        let body = StreamBody::new(pieces.map(|piece| Ok::<_, Infallible>(Frame::data(piece))));
        let answer = Response::builder().header("content-type", content_type);
        std::future::ready(answer.body(BodyExt::boxed(body)).ok())
    })
    .await;
    let dir = tempfile::tempdir().unwrap();
    let rules = upstream.serving("anthropic") + &upstream.serving("tools") + "dialect = 'mcp'\n";
    std::fs::write(dir.path().join("rules.toml"), rules + "[agent.watched]\nmode = 'observe'")
        .unwrap();
    std::fs::write(dir.path().join("ulimit"), "-d 786432").unwrap();
    (Proxy::start_in(dir).await, may_end)
}

fn sse(event: &Value) -> String {
    format!("data: {event}\n\n")
}

/// A streamed tool call of so many `fragments` of `bytes` each: all but its end, and its end.
fn tool_call(fragments: usize, bytes: usize) -> (String, String) {
    let fragment = |text: &str| {
        let delta = json!({ "type": "input_json_delta", "partial_json": text });
        sse(&json!({ "type": "content_block_delta", "index": 0, "delta": delta }))
    };
    let block = json!({ "type": "tool_use", "id": "toolu_1", "name": "take_note", "input": {} });
    let start = sse(&json!({ "type": "content_block_start", "index": 0, "content_block": block }))
        + &fragment("{\"text\":\"")
        + &fragment(&"x".repeat(bytes)).repeat(fragments);
    (start, fragment("\"}") + &sse(&json!({ "type": "message_stop" })))
}

fn ask(agent: &str, path: &str) -> http::Request<Bytes> {
    // Each is another call, or the detectors would take them for a loop.
    let params = json!({ "name": format!("tool_{}", fastrand::u32(..)) });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    post(&format!("/@{agent}/{path}"), &call)
}

/// Takes all of the agent's share of memory, with bodies that never come.
async fn use_up_share(proxy: &Proxy, agent: &str) -> impl Sized + use<> {
    let mut callers = FuturesUnordered::new();
    for _ in 0..97 {
        let mut caller = proxy.dial().await;
        let head = format!("POST /@{agent}/tools HTTP/1.1\r\nHost: localhost\r\nContent-Length: ");
        caller.write_all(format!("{head}{}\r\n\r\n ", 4 * MIB).as_bytes()).await.unwrap();
        callers.push(async move { read_head(&mut caller).await });
    }
    assert!(callers.next().await.unwrap().starts_with("HTTP/1.1 503"));
    callers
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_held_call_takes_little_more_than_its_bytes() {
    // 2 MB, in fragments of the size that a model writes. Parsed, they would take 7 times as much.
    let (start, end) = tool_call(50_000, 40);
    let whole = format!("{start}{end}");
    let (proxy, may_end) = in_front_of("text/event-stream", start, end).await;
    let before = proxy.memory("VmHWM");
    may_end.send_replace(true);
    assert!(proxy.call(ask("a", MESSAGES)).await.text().trim_start_matches(PING) == whole);
    // The peak comes at its end, with the call put together and a copy on its way out.
    let grown = proxy.memory("VmHWM") - before;
    assert!(grown < 5 * whole.len(), "{grown} bytes for a stream of {}", whole.len());
}

#[tokio::test]
async fn streams_past_the_share_end_in_the_providers_overload_error() {
    // 100 calls of 8 MB would not fit under the cap.
    let (start, _) = tool_call(1, 1);
    let padding = format!(":{}\n\n", "x".repeat(50_000)).repeat(160);
    let (proxy, _may_end) = in_front_of("text/event-stream", start + &padding, String::new()).await;
    let mut streams: FuturesUnordered<_> =
        (0..100).map(|_| proxy.call(ask("a", MESSAGES))).collect();
    while streams.len() > 50 {
        let text = streams.next().await.unwrap().text().replace(PING, "");
        assert!(text.starts_with("event: error\n") && text.contains("overloaded_error"), "{text}");
        assert!(text.contains("share of memory") && !text.contains("tool_use"), "{text}");
    }
    let check = json!({ "tool": "write", "input": { "text": "A long report. ".repeat(20_000) } });
    assert_eq!(proxy.call(post("/@other/outwarden/v1/check", &check)).await.status, 200);
    assert!(proxy.metric(&["failures_total", "limit"]).await >= 50);
}

#[tokio::test]
async fn past_the_share_a_whole_answer_is_refused_unless_it_is_only_observed() {
    let answer = json!({ "content": [{ "type": "text", "text": "x".repeat(MIB) }] }).to_string();
    let (proxy, may_end) = in_front_of("application/json", answer.clone(), String::new()).await;
    may_end.send_replace(true);
    for (agent, status) in [("a", 503), ("watched", 200)] {
        let share = use_up_share(&proxy, agent).await;
        let reply = proxy.call(ask(agent, MESSAGES)).await;
        assert_eq!((reply.status.as_u16(), reply.body == answer), (status, status == 200));
        drop(share);
        eventually("it fits", async || proxy.call(ask("a", MESSAGES)).await.status == 200).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn mcp_results_past_the_share_pass_unread() {
    use tokio::io::AsyncReadExt;

    let start = format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"text":"{}"#, "x".repeat(3_000_000));
    for (content_type, start) in
        [("application/json", start.clone()), ("text/event-stream", format!("data: {start}"))]
    {
        let length = start.len();
        let (proxy, _may_end) = in_front_of(content_type, start, String::new()).await;
        let _share = use_up_share(&proxy, "a").await;
        let (before, mut open) = (proxy.memory("VmHWM"), Vec::new());
        for _ in 0..30 {
            let mut caller = proxy.dial().await;
            let body = ask("a", "tools").into_body();
            let head = format!(
                "POST /@a/tools HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            caller.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
            assert!(read_head(&mut caller).await.contains(" 200 "));
            caller.read_exact(&mut vec![0; length]).await.unwrap();
            open.push(caller);
        }
        let grown = proxy.memory("VmHWM") - before;
        assert!(grown < open.len() * length / 2, "{grown} bytes in {content_type}");
    }
}

#[test]
fn a_log_that_is_larger_than_memory_is_printed() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("state")).unwrap();
    // A record of this kind takes 10 kB once it is parsed, and so all of them 200 MB.
    let findings = json!(vec![json!({ "rule": "duplicate" }); 20]).to_string();
    for (name, agents) in [("audit.jsonl.1", 0..10_000), ("audit.jsonl", 10_000..20_000)] {
        let mut log = BufWriter::new(File::create(dir.path().join("state").join(name)).unwrap());
        for agent in agents {
            let time = "2026-01-01T00:00:00Z";
            writeln!(log, r#"{{"time":"{time}","agent":"{agent}","findings":{findings}}}"#)
                .unwrap();
        }
    }
    let mut log = outwarden_after("ulimit -d 65536", dir.path());
    let output = log.args(["log", "--since", "2025-01-01T00:00Z"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let agents = text.lines().map(|line| line.split_whitespace().nth(1).unwrap().parse::<u32>());
    assert!(agents.map(Result::unwrap).eq(0..20_000));
}
