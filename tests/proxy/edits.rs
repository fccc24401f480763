//! Edits and deletes take nothing from a chat that their caller did not name.

use http::Method;
use serde_json::{Value, json};

use crate::support::*;

const HERMES: &str = "agent.default.runtime = 'hermes'";
const BASIC_GROUP: &str = "-500";

/// Three parts on Discord, and two on Telegram.
fn long_text() -> String {
    ["First.", "Second.", "Third."]
        .map(|it| it.to_owned() + &" More words.".repeat(125))
        .join("\n\n")
}

#[tokio::test]
async fn an_edit_that_leaves_the_text_alone_keeps_every_part_and_the_lock() {
    let (proxy, channels) = start("length = 'split'").await;
    for (channel, chat, text, parts) in [
        ("telegram", GROUP, long_text(), 2),
        ("discord", "1300", long_text(), 3),
        ("slack", "C01", "See https://a.example".into(), 1),
    ] {
        let id = proxy.call(send("a", channel, chat, &text)).await.message_id();
        assert_eq!(proxy.call(change_buttons("a", channel, chat, &id, "Yes")).await.status, 200);
        assert_eq!(channels.chat(chat).len(), parts, "{channel}");
        assert_eq!(proxy.call(send("a", channel, chat, &text)).await.rule(), Some("duplicate"));
    }
}

#[tokio::test]
async fn in_a_basic_group_a_bot_takes_nothing_from_another_whose_copy_was_dropped() {
    for (edit, left) in [(None, &["Hello"][..]), (Some("Bye"), &["Hello", "Bye"])] {
        let (proxy, channels) = start(HERMES).await;
        let hello = |agent| send(agent, "telegram", BASIC_GROUP, "Hello");
        let own = proxy.call(hello("a")).await.message_id();
        let stand_in = proxy.call(by_second_bot(hello("b"))).await.message_id();
        proxy.call(change("a", "telegram", BASIC_GROUP, &own, edit)).await;
        assert_eq!(channels.shown(), left);
        proxy.call(by_second_bot(change("b", "telegram", BASIC_GROUP, &stand_in, None))).await;
        assert_eq!(channels.shown(), left[1..]);
    }
}

#[tokio::test]
async fn the_retry_of_a_delete_removes_the_parts_that_are_left() {
    for passed in 0..3 {
        let (proxy, channels) = start("length = 'split'").await;
        let id = proxy.call(send("a", "discord", "1300", &long_text())).await.message_id();
        channels.pass(passed);
        channels.next(Fault::Reject(503));
        let delete = async || proxy.call(change("a", "discord", "1300", &id, None)).await.status;
        assert_eq!(delete().await, 503);
        assert!(delete().await.is_success());
        assert_eq!(channels.shown(), [""; 0]);
    }
}

#[tokio::test]
async fn a_clean_up_that_fails_is_tried_again() {
    let (proxy, channels) = start("length = 'split'").await;
    let id = proxy.call(send("a", "discord", "1300", &long_text())).await.message_id();
    channels.pass(1);
    [Fault::Reject(429), Fault::DropBeforeAccept].into_iter().for_each(|it| channels.next(it));
    assert_eq!(proxy.call(change("a", "discord", "1300", &id, Some("Short"))).await.status, 200);
    eventually("the parts are gone", async || channels.shown() == ["Short"]).await;
}

#[tokio::test]
async fn a_stream_that_was_held_does_not_end_in_its_cursor() {
    for rules in ["", HERMES] {
        let (proxy, channels) = start(rules).await;
        let gate = channels.hold_next(None);
        let is_held = async || channels.mock.received().len() == 1;
        proxy.abandon(send("a", "telegram", GROUP, "The answer ▌"), is_held).await;
        gate.add_permits(1);
        assert_eq!(proxy.call(send("a", "telegram", GROUP, "The answer")).await.status, 200);
        assert_eq!(channels.shown(), ["The answer"]);
    }
}

#[tokio::test]
async fn a_duplicate_waits_while_the_preview_of_its_text_is_being_finished() {
    let (proxy, channels) = start(HERMES).await;
    proxy.call(send("a", "telegram", GROUP, "The answer ▌")).await;
    let gate = channels.hold_next(None);
    proxy.call(send("a", "telegram", GROUP, "The answer")).await;
    eventually("the edit is under way", async || channels.mock.received().len() == 2).await;
    let finish = async {
        proxy.prints("waits for the outcome").await;
        gate.add_permits(1);
    };
    tokio::join!(proxy.call(by_second_bot(send("b", "telegram", GROUP, "The answer"))), finish);
    assert_eq!(channels.shown(), ["The answer"]);
}

#[tokio::test]
async fn a_final_text_is_posted_if_its_preview_cannot_be_edited() {
    let (proxy, channels) = start(HERMES).await;
    proxy.call(send("a", "telegram", GROUP, "The answer ▌")).await;
    channels.next(Fault::Reject(400));
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "The answer")).await.status, 200);
    eventually("it is posted", async || channels.shown() == ["The answer ▌", "The answer"]).await;
}

#[tokio::test]
async fn an_edit_that_proves_to_have_been_applied_removes_the_parts_that_it_replaced() {
    let (proxy, channels) = start("length = 'split'").await;
    let id = proxy.call(send("a", "telegram", GROUP, &long_text())).await.message_id();
    let unchanged = r#"{"ok":false,"description":"Bad Request: message is not modified"}"#;
    for fault in [Fault::DropAfterAccept, Fault::Answer(400, unchanged)] {
        channels.next(fault);
        proxy.call(change("a", "telegram", GROUP, &id, Some("Short"))).await;
    }
    assert_eq!(channels.shown(), ["Short"]);
}

