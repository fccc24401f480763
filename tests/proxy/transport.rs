//! The proxy as a proxy: tunnels, TLS, HTTP versions, streams, sockets and the drain.

use std::sync::Mutex;

use bytes::Bytes;
use http::{Request, Version};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn allowed_traffic_arrives_byte_for_byte() {
    let upstream = Mock::start(async |_| {
        let mut response = json_response(429, &json!({ "retry_after": 60.50 }));
        response.headers_mut().insert("via", "1.1 google".parse().unwrap());
        Some(response)
    })
    .await;
    let proxy =
        Proxy::start(&format!("upstream.discord.url = 'http://{}/base/'", upstream.address)).await;
    let body = "{ \"content\" : \"caf\\u00e9\",\n\"n\":1.50, \"nonce\":7 }";
    let request = Request::post("/@a/discord/api/v10/channels/1/messages?x=%2f&x=+")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .header("x-audit-log-reason", "kept")
        .header("connection", "x-hop")
        .header("x-hop", "dropped");
    let reply = proxy.call(request.body(body.into()).unwrap()).await;

    assert_eq!((reply.status.as_u16(), reply.rule()), (429, None));
    assert_eq!(
        (&*reply.text(), reply.headers["via"].as_bytes()),
        (r#"{"retry_after":60.5}"#, &b"1.1 google"[..])
    );
    let received = &upstream.received()[0];
    assert_eq!(
        (received.uri().to_string(), received.body()),
        ("/base/api/v10/channels/1/messages?x=%2f&x=+".into(), &Bytes::from(body))
    );
    let mut names: Vec<_> = received.headers().keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["content-length", "content-type", "host", "x-audit-log-reason"]);
}

#[tokio::test]
async fn http2_works_on_both_sides_over_one_pooled_connection() {
    let upstream = Mock::answering(json!({ "ok": true, "result": { "message_id": 1 } })).await;
    let rules = format!(
        "[upstream.telegram]\nurl = 'https://{}'\nca_file = {:?}",
        upstream.address,
        upstream.ca.path()
    );
    let proxy = Proxy::start(&rules).await;
    for (text, rule) in [("One", None), ("Two", None), ("Two", Some("duplicate"))] {
        let tunnel = connect(&proxy, "api.telegram.org:443", None).await.unwrap();
        let tunnel = tls(tunnel, "api.telegram.org", &proxy.state("ca.pem"), "h2").await.unwrap();
        let mut request = post(
            &format!("https://api.telegram.org{BOT}/sendMessage"),
            &json!({ "chat_id": 1, "text": text }),
        );
        request.headers_mut().remove("host");
        *request.version_mut() = Version::HTTP_2;
        assert_eq!(call(tunnel, request).await.rule(), rule);
    }
    assert_eq!(
        upstream.received().iter().map(Request::version).collect::<Vec<_>>(),
        [Version::HTTP_2; 2]
    );
    assert_eq!(upstream.connections(), 1);
}

#[tokio::test]
async fn absolute_urls_are_checked_like_the_rest() {
    let (proxy, channels) = start("").await;
    let body = json!({ "chat_id": GROUP, "text": "Hello" });
    let by = |origin: &str| post(&format!("{origin}{BOT}/sendMessage"), &body);
    assert_eq!(proxy.call(by("https://api.telegram.org")).await.rule(), None);
    assert_eq!(proxy.call(by("http://API.Telegram.org.:80")).await.rule(), Some("duplicate"));
    assert_eq!(channels.shown(), ["Hello"]);
}

#[tokio::test]
async fn other_hosts_are_tunnelled_unread() {
    let (proxy, site) = (Proxy::start("").await, Mock::answering(json!("hello")).await);
    let tunnel = connect(&proxy, &site.address.to_string(), None).await.unwrap();
    let end_to_end = tls(tunnel, "127.0.0.1", site.ca.path(), "http/1.1").await.unwrap();
    assert_eq!(call(end_to_end, get("/")).await.json(), "hello");
    assert_eq!(proxy.call(get(&format!("http://{}/", site.address))).await.json(), "hello");
    assert!(proxy.audit().iter().all(|record| record["kind"] == "connection"));
}

