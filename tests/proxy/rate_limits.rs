//! After a 429, nothing reaches that limit's scope until it has passed.

mod waiting;

use bytes::Bytes;
use http::Request;
use serde_json::json;

use crate::support::*;

/// Longer than any test.
const LONG: Fault = Fault::Limit("900");

fn telegram(agent: &str, method: &str, chat: &str) -> Request<Bytes> {
    let body = json!({ "chat_id": chat, "action": "typing", "draft_id": 1, "name": "News" });
    api_call(agent, "telegram", &format!("{BOT}/{method}"), &body)
}

/// Returns the seconds that it asks for.
fn assert_held(reply: &Reply) -> u64 {
    assert_eq!((reply.status.as_u16(), reply.rule()), (429, Some("rate_limit")), "{reply:?}");
    reply.headers["retry-after"].to_str().unwrap().parse().unwrap()
}

async fn limit(proxy: &Proxy, channels: &Channels, fault: Fault, request: Request<Bytes>) {
    channels.next(fault);
    let reply = proxy.call(request).await;
    assert!(reply.status.is_client_error() && reply.rule().is_none(), "{reply:?}");
    channels.mock.forget();
}

#[tokio::test]
async fn no_agent_reaches_a_limited_chat_and_other_chats_and_bots_go_on() {
    for (channel, chat, other, pointer, expected) in [
        ("telegram", GROUP, "-100501", "/error_code", json!(429)),
        ("discord", "1300", "1301", "/global", json!(false)),
        ("slack", "C1", "C2", "/error", json!("ratelimited")),
    ] {
        let (proxy, channels) = start("").await;
        limit(&proxy, &channels, LONG, send("a", channel, chat, "First")).await;
        for number in 0..20 {
            let agent = ["a", "b"][number % 2];
            let reply = proxy.call(send(agent, channel, chat, &format!("Try {number}"))).await;
            assert!((600..=900).contains(&assert_held(&reply)));
            assert_eq!(reply.json().pointer(pointer), Some(&expected));
        }
        assert_eq!(channels.mock.received().len(), 0);
        let record = proxy.audit().pop().unwrap();
        let said = ["rule", "action", "outcome"].map(|key| record[key].as_str().unwrap());
        assert_eq!(said, ["rate_limit", "block", "not_sent"]);

        proxy.call(send("b", channel, other, "Another chat")).await;
        proxy.call(by_second_bot(send("b", channel, chat, "Another bot"))).await;
        assert_eq!(channels.shown(), ["Another chat", "Another bot"]);
    }
}

#[tokio::test]
async fn on_telegram_it_holds_every_request_to_the_chat_and_no_poll() {
    let (proxy, channels) = start("length = 'split'").await;
    let id = proxy.call(send("a", "telegram", "@news", "First")).await.message_id();
    limit(&proxy, &channels, LONG, telegram("a", "sendChatAction", "-100777")).await;
    for request in [
        send("b", "telegram", "@news", "By its name"),
        send("b", "telegram", "-100777", &"Long. ".repeat(900)),
        change("a", "telegram", "-100777", &id, Some("Edited")),
        change("a", "telegram", "-100777", &id, None),
        telegram("b", "sendChatAction", "-100777"),
        telegram("b", "sendMessageDraft", "-100777"),
        telegram("b", "createForumTopic", "-100777"),
    ] {
        let reply = proxy.call(request).await;
        assert_eq!(reply.json()["parameters"]["retry_after"], assert_held(&reply));
    }
    assert_eq!(channels.mock.received().len(), 0);
    channels.inbound(&proxy, "-100777", true, "Hello?").await;
}

#[tokio::test]
async fn the_same_limit_in_three_chats_holds_the_whole_bot_but_for_its_polls() {
    let (proxy, channels) = start("").await;
    let gates: Vec<_> = (0..3).map(|_| channels.hold_next(Some(LONG))).collect();
    let sends = (1..=3).map(|chat| proxy.call(send("a", "telegram", &chat.to_string(), "Hi")));
    let release = async {
        eventually("all are in flight", async || channels.mock.received().len() == 3).await;
        gates.iter().for_each(|gate| gate.add_permits(1));
    };
    tokio::join!(futures_util::future::join_all(sends), release);

    assert_held(&proxy.call(send("b", "telegram", "6", "Hi")).await);
    assert_held(&proxy.call(get(&format!("/@b/telegram{BOT}/getMe"))).await);
    channels.inbound(&proxy, GROUP, true, "Hello?").await;
}

