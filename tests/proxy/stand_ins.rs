//! Quiet answers, and what their ids do afterwards.

use serde_json::json;

use crate::support::*;

const HERMES: &str = "agent.default.runtime = 'hermes'";
const CHATS: [(&str, &str); 3] = [("telegram", GROUP), ("discord", "1300"), ("slack", "C01")];

/// Sends "Hello" twice, and returns the real id and the stand-in.
async fn twice(proxy: &Proxy, channel: &str, chat: &str) -> (String, String) {
    let real = proxy.call(send("a", channel, chat, "Hello")).await;
    let copy = proxy.call(send("a", channel, chat, "Hello")).await;
    assert_eq!((copy.status.as_u16(), copy.rule()), (200, Some("duplicate")));
    assert_eq!(copy.headers["outwarden-action"], "drop");
    assert_ne!(real.message_id(), copy.message_id());
    (real.message_id(), copy.message_id())
}

#[tokio::test]
async fn the_only_copy_stays_until_its_last_holder_deletes_it() {
    for (channel, chat) in CHATS {
        for stand_in_first in [true, false] {
            let (proxy, channels) = start(HERMES).await;
            let (real, stand_in) = twice(&proxy, channel, chat).await;
            let order = if stand_in_first { [stand_in, real] } else { [real, stand_in] };
            for (id, left) in order.iter().zip([1, 0]) {
                assert!(proxy.call(change("a", channel, chat, id, None)).await.status.is_success());
                assert_eq!(channels.shown().len(), left, "{channel}");
            }
            assert_eq!(proxy.call(send("a", channel, chat, "Hello")).await.rule(), None);
        }
    }
}

#[tokio::test]
async fn editing_a_stand_in_posts_the_text_and_later_edits_follow_it() {
    for (channel, chat) in CHATS {
        let (mut proxy, channels) = start(HERMES).await;
        let (_, stand_in) = twice(&proxy, channel, chat).await;
        for (text, shown) in [
            ("*Hello*", &["Hello"][..]),
            ("Hello, wo", &["Hello", "Hello, wo"]),
            ("Hello, world", &["Hello", "Hello, world"]),
        ] {
            let reply = proxy.call(change("a", channel, chat, &stand_in, Some(text))).await;
            assert_eq!((reply.message_id(), reply.rule()), (stand_in.clone(), Some("duplicate")));
            assert_eq!(channels.shown(), shown, "{channel}");
            proxy.crash_and_restart().await;
        }
    }
}

#[tokio::test]
async fn a_reply_to_a_stand_in_goes_to_the_original() {
    let (proxy, channels) = start(HERMES).await;
    let pointers = ["/reply_parameters/message_id", "/message_reference/message_id", "/thread_ts"];
    for ((channel, chat), pointer) in CHATS.into_iter().zip(pointers) {
        let (real, stand_in) = twice(&proxy, channel, chat).await;
        let reply = pointer
            .rsplit('/')
            .filter(|key| !key.is_empty())
            .fold(json!(stand_in), |inner, key| json!({ key: inner }));
        proxy.call(send_with("a", channel, chat, "And more", &reply)).await;
        assert_eq!(channels.last_body().pointer(pointer), Some(&json!(real)), "{channel}");
    }
}

#[tokio::test]
async fn a_post_from_an_edit_lands_in_the_topic_of_its_stand_in() {
    let (proxy, channels) = start(HERMES).await;
    let in_topic =
        || send_with("a", "telegram", GROUP, "Working", &json!({ "message_thread_id": 12 }));
    proxy.call(in_topic()).await;
    let stand_in = proxy.call(in_topic()).await.message_id();
    proxy.call(change("a", "telegram", GROUP, &stand_in, Some("The answer"))).await;
    assert_eq!(channels.last_body()["message_thread_id"].to_string().trim_matches('"'), "12");
}

#[tokio::test]
async fn a_send_that_may_not_have_arrived_is_never_answered_quietly() {
    let (proxy, channels) = start(HERMES).await;
    channels.next(Fault::DropBeforeAccept);
    proxy.call(send("a", "telegram", GROUP, "Hello")).await;
    let retry = proxy.call(send("a", "telegram", GROUP, "Hello")).await;
    assert!(retry.status == 400 && retry.text().contains("may have arrived"), "{retry:?}");
}
