//! Tool calls in the answers of model APIs.

mod halts;
mod requests;
mod waiting;

use std::future::ready;
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzEncoder;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use crate::support::*;

const AGENTS: &str = r#"
[agent.scout]
sandboxed = true
tools.allow = ["get_weather"]

[agent.coder]
sandboxed = true
tools.allow = ["get_weather"]
tools.on_block = "stub"

[agent.watched]
sandboxed = true
tools.allow = ["get_weather"]
mode = "observe"
"#;

const RULE: &str = "sandbox.code_execution";
const MESSAGES: &str = "/v1/messages";
const STREAM: &str = include_str!("../samples/streams/anthropic/parallel.sse");

/// Each sample says a few words, then calls `exec` and `get_weather`.
const ANSWERS: &[(&str, &str)] = &[
    (MESSAGES, "anthropic/parallel.sse"),
    (MESSAGES, "anthropic/parallel.json"),
    ("/v1/chat/completions", "openai-chat/parallel.sse"),
    ("/v1/chat/completions", "openai-chat/parallel.json"),
    ("/v1/responses", "openai-responses/parallel.sse"),
    ("/v1/responses", "openai-responses/parallel.json"),
    ("/v1/models/m:streamGenerateContent?alt=sse", "gemini/parallel.sse"),
    ("/v1/models/m:generateContent", "gemini/parallel.json"),
    ("/v1beta/interactions", "gemini-interactions/parallel.sse"),
    ("/v1beta/interactions", "gemini-interactions/parallel.json"),
    ("/model/m/converse-stream", "bedrock-converse/parallel.bin"),
    ("/model/m/converse", "bedrock-converse/parallel.json"),
    ("/model/m/invoke", "anthropic/parallel.json"),
    ("/api/chat", "ollama/parallel.ndjson"),
    ("/api/chat", "ollama/parallel.json"),
];

fn sample(name: &str) -> Response<Bytes> {
    let content_type = match name.rsplit('.').next() {
        Some("sse") => "text/event-stream",
        Some("ndjson") => "application/x-ndjson",
        Some("bin") => "application/vnd.amazon.eventstream",
        _ => "application/json",
    };
    let path = format!("{}/tests/samples/streams/{name}", env!("CARGO_MANIFEST_DIR"));
    let body = std::fs::read(path).unwrap().into();
    Response::builder().header("content-type", content_type).body(body).unwrap()
}

fn gzip(bytes: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap().into()
}

fn encoded(mut answer: Response<Bytes>, encoding: &str) -> Response<Bytes> {
    answer.headers_mut().insert("content-encoding", encoding.parse().unwrap());
    answer.map(|body| gzip(&body))
}

