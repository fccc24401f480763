//! Any bytes as a client's JSON-RPC body, as a server's, and as a stream of events.

use outwarden_wire::mcp::{self, Tracker};
use outwarden_wire::shape::{Host, Recogniser, Shape};
use outwarden_wire::sse::{SseEvent, SseReader};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::chance::pieces;

pub(crate) fn check(input: &[u8]) {
    assert_eq!(events([input]), events(pieces(input)), "the pieces matter");
    assert_eq!(shape([input]), shape(pieces(input)), "the pieces matter");
    mcp::cancelled(input);
    let is_json = |body: &[u8]| serde_json::from_slice::<&RawValue>(body).is_ok();
    let Ok(found) = mcp::decode(input) else {
        return assert!(is_json(mcp::rejection(input, "It is unreadable.").body()));
    };
    let calls = found.as_ref().map_or(&[][..], |found| found.calls());
    // Whatever holds a call is led to the door, on any host.
    assert!(calls.is_empty() || matches!(shape([input]), Some(Shape::Mcp | Shape::Both)));
    assert!(calls.is_empty() || !mcp::runs_nothing(input));

    // What is readable holds just the calls that a general parser finds.
    if let Ok(json) = serde_json::from_slice::<Value>(input) {
        let messages = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
        let is_read = |message: &Value| message["method"] == "resources/read";
        let expected = messages.iter().filter(|it| it["method"] == "tools/call" || is_read(it));
        let expected: Vec<_> = expected.collect();
        assert_eq!(calls.len(), expected.len());
        for (call, message) in calls.iter().zip(expected) {
            let params = &message["params"];
            if is_read(message) {
                assert_eq!(params["uri"], call.tool.input["uri"]);
                continue;
            }
            assert_eq!(params["name"], call.tool.name);
            assert!(params["arguments"].is_null() || params["arguments"] == call.tool.input);
        }
    }

    let mut tracker = Tracker::new(1);
    let ids: Vec<_> = calls.iter().map(|call| tracker.open(0, call).id).collect();
    assert!(tracker.results(0, input).iter().all(|result| ids.contains(&result.id)));
    if let Some(found) = &found {
        let refusal = found.refusal(&[Some("No.".into())]);
        assert!(refusal.body().is_empty() || is_json(refusal.body()));
    }
}

fn shape<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Option<Shape> {
    let (head, ()) = http::Request::post("/messages").body(()).unwrap().into_parts();
    let mut recogniser = Recogniser::new(&head, Host::Other);
    chunks.into_iter().for_each(|chunk| recogniser.read(&chunk.to_vec().into()));
    recogniser.shape()
}

fn events<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<SseEvent> {
    let (mut reader, mut events) = (SseReader::new(512), Vec::new());
    for mut chunk in chunks {
        while !chunk.is_empty() {
            let (taken, event) = reader.read(chunk);
            chunk = &chunk[taken..];
            events.extend(event);
        }
    }
    events
}
