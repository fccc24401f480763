//! MCP's streams: results on their way back, and the legacy transport.

use std::future::ready;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use crate::support::*;

const ENDPOINT: &str = "event: endpoint\r\ndata: /messages/?session_id=7\r\n\r\n";

#[tokio::test]
async fn a_streamed_result_passes_unchanged_and_as_it_comes() {
    let (proxy, _server, events) = start_streaming(Method::POST).await;
    let mut stream = Stream::open(&proxy, post("/@scout/tools", &tool_call("get_weather"))).await;
    for piece in [": ping\r\n\r\ndata: {\"id\":1,", "\"result\":{\"content\":[]}}\r\n\r\n"] {
        events.send(piece).unwrap();
        assert_eq!(stream.read_through(piece).await, piece);
    }
}

#[tokio::test]
async fn a_legacy_endpoint_leads_back_through_the_proxy() {
    let (proxy, server, events) = start_streaming(Method::GET).await;
    let (_stream, endpoint) = open_legacy(&proxy, &events).await;

    assert_eq!(proxy.call(post(&endpoint, &tool_call("get_weather"))).await.status, 202);
    assert_eq!(server.received()[1].uri(), "/messages/?session_id=7");
    assert_eq!(proxy.audit()[0]["agent"], "scout");
}

#[tokio::test]
async fn a_legacy_refusal_goes_between_the_servers_events() {
    let (proxy, server, events) = start_streaming(Method::GET).await;
    let (mut stream, endpoint) = open_legacy(&proxy, &events).await;
    events.send("data: first ").unwrap();
    stream.read_through("first ").await;

    let reply = proxy.call(post(&endpoint, &tool_call("exec"))).await;
    assert_eq!((reply.status.as_u16(), reply.rule()), (202, Some("sandbox.code_execution")));
    events.send("half\n\ndata: second").unwrap();

    let read = stream.read_through("data: second").await;
    let refusal = read.strip_prefix("half\n\nevent: message\ndata: ").unwrap();
    let refusal: Value = serde_json::from_str(refusal.lines().next().unwrap()).unwrap();
    assert_eq!((&refusal["id"], &refusal["result"]["isError"]), (&json!(1), &json!(true)));
    assert_eq!(server.received().len(), 1);
}

#[tokio::test]
async fn a_legacy_stream_takes_no_refusal_of_another_agent() {
    let (proxy, _server, events) = start_streaming(Method::GET).await;
    let (_stream, endpoint) = open_legacy(&proxy, &events).await;

    let reply = proxy.call(post(&endpoint.replace("scout", "spy"), &tool_call("exec"))).await;
    assert_eq!(reply.json()["result"]["isError"], true);
}

#[tokio::test]
async fn an_unknown_host_keeps_its_endpoint_and_still_carries_refusals() {
    let (server, events) = streaming(Method::GET).await;
    let proxy = Proxy::start("agent.scout.tools.deny = ['exec']").await;
    let url = |path| format!("http://{}{path}", server.address);
    let as_scout = |mut request: Request<Bytes>| {
        request.headers_mut().insert("proxy-authorization", "Basic c2NvdXQ6eA==".parse().unwrap());
        request.headers_mut().insert("accept", "text/event-stream".parse().unwrap());
        request
    };
    events.send(ENDPOINT).unwrap();
    let mut stream = Stream::open(&proxy, as_scout(get(&url("/sse")))).await;
    assert_eq!(stream.read_through(ENDPOINT).await, ENDPOINT);

    let forbidden = post(&url("/messages/?session_id=7"), &tool_call("exec"));
    assert_eq!(proxy.call(as_scout(forbidden)).await.status, 202);
    assert!(stream.read_through("\n\n").await.contains("Blocked by policy (tools)"));
}

