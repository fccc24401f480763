//! Who a caller is taken to be, and who is turned away.

use bytes::Bytes;
use http::Request;
use serde_json::json;

use crate::support::*;

fn with(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

#[tokio::test]
async fn a_name_comes_from_the_path_or_a_header_and_unlisted_ones_get_the_default_rules() {
    let proxy = Proxy::start("[agent.default]\nsandboxed = true\n[agent.lead]").await;
    for (request, agent, sandboxed) in [
        (get("/outwarden/v1/whoami"), "default", true),
        (get("/@lead:any-token/outwarden/v1/whoami"), "lead", false),
        (get("/%40lead/outwarden/v1/whoami"), "lead", false),
        (with(get("/outwarden/v1/whoami"), "outwarden-agent", "lead"), "lead", false),
        (get("/@LEAD/outwarden/v1/whoami"), "lead", false),
        (with(get("/outwarden/v1/whoami"), "outwarden-agent", "Lead"), "lead", false),
        (get("/@stranger/outwarden/v1/whoami"), "stranger", true),
    ] {
        let answer = proxy.call(request).await.json();
        assert_eq!((&answer["agent"], &answer["sandboxed"]), (&json!(agent), &json!(sandboxed)));
    }
    assert_eq!(proxy.call(get("/@a%0Ab/outwarden/v1/whoami")).await.status, 400);
}

#[tokio::test]
async fn with_tokens_each_agent_needs_its_own_even_in_observe_mode() {
    let dir = tempfile::tempdir().unwrap();
    let rules = "mode = 'observe'\nserver.auth = 'tokens'\n\
                 agent.scout.token_env = 'SCOUT_TOKEN'\nagent.lead.token_file = 'lead.token'\nagent.bare = {}";
    std::fs::write(dir.path().join("rules.toml"), rules).unwrap();
    std::fs::write(dir.path().join("lead.token"), "lead-secret\r\n").unwrap();
    let proxy = Proxy::start_in(dir).await;

    for user in ["scout:scout-secret", "lead:lead-secret"] {
        assert_eq!(proxy.call(get(&format!("/@{user}/outwarden/v1/whoami"))).await.status, 200);
        assert!(connect(&proxy, "api.telegram.org:443", Some(user)).await.is_ok());
    }
    for user in
        ["scout:lead-secret", "scout", "scout:", "bare:", "bare", "stranger:scout-secret", ""]
    {
        assert_eq!(
            proxy.call(get(&format!("/@{user}/outwarden/v1/whoami"))).await.status,
            401,
            "{user}"
        );
        let refusal = connect(&proxy, "api.telegram.org:443", Some(user)).await.unwrap_err();
        assert!(
            refusal.contains(" 407 ") && refusal.contains("Proxy-Authenticate: Basic"),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn nothing_in_a_tunnel_changes_its_identity_or_its_host() {
    let (proxy, channels) = start("").await;
    let inside = async |host: &str| {
        let tunnel = connect(&proxy, "api.telegram.org:443", Some("scout:x")).await.unwrap();
        let tunnel =
            tls(tunnel, "api.telegram.org", &proxy.state("ca.pem"), "http/1.1").await.unwrap();
        let request =
            post(&format!("{BOT}/sendMessage"), &json!({ "chat_id": GROUP, "text": host }));
        let request = with(with(request, "host", host), "outwarden-agent", "lead");
        call(tunnel, with(request, "proxy-authorization", "Basic bGVhZDp4")).await.status
    };
    assert_eq!(inside("API.telegram.org.:443").await, 200);
    assert_eq!(inside("discord.com").await, 421);
    assert_eq!(inside("api.telegram.org:8443").await, 421);

    assert_eq!(proxy.audit()[0]["agent"], "scout");
    let received = channels.mock.received();
    assert_eq!(received.len(), 1);
    assert!(
        ["outwarden-agent", "proxy-authorization"]
            .iter()
            .all(|name| !received[0].headers().contains_key(*name))
    );
}

#[tokio::test]
async fn what_a_web_page_could_send_is_refused() {
    let (proxy, channels) = start("server.hosts = ['gateway.internal']").await;
    let sneak = || get(&format!("/telegram{BOT}/sendMessage?chat_id=1&text=Hi"));
    for (name, value) in [
        ("origin", "https://example.org"),
        ("origin", "null"),
        ("host", "rebound.example:8877"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(proxy.call(with(sneak(), name, value)).await.status, 403, "{name}");
        assert_eq!(proxy.call(with(get("/outwarden/v1/whoami"), name, value)).await.status, 403);
    }
    assert!(channels.mock.received().is_empty());
    assert_eq!(proxy.call(with(sneak(), "host", "gateway.internal:8877")).await.status, 200);
}

#[tokio::test]
async fn listening_beyond_loopback_needs_tokens() {
    let dir = tempfile::tempdir().unwrap();
    let output = outwarden(dir.path()).args(["serve", "--listen", "0.0.0.0:0"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("auth = \"tokens\""));
}

#[tokio::test]
async fn the_admin_side_needs_its_token_for_all_but_health_and_metrics() {
    let proxy = Proxy::start("").await;
    let token = std::fs::read_to_string(proxy.state("admin.token")).unwrap();
    let reload = |token: &str| {
        with(post("/v1/reload", &json!({})), "authorization", &format!("Bearer {token}"))
    };
    for (request, status) in [
        (get("/healthz"), 200),
        (get("/metrics"), 200),
        (get("/anything"), 401),
        (reload("wrong"), 401),
        (reload(&token), 202),
    ] {
        assert_eq!(proxy.call_admin(request).await.status, status);
    }
}