#[tokio::test]
async fn discords_global_limit_holds_the_bot_and_not_its_interactions() {
    let (proxy, channels) = start("").await;
    let call = |path: &str, body| proxy.call(api_call("b", "discord", path, &body));
    let mut read = api_call("a", "discord", "/api/v10/users/@me", &json!({}));
    *read.method_mut() = http::Method::GET;
    let global = Fault::Answer(429, r#"{"retry_after":900.5,"global":true}"#);
    limit(&proxy, &channels, global, read.clone()).await;

    assert_held(&proxy.call(read).await);
    let reply = proxy.call(send("b", "discord", "1301", "Hi")).await;
    assert_held(&reply);
    assert!(reply.json()["global"] == true && reply.headers.contains_key("via"));
    assert_eq!(channels.mock.received().len(), 0);

    call("/api/v10/interactions/7/token/callback", json!({ "type": 5 })).await;
    call("/api/v10/webhooks/7/token", json!({ "content": "Hi" })).await;
    assert_eq!(channels.mock.received().len(), 2);
}

#[tokio::test]
async fn whatsapps_pair_limit_holds_one_person_and_its_throughput_the_number() {
    let (proxy, channels) = start("").await;
    let to = |person| send("b", "whatsapp", person, "Hi");
    let (pair, calls) = (r#"{"error":{"code":131056}}"#, r#"{"error":{"code":80007}}"#);
    limit(&proxy, &channels, Fault::Answer(400, pair), to("15550101")).await;
    let reply = proxy.call(to("+1 555 0101")).await;
    assert!(assert_held(&reply) <= 6 && reply.json()["error"]["code"] == 131_056);
    assert_eq!(proxy.call(to("15550102")).await.status, 200);

    limit(&proxy, &channels, Fault::Answer(400, calls), to("15550103")).await;
    let reply = proxy.call(to("15550104")).await;
    assert!(assert_held(&reply) <= 60 && reply.json()["error"]["code"] == 130_429);
}

#[tokio::test]
async fn hooks_twilio_and_described_apis_are_held_too() {
    let channels = Channels::start().await;
    let described = "dialect = 'http'\n\
        sends = [{ method = 'POST', path = '/v1/send', text = '/text', recipient = '/to' }]";
    let rules = channels.upstreams() + &channels.mock.serving("crm") + described;
    let proxy = Proxy::start(&rules).await;
    for (upstream, path) in [
        ("slack-hooks", "/services/T1/B1/secret"),
        ("discord", "/api/v10/webhooks/7/secret"),
        ("twilio", "/2010-04-01/Accounts/AC1/Messages.json"),
        ("crm", "/v1/send"),
    ] {
        let request = |agent| api_call(agent, upstream, path, &json!({ "to": "1", "text": agent }));
        limit(&proxy, &channels, LONG, request("a")).await;
        assert_held(&proxy.call(request("b")).await);
        assert_eq!(channels.mock.received().len(), 0, "{upstream}");
    }
}

#[tokio::test]
async fn a_held_send_takes_no_lock_and_no_budget() {
    let (proxy, channels) = start("send_budget = { action = 'block', limit = 1 }").await;
    limit(&proxy, &channels, LONG, send("a", "telegram", GROUP, "Hi")).await;
    for _ in 0..3 {
        assert_held(&proxy.call(send("a", "telegram", GROUP, "Hi")).await);
    }
    proxy.call(by_second_bot(send("a", "telegram", GROUP, "Hi"))).await;
    assert_eq!(channels.shown(), ["Hi"]);
}

#[tokio::test]
async fn flag_off_and_observe_forward_everything() {
    for (rules, rule) in [
        ("rate_limit = 'flag'", json!("rate_limit")),
        ("mode = 'observe'", json!("rate_limit")),
        ("rate_limit = 'off'", json!(null)),
    ] {
        let (proxy, channels) = start(rules).await;
        for fault in [Fault::Limit("0.1"), LONG] {
            limit(&proxy, &channels, fault, send("a", "telegram", GROUP, "Hi")).await;
        }
        let reply = proxy.call(send("b", "telegram", GROUP, "Hi")).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (200, None), "{rules}");
        assert_eq!(proxy.audit().pop().unwrap()["rule"], rule, "{rules}");
    }
}

#[tokio::test]
async fn a_penalty_outlives_a_crash() {
    let (mut proxy, channels) = start("").await;
    limit(&proxy, &channels, LONG, send("a", "telegram", GROUP, "Hi")).await;
    proxy.crash_and_restart().await;
    assert_held(&proxy.call(send("b", "telegram", GROUP, "Hello")).await);
}

#[tokio::test]
async fn a_second_host_sends_nothing_into_a_penalty_even_once_redis_is_lost() {
    let (mut redis, [first, second], channels) = start_hosts::<2>("").await;
    for chat in ["1", "2", "3"] {
        assert_eq!(second.call(send("b", "discord", chat, "Before")).await.status, 200);
        limit(&first, &channels, LONG, send("a", "discord", chat, "Hi")).await;
        assert_held(&second.call(send("b", "discord", chat, "After")).await);
    }
    limit(&first, &channels, LONG, send("a", "telegram", GROUP, "Hi")).await;
    assert_held(&second.call(telegram("b", "sendChatAction", GROUP)).await);
    redis.kill();
    second.until_store_is(StoreState::Lost).await;
    assert_held(&second.call(telegram("b", "sendChatAction", GROUP)).await);
}

#[tokio::test]
async fn our_own_clean_ups_and_alerts_stay_out_of_a_penalty() {
    let rules = format!(
        "length = 'split'\n[operator.notify]\nchannel = 'telegram'\nchat = '{GROUP}'\n\
         token_file = 'token'\n[agent.asker]\nreview = 'ask'\n"
    );
    let (channels, dir) = (Channels::start().await, tempfile::tempdir().unwrap());
    std::fs::write(dir.path().join("token"), BOT.trim_start_matches("/bot")).unwrap();
    std::fs::write(dir.path().join("rules.toml"), rules + &channels.upstreams()).unwrap();
    let proxy = Proxy::start_in(dir).await;
    let long: String = (0..900).map(|number| format!("Line {number}. ")).collect();
    let id = proxy.call(send("a", "telegram", GROUP, &long)).await.message_id();

    // The edit goes in, and the delete of the second part meets the limit.
    channels.pass(1);
    channels.next(LONG);
    assert_eq!(proxy.call(change("a", "telegram", GROUP, &id, Some("Short"))).await.status, 200);
    channels.mock.forget();
    assert_held(&proxy.call(send("b", "telegram", GROUP, "Hi")).await);

    tokio::spawn(try_call(proxy.dial().await, send("asker", "slack", "C1", "May I?")));
    let is_held = async || proxy.command(&["doctor"]).await.1.contains("asked the bot to wait");
    eventually("the alert is held", is_held).await;
    assert_eq!(channels.mock.received().len(), 0);
}
