//! Errors in each format's own shape.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use super::framing::Event;
use crate::model::Format;
use crate::response;

const CODE: &str = "outwarden";

/// A whole error response. Its status is 400, which SDKs neither retry nor blame on the API key.
pub fn error(format: Format, sentence: &str) -> Response<Bytes> {
    let mut response = response::json(StatusCode::BAD_REQUEST, body(format, sentence));
    let headers = response.headers_mut();
    if matches!(format, Format::BedrockConverse | Format::BedrockInvoke) {
        headers.insert("x-amzn-errortype", HeaderValue::from_static("ValidationException"));
    }
    response
}

/// An error in the middle of a stream.
pub(super) fn event(format: Format, sentence: &str) -> Event {
    let body = body(format, sentence);
    match format {
        Format::Anthropic => Event::typed(body),
        // The event is specified flat, but OpenAI's SDKs raise only for an `error` member.
        Format::OpenAiResponses => Event::typed(json!({
            "type": "error", "code": CODE, "message": sentence, "param": null, "error": body["error"],
        })),
        _ => Event::new("", body),
    }
}

fn body(format: Format, sentence: &str) -> Value {
    match format {
        Format::Anthropic => {
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": sentence}})
        }
        Format::OpenAiChat | Format::OpenAiResponses => json!({"error": {
            "message": sentence, "type": "invalid_request_error", "param": null, "code": CODE,
        }}),
        Format::Gemini => {
            json!({"error": {"code": 400, "message": sentence, "status": "INVALID_ARGUMENT"}})
        }
        Format::BedrockConverse | Format::BedrockInvoke => json!({"message": sentence}),
        Format::Ollama => json!({"error": sentence}),
    }
}
