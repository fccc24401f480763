//! One send as several messages.

use http::StatusCode;
use outwarden_rules::{Act, Splice};
use outwarden_wire::{Amendment, Part};

use crate::repairs::replaced;
use crate::request::*;
use crate::rewriting::{as_sent, recorded, rewritten};

#[test]
fn only_a_send_that_more_messages_can_follow_continues() {
    let long = "a".repeat(1025);
    let album = |a: &str, b: &str| {
        telegram("sendMediaGroup", &format!(r#"media=[{{"caption":"{a}"}},{{"caption":"{b}"}}]"#))
    };
    for (request, expected) in [
        (telegram("sendMessage", "text=a"), Some(4096)),
        (telegram("copyMessage", "caption=a"), Some(4096)),
        (album("a", &long), Some(4096)),
        (album(&long, &long), None),
        (telegram("editMessageText", "text=a"), None),
        (telegram("sendMessageDraft", "text=a"), None),
        (telegram("answerCallbackQuery", "text=a"), None),
        (discord("webhooks/1/t", "content=a"), Some(2000)),
        (discord("webhooks/1/t", "content=a&thread_name=b"), None),
        (discord("channels/1/threads", r#"{"message":{"content":"a"}}"#), None),
        (discord("interactions/1/t/callback", r#"{"type":4,"data":{"content":"a"}}"#), None),
        (slack("chat.postEphemeral", "markdown_text=a"), Some(12_000)),
        (slack("chat.postMessage", "text=a&blocks=[]"), Some(40_000)),
        (slack("chat.postMessage", "text=a&blocks=[{}]"), None),
        (slack("chat.scheduleMessage", "text=a"), None),
        (slack("chat.startStream", "markdown_text=a"), None),
        (hook("s", r#"{"text":"a","replace_original":true}"#), None),
        (whatsapp(r#""to":"1","image":{"caption":"a"}"#), Some(4096)),
        (whatsapp(r#""to":"1","interactive":{"body":{"text":"a"}}"#), Some(1024)),
        (twilio("Body=a"), Some(1600)),
        (twilio("Body=a&SendAt=b"), None),
    ] {
        let limit = request.message().texts.iter().find_map(|text| text.continues);
        assert_eq!(limit.map(|limit| limit.max), expected, "{request:?}");
    }
}

#[test]
fn every_recorded_send_keeps_its_place_and_sends_each_upload_once() {
    let uploads = |media: &[String]| media.iter().filter(|m| m.starts_with("upload=")).count();
    for (request, sent) in recorded() {
        let Some(text) = sent.texts.iter().position(|text| text.continues.is_some()) else {
            continue;
        };
        let mut uploaded = 0;
        for (index, words) in ["one", "two", "three"].into_iter().enumerate() {
            let mut content = sent.texts[text].clone();
            content.edit(&[Splice::new(0..content.raw().len(), words)]);
            let part = Some(Part { text, content: &content, index, count: 3 });
            let found =
                rewritten(&request, &Amendment { part, ..as_sent(&sent) }).unwrap().message();
            assert_eq!((found.act, &found.chat), (Act::Send, &sent.chat), "{request:?}");
            assert_eq!((&found.account, &found.thread), (&sent.account, &sent.thread));
            assert_eq!(found.reply_to, sent.reply_to.clone().filter(|_| index == 0));
            let is_content = |text: &outwarden_rules::Text| {
                (text.raw(), text.markup()) == (words, content.markup())
            };
            assert!(found.texts.iter().any(is_content), "{request:?}");
            uploaded += uploads(&found.media);
        }
        assert_eq!(uploaded, uploads(&sent.media), "{request:?}");
    }
}

#[test]
fn each_part_carries_what_belongs_to_it() {
    for (request, expected) in [
        (
            telegram(
                "sendMessage",
                "text=ab&reply_to_message_id=3&reply_markup={}&protect_content=1",
            ),
            [
                "text=a&reply_to_message_id=3&protect_content=1",
                "text=b&reply_markup={}&protect_content=1",
            ],
        ),
        (
            discord_post(
                r#"{"content":"ab","embeds":[{}],"message_reference":{"message_id":"3"}}"#,
            ),
            [
                r#"{"content":"a","message_reference":{"message_id":"3"}}"#,
                r#"{"content":"b","embeds":[{}]}"#,
            ],
        ),
        (
            hook("s", r#"{"text":"ab","thread_ts":"1.1","attachments":[{}]}"#),
            [
                r#"{"text":"a","thread_ts":"1.1"}"#,
                r#"{"text":"b","thread_ts":"1.1","attachments":[{}]}"#,
            ],
        ),
        (
            whatsapp(r#""to":"1","type":"image","image":{"caption":"ab"}"#),
            [
                r#"{"messaging_product":"whatsapp","to":"1","type":"image","image":{"caption":"a"}}"#,
                r#"{"messaging_product":"whatsapp","to":"1","type":"text","text":{"body":"b"}}"#,
            ],
        ),
        (
            whatsapp(
                r#""to":"1","interactive":{"body":{"text":"ab"}},"context":{"message_id":"3"}"#,
            ),
            [
                r#"{"messaging_product":"whatsapp","to":"1","type":"text","text":{"body":"a"},"context":{"message_id":"3"}}"#,
                r#"{"messaging_product":"whatsapp","to":"1","interactive":{"body":{"text":"b"}}}"#,
            ],
        ),
        (twilio("MediaUrl=1&MediaUrl=2&Body=ab"), ["MediaUrl=1&MediaUrl=2&Body=a", "Body=b"]),
    ] {
        assert_eq!(halves(&request).map(|half| String::from_utf8(half.body).unwrap()), expected);
    }
}

#[test]
fn a_caption_goes_on_as_text_with_its_entities_and_repaired_buttons() {
    let request = telegram("sendPhoto", "").parts(&[
        ("name=chat_id", "1"),
        ("name=photo; filename=p", "\0"),
        ("name=caption", "ab"),
        ("name=caption_entities", r#"[{"type":"text_link","offset":1,"length":1,"url":"hush"}]"#),
        ("name=reply_markup", r#"{"keyboard":[["hush"]]}"#),
    ]);
    let [first, rest] = halves(&request);
    assert_eq!(first.texts().len(), 1);
    assert_eq!(rest.head.uri, "/bot7:SECRET/sendMessage");
    assert_eq!(Vec::from_iter(rest.texts().into_iter().map(|(_, raw)| raw)), ["b", "ok", "ok"]);
    assert_eq!(rest.message().texts[0].spans[0].range, 0..1);

    let answer = br#"{"ok":true,"result":{"message_id":8}}"#;
    let receipt = request.api.receipt(&request.envelope(), StatusCode::OK, answer);
    assert_eq!(receipt.unwrap().message_id.unwrap(), "8");
}

#[test]
fn a_nonce_differs_between_parts_and_not_between_tries() {
    let request = discord_post(r#"{"content":"ab","nonce":12,"enforce_nonce":true}"#);
    let nonces = || halves(&request).map(|half| half.message().idempotency_key.unwrap());
    let [first, second] = nonces();
    assert!(first != second && second.len() <= 25);
    assert_eq!(nonces(), [first, second]);
}

/// The two parts of a request whose first text is `ab`, with `hush` repaired in any other.
fn halves(request: &Request) -> [Request; 2] {
    let sent = request.message();
    let texts = replaced(&sent, "hush", "ok");
    [(0, "b"), (1, "a")].map(|(index, other_half)| {
        let content = &replaced(&sent, other_half, "")[0];
        let part = Some(Part { text: 0, content, index, count: 2 });
        rewritten(request, &Amendment { texts: &texts, part, ..as_sent(&sent) }).unwrap()
    })
}
