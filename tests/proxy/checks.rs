//! Length, personal data and unreadable sends, however the request is dressed.

use std::io::Write;

use bytes::Bytes;
use http::Request;
use serde_json::json;

use crate::support::*;

fn raw(method: &str, content_type: &str, body: impl Into<Bytes>) -> Request<Bytes> {
    let request = Request::post(format!("/telegram{BOT}/{method}")).header("host", "localhost");
    request.header("content-type", content_type).body(body.into()).unwrap()
}

fn gzipped(text: &str) -> Request<Bytes> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(json!({ "chat_id": GROUP, "text": text }).to_string().as_bytes()).unwrap();
    let mut request = raw("sendMessage", "application/json", gzip.finish().unwrap());
    request.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
    request
}

fn upload(size: usize, caption: &str) -> Request<Bytes> {
    let part =
        |name: &str| format!("\r\n--edge\r\ncontent-disposition: form-data; name={name}\r\n\r\n");
    let mut body =
        format!("{}{GROUP}{}", part("chat_id"), part("document; filename=a.bin")).into_bytes();
    body.resize(body.len() + size, 0xa7);
    body.extend(format!("{}{caption}\r\n--edge--\r\n", part("caption")).bytes());
    raw("sendDocument", "multipart/form-data; boundary=edge", body.split_off(2))
}

#[tokio::test]
async fn each_channel_has_its_own_limit() {
    let (proxy, channels) = start("").await;
    for (channel, limit) in
        [("telegram", 4096), ("discord", 2000), ("slack", 40_000), ("whatsapp", 4096)]
    {
        let over = proxy.call(send("a", channel, "1300", &"é".repeat(limit + 1))).await;
        assert_eq!(over.rule(), Some("length"), "{channel}");
        assert_eq!(proxy.call(send("a", channel, "1300", &"é".repeat(limit))).await.rule(), None);
    }
    assert_eq!(channels.shown().len(), 4);
}

#[tokio::test]
async fn personal_data_is_found_as_a_reader_would_see_it() {
    let (proxy, channels) = start("").await;
    let telegram = |method: &str, text: &str, mode: &str| {
        let body = json!({ "chat_id": GROUP, "message_id": 1, "text": text, "parse_mode": mode });
        post(&format!("/telegram{BOT}/{method}"), &body)
    };
    for (request, rule) in [
        (telegram("sendMessage", r"SSN 512\-48\-3067", "MarkdownV2"), "pii.ssn"),
        (telegram("SENDMESSAGE", "4242 <b>4242</b> 4242 &#52;242", "HTML"), "pii.credit_card"),
        (telegram("editMessageText", CARD, "HTML"), "pii.credit_card"),
        (telegram("sendMessageDraft", CARD, "HTML"), "pii.credit_card"),
        (get(&format!("/telegram{BOT}/sendMessage?chat_id=1&text=512-48-3067")), "pii.ssn"),
        (gzipped(CARD), "pii.credit_card"),
    ] {
        assert_eq!(proxy.call(request).await.rule(), Some(rule));
    }
    assert!(channels.mock.received().is_empty());
}

#[tokio::test]
async fn a_compressed_send_arrives_as_it_was_sent() {
    let (proxy, channels) = start("").await;
    assert_eq!(proxy.call(gzipped("Hello")).await.rule(), None);
    assert_eq!(channels.mock.received()[0].body(), gzipped("Hello").body());
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hello")).await.rule(), Some("duplicate"));
}

#[tokio::test]
async fn a_large_upload_passes_in_bounded_memory_with_its_caption_checked() {
    const SIZE: usize = 50 << 20;
    let (proxy, channels) = start("").await;
    proxy.call(upload(10, CARD)).await;
    #[cfg(target_os = "linux")]
    let before = proxy.memory("VmHWM");
    assert_eq!(proxy.call(upload(SIZE, CARD)).await.rule(), Some("pii.credit_card"));
    assert_eq!(proxy.call(upload(SIZE, "The report")).await.rule(), None);

    let received = channels.mock.received();
    assert!(received.len() == 1 && received[0].body() == upload(SIZE, "The report").body());
    #[cfg(target_os = "linux")]
    assert!(proxy.memory("VmHWM") < before + SIZE / 2, "it held the upload");
}

#[tokio::test]
async fn a_send_that_cannot_be_read_is_refused_and_other_calls_are_not() {
    let (proxy, channels) = start("").await;
    let broken = r#"{"chat_id": 1, "text": "Hello", "#;
    let mut brotli = gzipped("Hello");
    brotli.headers_mut().insert("content-encoding", "br".parse().unwrap());
    for request in
        [raw("sendMessage", "application/json", broken), brotli, gzipped(&" ".repeat(65 << 20))]
    {
        assert_eq!(proxy.call(request).await.rule(), Some("unreadable"));
    }
    for method in ["getMe", "sendChatAction"] {
        assert_eq!(proxy.call(raw(method, "application/json", broken)).await.rule(), None);
    }
    assert_eq!(channels.mock.received().len(), 2);
}

#[tokio::test]
async fn observe_mode_records_and_changes_nothing() {
    let (proxy, channels) = start("mode = 'observe'").await;
    for text in ["Hello", "Hello", CARD] {
        assert_eq!(proxy.call(send("a", "telegram", GROUP, text)).await.rule(), None);
    }
    assert_eq!(channels.shown(), ["Hello", "Hello", CARD]);

    let audit = proxy.audit();
    let column = |key| audit.iter().map(|record| record[key].clone()).collect::<Vec<_>>();
    assert_eq!(column("action"), ["allow", "would_block", "would_block"]);
    assert_eq!(column("outcome"), ["delivered"; 3]);
    assert_eq!(column("excerpt"), [json!(null), json!("Hello"), json!("‹redacted›")]);
}

#[tokio::test]
async fn refusals_hold_no_word_that_makes_a_runtime_retry() {
    let (proxy, channels) = start("").await;
    channels.next(Fault::DropAfterAccept);
    let long = "x".repeat(4290);
    let sends = ["Lost", "Lost", "Twice", "Twice", CARD, "512-48-3067", &long];
    let mut reasons = Vec::new();
    for request in sends.map(|text| send("a", "telegram", GROUP, text)).into_iter().chain([raw(
        "sendMessage",
        "application/json",
        "{",
    )]) {
        let reply = proxy.call(request).await;
        reasons.extend((reply.status == 400).then(|| reply.text().to_lowercase()));
    }
    assert_eq!(reasons.len(), 6);
    let cues = "429,timeout,timed out,connect,reset,closed,unavailable,temporarily,too long,forbidden,\
                network,flood,rate limit,retry after,not found,parse entities,not modified,4242";
    for reason in reasons {
        assert_eq!(cues.split(',').find(|cue| reason.contains(cue)), None, "{reason}");
    }
}
