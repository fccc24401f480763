//! The headers that belong to one hop (RFC 9110, section 7.6).

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Method, Response, StatusCode, Version};

use super::signature;
use crate::answer;
use crate::body::Body;

/// Counts this hop against `Max-Forwards`. Gives the answer if it is to be the last.
pub(super) fn count(head: &mut Parts) -> Option<Response<Body>> {
    let status = match head.method {
        Method::OPTIONS => StatusCode::OK,
        // Its echo would show the request's credentials.
        Method::TRACE => StatusCode::METHOD_NOT_ALLOWED,
        _ => return None,
    };
    let left: u64 = head.headers.get(header::MAX_FORWARDS)?.to_str().ok()?.parse().ok()?;
    if left == 0 {
        let mut response = Response::default();
        *response.status_mut() = status;
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("OPTIONS"));
        return Some(answer::marked(response, "route", "block"));
    } else if !signature::covers(&head.headers, "max-forwards") {
        head.headers.insert(header::MAX_FORWARDS, (left - 1).into());
    }
    None
}

/// `version` is the one that the message was received in.
pub(super) fn add_via(headers: &mut HeaderMap, version: Version) {
    let via = match version {
        Version::HTTP_10 => "1.0 outwarden",
        Version::HTTP_2 => "2 outwarden",
        _ => "1.1 outwarden",
    };
    if !signature::covers(headers, "via") {
        headers.append(header::VIA, HeaderValue::from_static(via));
    }
}

pub(super) fn mark_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, protocol);
}

pub(super) fn strip(headers: &mut HeaderMap) {
    let connection = headers.get_all(header::CONNECTION);
    let listed = |name: &str| {
        let options =
            connection.iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
        options.map(<[u8]>::trim_ascii).any(|option| option.eq_ignore_ascii_case(name.as_bytes()))
    };
    let for_this_hop = |name: &HeaderName, value: &HeaderValue| match name.as_str() {
        "connection" | "keep-alive" | "transfer-encoding" | "upgrade" => true,
        "proxy-authenticate" | "proxy-authorization" | "proxy-connection" => true,
        // gRPC needs this one end to end.
        "te" => value != "trailers",
        // The upstream must read the body as we did, whatever `Connection` says.
        "content-type" | "content-encoding" => false,
        name => name.starts_with("outwarden-") || listed(name),
    };
    let names = headers.iter().filter(|(name, value)| for_this_hop(name, value));
    for name in names.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}
