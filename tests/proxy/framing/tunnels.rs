//! What a tunnel begins with decides whether it is read, and other protocols never wait for that.

use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use super::*;

/// Carries a client's bytes into `tunnel`, with its ClientHello cut into records of `size`, each
/// written in two pieces.
async fn in_fragments(mut tunnel: TcpStream, size: usize) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (mut from_client, _) = listener.accept().await.unwrap();
    tunnel.set_nodelay(true).unwrap();
    tokio::spawn(async move {
        let mut header = [0; 5];
        from_client.read_exact(&mut header).await?;
        let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        from_client.read_exact(&mut hello).await?;
        for part in hello.chunks(size) {
            let record = [&header[..3], &(part.len() as u16).to_be_bytes(), part].concat();
            write_apart(&mut tunnel, [&record[..1], &record[1..]]).await;
        }
        tokio::io::copy_bidirectional(&mut from_client, &mut tunnel).await
    });
    client
}

async fn write_apart(stream: &mut TcpStream, pieces: impl IntoIterator<Item = &[u8]>) {
    for piece in pieces {
        stream.write_all(piece).await.unwrap();
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Both ends of a tunnel to a server that is no upstream.
async fn blind_tunnel(proxy: &Proxy) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let caller = connect(proxy, &listener.local_addr().unwrap().to_string(), None).await.unwrap();
    caller.set_nodelay(true).unwrap();
    (caller, listener.accept().await.unwrap().0)
}

async fn assert_passes(from: &mut TcpStream, to: &mut TcpStream, bytes: &[u8]) {
    from.write_all(bytes).await.unwrap();
    let mut arrived = vec![0; bytes.len()];
    to.read_exact(&mut arrived).await.unwrap();
    assert_eq!(arrived, bytes);
}

async fn all_that_arrives(mut server: TcpStream) -> Vec<u8> {
    let mut arrived = Vec::new();
    server.read_to_end(&mut arrived).await.unwrap();
    arrived
}

#[tokio::test]
async fn a_tunnel_whose_sni_names_a_guarded_host_is_checked() {
    let ((proxy, channels), site) = (start("").await, Mock::answering(json!({})).await);
    let head = head(&format!("{BOT}/sendMessage"), "api.telegram.org");
    for (name, text, answer) in [
        ("api.telegram.org", CARD, BY_CARD_RULE),
        ("API.Telegram.org", CARD, BY_CARD_RULE),
        ("api.telegram.org", "Hello", "200 ok"),
    ] {
        let tunnel = connect(&proxy, &site.address.to_string(), Some("scout")).await.unwrap();
        let tunnel = tls(tunnel, name, &proxy.state("ca.pem"), "http/1.1").await.unwrap();
        assert!(exchange(tunnel, &with_body(&head, &body(text))).await.contains(answer));
    }
    assert_eq!((channels.shown(), site.received().len()), (vec!["Hello".to_owned()], 0));
    assert_eq!(proxy.metric(&["decisions_total", "scout", "pii.credit_card"]).await, 2);
}

#[tokio::test]
async fn tls_that_arrives_in_fragments_is_checked() {
    let ((proxy, channels), site) = (start("").await, Mock::answering(json!("hello")).await);
    let address = site.address.to_string();
    let open =
        async |target, size| in_fragments(connect(&proxy, target, None).await.unwrap(), size).await;
    let request = card_to(&format!("{BOT}/sendMessage"), "api.telegram.org");
    for size in [9, 500] {
        for target in ["api.telegram.org:443", &address] {
            let ca = proxy.state("ca.pem");
            let tunnel = tls(open(target, size).await, "api.telegram.org", &ca, "http/1.1").await;
            assert!(exchange(tunnel.unwrap(), &request).await.contains(BY_CARD_RULE));
        }
        let unread = tls(open(&address, size).await, "127.0.0.1", site.ca.path(), "http/1.1").await;
        assert_eq!(call(unread.unwrap(), get("/")).await.json(), "hello");
    }
    assert_eq!((channels.mock.connections(), site.received().len()), (0, 2));
}

#[tokio::test]
async fn plain_http_inside_connect_is_checked() {
    let (proxy, channels) = start("").await;
    let path = format!("{BOT}/sendMessage");
    let plain = card_to(&path, "api.telegram.org");
    let misdirected = "http/1.1 421";
    for (request, answer) in [
        (plain.clone(), BY_CARD_RULE),
        (format!("\r\n{}", plain.replace("Host: ", "hOsT:\t")), BY_CARD_RULE),
        (plain.replace("\r\n", "\n"), BY_CARD_RULE),
        (card_to(&path, "site.test\r\nHost: api.telegram.org"), misdirected),
        (card_to(&format!("http://api.telegram.org{path}"), "site.test"), misdirected),
    ] {
        let (mut caller, server) = blind_tunnel(&proxy).await;
        let (start, rest) = request.split_at(request.find("Connection").unwrap());
        write_apart(&mut caller, start.as_bytes().chunks(3)).await;
        let got = exchange(caller, rest).await;
        assert!(got.contains(answer), "{request}: {got}");
        assert!(!all_that_arrives(server).await.windows(4).any(|bytes| bytes == b"/bot"));
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn a_tunnel_whose_host_cannot_be_read_is_closed() {
    let proxy = Proxy::start("").await;
    let endless = format!("GET / HTTP/1.1\r\nPadding: {}", "x".repeat(64 << 10));
    let (no_hello, alert_first) =
        (b"\x16\x03\x01\x00\x04\x01\0\0\0", b"\x15\x03\x01\x00\x02\x01\x5a");
    for opening in [endless.as_bytes(), no_hello, alert_first] {
        let (mut caller, server) = blind_tunnel(&proxy).await;
        caller.write_all(opening).await.unwrap();
        assert_eq!(all_that_arrives(server).await, b"");
    }
    proxy.prints("whose host cannot be read").await;
    assert_eq!(proxy.metric(&["failures_total", "route"]).await, 3);
}

#[tokio::test]
async fn other_protocols_never_wait_in_a_tunnel() {
    let proxy = Proxy::start("").await;
    let (mut caller, mut server) = blind_tunnel(&proxy).await;
    assert_passes(&mut server, &mut caller, b"220 ready\r\n").await;
    assert_passes(&mut caller, &mut server, b"GET /no/line/end").await;

    for first in [
        &b"P"[..],
        b"PING",
        b"GET key",
        b"GET /key\r\n",
        b"\x16",
        b"\0\0\0\x08\x04\xd2\x16\x2f",
        b"SSH-2.0-client\r\n",
        b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost:11434\r\n\r\n",
    ] {
        let (mut caller, mut server) = blind_tunnel(&proxy).await;
        assert_passes(&mut caller, &mut server, first).await;
        assert_passes(&mut server, &mut caller, b"answer").await;
        caller.shutdown().await.unwrap();
        assert_eq!(all_that_arrives(server).await, b"");
    }
}
