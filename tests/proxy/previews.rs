//! A value that is still being written is held back, and a text that only looked like one is not lost.

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use crate::support::*;

const REDACT: &str = "agent.default.runtime = 'hermes'";
const CHATS: [(&str, &str); 3] = [("telegram", GROUP), ("discord", "1300"), ("slack", "C01")];
const BEGUN: &str = "Your card is 4242 4242 4242 424";
const CROSSED_OUT: &str = "Your card is XXXX XXXX XXXX XXX";

/// The text of each request that reached the channel.
fn written(channels: &Channels) -> Vec<String> {
    let text_of = |body: &[u8]| {
        let form = || form_urlencoded::parse(body).into_owned().collect();
        let mut body: Value = serde_json::from_slice(body).unwrap_or_else(|_| form());
        if let Some(chunks) = body["chunks"].as_str() {
            body["chunks"] = serde_json::from_str(chunks).unwrap();
        }
        let places = ["/text", "/content", "/markdown_text", "/chunks/0/text"];
        places.iter().find_map(|at| body.pointer(at)?.as_str()).unwrap_or_default().to_owned()
    };
    channels.mock.received().iter().map(|request| text_of(request.body())).collect()
}

async fn comes_to_show(channels: &Channels, texts: &[&str]) {
    eventually(&format!("the chat shows {texts:?}"), async || channels.shown() == texts).await;
}

/// A server that stops releases all that it holds back, so nothing can come after this.
async fn stop(mut proxy: Proxy) {
    proxy.signal("TERM");
    assert!(proxy.exit_status().await.success());
}

#[tokio::test]
async fn a_card_that_grows_by_edits_never_shows() {
    for ((channel, chat), rules) in CHATS.into_iter().flat_map(|it| [(it, ""), (it, REDACT)]) {
        let (proxy, channels) = start(rules).await;
        let id = proxy.call(send("a", channel, chat, &BEGUN[..22])).await.message_id();
        for text in [&BEGUN[..27], BEGUN, &format!("{BEGUN}2, as you asked")] {
            proxy.call(change("a", channel, chat, &id, Some(text))).await;
        }
        stop(proxy).await;

        let last =
            if rules == REDACT { "Your card is ‹redacted›, as you asked" } else { CROSSED_OUT };
        assert_eq!(channels.shown(), [last], "{channel}");
        assert!(!written(&channels).concat().contains('4'), "{:?}", written(&channels));
    }
}

#[tokio::test]
async fn a_draft_and_a_preview_with_a_cursor_show_four_characters_at_most() {
    let key = format!("{}_{}", "ghp", "aB3dE5gH7jK9");
    for (begun, crossed_out) in [
        ("Use 4242 42", "Use XXXX XX"),
        ("SSN 536-90-439", "SSN XXXXXXXXXX"),
        ("PESEL 4405140135", "PESEL XXXXXXXXXX"),
        (&key, "ghp_XXXXXXXXXXXX"),
        ("Room 4242", "Room 4242"),
    ] {
        let (proxy, channels) = start("").await;
        let draft = json!({ "chat_id": 7, "draft_id": 1, "text": begun });
        proxy.call(api_call("a", "telegram", &format!("{BOT}/sendMessageDraft"), &draft)).await;
        proxy.call(send("a", "discord", "1300", &format!("**{begun}** ▉"))).await;
        assert_eq!(written(&channels), [crossed_out.to_owned(), format!("**{crossed_out}** ▉")]);
    }
}

#[tokio::test]
async fn a_final_text_that_ends_in_a_number_goes_out_as_it_is() {
    let texts = ["Order 4100 2231", "Call 415 555 0123", "Since 2019", "Card ending in 4242"];
    for (channel, chat) in CHATS {
        let (proxy, channels) = start("").await;
        for text in texts {
            let id = proxy.call(send("a", channel, chat, text)).await.message_id();
            proxy.call(change("a", channel, chat, &id, Some(&format!("So: {text}")))).await;
        }
        stop(proxy).await;
        let expected = texts.map(|text| [text.to_owned(), format!("So: {text}")]).concat();
        assert_eq!(written(&channels), expected);
    }
}

#[tokio::test]
async fn what_did_not_grow_is_shown_whole_and_once() {
    let (proxy, channels) = start(REDACT).await;
    let edited = "Now it is 5100 2231 0098";
    for (channel, chat) in CHATS {
        proxy.call(send("a", channel, chat, BEGUN)).await;
        assert_eq!(proxy.call(send("b", channel, chat, BEGUN)).await.rule(), Some("duplicate"));
        let id = proxy.call(send("a", channel, chat, "Now it is")).await.message_id();
        proxy.call(change("a", channel, chat, &id, Some(edited))).await;
    }
    assert_eq!(written(&channels)[..3], [CROSSED_OUT, "Now it is", "Now it is XXXX XXXX XXXX"]);

    comes_to_show(&channels, &[BEGUN, edited].repeat(3)).await;
    for (channel, chat) in CHATS {
        assert_eq!(proxy.call(send("b", channel, chat, edited)).await.rule(), Some("duplicate"));
    }
}

