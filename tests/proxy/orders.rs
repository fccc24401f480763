//! The operator's orders: where they show, and that no loss of the store loses one.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::StoreState::{Joined, Lost};
use crate::support::*;

const ROOM: &str = "operator.ids = ['telegram:7001']\n\
                    room.ops = { channel = 'telegram', chat = -100500, agents = ['a', 'b'] }\n";

async fn say(host: &Proxy, agent: &str) -> Reply {
    host.call(send(agent, "telegram", GROUP, &format!("Post {}", fastrand::u32(..)))).await
}

async fn deliberation(host: &Proxy) -> Value {
    host.call(get("/@a/outwarden/v1/deliberations/ops/latest")).await.json()
}

#[tokio::test]
async fn a_stop_shows_wherever_a_halt_does() {
    let (mut proxy, channels) = start(ROOM).await;
    channels.inbound(&proxy, GROUP, true, "FULL STOP").await;
    channels.inbound(&proxy, GROUP, true, "RESUME b").await;
    proxy.crash_and_restart().await;
    proxy.printed_by(&["halt", "--agent", "c"]).await;
    for name in ["status", "doctor", "resume"] {
        let shown = proxy.printed_by(&[name]).await;
        assert!(shown.contains("Every agent but b was stopped in room ops"), "{shown}");
        assert!(shown.contains("write RESUME in that chat"), "{shown}");
    }
    channels.inbound(&proxy, GROUP, true, "RESUME").await;
    assert!(!proxy.printed_by(&["status"]).await.contains("was stopped"));

    let brief = |line: &Value| json!([line["kind"], line["action"], line["agent"], line["chat"]]);
    assert_eq!(
        proxy.audit().iter().map(brief).collect::<Value>(),
        json!([
            ["order", "halt", "*", GROUP],
            ["order", "resume", "b", GROUP],
            ["order", "halt", "c", null],
            ["order", "resume", "*", null],
            ["order", "resume", "*", GROUP],
        ])
    );
    assert_eq!(proxy.printed_by(&["log", "--action", "halt"]).await.lines().count(), 2);
}

#[tokio::test]
async fn a_stop_that_is_heard_without_the_store_holds_though_another_host_rejoins_first() {
    for mode in ["local", "refuse"] {
        let rules = format!("server.on_store_loss = '{mode}'\n{ROOM}");
        let (mut redis, [first, last], channels) = start_hosts(&rules).await;
        channels.inbound(&first, GROUP, true, "RESUME").await;
        let question = json!({ "question": "Which?" });
        first.call(post("/@a/outwarden/v1/deliberations/ops", &question)).await;
        assert_eq!(deliberation(&last).await["state"], "open");

        redis.kill();
        tokio::join!(first.until_store_is(Lost), last.until_store_is(Lost));
        channels.inbound(&first, GROUP, true, "FULL STOP a").await;
        channels.inbound(&last, GROUP, true, "FULL STOP").await;
        first.call(post("/@b/outwarden/v1/deliberations/ops/1", &json!({ "choice": "x" }))).await;
        last.signal("STOP");
        redis.restart().await;
        first.until_store_is(Joined).await;
        last.signal("CONT");
        last.until_store_is(Joined).await;

        for host in [&first, &last] {
            assert_eq!(say(host, "b").await.rule(), Some("halt"), "{mode}");
            assert_eq!(deliberation(host).await["state"], "stopped", "{mode}");
        }
    }
}

#[tokio::test]
async fn a_stop_outlives_a_restart_of_its_host_while_the_store_is_lost() {
    let (redis, [mut hearing, other], channels) = start_hosts(ROOM).await;
    redis.stall(true);
    hearing.until_store_is(Lost).await;
    channels.inbound(&hearing, GROUP, true, "FULL STOP").await;
    hearing.crash_and_restart().await;
    redis.stall(false);
    eventually("it holds on the other", async || say(&other, "b").await.rule() == Some("halt"))
        .await;
    let is_listed = async || other.printed_by(&["status"]).await.contains("stopped in room ops");
    eventually("it is listed there", is_listed).await;
}

