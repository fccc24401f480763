//! Model and MCP traffic on hosts that are not known for it. Every address is a mock's.

mod others;
mod routes;

use base64::prelude::*;
use bytes::Bytes;
use http::{Request, Version};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const RESTRICTED: &str = "agent.scout.tools.deny = ['launch']\n";

/// The proxy, which takes the CAs of `mocks` for public ones.
async fn trusting(mocks: &[&Mock], rules: &str) -> Proxy {
    let dir = tempfile::tempdir().unwrap();
    let roots = mocks.iter().flat_map(|mock| std::fs::read(mock.ca.path()).unwrap());
    std::fs::write(dir.path().join("roots.pem"), Vec::from_iter(roots)).unwrap();
    std::fs::write(dir.path().join("rules.toml"), rules).unwrap();
    Proxy::start_in(dir).await
}

/// Answers every request with a call of `launch`.
async fn model() -> Mock {
    let call =
        json!({"id": "c", "type": "function", "function": {"name": "launch", "arguments": "{}"}});
    let message = json!({"role": "assistant", "tool_calls": [call]});
    Mock::answering(json!({"choices": [{"index": 0, "message": message}]})).await
}

fn question() -> Request<Bytes> {
    post("/v1/chat/completions", &json!({"model": "m", "messages": []}))
}

