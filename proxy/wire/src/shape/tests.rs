use std::io::Write;

use http::Request;

use super::Shape::{Both, Mcp, Model};
use super::*;

const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}"#;

/// `line` is a method, a path and perhaps a header.
fn head(line: &str) -> Parts {
    let mut words = line.split(' ');
    let request = Request::builder().method(words.next().unwrap()).uri(words.next().unwrap());
    let headers = words.map(|header| header.split_once(':').unwrap());
    let request = headers.fold(request, |request, (name, value)| request.header(name, value));
    request.body(()).unwrap().into_parts().0
}

/// Also checks that it makes no difference how the body is cut.
fn shape(host: Host, line: &str, body: impl AsRef<[u8]>) -> Option<Shape> {
    let [whole, bytewise] = [usize::MAX, 1].map(|size| {
        let mut recogniser = Recogniser::new(&head(line), host);
        body.as_ref().chunks(size).for_each(|piece| recogniser.read(&piece.to_vec().into()));
        recogniser.shape()
    });
    assert_eq!(whole, bytewise, "{line}");
    whole
}

#[test]
fn a_model_is_recognised_by_path_and_body() {
    for (line, body) in [
        ("POST /any/v1/messages", r#"{"messages":[{"content":"\"}]\\"}],"model":"m"}"#),
        ("POST /v1/%4Dessages/", r#"{"MAX_TOKENS":1,"m\u0065ssages":[]}"#),
        ("POST /v1/chat/completions", r#"{"messages":[]}"#),
        ("POST /v1/responses", r#"{"input":"Hello","model":"m"}"#),
        ("POST /api/chat", r#"{"model":"m","messages":[]}"#),
        ("POST /v1beta/models/m:streamGenerateContent", r#"{"contents":[]}"#),
        ("POST /model/m/converse", r#"{"messages":[]}"#),
        ("POST /model/m/invoke", r#"{"anthropic_version":"v","messages":[]}"#),
        ("POST /v1beta/interactions", r#"{"agent":"a","input":"Hello"}"#),
        ("POST /v1/batches", r#"{"input_file_id":"f"}"#),
        ("POST /v1/messages/batches", r#"{"requests":[]}"#),
        ("POST /v1/threads/t/runs", r#"{"assistant_id":"a"}"#),
        ("POST /v1/alpha/search", r#"{"model":"m","commands":{}}"#),
        ("POST /v2/chat", r#"{"messages":[],"tools":[]}"#),
        ("POST /v1/sessions anthropic-version:1", "{}"),
        ("POST /v1/messages content-encoding:br", "?"),
        ("GET /v1/responses/resp_1", ""),
    ] {
        assert_eq!(shape(Host::Other, line, body), Some(Model), "{line}");
    }
}

#[test]
fn an_ordinary_api_is_left_alone() {
    for (line, body) in [
        ("POST /v1/messages", r#"{"messages":[{"to":"1","model":"m"}]}"#),
        ("POST /inbox/messages", r#"{"text":"\"model\":1,\"messages\":[]"}"#),
        ("POST /v1/messages", r#"[{"model":"m"},{"messages":[]}]"#),
        ("POST /v1/messages", "model=m&messages=1"),
        ("POST /surveys/1/responses", r#"{"input":"Yes"}"#),
        ("POST /chain/invoke", r#"{"input":{"messages":[]}}"#),
        ("POST /api/interactions", r#"{"type":2}"#),
        ("POST /v1/batches", r#"{"requests":[]}"#),
        ("POST /traces", r#"{"model":"m","messages":[]}"#),
        ("POST /v1/embeddings", r#"{"model":"m","input":"Hello"}"#),
        ("POST /rpc", r#"[{"jsonrpc":"2.0","method":"eth_call","params":["tools/call"]}]"#),
        ("POST /logs", r#"{"request":{"method":"tools/call"}}"#),
        ("GET /surveys/1/responses/7", ""),
    ] {
        assert_eq!(shape(Host::Other, line, body), None, "{line} {body}");
    }
}

#[test]
fn mcp_is_recognised_however_it_is_written() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CALL.as_bytes()).unwrap();
    for (line, body) in [
        ("POST /messages", CALL.into()),
        ("PUT / content-type:text/plain", format!("\u{feff} [{{\"id\":[]}},{CALL}]").into()),
        ("POST /", br#"{"pad":{"a":"}"},"METHOD":"resources\/read"}"#.into()),
        ("POST /", CALL.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("POST / content-encoding:gzip", gzip.finish().unwrap()),
        ("POST / content-encoding:br content-type:application/json", b"?".into()),
        ("POST / mcp-session-id:1", br#"{"id":1,"result":{}}"#.into()),
    ] {
        assert_eq!(shape(Host::Other, line, body), Some(Mcp), "{line}");
    }
}

#[test]
fn no_extra_key_or_header_leads_to_the_wrong_door() {
    let both = r#"{"jsonrpc":"2.0","method":"tools/call","model":"m","messages":[]}"#;
    for (host, line, body, expected) in [
        (Host::Other, "POST /messages", both, Both),
        (Host::Other, "POST /v1/chat/completions mcp-session-id:1", "{}", Model),
        (Host::Other, "POST /mcp anthropic-version:1", CALL, Mcp),
        (Host::Model, "POST /backend-api/ps/mcp", CALL, Mcp),
        (Host::Model, "POST /messages", CALL, Mcp),
        (Host::Model, "GET /api/mcp/search/sse", "", Mcp),
        (Host::Model, "GET /tools mcp-session-id:1", "", Mcp),
        (Host::Model, "GET /v1/sessions/mcp/events mcp-session-id:1", "", Model),
        (Host::Model, "GET /v1/responses/mcp", "", Model),
        (Host::Model, "POST /v1/messages?sessionId=1", CALL, Mcp),
        (Host::Model, "POST /v1/messages", CALL, Model),
        (Host::Model, "POST /v1/batches", both, Model),
        (Host::Model, "POST /v1/responses/1/cancel", CALL, Model),
        (Host::Model, "POST /v1/batches mcp-session-id:1", "{}", Model),
    ] {
        assert_eq!(shape(host, line, body), Some(expected), "{line}");
    }
}

#[test]
fn a_socket_is_recognised_by_its_handshake() {
    for (line, expected) in [
        ("GET /ws sec-websocket-protocol:chat,mcp", Some(Mcp)),
        ("GET /v1/responses", Some(Model)),
        ("GET /v1/realtime?model=m", Some(Model)),
        ("GET /ws/google.ai.GenerativeService.BidiGenerateContent", Some(Model)),
        ("GET /v1/realtime?project=p", None),
        ("GET /poll/responses", None),
        ("GET /v1/messages", None),
    ] {
        assert_eq!(Shape::of_socket(&head(line)), expected, "{line}");
    }
}