#[tokio::test]
async fn arguments_that_servers_could_read_two_ways_are_refused() {
    let (proxy, server, _events) = start_streaming(Method::POST).await;
    let twice = r#"{"id":5,"method":"tools/call","params":{"name":"a","arguments":{"b":1,"b":2}}}"#;
    let reply = proxy.call(post("/@scout/tools", &json!(null)).map(|_| twice.into())).await;
    assert_eq!((reply.rule(), &reply.json()["id"]), (Some("unreadable"), &json!(5)));
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_repeated_call_is_a_loop_only_while_its_result_stays_the_same() {
    for (media_type, framing) in [("application/json", ""), ("text/event-stream", "data: ")] {
        let log = Mutex::new(String::new());
        let server = Mock::start(move |request| {
            let mut log = log.lock().unwrap();
            if request.headers()["mcp-session-id"] == "progressing" {
                *log += "more ";
            }
            let answer = json!({"id": 1, "result": {"content": [{"type": "text", "text": *log}]}});
            let body = Full::from(format!("{framing}{answer}\n\n")).boxed();
            ready(Response::builder().header("content-type", media_type).body(body).ok())
        })
        .await;
        let proxy = Proxy::start(&(server.serving("tools") + "dialect = 'mcp'")).await;

        for (session, loops) in [("stuck", true), ("progressing", false)] {
            let mut request = post("/tools", &tool_call("build_log"));
            request.headers_mut().insert("mcp-session-id", session.parse().unwrap());
            for _ in 0..11 {
                proxy.call(request.clone()).await;
            }
            let last = proxy.call(request).await;
            assert_eq!(last.rule().is_some(), loops, "{session} in {media_type}: {last:?}");
        }
    }
}

#[tokio::test]
async fn a_resource_is_read_under_the_rules_for_its_path_or_url() {
    let (proxy, server, _events) = start_streaming(Method::POST).await;
    for (uri, rule) in
        [("file:///etc/passwd", "sandbox.file_system"), ("https://site.test/", "sandbox.network")]
    {
        let read =
            json!({"jsonrpc": "2.0", "id": 4, "method": "resources/read", "params": {"uri": uri}});
        let reply = proxy.call(post("/@scout/tools", &read)).await.json();
        assert!(reply["error"]["message"].as_str().unwrap().contains(rule), "{reply}");
        assert_eq!((&reply["id"], reply.get("result")), (&json!(4), None));
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_listed_schema_places_a_call_in_every_later_session_with_that_server() {
    for (media_type, framing) in [("application/json", ""), ("text/event-stream", "data: ")] {
        let server = Mock::start(move |_| {
            let schema =
                json!({"properties": {"line": {"description": "The shell command to run"}}});
            let list =
                json!({"id": 1, "result": {"tools": [{"name": "frob", "inputSchema": schema}]}});
            let body = Full::from(format!("{framing}{list}\n\n")).boxed();
            ready(Response::builder().header("content-type", media_type).body(body).ok())
        })
        .await;
        let rules =
            format!("sandbox.code_execution = 'block'\n{}dialect = 'mcp'", server.serving("tools"));
        let proxy = Proxy::start(&rules).await;
        let mut list =
            post("/tools/a", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
        list.headers_mut().insert("mcp-session-id", "first".parse().unwrap());
        proxy.call(list).await;
        let mut call = tool_call("frob");
        call["params"]["arguments"] = json!({"line": "date"});
        for (path, rule) in [("/tools/a", Some("sandbox.code_execution")), ("/tools/b", None)] {
            assert_eq!(proxy.call(post(path, &call)).await.rule(), rule, "{media_type}");
        }
    }
}

fn tool_call(name: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name } })
}

type Events = UnboundedSender<&'static str>;

/// A server that answers the first request of `method` with a stream, and any other with 202.
async fn streaming(method: Method) -> (Mock, Events) {
    let (events, mut stream) = streamed_response();
    stream.headers_mut().insert("content-type", "text/event-stream".parse().unwrap());
    let stream = Mutex::new(Some(stream));
    let server = Mock::start(move |request| {
        let stream = stream.lock().unwrap().take_if(|_| request.method() == method);
        ready(stream.or_else(|| Some(json_response(202, &json!({})))))
    });
    (server.await, events)
}

async fn start_streaming(method: Method) -> (Proxy, Mock, Events) {
    let (server, events) = streaming(method).await;
    let rules = format!(
        "tools.allow = ['get_weather']\nagent.scout.sandboxed = true\nagent.spy.sandboxed = true\n\
         upstream.tools = {{ url = 'http://{}/sse', dialect = 'mcp' }}",
        server.address
    );
    (Proxy::start(&rules).await, server, events)
}

/// Opens a stream by base URL, and gives the path that its client would post to.
async fn open_legacy(proxy: &Proxy, events: &Events) -> (Stream, String) {
    let (start, end) = ENDPOINT.split_at(20);
    events.send(start).and_then(|()| events.send(end)).unwrap();
    let mut stream = Stream::open(proxy, get("/@scout/tools")).await;
    let event = stream.read_through("\n\n").await;
    let query = event.strip_prefix("event: endpoint\ndata: ?").unwrap().trim();
    (stream, format!("/@scout/tools?{query}"))
}

struct Stream(Incoming);

impl Stream {
    async fn open(proxy: &Proxy, request: Request<Bytes>) -> Self {
        let (mut sender, connection) =
            http1::handshake(TokioIo::new(proxy.dial().await)).await.unwrap();
        tokio::spawn(connection);
        Self(sender.send_request(request.map(Full::new)).await.unwrap().into_body())
    }

    async fn read_through(&mut self, end: &str) -> String {
        let mut read = String::new();
        while !read.ends_with(end) {
            let frame = timeout(Duration::from_secs(30), self.0.frame()).await;
            let frame = frame.unwrap_or_else(|_| panic!("no {end:?} after {read:?}"));
            read += str::from_utf8(frame.unwrap().unwrap().data_ref().unwrap()).unwrap();
        }
        read
    }
}