#[tokio::test]
async fn an_edit_of_half_a_shared_message_is_not_posted_without_the_other_half() {
    let (proxy, channels) = start(HERMES).await;
    let embed = |title| json!({ "embeds": [{ "title": title }] });
    let report = |agent| send_with(agent, "discord", "1300", "The report", &embed("Old"));
    let id = proxy.call(report("a")).await.message_id();
    proxy.call(by_second_bot(report("b"))).await;
    for half in [embed("New"), json!({ "content": "Another report" })] {
        let path = format!("/api/v10/channels/1300/messages/{id}");
        assert!(
            discord(&proxy, Method::PATCH, &path, &half).await.text().contains("send a new one")
        );
    }
    assert_eq!(channels.mock.received().len(), 1);
}

#[tokio::test]
async fn an_edit_of_a_shared_message_is_not_posted_without_its_attachments() {
    let (proxy, channels) = start(HERMES).await;
    let on_slack = send_with(
        "a",
        "slack",
        "C01",
        "The report",
        &json!({ "attachments": [{ "text": "Page 1" }] }),
    );
    let mut upload = send("a", "discord", "1300", "");
    upload.headers_mut().insert("content-type", "multipart/form-data; boundary=B".parse().unwrap());
    *upload.body_mut() = "--B\r\nContent-Disposition: form-data; name=content\r\n\r\nThe report\r\n\
        --B\r\nContent-Disposition: form-data; name=\"files[0]\"; filename=a.pdf\r\n\r\n%PDF\r\n--B--\r\n".into();
    for (channel, chat, report) in [("slack", "C01", on_slack), ("discord", "1300", upload)] {
        let id = proxy.call(report.clone()).await.message_id();
        assert_eq!(proxy.call(by_second_bot(report)).await.rule(), Some("duplicate"));
        let edit = proxy.call(change("a", channel, chat, &id, Some("Another report"))).await;
        assert!(edit.text().contains("send a new one"), "{edit:?}");
    }
    assert_eq!(channels.mock.received().len(), 2);
}

async fn discord(proxy: &Proxy, method: Method, path: &str, body: &Value) -> Reply {
    let mut request = api_call("a", "discord", path, body);
    *request.method_mut() = method;
    proxy.call(request).await
}

const FOLLOW_UP: &str = "/api/v10/webhooks/222/aW50ZXJhY3Rpb246bWFkZS11cA";

/// Answers an interaction, and returns the same content for a follow-up.
async fn answer_command(proxy: &Proxy, channels: &Channels) -> Value {
    let content = json!({ "content": "The nightly report is ready, and is attached below." });
    let path = "/api/v10/interactions/111/aW50ZXJhY3Rpb246bWFkZS11cA/callback";
    channels.next(Fault::Answer(204, ""));
    discord(proxy, Method::POST, path, &json!({ "type": 4, "data": content })).await;
    content
}

#[tokio::test]
async fn a_copy_of_an_interactions_answer_is_never_dropped_quietly() {
    let (proxy, channels) = start(HERMES).await;
    let content = answer_command(&proxy, &channels).await;
    let copy = discord(&proxy, Method::POST, FOLLOW_UP, &content).await;
    assert_eq!((copy.status.as_u16(), copy.rule()), (400, Some("duplicate")));
    let original = format!("{FOLLOW_UP}/messages/@original");
    discord(&proxy, Method::PATCH, &original, &json!({ "content": "Other" })).await;
    let methods = Vec::from_iter(channels.mock.received().iter().map(|it| it.method().clone()));
    assert_eq!(methods, [Method::POST, Method::PATCH]);
}

#[tokio::test]
async fn an_interactions_answer_that_is_deleted_by_an_id_we_never_saw_holds_no_lock() {
    for route in ["/api/v10/channels/1300", FOLLOW_UP] {
        let (proxy, channels) = start(HERMES).await;
        let content = answer_command(&proxy, &channels).await;
        channels.next(Fault::Answer(204, ""));
        discord(&proxy, Method::DELETE, &format!("{route}/messages/101"), &json!({})).await;
        assert_eq!(discord(&proxy, Method::POST, FOLLOW_UP, &content).await.rule(), None);
    }
}

#[tokio::test]
async fn a_state_that_is_repeated_in_blocks_is_superseded_too() {
    let (proxy, _channels) = start("").await;
    for text in ["Garage door open", "Garage door closed", "Garage door open"] {
        let section = json!({ "type": "section", "text": { "type": "mrkdwn", "text": text } });
        let alert = send_with("a", "slack", "C01", text, &json!({ "blocks": [section] }));
        assert_eq!(proxy.call(alert).await.rule(), None);
    }
}

#[tokio::test]
async fn a_field_that_nothing_knows_of_tells_two_messages_apart() {
    let (proxy, _channels) = start("").await;
    for (channel, chat) in
        [("telegram", GROUP), ("discord", "1300"), ("slack", "C01"), ("whatsapp", "15555550123")]
    {
        for (first, rule) in [(true, None), (false, None), (false, Some("duplicate"))] {
            let extra = json!({ "hologram": { "ticked": [first, !first] } });
            assert_eq!(proxy.call(send_with("a", channel, chat, "Hi", &extra)).await.rule(), rule);
        }
    }
}
