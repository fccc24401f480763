//! The server's side of containment. These tests make the CONNECTs that a supervisor would.

use base64::prelude::*;
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const ITSELF: &str = "outwarden:0";
/// Kept for documentation, and never dialled: [`behind_a_gateway`] takes whatever would leave.
const ADDRESS: &str = "192.0.2.1";

/// The proxy, its channels, and the company proxy that it must use for any other host.
async fn behind_a_gateway(rules: &str) -> (Proxy, Channels, Mock) {
    let gateway = Mock::answering(json!({})).await;
    let (proxy, channels) =
        start(&format!("server.proxy = 'http://{}'\n{rules}", gateway.address)).await;
    (proxy, channels, gateway)
}

/// The tunnel, or else the status of the refusal.
async fn ask(mut stream: TcpStream, target: &str, user: &str, how: &str) -> Result<TcpStream, u16> {
    let head = format!(
        "CONNECT {target} HTTP/1.1\r\nHost: {}\r\nProxy-Authorization: Basic {}\r\n\
         Outwarden-Containment: {how}\r\n\r\n",
        stream.peer_addr().unwrap(),
        BASE64_STANDARD.encode(user),
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    match read_head(&mut stream).await[9..12].parse().unwrap() {
        200 => Ok(stream),
        status => Err(status),
    }
}

async fn supervised(proxy: &Proxy, target: &str, user: &str) -> TcpStream {
    ask(proxy.dial().await, target, user, "contained").await.unwrap()
}

fn with(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

fn as_lead(request: Request<Bytes>) -> Request<Bytes> {
    let user = format!("Basic {}", BASE64_STANDARD.encode("lead:x"));
    with(with(request, "outwarden-agent", "lead"), "proxy-authorization", &user)
}

fn message(host: &str, text: &str) -> Request<Bytes> {
    let body = json!({ "chat_id": GROUP, "text": text });
    with(post(&format!("{BOT}/sendMessage"), &body), "host", host)
}

/// What the console is given.
async fn containment(proxy: &Proxy, agent: &str) -> Value {
    let status = proxy.operate("/v1/status", None).await.json();
    let found = status["agents"].as_array().unwrap().iter().find(|it| it["name"] == agent);
    found.unwrap()["containment"].clone()
}

#[tokio::test]
async fn no_prefix_or_header_makes_a_supervised_agent_another() {
    let (proxy, channels) = start("[agent.scout]\n[agent.lead]").await;
    let inside = async || supervised(&proxy, ITSELF, "scout:").await;
    let whoami = "/outwarden/v1/whoami";
    for request in [
        get(whoami),
        as_lead(get(whoami)),
        get(&format!("/@lead{whoami}")),
        as_lead(get(&format!("http://{}/@lead{whoami}", proxy.listen))),
    ] {
        assert_eq!(call(inside().await, request).await.json()["agent"], "scout");
    }
    for own in [ITSELF, &proxy.listen.to_string()] {
        let nested = ask(inside().await, own, "lead:x", "contained").await.unwrap();
        assert_eq!(call(nested, as_lead(get(whoami))).await.json()["agent"], "scout");
    }

    call(inside().await, as_lead(send("lead", "telegram", GROUP, "One"))).await;
    let tunnel = ask(inside().await, "api.telegram.org:443", "lead:x", "none").await.unwrap();
    let tunnel = tls(tunnel, "api.telegram.org", &proxy.state("ca.pem"), "http/1.1").await;
    call(tunnel.unwrap(), as_lead(message("api.telegram.org", "Two"))).await;
    assert_eq!(channels.shown(), ["One", "Two"]);
    assert_eq!(proxy.audit().iter().map(|line| &line["agent"]).collect::<Vec<_>>(), ["scout"; 2]);
}

#[tokio::test]
async fn the_supervisor_signs_in_for_the_agent_and_the_header_is_no_token() {
    let proxy = Proxy::start("server.auth = 'tokens'\nagent.scout.token_env = 'SCOUT_TOKEN'").await;
    for user in ["scout", "scout:wrong", "stranger:scout-secret", ""] {
        assert_eq!(ask(proxy.dial().await, ITSELF, user, "contained").await.err(), Some(407));
    }
    assert_eq!(containment(&proxy, "scout").await, Value::Null);
    let inside = supervised(&proxy, ITSELF, "scout:scout-secret").await;
    assert_eq!(call(inside, get("/outwarden/v1/whoami")).await.json()["agent"], "scout");
}

#[tokio::test]
async fn tunnels_to_the_proxy_nest_twice_at_most_and_none_reaches_the_admin_port() {
    let proxy = Proxy::start("").await;
    let (admin, inside) = (proxy.admin.to_string(), async || supervised(&proxy, ITSELF, "a").await);
    for stream in [proxy.dial().await, inside().await] {
        assert_eq!(ask(stream, &admin, "a", "contained").await.err(), Some(403));
    }
    assert_eq!(call(inside().await, get(&format!("http://{admin}/healthz"))).await.status, 403);
    let nested = ask(inside().await, ITSELF, "a", "contained").await.unwrap();
    assert_eq!(ask(nested, ITSELF, "a", "contained").await.err(), Some(403));
}

#[tokio::test]
async fn a_connection_to_a_bare_address_is_checked_by_its_sni_or_host_and_never_dialled() {
    let (proxy, channels, gateway) = behind_a_gateway("agent.scout.sandboxed = true").await;
    let host = "api.telegram.org";
    for (text, rule) in [(CARD, Some("pii.credit_card")), ("Hello", None)] {
        let tunnel = supervised(&proxy, &format!("{ADDRESS}:443"), "scout").await;
        let tunnel = tls(tunnel, host, &proxy.state("ca.pem"), "http/1.1").await.unwrap();
        assert_eq!(call(tunnel, message(host, text)).await.rule(), rule);
    }
    let plain = supervised(&proxy, &format!("{ADDRESS}:80"), "scout").await;
    assert_eq!(call(plain, message(host, CARD)).await.rule(), Some("pii.credit_card"));
    assert_eq!((channels.shown(), gateway.connections()), (vec!["Hello".to_owned()], 0));
}

#[tokio::test]
async fn an_upstream_on_this_host_is_read_under_any_name() {
    let channels = Channels::start().await;
    let proxy = Proxy::start(&channels.mock.serving("telegram")).await;
    let address = channels.mock.address;
    for host in [address.to_string(), format!("bots.test:{}", address.port())] {
        let tunnel = supervised(&proxy, &address.to_string(), "scout").await;
        assert_eq!(call(tunnel, message(&host, CARD)).await.rule(), Some("pii.credit_card"));
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn a_denied_name_is_refused_by_its_sni_and_another_goes_to_the_address() {
    let (proxy, _channels, gateway) = behind_a_gateway("egress.deny = ['*.barred.test']").await;
    let (target, ca) = (format!("{ADDRESS}:443"), proxy.state("ca.pem"));
    let tunnel = supervised(&proxy, &target, "lead").await;
    tls(tunnel, "www.barred.test", &ca, "http/1.1").await.unwrap_err();
    assert_eq!(gateway.connections(), 0);
    assert_eq!(proxy.audit()[0]["host"], "www.barred.test:443");

    let tunnel = supervised(&proxy, &target, "lead").await;
    tokio::select! {
        _ = tls(tunnel, "site.test", &ca, "http/1.1") => {}
        () = eventually("it is dialled", async || !gateway.received().is_empty()) => {}
    }
    assert_eq!(gateway.received()[0].uri(), target.as_str());
}

#[tokio::test]
async fn the_header_opens_no_address_that_the_rules_close_and_each_refusal_is_logged() {
    let rules = format!("agent.scout.sandboxed = true\nagent.lead.egress.deny = ['{ADDRESS}']");
    let (proxy, _channels, gateway) = behind_a_gateway(&rules).await;
    let head = |host| format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n");
    let cases = [
        ("scout", head("site.test")),
        ("scout", head(ADDRESS)),
        ("scout", "SSH-2.0-made-up\r\n".to_owned()),
        ("lead", head(ADDRESS)),
    ];
    for (before, (agent, first)) in cases.iter().enumerate() {
        let mut tunnel = supervised(&proxy, &format!("{ADDRESS}:80"), agent).await;
        tunnel.write_all(first.as_bytes()).await.unwrap();
        assert_eq!(tunnel.read(&mut [0]).await.unwrap(), 0, "{first}");
        assert_eq!(proxy.metric(&["decisions_total", "egress", "block"]).await, before as u64 + 1);
    }
    assert_eq!(gateway.connections(), 0);

    let site = Mock::answering(json!({})).await;
    for how in ["none", "contained", "isolated", "made-up"] {
        let asked = ask(proxy.dial().await, &site.address.to_string(), "scout", how).await;
        assert_eq!(asked.err(), Some(403), "{how}");
    }
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn an_allowed_name_covers_its_address_for_a_protocol_that_tells_none() {
    let site = Mock::answering(json!({})).await;
    let allow = format!("egress.allow = ['localhost:{}']", site.address.port());
    let proxy = Proxy::start(&format!("agent.scout = {{ sandboxed = true, {allow} }}")).await;
    let tunnel = supervised(&proxy, &site.address.to_string(), "scout").await;
    assert_eq!(call(tunnel, get("/")).await.status, 200);
}

#[tokio::test]
async fn status_and_the_doctor_say_who_is_contained() {
    let rules = "agent.scout.sandboxed = true\n[agent.lead]\n[agent.loose]\n[agent.away]";
    let (proxy, _channels) = start(rules).await;
    for (agent, how) in [("scout", "isolated"), ("lead", "contained")] {
        let inside = ask(proxy.dial().await, ITSELF, agent, how).await.unwrap();
        call(inside, send(agent, "telegram", GROUP, agent)).await;
        assert_eq!(containment(&proxy, agent).await, how);
    }
    proxy.call(send("loose", "telegram", GROUP, "Hello")).await;
    assert_eq!(containment(&proxy, "loose").await, "none");

    let status = proxy.printed_by(&["status"]).await;
    let line = |agent| status.lines().find(|line| line.starts_with(agent)).unwrap();
    assert!(line("scout").contains("sandboxed, contained"), "{status}");
    assert!(line("lead").contains("enforce, contained"), "{status}");
    assert!(line("loose").contains("enforce, not contained"), "{status}");
    assert!(!line("away").contains("contained"), "{status}");
    let (code, report) = proxy.command(&["doctor"]).await;
    assert!(code == Some(0) && report.contains("Contained: lead, scout."), "{report}");
    assert!(report.contains("note: loose is not contained"), "{report}");
}

#[tokio::test]
async fn a_contained_agent_cannot_change_what_is_known_of_it() {
    let proxy = Proxy::start("agent.scout.sandboxed = true").await;
    let hello =
        post("/outwarden/v1/hello", &json!({ "containment": "isolated", "runtime": "codex" }));
    assert_eq!(call(supervised(&proxy, ITSELF, "scout").await, hello).await.status, 200);
    assert_eq!(containment(&proxy, "scout").await, "contained");
    assert!(!proxy.printed_by(&["status"]).await.contains("codex"));
    ask(supervised(&proxy, ITSELF, "scout").await, ITSELF, "scout", "isolated").await.unwrap();

    let (code, report) = proxy.command(&["doctor"]).await;
    assert!(code == Some(1) && report.contains("sandboxed after it started"), "{report}");
}
