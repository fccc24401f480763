//! AWS's SigV4, which signs a request's host, its path, its body and the headers that it lists.

use http::request::Parts;
use http::{HeaderMap, Response, StatusCode, header};
use outwarden_wire::json_response;
use serde_json::json;

use super::Exchange;
use crate::body::{self, Body};
use crate::failure::Failure;
use crate::payload::Payload;
use crate::{answer, limits};

const BY_BASE_URL: &str = "The upstream refused this request's AWS signature. A signature covers the \
    host and the path, so one that is made for a base URL cannot hold. Remove the endpoint setting \
    and use Outwarden as a proxy, as `outwarden run` does, or use a Bedrock API key.";

pub(super) fn is_in(head: &Parts) -> bool {
    signed_headers(&head.headers).is_some()
        || head.uri.query().is_some_and(|query| query.contains("X-Amz-Signature="))
}

/// Whether changing that header would break a signature.
pub(super) fn covers(headers: &HeaderMap, name: &str) -> bool {
    signed_headers(headers).is_some_and(|list| list.split(';').any(|signed| signed == name))
}

/// A refusal of a request by base URL, which names the remedy if it is about the signature. Only
/// the upstream can tell, since some clients sign for its real address and some servers do not check.
pub(super) async fn explained(
    exchange: &Exchange,
    refusal: Response<Body>,
) -> Result<Response<Body>, Failure> {
    let (head, body) = refusal.into_parts();
    let payload = Payload::receive(body, limits::RECEIPT, &exchange.account).await;
    let payload = payload.map_err(|_| Failure::NoAnswer)?;
    let text = exchange.readable(&payload, &head.headers).await.unwrap_or_default();
    let kind = head.headers.get("x-amzn-errortype").map_or(&[][..], |kind| kind.as_bytes());
    if !String::from_utf8_lossy(&[kind, &text].concat()).to_lowercase().contains("signature") {
        return Ok(Response::from_parts(head, payload.into_body()));
    }
    // AWS's SDKs read the first two keys, and the others read the last.
    let error = json!({
        "__type": "InvalidSignatureException",
        "message": BY_BASE_URL,
        "error": { "type": "route", "message": BY_BASE_URL },
    });
    let response = json_response(StatusCode::BAD_REQUEST, error);
    Ok(answer::marked(response, "route", "rewrite").map(body::full))
}

fn signed_headers(headers: &HeaderMap) -> Option<&str> {
    let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    authorization.split_once("SignedHeaders=")?.1.split(',').next()
}
