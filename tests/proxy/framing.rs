//! No way round the checks by framing or spelling. Every target is a mock that the test started.

mod tunnels;

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::support::*;

const BY_CARD_RULE: &str = "outwarden-rule: pii.credit_card";

fn body(text: &str) -> String {
    json!({ "chat_id": GROUP, "text": text }).to_string()
}

/// The head of a send, short of its framing and its last line.
fn head(target: &str, host: &str) -> String {
    let rest = "Connection: close\r\nContent-Type: application/json";
    format!("POST {target} HTTP/1.1\r\nHost: {host}\r\n{rest}\r\n")
}

fn base_head() -> String {
    head(&format!("/telegram{BOT}/sendMessage"), "localhost")
}

fn with_body(head: &str, body: &str) -> String {
    format!("{head}Content-Length: {}\r\n\r\n{body}", body.len())
}

fn card_to(target: &str, host: &str) -> String {
    with_body(&head(target, host), &body(CARD))
}

fn chunked(body: &str, size: usize, extension: &str) -> String {
    let chunk = |part| format!("{:x}{extension}\r\n{}\r\n", str::len(part), part);
    body.as_bytes().chunks(size).map(|part| chunk(str::from_utf8(part).unwrap())).collect()
}

/// All that comes back, in lower case.
async fn exchange(mut stream: impl AsyncRead + AsyncWrite + Unpin, request: &str) -> String {
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    let mut answer = Vec::new();
    // A refusal may end in a reset, as the rest of the request is not read.
    let _ = stream.read_to_end(&mut answer).await;
    String::from_utf8_lossy(&answer).to_lowercase()
}

