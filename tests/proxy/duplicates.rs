//! The lock: who takes it, who waits for it, and what releases it.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const CHATS: [(&str, &str); 4] =
    [("telegram", GROUP), ("discord", "1300"), ("slack", "C01"), ("whatsapp", "15555550123")];

#[tokio::test]
async fn a_copy_is_refused_on_every_channel_whichever_agent_sends_it() {
    let (proxy, channels) = start("").await;
    for (channel, to) in CHATS {
        assert_eq!(proxy.call(send("a", channel, to, "Hello")).await.rule(), None);
        let copy = proxy.call(send("b", channel, to, "Hello")).await;
        assert_eq!(copy.rule(), Some("duplicate"));
        assert_eq!(copy.headers["outwarden-action"], "block");
        assert_eq!(copy.status, if channel == "slack" { 200 } else { 400 });
    }
    assert_eq!(channels.shown().len(), 4);
}

#[tokio::test]
async fn of_many_simultaneous_copies_exactly_one_is_delivered() {
    let (proxy, channels) = start("").await;
    let sends = (0..64).map(|n| proxy.call(send(&format!("agent-{n}"), "telegram", GROUP, "Once")));
    let replies = join_all(sends).await;

    assert_eq!(channels.mock.received().len(), 1);
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    assert_eq!(replies.iter().filter(|reply| reply.rule() == Some("duplicate")).count(), 63);
}

#[tokio::test]
async fn when_the_first_is_rejected_one_waiter_goes_next() {
    let (proxy, channels) = start("").await;
    let gate = channels.hold_next(Some(Fault::Reject(400)));
    let sends = join_all((0..8).map(|_| proxy.call(send("a", "telegram", GROUP, "Once"))));
    let release = async {
        eventually("the first arrives", async || channels.mock.received().len() == 1).await;
        // Long enough, as a rule, for the others to be waiting. It passes either way.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        gate.add_permits(1);
    };
    let (replies, ()) = tokio::join!(sends, release);

    assert_eq!((channels.mock.received().len(), channels.shown().len()), (2, 1));
    assert_eq!(replies.iter().filter(|reply| reply.rule() == Some("duplicate")).count(), 6);
}

#[tokio::test]
async fn a_refusal_by_the_channel_releases_the_lock() {
    let (proxy, channels) = start("").await;
    for (channel, status) in [("telegram", 400), ("discord", 503), ("slack", 200)] {
        let text = format!("After {status}");
        channels.next(Fault::Reject(status));
        let refused = proxy.call(send("a", channel, "1300", &text)).await;
        assert_eq!((refused.status.as_u16(), refused.rule()), (status, None));
        assert_eq!(proxy.call(send("a", channel, "1300", &text)).await.rule(), None);
    }
    assert_eq!(channels.shown().len(), 3);
}

#[tokio::test]
async fn a_failure_to_connect_releases_the_lock() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let rules = format!("upstream.telegram.url = 'http://{}'", closed.local_addr().unwrap());
    let proxy = Proxy::start(&rules).await;
    for _ in 0..2 {
        let reply = proxy.call(send("a", "telegram", GROUP, "Hello")).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (502, Some("upstream")));
    }
    assert!(proxy.audit().iter().all(|record| record["outcome"] == "not_sent"));
}

#[tokio::test]
async fn a_request_that_may_have_arrived_is_never_sent_again() {
    let (proxy, channels) = start("").await;
    for (text, fault) in [("Dropped", Fault::DropAfterAccept), ("Timed out", Fault::Reject(504))] {
        channels.next(fault);
        assert!(proxy.call(send("a", "telegram", GROUP, text)).await.status.is_server_error());
        let retry = proxy.call(send("a", "telegram", GROUP, text)).await;
        assert!(retry.text().contains("may have arrived"), "{retry:?}");
    }
    assert_eq!(channels.mock.received().len(), 2);
    assert_eq!(proxy.metric(&["outcomes_total", "unknown"]).await, 2);
}

#[tokio::test]
async fn a_group_is_one_chat_for_all_bots_and_a_person_is_one_for_each() {
    let (proxy, _channels) = start("").await;
    for (chat, second) in [(GROUP, Some("duplicate")), ("7001", None)] {
        let by = |bot| {
            post(
                &format!("/telegram/bot{bot}:x/sendMessage"),
                &json!({ "chat_id": chat, "text": "Hi" }),
            )
        };
        assert_eq!(proxy.call(by(1)).await.rule(), None);
        assert_eq!(proxy.call(by(2)).await.rule(), second);
        assert_eq!(proxy.call(by(1)).await.rule(), Some("duplicate"));
    }
}

#[tokio::test]
async fn drafts_edits_and_typing_take_no_lock() {
    let (proxy, channels) = start("").await;
    let body = json!({ "chat_id": GROUP, "text": "Same", "message_id": 9, "draft_id": 1, "action": "typing" });
    for method in ["sendMessageDraft", "sendChatAction", "editMessageText"] {
        for _ in 0..2 {
            assert_eq!(
                proxy.call(post(&format!("/telegram{BOT}/{method}"), &body)).await.rule(),
                None
            );
        }
    }
    assert_eq!(channels.mock.received().len(), 6);
}

#[tokio::test]
async fn expired_locks_open_and_are_removed() {
    let (proxy, channels) = start("duplicate.window = '200ms'").await;
    eventually("a copy passes", async || {
        proxy.call(send("a", "telegram", GROUP, "Tick")).await;
        channels.shown().len() == 2
    })
    .await;
    // Each message itself is remembered for longer, so that edits of it can be followed.
    eventually("the lock is gone", async || proxy.metric(&["store_records"]).await == 2).await;
}
