//! A request to a model: its path on one line, and then its body.

use http::{HeaderMap, Method};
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
    }
}