#[tokio::test]
async fn a_halt_and_a_resume_outlive_a_restart_of_their_host_while_the_store_is_lost() {
    let (redis, [mut host, other], _channels) = start_hosts("").await;
    host.command(&["halt", "--agent", "c"]).await;
    for (order, halts) in [("halt", 2), ("resume", 0)] {
        redis.stall(true);
        host.until_store_is(Lost).await;
        assert_eq!(host.command(&[order]).await.0, Some(0));
        host.crash_and_restart().await;
        redis.stall(false);
        for host in [&host, &other] {
            host.until_store_is(Joined).await;
            eventually(order, async || host.metric(&["outwarden_halts"]).await == halts).await;
        }
    }
}

#[tokio::test]
async fn a_stop_holds_though_its_agent_hangs_up_while_the_store_is_slow() {
    let stop = json!({ "update_id": 1, "message": {
        "message_id": 1, "text": "FULL STOP", "from": { "id": 7001 },
        "chat": { "id": -100_500, "type": "supergroup" },
    }});
    let telegram = Mock::answering(json!({ "ok": true, "result": [stop] })).await;
    let redis = Redis::start().await;
    let rules = format!("{ROOM}{}", telegram.serving("telegram"));
    let host = Proxy::start_on(&rules, &["--store", &redis.url()]).await;

    redis.stall(true);
    let mut agent = host.dial().await;
    let poll = format!("GET /@a/telegram{BOT}/getUpdates HTTP/1.1\r\nHost: localhost\r\n\r\n");
    agent.write_all(poll.as_bytes()).await.unwrap();
    read_head(&mut agent).await;
    drop(agent);
    host.prints("the operator halted every agent").await;
    assert_eq!(say(&host, "b").await.rule(), Some("halt"));
}

#[tokio::test]
async fn a_stop_does_not_wait_behind_other_messages_while_the_store_is_lost() {
    let update = |(id, text)| {
        json!({ "update_id": id, "message": {
            "message_id": id, "text": text, "from": { "id": 7001 },
            "chat": { "id": -100_500, "type": "supergroup" },
        }})
    };
    let updates = [(1, "Hello"), (2, "FULL STOP")].map(update);
    let telegram = Mock::answering(json!({ "ok": true, "result": updates })).await;
    let (mut redis, rules) =
        (Redis::start().await, format!("{ROOM}{}", telegram.serving("telegram")));
    let host = Proxy::start_on(&rules, &["--store", &redis.url()]).await;

    redis.kill();
    host.call(get(&format!("/@a/telegram{BOT}/getUpdates"))).await;
    assert_eq!(host.operate("/v1/status", None).await.json()["stops"][0]["place"], "room ops");
}

#[tokio::test]
async fn the_operator_is_told_of_a_lost_store_and_of_its_return() {
    let rules = "server.on_store_loss = 'refuse'\n\
                 operator.notify = { channel = 'telegram', chat = 7001, token_env = 'SCOUT_TOKEN' }";
    let (mut redis, [host], channels) = start_hosts(rules).await;
    say(&host, "dev").await;
    redis.kill();
    eventually("the loss is told", async || channels.chat("7001").len() == 1).await;
    let report = post("/@dev/outwarden/v1/report", &json!({ "outcome": "error" }));
    assert_eq!(host.call(report).await.json()["streak"], 1, "a run is still taken note of");
    redis.restart().await;
    eventually("the return is told", async || channels.chat("7001").len() == 2).await;
    let told = channels.chat("7001");
    assert!(told[0].text.starts_with("The proxy of dev has lost the store"), "{told:?}");
    assert!(told[0].text.contains("are refused") && told[1].text.contains("rejoined"), "{told:?}");
}
