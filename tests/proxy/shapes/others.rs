//! All else that a restricted agent sends works as it would without the proxy.

use outwarden_certs::{Authority, AuthorityPem};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::*;
use crate::support::sockets::{Sockets, Stream, expect};

/// Both ends of a tunnel of `scout`.
pub(super) async fn tunnel(proxy: &Proxy) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (connect(proxy, &address, Some("scout")).await.unwrap(), listener.accept().await.unwrap().0)
}

pub(super) async fn passes(from: &mut impl Stream, to: &mut impl Stream, bytes: &[u8]) {
    from.write_all(bytes).await.unwrap();
    from.flush().await.unwrap();
    expect(to, bytes).await;
}

/// Both ends of an HTTP request whose head has been written, and has arrived.
async fn upload(proxy: &Proxy, head: &str, start: &[u8]) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mut client = connect(proxy, &address, Some("scout")).await.unwrap();
    let _unused = listener.accept().await.unwrap();
    let head = format!("{head}\r\nHost: localhost\r\n\r\n");
    client.write_all(&[head.as_bytes(), start].concat()).await.unwrap();
    let (mut server, _) = listener.accept().await.unwrap();
    read_head(&mut server).await;
    (client, server)
}

#[tokio::test]
async fn an_ordinary_api_gets_every_byte_and_its_answer_is_untouched() {
    let server = model().await;
    let proxy = trusting(&[&server], RESTRICTED).await;
    for way in WAYS {
        let request = post("/v1/messages", &json!({"to": "a", "messages": ["Hello"]}));
        assert!(has_call(&way.send(&proxy, &server, request.clone()).await), "{way:?}");
        assert_eq!(server.received().last().unwrap().body(), request.body());
    }
    let large = format!(r#"{{"rows":"{}"}}"#, "x".repeat(40 << 20));
    for path in ["/import", "/v1/messages"] {
        let request = post(path, &json!({})).map(|_| Bytes::from(large.clone()));
        assert!(has_call(&Way::Tunnel.send(&proxy, &server, request).await));
        assert!(*server.received().last().unwrap().body() == large);
    }
}

#[tokio::test]
async fn a_body_that_never_ends_is_streamed_both_ways() {
    let proxy = Proxy::start(RESTRICTED).await;
    let head = "POST /feed HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 999";
    let (mut client, mut server) = upload(&proxy, head, br#"[{"a":1},"#).await;
    expect(&mut server, br#"[{"a":1},"#).await;
    server.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n").await.unwrap();
    read_head(&mut client).await;
    passes(&mut server, &mut client, b"one").await;
    passes(&mut client, &mut server, br#"{"a":2},"#).await;
}

#[tokio::test]
async fn a_call_that_shows_itself_late_never_arrives_whole() {
    let (proxy, rest) = (Proxy::start(RESTRICTED).await, br#""method":"tools/call"}"#);
    let head = format!("POST / HTTP/1.1\r\nContent-Length: {}", 7 + rest.len());
    let (mut client, mut server) = upload(&proxy, &head, br#"{"a":1,"#).await;
    expect(&mut server, br#"{"a":1,"#).await;
    client.write_all(rest).await.unwrap();
    assert_closes(&mut server).await;
    assert!(read_head(&mut client).await.to_lowercase().contains("outwarden-rule: unreadable"));
}

#[tokio::test]
async fn another_protocol_may_take_over_an_http_connection() {
    let proxy = Proxy::start(RESTRICTED).await;
    let upgrade = "Connection: Upgrade\r\nUpgrade: tcp";
    let (mut client, mut server) =
        upload(&proxy, &format!("POST /attach HTTP/1.1\r\n{upgrade}"), b"").await;
    server.write_all(format!("HTTP/1.1 101 OK\r\n{upgrade}\r\n\r\n").as_bytes()).await.unwrap();
    assert!(read_head(&mut client).await.contains(": tcp"));
    passes(&mut client, &mut server, b"raw").await;
}

#[tokio::test]
async fn other_protocols_pass_with_tls_or_without() {
    let (pem, dir) = (AuthorityPem::generate().unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(dir.path().join("roots.pem"), &pem.certificate).unwrap();
    std::fs::write(dir.path().join("rules.toml"), RESTRICTED).unwrap();
    let proxy = Proxy::start_in(dir).await;
    let (mut client, mut server) = tunnel(&proxy).await;
    passes(&mut client, &mut server, b"SSH-2.0-client\r\n").await;

    let mut config = (*Authority::load(&pem).unwrap().server_config("db.test").unwrap()).clone();
    config.alpn_protocols = vec![b"postgresql".into()];
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(config));
    let (own_ca, our_ca) = (proxy.dir.path().join("roots.pem"), proxy.state("ca.pem"));
    for (alpn, ca, server_begins) in
        [("postgresql", &own_ca, false), ("", &our_ca, true), ("", &our_ca, false)]
    {
        let (client, server) = tunnel(&proxy).await;
        let ends = tokio::try_join!(tls(client, "db.test", ca, alpn), acceptor.accept(server));
        let (mut client, mut server) = ends.unwrap();
        if server_begins {
            passes(&mut server, &mut client, b"* OK ready\r\n").await;
        }
        passes(&mut client, &mut server, b"*1\r\n$4\r\nPING\r\n").await;
        passes(&mut server, &mut client, b"+PONG\r\n").await;
    }
}

#[tokio::test]
async fn a_halt_closes_a_models_socket_and_no_other() {
    let mut sockets = Sockets::start().await;
    let proxy = Proxy::start(&format!("{RESTRICTED}{}", sockets.mock.serving("openai"))).await;
    let mut chat_sockets = Sockets::start().await;
    let address = chat_sockets.mock.address.to_string();
    let mut chat = connect(&proxy, &address, Some("scout")).await.unwrap();
    let mut chat_server = chat_sockets.open(&mut chat, "/v1/messages").await;
    let mut realtime = proxy.dial().await;
    let mut model = sockets.open(&mut realtime, "/openai/v1/realtime").await;
    passes(&mut realtime, &mut model, b"before").await;

    halt(&proxy).await;
    assert_closes(&mut model).await;
    passes(&mut chat, &mut chat_server, b"after").await;
}
