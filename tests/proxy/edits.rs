//! Edits and deletes take nothing from a chat that their caller did not name.

use serde_json::json;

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
        channels.next(Fault::Reject(429));
        let delete = async || proxy.call(change("a", "discord", "1300", &id, None)).await.status;
        assert_eq!(delete().await, 429);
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
async fn a_field_that_nothing_knows_of_tells_two_messages_apart() {
    let (proxy, _channels) = start("").await;
    for (channel, chat) in
        [("telegram", GROUP), ("discord", "1300"), ("slack", "C01"), ("whatsapp", "15555550123")]
    {
        for (ticket, rule) in [(1, None), (2, None), (2, Some("duplicate"))] {
            let extra = json!({ "hologram": { "ticket": ticket } });
            assert_eq!(proxy.call(send_with("a", channel, chat, "Hi", &extra)).await.rule(), rule);
        }
    }
}