#[tokio::test]
async fn as_a_proxy_it_serves_its_own_port_and_never_forwards_to_the_admins() {
    let proxy = Proxy::start("").await;
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        let admin = format!("{host}:{}", proxy.admin.port());
        let refusal = connect(&proxy, &admin, None).await.unwrap_err();
        assert!(refusal.contains(" 403 "), "{refusal}");
        assert_eq!(proxy.call(get(&format!("http://{admin}/healthz"))).await.status, 403);

        let (own, whoami) = (format!("{host}:{}", proxy.listen.port()), "/@a/outwarden/v1/whoami");
        assert_eq!(proxy.call(get(&format!("http://{own}{whoami}"))).await.json()["agent"], "a");
        let tunnel = connect(&proxy, &own, None).await.unwrap();
        assert_eq!(call(tunnel, get(whoami)).await.json()["agent"], "a");
    }
}

async fn read_until(stream: &mut TcpStream, text: &str) {
    let mut seen = Vec::new();
    while !seen.ends_with(text.as_bytes()) {
        seen.push(stream.read_u8().await.unwrap());
    }
}

#[tokio::test]
async fn streams_and_long_polls_are_passed_on_as_they_come() {
    for (upstream, path) in [("anthropic", "/v1/messages"), ("telegram", "/bot1:x/getUpdates")] {
        let (pieces, response) = streamed_response();
        let response = Mutex::new(Some(response));
        let mock = Mock::start(move |_| std::future::ready(response.lock().unwrap().take())).await;
        let proxy = Proxy::start(&mock.serving(upstream)).await;

        let mut caller = proxy.dial().await;
        caller
            .write_all(
                format!("GET /{upstream}{path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes(),
            )
            .await
            .unwrap();
        for piece in ["first", "second"] {
            pieces.send(piece).unwrap();
            read_until(&mut caller, piece).await;
        }
    }
}

#[tokio::test]
async fn a_websocket_is_relayed_both_ways() {
    let upstream = Mock::start(async |request: Request<Bytes>| {
        tokio::spawn(async {
            let (mut from, mut to) =
                tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
            tokio::io::copy(&mut from, &mut to).await
        });
        let mut response = json_response(101, &json!(null));
        response.headers_mut().insert("upgrade", "websocket".parse().unwrap());
        Some(response)
    })
    .await;
    let proxy = Proxy::start(&upstream.serving("discord")).await;

    let mut caller = proxy.dial().await;
    let upgrade = "GET /discord-gateway/?v=10 HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    caller.write_all(upgrade.as_bytes()).await.unwrap();
    assert!(read_head(&mut caller).await.starts_with("HTTP/1.1 101"));
    caller.write_all(b"ping").await.unwrap();
    read_until(&mut caller, "ping").await;
}

#[tokio::test]
async fn sigterm_lets_requests_finish() {
    let (mut proxy, channels) = start("").await;
    let gate = channels.hold_next(None);
    let _idle = connect(&proxy, "api.telegram.org:443", None).await.unwrap();
    let stop = async {
        eventually("the send is under way", async || channels.mock.received().len() == 1).await;
        proxy.signal("TERM");
        proxy.prints("finishing the requests").await;
        gate.add_permits(1);
    };
    let (reply, ()) = tokio::join!(proxy.call(send("a", "telegram", GROUP, "Last words")), stop);

    assert_eq!(reply.status, 200);
    assert!(proxy.exit_status().await.success());
    assert_eq!(proxy.audit()[0]["outcome"], "delivered");
    assert!(!proxy.output().contains("still under way"));
}

#[tokio::test]
async fn an_endpoint_keeps_its_trailing_slash_or_its_lack_of_one() {
    let server = Mock::answering(json!({})).await;
    let at = server.address;
    let table = |name, path| {
        format!("upstream.{name} = {{ url = 'http://{at}{path}', dialect = 'mcp' }}\n")
    };
    let proxy = Proxy::start(&(table("with", "/a/") + &table("without", "/b"))).await;
    let direct = |path| format!("http://localhost:{}{path}", at.port());
    for target in ["/with", "/with/x", "/without?q", "/without/", &direct("/a/"), &direct("/a")] {
        proxy.call(get(target)).await;
    }
    let paths: Vec<_> = server.received().iter().map(|request| request.uri().to_string()).collect();
    assert_eq!(paths, ["/a/", "/a/x", "/b?q", "/b/", "/a/", "/a"]);
}