#[tokio::test]
async fn a_release_outlasts_failures_and_a_repeated_edit() {
    for (fault, shown) in
        [(Fault::Reject(502), &[BEGUN][..]), (Fault::Reject(400), &[CROSSED_OUT, BEGUN])]
    {
        let (proxy, channels) = start("").await;
        channels.pass(1);
        channels.next(fault);
        proxy.call(send("a", "telegram", GROUP, BEGUN)).await;
        comes_to_show(&channels, shown).await;
    }

    let (proxy, channels) = start("").await;
    let id = proxy.call(send("a", "telegram", GROUP, BEGUN)).await.message_id();
    channels.next(Fault::Answer(400, r#"{"ok":false,"description":"message is not modified"}"#));
    proxy.call(change("a", "telegram", GROUP, &id, Some(BEGUN))).await;
    stop(proxy).await;
    assert_eq!(channels.shown(), [BEGUN]);
}

#[tokio::test]
async fn a_release_comes_before_new_buttons_and_never_after_a_delete() {
    let (proxy, channels) = start("").await;
    let id = proxy.call(send("a", "telegram", GROUP, BEGUN)).await.message_id();
    proxy.call(change_buttons("a", "telegram", GROUP, &id, "Pay")).await;
    assert_eq!(written(&channels), [CROSSED_OUT, BEGUN, ""]);

    let id = proxy.call(send("a", "slack", "C01", BEGUN)).await.message_id();
    proxy.call(change("a", "slack", "C01", &id, None)).await;
    stop(proxy).await;
    assert_eq!(written(&channels)[3..], [CROSSED_OUT, ""]);
}

#[tokio::test]
async fn a_release_does_not_undo_an_edit_through_another_host() {
    let (_redis, [first, second], channels) = start_hosts("").await;
    let id = first.call(send("a", "telegram", GROUP, BEGUN)).await.message_id();
    second.call(change("a", "telegram", GROUP, &id, Some("Never mind"))).await;
    stop(first).await;
    assert_eq!(channels.shown(), ["Never mind"]);
}

#[tokio::test]
async fn nothing_is_held_back_where_it_could_not_be_released_or_would_pass() {
    for (rules, channel, chat) in [
        ("", "whatsapp", "15555550100"),
        ("", "slack", "#general"),
        ("pii.credit_card = 'flag'", "telegram", GROUP),
        ("mode = 'observe'", "telegram", GROUP),
    ] {
        let (proxy, channels) = start(rules).await;
        proxy.call(send("a", channel, chat, BEGUN)).await;
        assert_eq!(channels.shown(), [BEGUN], "{rules} {channel}");
    }
}

/// As Slack's SDKs send it, or with the text in a field of its own.
fn piece(method: &str, ts: Option<&str>, text: &str, in_chunks: bool) -> Request<Bytes> {
    let mut body = json!({ "channel": "C01", "ts": ts });
    match text {
        "" => {}
        _ if in_chunks => body["chunks"] = json!([{ "type": "markdown_text", "text": text }]),
        _ => body["markdown_text"] = text.into(),
    }
    api_call("a", "slack", &format!("/api/chat.{method}Stream"), &body)
}

/// The last piece stops the stream. Returns what Slack shows.
async fn stream(proxy: &Proxy, channels: &Channels, pieces: &[&str], in_chunks: bool) -> String {
    let before = written(channels).len();
    let ts = proxy.call(piece("start", None, pieces[0], in_chunks)).await.message_id();
    for (index, text) in pieces.iter().enumerate().skip(1) {
        let method = if index + 1 == pieces.len() { "stop" } else { "append" };
        proxy.call(piece(method, Some(&ts), text, in_chunks)).await;
    }
    written(channels)[before..].concat()
}

#[tokio::test]
async fn a_value_across_the_pieces_of_a_stream_never_shows() {
    let (first, second) = (format!("Key {}_aB3dE5gH7jK9", "ghp"), "mN2pQ4sT6vW8yZ1cF0hJ3kL5 ok");
    for (pieces, blocked, masked) in [
        (&["Card 4242 42", "42 4242 ", "424", "2 paid", ""][..], "Card ", "Card ‹redacted› paid"),
        (&["Her SSN", " is 536-90", "-4399."], "Her SSN is ", "Her SSN is ‹redacted›."),
        (&[&first, second, ""], "Key ghp_", "Key ghp_‹redacted› ok"),
    ] {
        for (rules, shown) in [("", blocked), (REDACT, masked)] {
            let (proxy, channels) = start(rules).await;
            assert_eq!(stream(&proxy, &channels, pieces, true).await, shown);
            stop(proxy).await;
            assert_eq!(written(&channels).concat(), shown);
        }
    }
}

#[tokio::test]
async fn a_stream_loses_nothing_wherever_it_is_cut() {
    let text = "Use 4100 2231 or 5200 33";
    for in_chunks in [true, false] {
        let (proxy, channels) = start("duplicate = 'off'\nsend_budget = 'off'").await;
        for (head, rest) in (4..text.len()).map(|at| text.split_at(at)) {
            let (head, one, rest) = (format!("So. {head}"), &rest[..1], &rest[1..]);
            for pieces in [&[&head, one, rest][..], &[&head, one, rest, ""]] {
                let shown = stream(&proxy, &channels, pieces, in_chunks).await;
                assert_eq!(shown, format!("So. {text}"));
                assert!(
                    channels.mock.received().last().unwrap().uri().path().ends_with("stopStream")
                );
            }
        }
    }
}

#[tokio::test]
async fn a_tail_outlasts_a_failed_piece_and_the_server() {
    let (proxy, channels) = start("").await;
    let ts = proxy.call(piece("start", None, "Use 4100 22", true)).await.message_id();
    channels.next(Fault::Reject(200));
    for _ in 0..2 {
        proxy.call(piece("append", Some(&ts), "31 or 5200 33", true)).await;
    }
    stop(proxy).await;
    assert_eq!(written(&channels), ["Use ", "4100 2231 or ", "4100 2231 or ", "5200 33"]);
}
