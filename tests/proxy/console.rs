//! Who may use the web console. The page itself is tested in a browser, in tests/interop.

use std::fs;

use http::HeaderValue;
use serde_json::json;

use crate::support::{Proxy, Reply, get, outwarden, post};

const RELOAD: &str = "/v1/reload";
const LINK: &str = "/v1/console/link";
const SIGN_IN: &str = "/v1/console/sign-in";

async fn post_as(
    proxy: &Proxy,
    secret: &str,
    path: &str,
    headers: &[(&'static str, &'static str)],
) -> Reply {
    let mut request = post(path, &json!({}));
    request.headers_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    for &(name, value) in headers {
        request.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    proxy.call_admin(request).await
}

fn admin_token(proxy: &Proxy) -> String {
    fs::read_to_string(proxy.state("admin.token")).unwrap()
}

async fn code(proxy: &Proxy) -> String {
    let answer = post_as(proxy, &admin_token(proxy), LINK, &[]).await.json();
    answer["link"].as_str().unwrap().split_once("#code=").unwrap().1.to_owned()
}

async fn session(proxy: &Proxy) -> String {
    let answer = post_as(proxy, &code(proxy).await, SIGN_IN, &[]).await.json();
    answer["session"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_printed_link_signs_in_once_and_holds_no_admin_token() {
    let proxy = Proxy::start("").await;
    let output = outwarden(proxy.dir.path()).arg("console").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let link = String::from_utf8(output.stdout).unwrap();
    let code = link.trim().strip_prefix(&format!("http://{}/#code=", proxy.admin)).unwrap();
    assert!(!link.contains(&admin_token(&proxy)));

    assert_eq!(post_as(&proxy, code, RELOAD, &[]).await.status, 401);
    let answer = post_as(&proxy, code, SIGN_IN, &[]).await;
    assert!(!answer.headers.contains_key("set-cookie"));
    let session = answer.json()["session"].as_str().unwrap().to_owned();
    assert_eq!(post_as(&proxy, &session, RELOAD, &[]).await.status, 202);
    assert_eq!(post_as(&proxy, code, SIGN_IN, &[]).await.status, 401);
}

#[test]
fn with_no_server_there_is_no_link() {
    let dir = tempfile::tempdir().unwrap();
    let output = outwarden(dir.path()).arg("console").output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[tokio::test]
async fn only_health_metrics_and_the_shell_are_open() {
    let proxy = Proxy::start("").await;
    for path in ["/healthz", "/metrics", "/", "/console/main.js"] {
        assert_eq!(proxy.call_admin(get(path)).await.status, 200, "{path}");
    }
    for path in ["/v1/status", "/v1/decisions", "/nowhere", "/console/nothing.js"] {
        assert_eq!(proxy.call_admin(get(path)).await.status, 401, "{path}");
    }
    for path in [RELOAD, LINK, SIGN_IN, "/v1/halt", "/v1/console/sign-out"] {
        assert_eq!(proxy.call_admin(post(path, &json!({}))).await.status, 401, "{path}");
        assert_eq!(post_as(&proxy, "a-guess", path, &[]).await.status, 401, "{path}");
    }
    assert_eq!(post_as(&proxy, &admin_token(&proxy), "/nowhere", &[]).await.status, 404);

    let page = proxy.call_admin(get("/")).await;
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe"));
}

#[tokio::test]
async fn a_session_cannot_renew_itself_and_ends_on_sign_out() {
    let proxy = Proxy::start("").await;
    let session = session(&proxy).await;
    assert_eq!(post_as(&proxy, &session, LINK, &[]).await.status, 401);
    assert_eq!(post_as(&proxy, &session, SIGN_IN, &[]).await.status, 401);
    assert_eq!(post_as(&proxy, &session, "/v1/console/sign-out", &[]).await.status, 200);
    assert_eq!(post_as(&proxy, &session, RELOAD, &[]).await.status, 401);
}

#[tokio::test]
async fn the_oldest_session_makes_room() {
    let proxy = Proxy::start("").await;
    let mut sessions = Vec::new();
    for _ in 0..33 {
        sessions.push(session(&proxy).await);
    }
    assert_eq!(post_as(&proxy, &sessions[0], RELOAD, &[]).await.status, 401);
    assert_eq!(post_as(&proxy, &sessions[1], RELOAD, &[]).await.status, 202);
}

#[tokio::test]
async fn other_sites_and_rebound_names_are_refused() {
    let proxy = Proxy::start("server.hosts = ['warden.example']").await;
    let (code, session) = (code(&proxy).await, session(&proxy).await);
    for header in [
        ("host", "rebound.example"),
        ("host", "localhost.rebound.example"),
        ("origin", "http://other.example"),
        ("origin", "http://localhost:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(post_as(&proxy, &session, RELOAD, &[header]).await.status, 403, "{header:?}");
        assert_eq!(post_as(&proxy, &code, SIGN_IN, &[header]).await.status, 403, "{header:?}");
    }
    assert_eq!(post_as(&proxy, &code, SIGN_IN, &[]).await.status, 200, "the code is not spent");

    for (host, origin) in [
        ("localhost:8878", "http://localhost:8878"),
        ("[::1]:8878", "http://[::1]:8878"),
        ("warden.example", "https://warden.example"),
    ] {
        let headers = [("host", host), ("origin", origin), ("sec-fetch-site", "same-origin")];
        assert_eq!(post_as(&proxy, &session, RELOAD, &headers).await.status, 202, "{host}");
    }

    let mut page = get("/");
    page.headers_mut().insert("host", HeaderValue::from_static("rebound.example"));
    assert_eq!(proxy.call_admin(page).await.status, 403);
    let by_any_name = [("host", "unlisted.example")];
    assert_eq!(post_as(&proxy, &admin_token(&proxy), RELOAD, &by_any_name).await.status, 202);
}
