//! The responses that Outwarden makes itself, marked so that they can be told from an upstream's.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use outwarden_rules::Finding;
use outwarden_rules::file::Dialect;
use outwarden_wire::{json_response, mcp};
use serde_json::json;

use crate::body::{self, Body};
use crate::failure::Failure;
use crate::upstream::Upstream;

pub(crate) fn failed(failure: &Failure, upstream: Option<&Upstream>) -> Response<Body> {
    error(failure, upstream).map(body::full)
}

/// In the shape that the upstream's clients understand, where the upstream is known.
pub(crate) fn error(failure: &Failure, upstream: Option<&Upstream>) -> Response<Bytes> {
    // A runtime takes a 403 from its model or its tools for a bad key, and stops using it.
    let spoils_key = failure.status() == StatusCode::FORBIDDEN
        && upstream.is_some_and(|known| !known.is_unknown());
    let status = if spoils_key { StatusCode::BAD_REQUEST } else { failure.status() };
    // Sending these again cannot help, and only a refusal's shape stops every SDK from trying.
    let is_final = matches!(
        failure,
        Failure::TooLarge(_) | Failure::TooCostly | Failure::PartUnknown | Failure::Egress(_)
    ) || matches!(failure, Failure::Placeholder(_)) && status.is_client_error();
    let (rule, sentence) = (failure.rule(), failure.to_string());
    let response = match upstream.map(|known| (known.chat_api(), known.dialect)) {
        Some((Some(api), _)) => api.error((!is_final).then_some(status), rule, &sentence),
        Some((None, Dialect::Mcp)) => mcp::error(status, &sentence),
        _ => json_response(status, json!({ "error": { "type": rule, "message": sentence } })),
    };
    marked(response, rule, failure.action())
}

/// For a caller that uses us as its proxy, which expects to be asked for credentials that way.
pub(crate) fn failed_as_proxy(failure: &Failure) -> Response<Body> {
    let mut response = failed(failure, None);
    if matches!(failure, Failure::NotSignedIn) {
        *response.status_mut() = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
        let challenge = HeaderValue::from_static("Basic realm=\"outwarden\"");
        response.headers_mut().insert(header::PROXY_AUTHENTICATE, challenge);
    }
    response
}

/// A response that a rule made or changed.
pub(crate) fn by_rule<B>(response: Response<B>, finding: &Finding) -> Response<B> {
    marked(response, finding.rule.name(), finding.action.name())
}

pub(crate) fn marked<B>(
    mut response: Response<B>,
    rule: &'static str,
    action: &'static str,
) -> Response<B> {
    response.headers_mut().insert(RULE, HeaderValue::from_static(rule));
    response.headers_mut().insert("outwarden-action", HeaderValue::from_static(action));
    response
}

pub(crate) const RULE: &str = "outwarden-rule";
