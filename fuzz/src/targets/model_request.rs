//! A request to a model: its path on one line, and then its body.

use http::{HeaderMap, Method};
use outwarden_rules::ToolCall;
use outwarden_rules::file::Runtime;
use outwarden_wire::model::Format;
use outwarden_wire::model::request::{Request, Route};
use serde_json::Value;

use super::headed;

pub(crate) fn check(input: &[u8]) {
    let Some((path, body)) = headed(input) else { return };
    let route = |path: &str| Route::of(&Method::POST, path, false);
    assert_eq!(route(&format!("/x/..//{}", path.to_ascii_uppercase())), route(path));

    let told = |body: &[u8]| {
        let request = Request::parse(body)?;
        let flags = (request.is_history_held(), request.asks_for_stream());
        let session = request.session(&HeaderMap::new());
        Some((session, request.new_results(), request.provider_tools(), flags))
    };
    let plain = told(body);
    if serde_json::from_slice::<Value>(body).is_ok_and(|json| json.is_object()) {
        assert!(plain.is_some(), "a JSON object is unreadable");
        assert_eq!(told(&[b" ", body, b"\n"].concat()), plain);
        edits_leave_json(body);
    }
}

fn edits_leave_json(body: &[u8]) {
    let Some(request) = Request::parse(body) else { return };
    for runtime in [Runtime::ClaudeCode, Runtime::Codex] {
        request.call_context(Some(runtime)).complete(&mut [ToolCall::new("exec", Value::Null)]);
    }
    let tools = request.provider_tools().into_iter();
    let removable: Vec<_> = tools.filter_map(|(name, can_go)| can_go.then_some(name)).collect();
    let edits = [
        request.without_tools(&removable),
        request.with_results(Format::OpenAiResponses, &[r#"{"call_id":"a"}"#.into()]),
        request.with_rewrites_unlinked(),
    ];
    for edited in edits.into_iter().flatten() {
        assert!(Request::parse(edited.as_bytes()).is_some(), "an edit leaves {edited}");
    }
}