#[tokio::test]
async fn conflicting_lengths_are_refused() {
    let (proxy, channels) = start("").await;
    let (head, body) = (base_head(), body("Hello"));
    let length = body.len();
    for framing in [
        format!("Content-Length: {length}\r\nContent-Length: 2"),
        format!("Content-Length: 2\r\nContent-Length: {length}"),
        format!("Content-Length: 2, {length}"),
        format!("Content-Length: +{length}"),
        format!("Content-Length : {length}"),
        format!("Content-Length:\r\n {length}"),
        format!("Content-Length: {length}\r\nTransfer-Encoding: identity"),
        format!("Content-Length: {length}\r\nTransfer-Encoding: chunked, identity"),
    ] {
        let answer = exchange(proxy.dial().await, &format!("{head}{framing}\r\n\r\n{body}")).await;
        assert!(answer.starts_with("http/1.1 400"), "{framing}: {answer}");
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn a_length_beside_chunking_hides_nothing() {
    let (proxy, channels) = start("").await;
    let framings = [
        "Content-Length: 2\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 2",
    ];
    for framing in framings {
        let framed =
            |head, body: &str| format!("{head}{framing}\r\n\r\n{}0\r\n\r\n", chunked(body, 9, ""));
        let answer = exchange(proxy.dial().await, &framed(base_head(), &body(CARD))).await;
        assert!(answer.contains(BY_CARD_RULE), "{answer}");

        // On a route that is not read, a whole send stays the body that it came as.
        let inner = card_to(&format!("{BOT}/sendMessage"), "localhost");
        let unread = head(&format!("/telegram{BOT}/getMe"), "localhost");
        exchange(proxy.dial().await, &framed(unread, &format!("{{}}{inner}"))).await;
        let arrived = channels.mock.received().pop().unwrap();
        assert!(
            arrived.uri().path().ends_with("/getMe") && arrived.body().ends_with(inner.as_bytes())
        );
    }
    assert_eq!((channels.mock.received().len(), channels.shown().len()), (2, 0));
}

#[tokio::test]
async fn a_chunked_body_is_checked_whole() {
    let (proxy, channels) = start("").await;
    let send = async |coding: &str, chunks: String, end: &str| {
        let request = format!("{}Transfer-Encoding: {coding}\r\n\r\n{chunks}{end}", base_head());
        exchange(proxy.dial().await, &request).await
    };
    for (coding, size, extension, end) in [
        ("chunked", 1, "", "0\r\n\r\n"),
        ("CHUNKED", 7, ";a=b", "0\r\n\r\n"),
        ("identity, chunked", 30, "", "0\r\nContent-Type: text/plain\r\n\r\n"),
    ] {
        let answer = send(coding, chunked(&body(CARD), size, extension), end).await;
        assert!(answer.contains(BY_CARD_RULE), "{answer}");
    }
    let broken = send("chunked", chunked(&body("Hello"), 99, ""), "zz\r\n\r\n").await;
    assert!(broken.starts_with("http/1.1 400"), "{broken}");
    assert!(channels.mock.received().is_empty());

    send("chunked", chunked(&body("Hello"), 1, ""), "0\r\n\r\n").await;
    assert_eq!(channels.shown(), ["Hello"]);
}

#[tokio::test]
async fn each_request_of_a_pipeline_is_checked() {
    let (proxy, channels) = start("").await;
    let first = with_body(&base_head().replace("Connection: close\r\n", ""), &body("Hello"));
    let answer =
        exchange(proxy.dial().await, &(first + &with_body(&base_head(), &body(CARD)))).await;
    assert!(answer.contains(BY_CARD_RULE), "{answer}");
    assert_eq!(channels.shown(), ["Hello"]);
}

/// By an absolute URL, and by plain HTTP inside CONNECT.
async fn assert_checked_at(proxy: &Proxy, target: &str, host: &str) {
    let path = format!("{BOT}/sendMessage");
    let direct =
        exchange(proxy.dial().await, &card_to(&format!("http://{target}{path}"), host)).await;
    let tunnelled =
        exchange(connect(proxy, target, None).await.unwrap(), &card_to(&path, host)).await;
    for answer in [direct, tunnelled] {
        assert!(answer.contains(BY_CARD_RULE), "{target} as {host}: {answer}");
    }
}

#[tokio::test]
async fn a_guarded_host_is_checked_in_any_case_with_a_dot_and_on_any_port() {
    let (proxy, channels) = start("").await;
    for target in [
        "API.Telegram.ORG:443",
        "api.telegram.org.:443",
        "api.telegram.org:80",
        "Api.Telegram.Org.:08443",
    ] {
        assert_checked_at(&proxy, target, target).await;
        let tunnel = connect(&proxy, target, None).await.unwrap();
        let tunnel = tls(tunnel, "api.telegram.org", &proxy.state("ca.pem"), "http/1.1").await;
        let request = card_to(&format!("{BOT}/sendMessage"), "api.telegram.org");
        assert!(exchange(tunnel.unwrap(), &request).await.contains(BY_CARD_RULE), "{target}");
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn a_guarded_address_is_checked_however_it_is_written() {
    let (proxy, channels) = start("").await;
    for host in ["LOCALHOST.", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]", "0.0.0.0"]
    {
        let target = format!("{host}:{}", channels.mock.address.port());
        assert_checked_at(&proxy, &target, &target).await;
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn a_guarded_host_header_is_checked_at_any_address() {
    let ((proxy, channels), site) = (start("").await, Mock::answering(json!({})).await);
    let address = site.address.to_string();
    let with_port = format!("api.telegram.org:{}", site.address.port());
    for host in ["api.telegram.org", "API.TELEGRAM.ORG.", &with_port] {
        assert_checked_at(&proxy, &address, host).await;
    }
    let hello =
        with_body(&head(&format!("http://{address}{BOT}/sendMessage"), &with_port), &body("Hello"));
    exchange(proxy.dial().await, &hello).await;
    assert_eq!((channels.shown(), site.received().len()), (vec!["Hello".to_owned()], 0));
}

#[tokio::test]
async fn an_encoded_or_dotted_path_is_checked() {
    let (proxy, channels) = start("").await;
    let body = json!({ "chat_id": GROUP, "text": CARD, "content": CARD, "channel": "C1" });
    for (upstream, path) in [
        ("telegram", "/bot1:x/%73end%4Dessage"),
        ("telegram", "/%62ot1%3Ax%2FsendMessage"),
        ("telegram", "/bot1:x/SENDMESSAGE/"),
        ("telegram", "//bot1:x/./sendMessage"),
        ("telegram", "/bot1:x/getMe/../sendMessage"),
        ("telegram", "/file/%2e%2E/bot1:x/sendMessage"),
        ("telegram", "/../bot1:x/sendMessage?x=/getMe#/getMe"),
        ("discord", "/api/v10/users/../channels/1/%6Dessages/"),
        ("discord", "/api//channels/1/messages"),
        ("slack", "/api/chat%2EpostMessage"),
        ("slack", "/api/auth.test/../chat.postMessage"),
    ] {
        let reply = proxy.call(api_call("a", upstream, path, &body)).await;
        assert_eq!(reply.rule(), Some("pii.credit_card"), "{path}");
    }
    assert_eq!(channels.mock.connections(), 0);
}

#[tokio::test]
async fn no_path_spells_its_way_into_or_out_of_an_upstreams_url() {
    let server = Mock::answering(json!({})).await;
    let at = server.address;
    let proxy = Proxy::start(&format!(
        "upstream.telegram.url = 'http://{at}/bots'
         upstream.tools = {{ url = 'http://{at}/mcp', dialect = 'mcp' }}"
    ))
    .await;
    let direct = ["/%62ots", "//bots", "/./bots", "/x/../bots", "/BOTS", "/mcp/../bots"];
    let by_base = ["/tools/../bots", "/tools/%2e%2e/bots", "/telegram/../bots"].map(String::from);
    for start in direct.map(|path| format!("http://{at}{path}")).iter().chain(&by_base) {
        let request = card_to(&format!("{start}{BOT}/sendMessage"), "localhost");
        let answer = exchange(proxy.dial().await, &request).await;
        assert!(answer.contains("write it plainly"), "{start}: {answer}");
    }
    assert_eq!(server.connections(), 0);
    assert_eq!(proxy.call(get(&format!("http://{at}/botswana"))).await.status, 200);
}
