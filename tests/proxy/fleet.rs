//! Agents that share a chat: turns, old news, loops and the operator's word.

use serde_json::json;

use crate::support::*;

const ROOM: &str =
    "operator.ids = ['telegram:7001']\n[room.ops]\nchannel = 'telegram'\nchat = -100500\n";

async fn say(proxy: &Proxy, agent: &str, text: &str) -> Reply {
    proxy.call(send(agent, "telegram", GROUP, text)).await
}

async fn reply(proxy: &Proxy, agent: &str, text: &str, to: &Reply) -> Reply {
    let quoting = json!({ "reply_to_message_id": to.message_id() });
    proxy.call(send_with(agent, "telegram", GROUP, text, &quoting)).await
}

async fn poll(proxy: &Proxy, agent: &str) {
    assert_eq!(proxy.call(get(&format!("/@{agent}/telegram{BOT}/getUpdates"))).await.status, 200);
}

#[tokio::test]
async fn one_agent_answers_a_person() {
    let rules = "stale_reply = 'off'\nturn = { order = ['a', 'b', 'c'], wait = '1s' }\n\
                 [agent.c]\nruntime = 'hermes'";
    let (proxy, channels) = start(&format!("{ROOM}{rules}")).await;

    channels.inbound(&proxy, GROUP, true, "Status?").await;
    let (b, a) = tokio::join!(say(&proxy, "b", "Good."), say(&proxy, "a", "On track."));
    assert_eq!((a.rule(), b.rule(), b.status.as_u16()), (None, Some("turn"), 400));

    channels.inbound(&proxy, GROUP, true, "Anyone else?").await;
    let (c, b) = tokio::join!(say(&proxy, "c", "Me."), say(&proxy, "b", "I can."));
    assert_eq!((b.rule(), c.rule(), c.status.as_u16()), (None, Some("turn"), 200));
    assert_eq!(channels.shown(), ["On track.", "I can."]);
}

#[tokio::test]
async fn a_held_answer_arrives_once_though_its_caller_gives_up_and_retries() {
    let (proxy, channels) =
        start(&format!("{ROOM}turn = {{ order = ['a', 'b'], wait = '2s' }}")).await;
    channels.inbound(&proxy, GROUP, true, "Status?").await;
    let impatient = std::time::Duration::from_millis(200);
    assert!(tokio::time::timeout(impatient, say(&proxy, "b", "Good.")).await.is_err());

    let retry = say(&proxy, "b", "Good.").await;
    assert_eq!(channels.shown(), ["Good."]);
    assert_eq!(retry.message_id(), channels.chat(GROUP)[0].id);
}

#[tokio::test]
async fn an_agent_that_is_behind_is_flagged_and_can_catch_up() {
    let (proxy, channels) = start(&format!("{ROOM}agents = ['a', 'b']")).await;
    channels.inbound(&proxy, GROUP, true, &format!("Refund {CARD}")).await;
    say(&proxy, "b", "Old news.").await;
    assert_eq!(proxy.metric(&["decisions_total", "\"b\"", "stale_reply", "flag"]).await, 1);
    assert_eq!(proxy.metric(&["outwarden_inbound_delay_seconds_count{agent=\"a\"}"]).await, 1);

    let read = async |agent: &str, room: &str| {
        proxy.call(get(&format!("/@{agent}/outwarden/v1/rooms/{room}/messages"))).await
    };
    let history = read("b", "ops").await.json();
    let messages = history["messages"].as_array().unwrap().iter();
    let said: Vec<_> = messages.map(|said| json!([said["from"], said["text"]])).collect();
    assert_eq!(said, [json!(["human", "Refund ‹redacted›"]), json!(["agent", "Old news."])]);
    assert_eq!(history["behind"], 1);
    assert_eq!([read("c", "ops").await.status, read("b", "lounge").await.status], [403, 404]);
}

#[tokio::test]
async fn agents_that_cannot_see_each_other_are_stopped_from_looping() {
    let (proxy, channels) = start("").await;
    poll(&proxy, "a").await;
    let mut last = say(&proxy, "b", "Ready.").await;
    for n in 0..20 {
        last = reply(&proxy, ["a", "b"][n % 2], &format!("Back to you, {n}."), &last).await;
    }
    assert_eq!(reply(&proxy, "a", "And again.", &last).await.rule(), Some("chatter"));
    channels.inbound(&proxy, GROUP, true, "What is going on?").await;
    assert_eq!(say(&proxy, "a", "Nothing.").await.rule(), None);
}

#[tokio::test]
async fn an_exchange_ends_with_its_acknowledgement() {
    let (proxy, channels) = start(&format!("{ROOM}markers = 'block'")).await;
    let request = say(&proxy, "a", "[STATUS_REQUEST] Where are we?").await;
    let review = reply(&proxy, "b", "[REVIEW_REQUEST] Here.", &request).await;
    let ack = reply(&proxy, "a", "[ACK]", &review).await;
    assert_eq!(reply(&proxy, "b", "You are welcome!", &ack).await.rule(), Some("markers"));
    assert_eq!(channels.shown().len(), 3);
}

#[tokio::test]
async fn a_full_stop_silences_agents_that_have_not_received_it() {
    let rules = format!("{ROOM}turn = {{ order = ['a', 'b'], wait = '2m' }}");
    let (mut proxy, channels) = start(&rules).await;
    channels.inbound(&proxy, GROUP, true, "Status?").await;
    let (held, _) =
        tokio::join!(say(&proxy, "b", "Good."), channels.inbound(&proxy, GROUP, true, "FULL STOP"));
    assert_eq!(held.rule(), Some("halt"));

    proxy.crash_and_restart().await;
    assert_eq!(say(&proxy, "a", "Still here.").await.rule(), Some("halt"));
    channels.inbound(&proxy, GROUP, true, "RESUME").await;
    assert_eq!(say(&proxy, "a", "Back.").await.rule(), None);

    assert!(
        outwarden(proxy.dir.path())
            .args(["halt", "--agent", "a"])
            .output()
            .unwrap()
            .status
            .success()
    );
    channels.inbound(&proxy, GROUP, true, "RESUME").await;
    assert_eq!(say(&proxy, "a", "Back again.").await.rule(), Some("halt"));
    assert_eq!(channels.shown(), ["Back."]);
}
