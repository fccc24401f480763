//! Every send ends on record, whoever hangs up or dies.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::RwLock;

use crate::support::*;

#[tokio::test]
async fn a_caller_that_hangs_up_gets_the_real_receipt_on_its_retry() {
    let (proxy, channels) = start("").await;
    let gate = channels.hold_next(None);
    let mut caller = proxy.dial().await;
    let request = format!(
        "GET /@a/telegram{BOT}/sendMessage?chat_id={GROUP}&text=Hi HTTP/1.1\r\nHost: localhost\r\n\r\n"
    );
    caller.write_all(request.as_bytes()).await.unwrap();
    eventually("it is under way", async || channels.mock.received().len() == 1).await;
    caller.shutdown().await.unwrap();
    assert_eq!(caller.read(&mut [0]).await.unwrap(), 0);
    gate.add_permits(1);

    assert_eq!(proxy.call(send("b", "telegram", GROUP, "Hi")).await.status, 400);
    let retry = proxy.call(send("a", "telegram", GROUP, "Hi")).await;
    assert_eq!(retry.json()["result"]["from_the_channel"], true);
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hi")).await.status, 400);
    assert_eq!(channels.mock.received().len(), 1);
    assert_eq!(proxy.metric(&["outcomes_total", "delivered"]).await, 1);
}

#[tokio::test]
async fn an_enforced_nonce_makes_a_retry_safe_and_settles_the_first_try() {
    let (proxy, channels) = start("").await;
    let with_nonce = |nonce| {
        send_with("a", "discord", "1300", "Hi", &json!({ "nonce": nonce, "enforce_nonce": true }))
    };
    channels.next(Fault::DropBeforeAccept);
    proxy.call(with_nonce("one")).await;
    assert_eq!(proxy.call(with_nonce("two")).await.rule(), Some("duplicate"));
    assert_eq!(proxy.call(with_nonce("one")).await.rule(), None);

    let audit = proxy.audit();
    let first = audit.iter().filter(|record| record["id"] == audit[0]["id"]);
    assert_eq!(
        first.map(|record| record["outcome"].clone()).collect::<Vec<_>>(),
        ["unknown", "delivered"]
    );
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