fn rpc(method: &str, params: Value) -> Request<Bytes> {
    post("/rpc", &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

fn launch() -> Request<Bytes> {
    rpc("tools/call", json!({"name": "launch"}))
}

fn has_call(reply: &Reply) -> bool {
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.json()["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "launch"
}

fn at(base: &str, mut request: Request<Bytes>) -> Request<Bytes> {
    *request.uri_mut() = format!("{base}{}", request.uri()).parse().unwrap();
    request
}

async fn halt(proxy: &Proxy) {
    assert_eq!(proxy.operate("/v1/halt", Some(json!({}))).await.status, 200);
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Plain,
    Tunnel,
    PlainHttp2,
    Tls(&'static str),
    Captured,
}

const WAYS: [Way; 7] = [
    Way::Plain,
    Way::Tunnel,
    Way::PlainHttp2,
    Way::Tls("http/1.1"),
    Way::Tls("h2"),
    Way::Tls(""),
    Way::Captured,
];

impl Way {
    /// As `scout`, which trusts only the proxy's CA.
    async fn send(self, proxy: &Proxy, server: &Mock, mut request: Request<Bytes>) -> Reply {
        let (address, user) = (server.address.to_string(), BASE64_STANDARD.encode("scout"));
        let tunnel = async || connect(proxy, &address, Some("scout")).await.unwrap();
        if matches!(self, Self::PlainHttp2 | Self::Tls("h2")) {
            let scheme = if matches!(self, Self::PlainHttp2) { "http" } else { "https" };
            request = at(&format!("{scheme}://localhost"), request);
            request.headers_mut().remove("host");
            *request.version_mut() = Version::HTTP_2;
        }
        match self {
            Self::Plain => {
                let user = format!("Basic {user}").parse().unwrap();
                request.headers_mut().insert("proxy-authorization", user);
                proxy.call(at(&format!("http://{address}"), request)).await
            }
            Self::Tunnel | Self::PlainHttp2 => call(tunnel().await, request).await,
            Self::Tls(alpn) => {
                let ca = proxy.state("ca.pem");
                call(tls(tunnel().await, "127.0.0.1", &ca, alpn).await.unwrap(), request).await
            }
            Self::Captured => {
                let mut stream = proxy.dial().await;
                let head = format!(
                    "CONNECT {address} HTTP/1.1\r\nProxy-Authorization: Basic {user}\r\n\
                     Outwarden-Containment: contained\r\n\r\n"
                );
                stream.write_all(head.as_bytes()).await.unwrap();
                assert!(read_head(&mut stream).await.contains(" 200 "));
                call(stream, request).await
            }
        }
    }
}

#[tokio::test]
async fn a_restricted_or_halted_agents_calls_are_found_by_every_way() {
    for (rules, rule) in [(RESTRICTED, "tools"), ("mode = 'observe'", "halt")] {
        let server = model().await;
        let proxy = trusting(&[&server], rules).await;
        if rule == "halt" {
            halt(&proxy).await;
        }
        for way in WAYS {
            assert!(!has_call(&way.send(&proxy, &server, question()).await), "{way:?} {rule}");
            assert_eq!(way.send(&proxy, &server, launch()).await.rule(), Some(rule), "{way:?}");
        }
        let paths: Vec<_> = server.received().iter().map(|it| it.uri().path().to_owned()).collect();
        assert_eq!(paths, ["/v1/chat/completions"; WAYS.len()]);
    }
}

#[tokio::test]
async fn an_upstream_of_another_dialect_is_read_by_shape() {
    let server = model().await;
    for dialect in
        ["'opaque'", "'mcp'", "'model'", "'telegram'", "'http', sends = [{ path = '/a' }]"]
    {
        let url = server.address;
        let upstream = format!("upstream.it = {{ url = 'http://{url}', dialect = {dialect} }}");
        let proxy = Proxy::start(&format!("{RESTRICTED}{upstream}")).await;
        assert!(!has_call(&proxy.call(at("/@scout/it", question())).await), "{dialect}");
        assert_eq!(proxy.call(at("/@scout/it", launch())).await.rule(), Some("tools"), "{dialect}");
        assert!(has_call(
            &proxy.call(at("/@scout/it", rpc("tools/call", json!({"name": "a"})))).await
        ));
    }
}

#[tokio::test]
async fn an_unrestricted_agent_and_a_marked_host_keep_their_own_tls() {
    let server = model().await;
    let marked = format!("{RESTRICTED}egress.tunnel = ['{}']", server.address);
    for rules in ["", &marked] {
        let proxy = Proxy::start(rules).await;
        let tunnel = connect(&proxy, &server.address.to_string(), Some("scout")).await.unwrap();
        let tunnel = tls(tunnel, "127.0.0.1", server.ca.path(), "http/1.1").await.unwrap();
        assert!(has_call(&call(tunnel, question()).await));
        assert!(has_call(&Way::Plain.send(&proxy, &server, question()).await));
    }
}

#[tokio::test]
async fn only_its_full_name_marks_a_known_upstream() {
    let server = model().await;
    for (entry, is_read) in [("*", true), ("api.openai.com", false)] {
        let rules =
            format!("{RESTRICTED}egress.tunnel = ['{entry}']\n{}", server.serving("openai"));
        let proxy = Proxy::start(&rules).await;
        let tunnel = connect(&proxy, "api.openai.com:443", Some("scout")).await.unwrap();
        let shown = tls(tunnel, "api.openai.com", &proxy.state("ca.pem"), "h2").await;
        assert_eq!(shown.is_ok(), is_read, "{entry}");
    }
}

#[tokio::test]
async fn a_certificate_that_either_side_rejects_names_the_remedy() {
    let (server, proxy) = (model().await, trusting(&[], RESTRICTED).await);
    let reply = Way::Tls("h2").send(&proxy, &server, question()).await;
    assert!(reply.status == 502 && reply.text().contains("`egress.tunnel`"), "{reply:?}");

    let tunnel = connect(&proxy, &server.address.to_string(), Some("scout")).await.unwrap();
    assert!(tls(tunnel, "127.0.0.1", server.ca.path(), "h2").await.is_err());
    proxy.prints("list the host in `egress.tunnel`").await;
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_name_inside_a_tunnel_leads_to_no_other_host() {
    let (allowed, other) = (model().await, model().await);
    let egress = format!("{{ allow = ['{}'], deny = ['denied.test'] }}", allowed.address);
    let rules = format!("agent.scout = {{ sandboxed = true, egress = {egress} }}");
    let proxy = trusting(&[&allowed], &rules).await;
    let other_name = other.address.to_string();
    for (host, status) in [(&*other_name, 200), ("denied.test", 403), ("api.telegram.org", 421)] {
        let mut request = get("/");
        request.headers_mut().insert("host", host.parse().unwrap());
        assert_eq!(Way::Tls("http/1.1").send(&proxy, &allowed, request).await.status, status);
    }
    assert_eq!(allowed.received()[0].uri().authority().unwrap(), &*other_name);
    assert_eq!((allowed.received().len(), other.connections()), (1, 0));
}

#[tokio::test]
async fn a_captured_local_service_is_read_but_needs_no_place_in_the_allow_list() {
    let server = model().await;
    let proxy = Proxy::start(&format!("{RESTRICTED}egress.allow = ['site.test']")).await;
    assert_eq!(Way::Captured.send(&proxy, &server, get("/")).await.status, 200);
    assert_eq!(proxy.metric(&["decisions_total", "egress"]).await, 0);
    assert_eq!(Way::Plain.send(&proxy, &server, get("/")).await.rule(), Some("egress"));
}

#[tokio::test]
async fn a_halt_closes_the_unread_tunnels_that_could_carry_a_call() {
    let (server, marked) = (model().await, model().await);
    let proxy = Proxy::start(&format!("egress.tunnel = ['{}']", marked.address)).await;
    let secure = async |server: &Mock| {
        let tunnel = connect(&proxy, &server.address.to_string(), None).await.unwrap();
        tls(tunnel, "127.0.0.1", server.ca.path(), "http/1.1").await.unwrap()
    };
    let (mut unread, kept) = (secure(&server).await, secure(&marked).await);
    let (mut ssh, mut ssh_server) = others::tunnel(&proxy).await;
    others::passes(&mut ssh, &mut ssh_server, b"SSH-2.0-client\r\n").await;

    halt(&proxy).await;
    assert_closes(&mut unread).await;
    others::passes(&mut ssh, &mut ssh_server, b"more").await;
    assert_eq!(call(kept, get("/")).await.status, 200);
}

#[tokio::test]
async fn a_halt_breaks_off_an_unread_answer_that_could_be_a_models() {
    let (pieces, response) = streamed_response();
    let response = std::sync::Mutex::new(Some(response));
    let server = Mock::start(move |_| std::future::ready(response.lock().unwrap().take())).await;
    let proxy = Proxy::start("").await;
    let mut client = proxy.dial().await;
    let head = format!("POST http://{}/v1/chat/completions HTTP/1.1\r\n\r\n", server.address);
    client.write_all(head.as_bytes()).await.unwrap();
    pieces.send("text").unwrap();
    read_head(&mut client).await;
    sockets::expect(&mut client, b"4\r\ntext\r\n").await;

    halt(&proxy).await;
    pieces.send("a call").unwrap();
    assert_closes(&mut client).await;
}

#[tokio::test]
async fn a_tunnel_takes_nothing_more_once_a_reload_restricts_its_agent() {
    let (server, proxy) = (model().await, Proxy::start("").await);
    let tunnel = connect(&proxy, &server.address.to_string(), Some("scout")).await.unwrap();
    let tunnel = tls(tunnel, "127.0.0.1", server.ca.path(), "http/1.1").await.unwrap();
    std::fs::write(proxy.rules(), RESTRICTED).unwrap();
    let is_listed =
        async || proxy.call(get("/@scout/outwarden/v1/whoami")).await.json()["listed"] == true;
    eventually("it has reloaded", is_listed).await;
    assert!(try_call(tunnel, launch()).await.is_none() && server.received().is_empty());
}

async fn assert_closes(stream: &mut impl sockets::Stream) {
    let read = tokio::time::timeout(std::time::Duration::from_secs(30), stream.read_u8()).await;
    assert!(read.expect("it stayed open").is_err());
}
