//! Tool calls, their refusals and their results.

use http::StatusCode;
use outwarden_wire::Unreadable;
use outwarden_wire::mcp::{self, Call, Tracker};
use outwarden_wire::sse::{SseEvent, SseReader};
use serde_json::{Value, json};

#[test]
fn calls_are_found_however_they_are_sent() {
    for body in [
        call(r#""id":1,"#),
        call(""),
        format!("\u{feff} {}\n", call("")),
        format!(r#"[7, {{"id":1,"method":"ping"}}, {}]"#, call("")),
        r#"{"m\u0065thod":"tools\/call","params":{"name":"\u0065xec"}}"#.into(),
    ] {
        let calls = mcp::decode(body.as_bytes()).unwrap().unwrap();
        assert_eq!(calls.calls().iter().map(|call| &call.tool.name).collect::<Vec<_>>(), ["exec"]);
    }
}

#[test]
fn other_json_holds_no_call() {
    for body in ["", "[]", "7", r#"{"id":1,"method":"tools/list"}"#, r#"{"id":1,"result":{}}"#] {
        assert!(matches!(mcp::decode(body.as_bytes()), Ok(None)), "{body}");
    }
}

#[test]
fn what_servers_would_read_differently_is_unreadable() {
    for (body, expected) in [
        (call(r#""method":"ping","#), Unreadable::AmbiguousKey),
        (call(r#""id":1,"ID":2,"#), Unreadable::AmbiguousKey),
        (call(r#""paramſ":{},"#), Unreadable::AmbiguousKey),
        (r#"{"Method":"tools/call"}"#.into(), Unreadable::AmbiguousKey),
        (
            r#"{"method":"tools/call","params":{"name":"a","Name":"b"}}"#.into(),
            Unreadable::AmbiguousKey,
        ),
        (r#"{"method":"tools/call","params":{"name":["a"]}}"#.into(), Unreadable::NamelessTool),
        (format!("{{}}{}", call("")), Unreadable::Json),
        (format!("[[{}]]", call("")), Unreadable::Json),
        (call(r#""id":NaN,"#), Unreadable::Json),
        (call("\"id\":\"two\nlines\","), Unreadable::Json),
    ] {
        assert_eq!(mcp::decode(body.as_bytes()).err(), Some(expected), "{body}");
    }
}

#[test]
fn a_refusal_is_a_failed_result_with_the_id_as_written() {
    for id in ["7", "1.0", "123456789012345678901234567890", r#""\u0041""#] {
        let refusal = refuse(&call(&format!(r#""id":{id},"#)), &[Some("No.".into())]);
        let content = r#"[{"type":"text","text":"No."}]"#;
        let result = format!(r#"{{"resultType":"complete","isError":true,"content":{content}}}"#);
        assert_eq!(refusal.status(), 200);
        assert_eq!(refusal.body(), &format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#));
    }
}

#[test]
fn every_request_of_a_refused_batch_is_answered() {
    let others = r#"{"id":3,"method":"ping"},{"id":4,"result":{}}"#;
    let batch = format!("[{},{},{},{others}]", call(""), call(r#""id":1,"#), call(r#""id":2,"#));
    let refusal = refuse(&batch, &[None, None, Some("No.".into())]);

    let [innocent, blocked, ping]: [Value; 3] = serde_json::from_slice(refusal.body()).unwrap();
    assert_eq!([&innocent["id"], &blocked["id"], &ping["id"]], [1, 2, 3]);
    assert_eq!(blocked["result"]["content"][0]["text"], "No.");
    assert_eq!(innocent["result"]["content"][0]["text"], ping["error"]["message"]);
    assert!(ping["error"]["message"].as_str().unwrap().contains("batch"));
}

#[test]
fn a_call_without_an_id_is_dropped_with_no_answer() {
    let refusal = refuse(&call(""), &[Some("No.".into())]);
    assert_eq!((refusal.status(), refusal.body().len()), (StatusCode::ACCEPTED, 0));
}

#[test]
fn an_error_is_json_rpc() {
    let error = mcp::error(StatusCode::BAD_GATEWAY, "No answer came.");
    let detail = json!({"code": -32_603, "message": "No answer came."});
    assert_eq!(error.status(), 502);
    assert_eq!(error.body(), &json!({"jsonrpc": "2.0", "id": null, "error": detail}).to_string());
}

#[test]
fn arguments_are_read_as_every_server_reads_them() {
    let read = |arguments: &str| {
        let body =
            format!(r#"{{"method":"tools/call","params":{{"name":"a","arguments":{arguments}}}}}"#);
        mcp::decode(body.as_bytes()).map(|calls| calls.unwrap().calls()[0].tool.input.clone())
    };
    let usual = json!({"path": "a\nb", "env": {"no_proxy": [1.5, null], "NO_PROXY": true}});
    assert_eq!(read(&usual.to_string()), Ok(usual));
    assert_eq!(read("null"), Ok(json!({})));
    assert!(read(r#"{"a":"cut \ud83d"}"#).unwrap()["a"].as_str().unwrap().starts_with("cut "));

    for twice in [r#"{"a":1,"\u0061":2}"#, r#"{"a":[{"b":1,"b":2}]}"#, r#"{"path":1,"Path":2}"#] {
        assert_eq!(read(twice), Err(Unreadable::Conflict), "{twice}");
    }
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    assert_eq!(read(&deep), Err(Unreadable::TooDeep));
}

#[test]
fn a_result_goes_to_the_call_of_its_own_scope() {
    let (mut tracker, call) = (Tracker::new(0), decoded(1, json!({"name": "a"})));
    let (first, second) = (tracker.open(1, &call), tracker.open(2, &call));
    assert_ne!(first.id, second.id);
    assert_eq!(tracker.results(1, br#"{"id":1,"method":"ping"}"#), []);

    let answer = br#"[{"id":1,"result":{"isError":true,"content":[{"text":"a"},{"text":"b"}]}}]"#;
    let [result] = tracker.results(2, answer).try_into().unwrap();
    assert_eq!((result.id, result.failed, &*result.content), (second.id, true, "a\nb"));
    assert_eq!(tracker.results(2, answer), []);

    let [error] = tracker.results(1, br#"{"id":1,"error":{"message":"No."}}"#).try_into().unwrap();
    assert_eq!((error.id, error.failed, &*error.content), (first.id, true, "No."));
}

#[test]
fn only_a_repeat_that_the_server_asked_for_keeps_its_id() {
    let mut tracker = Tracker::new(0);
    let repeat = |id, name| decoded(id, json!({"name": name, "requestState": "s"}));
    let first = tracker.open(0, &decoded(1, json!({"name": "a"})));
    assert_ne!(tracker.open(0, &repeat(2, "a")).id, first.id);

    assert_eq!(tracker.results(0, br#"{"id":1,"result":{"resultType":"input_required"}}"#), []);
    assert_ne!(tracker.open(0, &repeat(3, "b")).id, first.id);
    assert_eq!(tracker.open(0, &repeat(4, "a")).id, first.id);
    assert_ne!(tracker.open(0, &repeat(5, "a")).id, first.id);
}

#[test]
fn events_are_found_wherever_their_stream_is_cut() {
    let long = "x".repeat(50);
    let stream =
        format!(": hi\r\n\r\nevent: e\r\ndata: a\r\ndata:b\r\n\r\ndata: {long}\n\ndata: c\r\r");
    let event = |name: &str, data: &str| SseEvent { name: name.into(), data: data.into() };
    for size in 1..stream.len() {
        let (mut events, mut found) = (SseReader::new(40), Vec::new());
        for mut piece in stream.as_bytes().chunks(size) {
            while !piece.is_empty() {
                let (len, event) = events.read(piece);
                found.extend(event);
                piece = &piece[len..];
            }
        }
        assert_eq!(found, [event("e", "a\nb"), event("", "c")], "in pieces of {size}");
        assert!(events.is_between_events());
    }
}

fn decoded(id: u32, params: Value) -> Call {
    let body = json!({"id": id, "method": "tools/call", "params": params}).to_string();
    mcp::decode(body.as_bytes()).unwrap().unwrap().calls()[0].clone()
}

/// A call of `exec`, after `members`.
fn call(members: &str) -> String {
    format!(r#"{{{members}"method":"tools/call","params":{{"name":"exec"}}}}"#)
}

fn refuse(body: &str, reasons: &[Option<String>]) -> http::Response<bytes::Bytes> {
    mcp::decode(body.as_bytes()).unwrap().unwrap().refusal(reasons)
}
