//! Every send ends on record, whoever hangs up or dies.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::RwLock;

use crate::support::*;

#[tokio::test]
async fn a_caller_that_hangs_up_gets_the_real_receipt_on_its_retry() {
    let (proxy, channels) = start("").await;
    let gate = channels.hold_next(None);
    let is_under_way = async || channels.mock.received().len() == 1;
    proxy.abandon(send("a", "telegram", GROUP, "Hi"), is_under_way).await;
    gate.add_permits(1);

    assert_eq!(proxy.call(send("b", "telegram", GROUP, "Hi")).await.status, 400);
    let retry = proxy.call(send("a", "telegram", GROUP, "Hi")).await;
    assert_eq!(retry.json()["result"]["from_the_channel"], true);
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hi")).await.status, 400);
    assert_eq!(channels.mock.received().len(), 1);
    assert_eq!(proxy.metric(&["outcomes_total", "delivered"]).await, 1);
}

#[tokio::test]
async fn a_failure_of_the_channel_is_an_unknown_outcome() {
    let (proxy, channels) = start("").await;
    let cases = [
        ("telegram", 400, "{}", "rejected", true),
        ("slack", 200, r#"{"ok":false,"error":"channel_not_found"}"#, "rejected", true),
        ("telegram", 500, "{}", "unknown", true),
        ("whatsapp", 502, "Bad Gateway", "unknown", true),
        ("slack", 503, "", "unknown", true),
        ("slack", 200, r#"{"ok":false,"error":"internal_error"}"#, "unknown", true),
        ("slack", 200, r#"{"ok":false,"error":"fatal_error"}"#, "unknown", true),
        ("telegram", 200, "<html>Welcome</html>", "unknown", true),
        ("telegram", 504, "", "unknown", false),
        ("telegram", 524, "", "unknown", false),
    ];
    for (number, (channel, status, body, outcome, retry_goes_out)) in cases.into_iter().enumerate()
    {
        let chat = format!("1555010{number}");
        channels.next(Fault::Answer(status, body));
        assert_eq!(proxy.call(send("a", channel, &chat, "Hi")).await.status, status);
        assert_eq!(proxy.audit().last().unwrap()["outcome"], outcome, "{status} {body}");
        proxy.call(send("a", channel, &chat, "Hi")).await;
        assert_eq!(channels.chat(&chat).len(), usize::from(retry_goes_out), "{status} {body}");
    }
}

#[tokio::test]
async fn a_retry_on_discord_goes_out_under_the_first_nonce_and_settles_the_first_try() {
    let own = |nonce| json!({ "nonce": nonce, "enforce_nonce": true });
    for fault in [Fault::DropBeforeAccept, Fault::DropAfterAccept, Fault::Reject(502)] {
        for [first, second] in [[json!({}), json!({})], [own("one"), own("two")]] {
            let (mut proxy, channels) = start("").await;
            channels.next(fault.clone());
            proxy.call(send_with("a", "discord", "1300", "Hi", &first)).await;
            let nonce = channels.last_body()["nonce"].take();
            proxy.crash_and_restart().await;
            let retry = proxy.call(send_with("a", "discord", "1300", "Hi", &second)).await;
            assert_eq!((retry.status.as_u16(), retry.rule()), (200, None));
            assert_eq!((&channels.last_body()["nonce"], channels.shown().len()), (&nonce, 1));

            let audit = proxy.audit();
            let first = audit.iter().filter(|record| record["id"] == audit[0]["id"]);
            let outcomes: Vec<_> = first.map(|record| &record["outcome"]).collect();
            assert_eq!(outcomes, ["unknown", "delivered"]);
        }
    }
}

#[tokio::test]
async fn a_retry_that_may_have_arrived_waits_for_the_operator() {
    for (answer, copies) in [("approve", 1), ("deny", 0)] {
        let (mut proxy, channels) = start("agent.a.runtime = 'hermes'").await;
        channels.next(Fault::DropBeforeAccept);
        for status in [502, 400, 400] {
            assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hi")).await.status, status);
        }
        let question = proxy.decide(answer).await;
        assert_eq!(json!([question["rule"], question["content"]]), json!(["duplicate", "Hi"]));
        eventually("it is decided", async || channels.shown().len() == copies).await;
        proxy.signal("TERM");
        proxy.exit_status().await;
        assert_eq!(channels.shown().len(), copies);
    }
}

#[tokio::test]
async fn the_question_about_a_retry_is_withdrawn_once_the_chat_shows_the_message() {
    let (proxy, channels) = start("agent.b.duplicate.on_unknown = 'forward'").await;
    channels.next(Fault::DropBeforeAccept);
    for status in [502, 400] {
        assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hi")).await.status, status);
    }
    proxy.asks(1).await;
    assert_eq!(proxy.call(send("b", "telegram", GROUP, "Hi")).await.status, 200);
    proxy.asks(0).await;
    assert_eq!(channels.shown(), ["Hi"]);
}

#[tokio::test]
async fn a_message_that_only_waited_for_approval_is_never_in_doubt() {
    let (mut proxy, channels) = start("agent.a.review = 'ask'").await;
    for (text, crashes) in [("Order 1", false), ("Order 2", true)] {
        let questions = proxy.metric(&["pending_approvals"]).await;
        let is_held = async || proxy.metric(&["pending_approvals"]).await > questions;
        proxy.abandon(send("a", "telegram", GROUP, text), is_held).await;
        if crashes {
            proxy.crash_and_restart().await;
        }
        assert_eq!(proxy.call(send("b", "telegram", GROUP, text)).await.rule(), None);
    }
    assert_eq!(channels.shown(), ["Order 1", "Order 2"]);
    assert!(proxy.audit().iter().all(|record| record["outcome"] != "unknown"));
}

#[tokio::test]
async fn a_receipt_teaches_the_id_behind_a_name() {
    let (proxy, channels) = start("").await;
    for (channel, name, id) in [("telegram", "@news", "-100777"), ("slack", "#general", "C777")] {
        for (text, first, second) in [("One", name, id), ("Two", id, name)] {
            assert_eq!(proxy.call(send("a", channel, first, text)).await.rule(), None);
            assert_eq!(
                proxy.call(send("a", channel, second, text)).await.rule(),
                Some("duplicate")
            );
        }
    }
    assert_eq!(channels.shown().len(), 4);
}

#[tokio::test]
async fn a_streamed_message_is_locked_on_all_that_it_says() {
    let (proxy, _channels) = start("").await;
    let stream = |method: &str, ts: Option<&str>, text: &str| {
        api_call(
            "a",
            "slack",
            &format!("/api/chat.{method}"),
            &json!({ "channel": "C01", "ts": ts, "markdown_text": text }),
        )
    };
    let ts = proxy.call(stream("startStream", None, "The ket")).await.message_id();
    for (method, piece) in [("appendStream", "tle is"), ("stopStream", " on.")] {
        assert_eq!(proxy.call(stream(method, Some(&ts), piece)).await.rule(), None);
    }
    assert_eq!(
        proxy.call(send("a", "slack", "C01", "The kettle is on.")).await.rule(),
        Some("duplicate")
    );
    assert_eq!(proxy.call(stream("startStream", None, "The ket")).await.rule(), None);
}

#[tokio::test]
async fn a_reported_message_from_a_person_releases_the_locks() {
    let (proxy, channels) = start("agent.a.reports_inbound = true").await;
    for (from, text, shown) in
        [("bot", "Add eggs", 1), ("human", "Added.", 1), ("human", "Add eggs", 2)]
    {
        proxy.call(send("a", "whatsapp", "15555550123", "Added.")).await;
        let report =
            json!({ "channel": "whatsapp", "chat": "+15555550123", "from": from, "text": text });
        assert_eq!(proxy.call(post("/@a/outwarden/v1/inbound", &report)).await.status, 200);
        proxy.call(send("a", "whatsapp", "15555550123", "Added.")).await;
        assert_eq!(channels.shown().len(), shown);
    }
}

#[tokio::test]
async fn a_person_is_heard_under_either_spelling_of_their_number() {
    let (proxy, channels) = start("agent.a.reports_inbound = true").await;
    let receipt = r#"{"contacts":[{"wa_id":"551187650001"}],"messages":[{"id":"wamid.0"}]}"#;
    channels.next(Fault::Answer(200, receipt));
    let added = async || proxy.call(send("a", "whatsapp", "5511987650001", "Added.")).await.status;
    assert_eq!(added().await, 200);
    for chat in ["5511987650001", "551187650001"] {
        assert_eq!(added().await, 400);
        let report = json!({ "channel": "whatsapp", "chat": chat, "text": "Add eggs" });
        proxy.call(post("/@a/outwarden/v1/inbound", &report)).await;
        assert_eq!(added().await, 200);
    }
}

#[tokio::test]
async fn killed_at_random_no_send_is_delivered_twice_or_lost_unrecorded() {
    const SENDS: usize = 1000;
    let (proxy, channels) = start("").await;
    let (proxy, in_flight, done) = (RwLock::new(proxy), AtomicUsize::new(0), AtomicUsize::new(0));
    let chat = |n: usize| format!("-100{n:04}");

    let send_until_answered = async |n| loop {
        let address = proxy.read().await.listen;
        in_flight.fetch_add(1, SeqCst);
        let request = send("a", "telegram", &chat(n), "Hello");
        let reply =
            async { try_call(TcpStream::connect(address).await.ok()?, request).await }.await;
        in_flight.fetch_sub(1, SeqCst);
        if reply.is_some() {
            done.fetch_add(1, SeqCst);
            break;
        }
    };
    let killer = async {
        let (mut rng, mut kills, mut cut_short) = (fastrand::Rng::with_seed(1), 0, 0);
        loop {
            let next = done.load(SeqCst) + rng.usize(10..70);
            if next >= SENDS {
                return (kills, cut_short);
            }
            while done.load(SeqCst) < next {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            let mut proxy = proxy.write().await;
            (kills, cut_short) = (kills + 1, cut_short + in_flight.load(SeqCst));
            proxy.crash_and_restart().await;
        }
    };
    let (_, (kills, cut_short)) = tokio::join!(
        futures_util::stream::iter(0..SENDS).for_each_concurrent(8, &send_until_answered),
        killer
    );

    let audit = proxy.read().await.audit();
    let unknown: Vec<_> = audit.iter().filter(|record| record["outcome"] == "unknown").collect();
    let on_record: HashSet<_> =
        unknown.iter().map(|record| record["chat"].as_str().unwrap()).collect();
    let mut never_arrived = 0;
    for chat in (0..SENDS).map(chat) {
        let copies = channels.chat(&chat).len();
        assert!(
            copies == 1 || copies == 0 && on_record.contains(&*chat),
            "{copies} copies in {chat}"
        );
        never_arrived += usize::from(copies == 0);
    }
    println!(
        "{kills} kills, {cut_short} in flight, {} unknown, {never_arrived} never arrived",
        unknown.len()
    );
    assert!((1..=cut_short).contains(&unknown.len()));
}