fn with_header(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

/// A model whose one answer is an event stream of the pieces that are sent.
async fn streaming() -> (UnboundedSender<&'static str>, Mock) {
    let (pieces, mut answer) = streamed_response();
    answer.headers_mut().insert("content-type", "text/event-stream".parse().unwrap());
    let answer = Mutex::new(Some(answer));
    (pieces, Mock::start(move |_| ready(answer.lock().unwrap().take())).await)
}

/// Makes a request with no body, whose response is then read as it comes.
async fn open(proxy: &Proxy, method: &str, agent: &str, path: &str) -> TcpStream {
    let mut caller = proxy.dial().await;
    let request = format!("{method} /@{agent}/openai{path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
    caller.write_all(request.as_bytes()).await.unwrap();
    caller
}

async fn read_until(caller: &mut TcpStream, end: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(end.as_bytes()) {
        seen.push(timeout(Duration::from_secs(60), caller.read_u8()).await.unwrap().unwrap());
    }
    String::from_utf8(seen).unwrap()
}

/// All that comes until the connection ends, cleanly or not.
async fn read_rest(mut caller: TcpStream) -> String {
    let mut rest = Vec::new();
    let _ = timeout(Duration::from_secs(60), caller.read_to_end(&mut rest)).await.unwrap();
    String::from_utf8(rest).unwrap()
}

async fn in_front_of(model: &Mock) -> Proxy {
    Proxy::start(&format!("{AGENTS}{}", model.serving("openai"))).await
}

async fn answering(answer: Response<Bytes>) -> (Proxy, Mock) {
    let answer = answer.map(Full::new);
    let model = Mock::start(move |_| ready(Some(answer.clone().map(BodyExt::boxed)))).await;
    (in_front_of(&model).await, model)
}

fn asking(agent: &str, path: &str, body: &Value) -> Request<Bytes> {
    post(&format!("/@{agent}/openai{path}"), body)
}

async fn ask(proxy: &Proxy, agent: &str, path: &str) -> Reply {
    proxy.call(asking(agent, path, &json!({}))).await
}

fn assert_only_exec_is_gone(reply: &Reply) {
    let text = reply.text();
    assert_eq!(reply.status, 200);
    assert!(!text.contains("\"exec\"") && !text.contains("/tm"), "{text}");
    assert!(text.contains("get_weather") && text.contains(RULE), "{text}");
}

#[tokio::test]
async fn every_format_loses_its_forbidden_call_and_nothing_else() {
    for (path, name) in ANSWERS {
        let (proxy, _model) = answering(sample(name)).await;
        for (agent, is_stub) in [("scout", false), ("coder", true)] {
            let reply = ask(&proxy, agent, path).await;
            assert_only_exec_is_gone(&reply);
            assert_eq!(reply.text().contains("blocked_by_policy"), is_stub, "{name}");
            assert_eq!(reply.rule(), name.ends_with(".json").then_some(RULE), "{name}");
        }
        for agent in ["free", "watched"] {
            let reply = ask(&proxy, agent, path).await;
            assert_eq!((reply.rule(), &reply.body), (None, sample(name).body()), "{name}");
        }
    }
}

#[tokio::test]
async fn each_call_in_bedrocks_wrapped_stream_is_recorded_with_its_outcome() {
    let (proxy, _model) = answering(sample("bedrock-invoke/parallel.bin")).await;
    ask(&proxy, "scout", "/model/m/invoke-with-response-stream").await;
    let records: Vec<_> =
        proxy.audit().iter().map(|it| json!([it["tool"], it["outcome"]])).collect();
    assert_eq!(records, [json!(["exec", "not_sent"]), json!(["get_weather", "delivered"])]);
}

#[tokio::test]
async fn a_call_that_the_server_remembers_becomes_a_stub() {
    let (proxy, _model) = answering(sample("openai-responses/parallel.json")).await;
    let chained = asking("scout", "/v1/responses", &json!({ "previous_response_id": "resp_0" }));
    for request in [chained, get("/@scout/openai/v1/responses/resp_1")] {
        let reply = proxy.call(request).await;
        assert_only_exec_is_gone(&reply);
        assert!(reply.text().contains("blocked_by_policy"));
    }
}

#[tokio::test]
async fn a_compressed_answer_is_read() {
    for (name, untouched_by) in
        [("anthropic/parallel.sse", "watched"), ("anthropic/parallel.json", "free")]
    {
        let answer = encoded(sample(name), "gzip");
        let (proxy, _model) = answering(answer.clone()).await;

        let changed = ask(&proxy, "scout", MESSAGES).await;
        assert_only_exec_is_gone(&changed);
        assert!(!changed.headers.contains_key("content-encoding"));

        let untouched = ask(&proxy, untouched_by, MESSAGES).await;
        assert_eq!(untouched.body, answer.body());
        assert_eq!(untouched.headers["content-encoding"], "gzip");
    }
}

#[tokio::test]
async fn an_answer_in_an_unknown_encoding_is_withheld_unless_it_is_an_error() {
    let mut answer = encoded(sample("anthropic/parallel.json"), "compress");
    let (proxy, _model) = answering(answer.clone()).await;
    let reply = ask(&proxy, "scout", MESSAGES).await;
    assert_eq!((reply.status.as_u16(), reply.rule()), (400, Some("unreadable")));

    *answer.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
    let (proxy, _model) = answering(answer.clone()).await;
    let reply = ask(&proxy, "scout", MESSAGES).await;
    assert_eq!((reply.status.as_u16(), reply.rule(), &reply.body), (429, None, answer.body()));
}

#[tokio::test]
async fn a_cut_stream_releases_no_call() {
    let cut = sample("anthropic/parallel.sse").map(|body| {
        let text = std::str::from_utf8(&body).unwrap();
        body.slice(..text.find("days").unwrap())
    });
    let (proxy, _model) = answering(cut.clone()).await;
    let text = ask(&proxy, "free", MESSAGES).await.text();
    assert!(text.contains("eck both.") && text.contains("event: error"), "{text}");
    assert!(!text.contains("tool_use"), "{text}");
    assert_eq!(ask(&proxy, "watched", MESSAGES).await.body, cut.body());
}

#[tokio::test]
async fn text_arrives_while_the_model_holds_back_the_rest() {
    let (first, rest) = STREAM.split_at(STREAM.find("toolu_2").unwrap());
    let (pieces, model) = streaming().await;
    let proxy = in_front_of(&model).await;

    let mut caller = open(&proxy, "POST", "scout", MESSAGES).await;
    pieces.send(first).unwrap();
    read_until(&mut caller, "eck both.").await;

    pieces.send(rest).unwrap();
    drop(pieces);
    let later = read_rest(caller).await;
    assert!(later.contains("toolu_2") && !later.contains("toolu_1"), "{later}");
}

#[tokio::test]
async fn a_request_goes_on_as_it_came_but_for_an_unsigned_offer_to_compress() {
    let (proxy, model) = answering(sample("anthropic/text.json")).await;
    let body = gzip(br#"{ "messages" : [] }"#);
    for (authorization, offer) in [
        ("Bearer made-up", "identity"),
        ("AWS4-HMAC-SHA256 SignedHeaders=host, Signature=0", "identity"),
        ("AWS4-HMAC-SHA256 SignedHeaders=accept-encoding;host, Signature=0", "gzip"),
    ] {
        let request = asking("scout", MESSAGES, &json!({})).map(|_| body.clone());
        let request = with_header(request, "content-encoding", "gzip");
        let request = with_header(request, "accept-encoding", "gzip");
        proxy.call(with_header(request, "authorization", authorization)).await;
        let received = model.received().pop().unwrap();
        assert_eq!(received.body(), &body);
        assert_eq!(received.headers()["accept-encoding"], offer);
    }
}

#[tokio::test]
async fn the_responses_socket_is_sent_back_to_http() {
    let (proxy, model) = answering(sample("openai-responses/text.json")).await;
    let reply = proxy.call(with_header(get("/openai/v1/responses"), "upgrade", "websocket")).await;
    assert_eq!(reply.status, 426);
    assert!(model.received().is_empty());
}

#[tokio::test]
async fn what_cannot_be_guarded_is_refused_only_to_a_restricted_agent() {
    let (proxy, model) = answering(sample("anthropic/text.json")).await;
    let endless: Vec<_> = (0..100).map(|number| json!({ "type": format!("t{number}") })).collect();
    for (path, body, rule) in [
        (MESSAGES, json!({ "model": "sonar-pro" }), "sandbox.network"),
        (MESSAGES, json!({ "model": "groq/compound" }), RULE),
        (MESSAGES, json!({ "stop": ["Observation:", "Calling tools:"] }), RULE),
        (MESSAGES, json!("no object"), "unreadable"),
        (MESSAGES, json!({ "tools": endless }), "unreadable"),
        ("/v1/messages/batches", json!({}), "unreadable"),
    ] {
        let forwarded = model.received().len();
        let reply = proxy.call(asking("scout", path, &body)).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (400, Some(rule)));
        assert_eq!(reply.json()["type"], "error");
        assert_eq!(model.received().len(), forwarded);
        for agent in ["free", "watched"] {
            assert_eq!(proxy.call(asking(agent, path, &body)).await.status, 200);
        }
    }
    assert!(proxy.audit().iter().all(|record| record["agent"] != "free"));
    assert_eq!(ask(&proxy, "scout", "/v1/messages/count_tokens").await.status, 200);
}
