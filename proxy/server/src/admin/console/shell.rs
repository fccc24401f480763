//! The page's files, which are built in and hold no data, and what a browser may do with them.

use axum::Router;
use axum::response::Response;
use axum::routing::get;
use http::{HeaderValue, header};

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        (concat!("/console/", $name), $media_type, include_str!(concat!("assets/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("assets/index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("base.css", CSS),
    asset!("panels.css", CSS),
    asset!("actions.js", SCRIPT),
    asset!("agents.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("approvals.js", SCRIPT),
    asset!("decisions.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("held.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("notices.js", SCRIPT),
    asset!("rules.js", SCRIPT),
    asset!("traffic.js", SCRIPT),
];

/// With Trusted Types required and no policy allowed, no string can be parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, text)| {
        router.route(path, get(([(header::CONTENT_TYPE, media_type)], text)))
    })
}

pub(super) async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
