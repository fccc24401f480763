//! Short limits, which are waited out for the caller.

use serde_json::json;

use super::{LONG, assert_held};
use crate::support::*;

fn waiters(hosts: &[&Proxy]) -> usize {
    hosts.iter().map(|host| host.output().matches("waits out a limit").count()).sum()
}

/// Each is sent once the one before it waits, or on a slow machine has already gone.
async fn assert_order_is_kept(hosts: &[&Proxy], channels: &Channels) {
    channels.next(Fault::Limit("1.5"));
    let (texts, mut sends) = (["One", "Two", "Three", "Four", "Five", "Six"], Vec::new());
    for (number, text) in texts.into_iter().enumerate() {
        let (host, before) = (hosts[number % hosts.len()], waiters(hosts));
        let request = send(["a", "b"][number % 2], "telegram", GROUP, text);
        sends.push(tokio::spawn(call(host.dial().await, request)));
        let is_placed = async || waiters(hosts) > before || channels.shown().len() > number;
        eventually("it has its place", is_placed).await;
    }
    for send in sends {
        let reply = send.await.unwrap();
        assert_eq!((reply.status.as_u16(), reply.rule()), (200, None));
    }
    assert_eq!(channels.shown(), texts);
    assert_eq!((channels.mock.received().len(), channels.too_early()), (7, 0));
}

#[tokio::test]
async fn sends_wait_out_a_short_limit_in_order() {
    let (proxy, channels) = start("").await;
    assert_order_is_kept(&[&proxy], &channels).await;
    let record = proxy.audit().remove(0);
    let said = ["rule", "action", "outcome"].map(|key| record[key].as_str().unwrap());
    assert_eq!(said, ["rate_limit", "flag", "delivered"]);
}

#[tokio::test]
async fn the_order_holds_between_hosts() {
    let (_redis, [first, second], channels) = start_hosts::<2>("").await;
    assert_order_is_kept(&[&first, &second], &channels).await;
}

#[tokio::test]
async fn three_seconds_are_waited_out_once_and_not_twice() {
    let (proxy, channels) = start("").await;
    channels.next(Fault::Limit("3"));
    assert_eq!(proxy.call(send("a", "slack", "C1", "One")).await.status, 200);
    [Fault::Limit("2"), Fault::Limit("2")].into_iter().for_each(|fault| channels.next(fault));
    assert_eq!(proxy.call(send("a", "slack", "C1", "Two")).await.status, 429);
    assert_eq!((channels.mock.received().len(), channels.too_early()), (4, 0));
}

#[tokio::test]
async fn a_channel_that_always_asks_for_no_wait_is_not_hammered() {
    let (proxy, channels) = start("").await;
    (0..50).for_each(|_| channels.next(Fault::Limit("0")));
    assert_eq!(proxy.call(send("a", "discord", "1300", "Hi")).await.status, 429);
    assert!((2..=5).contains(&channels.mock.received().len()));
}

#[tokio::test]
async fn a_halt_stops_a_send_that_waits() {
    let (proxy, channels) = start("").await;
    let gate = channels.hold_next(Some(Fault::Limit("0.2")));
    let halt = async {
        eventually("it is in flight", async || channels.mock.received().len() == 1).await;
        assert_eq!(proxy.command(&["halt"]).await.0, Some(0));
        gate.add_permits(1);
    };
    let (reply, ()) = tokio::join!(proxy.call(send("a", "telegram", GROUP, "Hi")), halt);
    assert_eq!((reply.rule(), channels.mock.received().len()), (Some("halt"), 1));
}

#[tokio::test]
async fn a_split_that_has_begun_waits_longer_but_not_for_ever() {
    let parts = ["a", "b", "c"].map(|letter| letter.repeat(1500));
    let request = || send("a", "discord", "1300", &parts.join("\n\n"));
    for rules in ["", "rate_limit = 'off'"] {
        let (proxy, channels) = start(&format!("length = 'split'\n{rules}")).await;
        channels.pass(1);
        channels.next(Fault::Limit("3.2"));
        assert_eq!(proxy.call(request()).await.status, 200);
        assert_eq!((channels.shown(), channels.too_early()), (parts.to_vec(), 0));
    }

    let (proxy, channels) = start("length = 'split'").await;
    channels.pass(1);
    channels.next(LONG);
    assert_eq!(proxy.call(request()).await.status, 429);
    assert_held(&proxy.call(request()).await);
    assert_eq!(channels.mock.received().len(), 2);
}

#[tokio::test]
async fn an_empty_discord_bucket_is_not_sent_into() {
    let upstream = Mock::start(async |_| {
        let mut response = json_response(200, &json!({ "id": "1", "channel_id": "1300" }));
        for (name, value) in [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset-after", "900")] {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        Some(response)
    })
    .await;
    let proxy = Proxy::start(&upstream.serving("discord")).await;
    assert_eq!(proxy.call(send("a", "discord", "1300", "One")).await.status, 200);
    assert_held(&proxy.call(send("b", "discord", "1300", "Two")).await);
    assert_eq!(upstream.received().len(), 1);
}
