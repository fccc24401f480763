//! The successes that the proxy makes up.

use outwarden_rules::{Act, Time};
use outwarden_wire::Withheld;
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::SLACK;
use outwarden_wire::channels::telegram::TELEGRAM;
use serde_json::{Value, json};

use crate::request::*;
use crate::samples;

const NOW: Time = Time(1_767_225_600_042);

#[test]
fn every_recorded_message_gets_an_answer_that_reads_as_its_receipt() {
    for (request, _) in samples::load() {
        let Some(sent) = request.decode().unwrap() else { continue };
        let id = request.api.synthetic_id(NOW, 7);
        let answer = request.api.synthetic_success(Withheld {
            sent: &sent,
            head: &request.head,
            chat: &sent.message.chat,
            id: Some(&id),
            now: NOW,
        });
        assert!(answer.status().is_success(), "{request:?}");
        if sent.message.act != Act::Gesture {
            let receipt = request.api.receipt(&sent, answer.status(), answer.body());
            let reported = receipt.unwrap_or_else(|| panic!("{request:?}")).message_id;
            assert!(reported.is_none_or(|reported| reported == id), "{request:?}");
        }
    }
}

#[test]
fn each_method_has_its_own_success() {
    let album = telegram("sendMediaGroup", "chat_id=1&media=[{},{}]");
    let follow_up = discord("webhooks/2/aW50ZXJhY3Rpb246MQ", "content=a");
    let callback = discord("interactions/5/t/callback?with_response=1", "type=4");
    let time = json!("2026-01-01T00:00:00.042000+00:00");
    for (request, status, pointer, expected) in [
        (telegram("sendMessage", "text=<b>a</b>&parse_mode=HTML"), 200, "/result/text", json!("a")),
        (
            telegram("sendPhoto", "chat_id=-5"),
            200,
            "/result/chat",
            json!({"id": -5, "type": "group"}),
        ),
        (telegram("sendMessage", "chat_id=@a"), 200, "/result/chat/id", json!(-10_i64.pow(12))),
        (album, 200, "/result/1/message_id", json!(10)),
        (telegram("copyMessage", ""), 200, "/result", json!({"message_id": 9})),
        (telegram("editMessageText", "inline_message_id=A"), 200, "/result", json!(true)),
        (telegram("deleteMessage", "message_id=3"), 200, "/result", json!(true)),
        (discord_post("content=a"), 200, "/timestamp", time),
        (discord("webhooks/2/t", "content=a"), 204, "", Value::Null),
        (discord("webhooks/2/t?wait=1&thread_id=5", ""), 200, "/channel_id", json!("5")),
        (follow_up, 200, "/id", json!("9")),
        (callback, 200, "/resource/message/id", json!("9")),
        (discord("channels/1/threads", "name=a"), 201, "/name", json!("a")),
        (discord("channels/1/messages/3", "").verb("DELETE"), 204, "", Value::Null),
        (slack("chat.postEphemeral", "user=U1"), 200, "/message_ts", json!("9")),
        (whatsapp(r#""to":"+1""#), 200, "/contacts/0", json!({"input": "+1", "wa_id": "1"})),
        (twilio("To=1"), 201, "/date_created", json!("Thu, 01 Jan 2026 00:00:00 +0000")),
    ] {
        let sent = request.envelope();
        let answer = request.api.synthetic_success(Withheld {
            sent: &sent,
            head: &request.head,
            chat: &sent.message.chat,
            id: Some("9"),
            now: NOW,
        });
        let body: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        assert_eq!(answer.status(), status, "{request:?}");
        assert_eq!(body.pointer(pointer), Some(&expected), "{request:?}");
    }
}

#[test]
fn synthetic_ids_have_the_channels_own_form() {
    for random in [0, 147_483_000, 147_483_001, u64::MAX] {
        let telegram: i32 = TELEGRAM.synthetic_id(NOW, random).parse().unwrap();
        assert!((2_000_000_000..=2_147_483_000).contains(&telegram));
        let snowflake: u64 = DISCORD.synthetic_id(NOW, random).parse().unwrap();
        assert_eq!((snowflake >> 22) + 1_420_070_400_000, NOW.0);
    }
    assert_eq!(SLACK.synthetic_id(NOW, 7), "1767225600.042007");
}
