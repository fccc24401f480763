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
    let mut response = response::json(StatusCode::BAD_REQUEST, body(format, sentence, false));
    let headers = response.headers_mut();
    if matches!(format, Format::BedrockConverse | Format::BedrockInvoke) {
        headers.insert("x-amzn-errortype", HeaderValue::from_static("ValidationException"));
    }
    response
}

/// An error in the middle of a stream. A temporary one looks like the provider's own overload.
pub(super) fn event(format: Format, sentence: &str, is_temporary: bool) -> Event {
    let body = body(format, sentence, is_temporary);
    match format {
        Format::Anthropic => Event::typed(body),
        // The event is specified flat, but OpenAI's SDKs raise only for an `error` member.
        Format::OpenAiResponses => Event::typed(json!({
            "type": "error", "code": CODE, "message": sentence, "param": null, "error": body["error"],
        })),
        Format::GeminiInteractions => {
            Event::new("error", json!({"event_type": "error", "error": body["error"]}))
        }
        _ => Event::new("", body),
    }
}

fn body(format: Format, sentence: &str, is_temporary: bool) -> Value {
    let kind = |temporary| if is_temporary { temporary } else { "invalid_request_error" };
    match format {
        Format::Anthropic => {
            json!({"type": "error", "error": {"type": kind("overloaded_error"), "message": sentence}})
        }
        Format::OpenAiChat | Format::OpenAiResponses => json!({"error": {
            "message": sentence, "type": kind("server_error"), "param": null, "code": CODE,
        }}),
        Format::Gemini => {
            let (code, status) =
                if is_temporary { (503, "UNAVAILABLE") } else { (400, "INVALID_ARGUMENT") };
            json!({"error": {"code": code, "message": sentence, "status": status}})
        }
        Format::GeminiInteractions => {
            let code = if is_temporary { "unavailable" } else { "invalid_request" };
            json!({"error": {"code": code, "message": sentence}})
        }
        Format::BedrockConverse | Format::BedrockInvoke => json!({"message": sentence}),
        Format::Ollama => json!({"error": sentence}),
    }
}
