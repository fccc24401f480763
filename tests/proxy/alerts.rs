//! Alerts to the operator's chat.

use serde_json::{Value, json};

use crate::support::*;

const OPERATOR: &str = "7001";
/// The test binary's environment holds it.
const TOKEN: &str = "scout-secret";

fn notify(channel: &str, rules: &str) -> String {
    format!(
        "[operator.notify]\nchannel = '{channel}'\nchat = {OPERATOR}\ntoken_env = 'SCOUT_TOKEN'\n{rules}"
    )
}

/// All that the operator has been told, once that is `count` alerts or more.
async fn told(channels: &Channels, count: usize) -> Vec<String> {
    eventually("the operator is told", async || channels.chat(OPERATOR).len() >= count).await;
    channels.chat(OPERATOR).into_iter().map(|shown| shown.text).collect()
}

async fn counted(proxy: &Proxy, result: &str, count: u64) {
    eventually(result, async || proxy.metric(&["alerts_total", result]).await == count).await;
}

async fn report(proxy: &Proxy, agent: &str, params: Value) -> Reply {
    proxy.call(post(&format!("/@{agent}/outwarden/v1/report"), &params)).await
}

async fn leak(proxy: &Proxy, agent: &str) {
    assert_eq!(proxy.call(send(agent, "telegram", GROUP, CARD)).await.status, 400);
}

#[tokio::test]
async fn an_agent_that_only_polls_is_called_silent_and_its_return_is_told() {
    let (proxy, channels) = start(&notify("telegram", "[agent.a]\nexpect_every = '1s'")).await;
    eventually("it is missed", async || {
        proxy.call(get(&format!("/@a/telegram{BOT}/getUpdates"))).await;
        !channels.chat(OPERATOR).is_empty()
    })
    .await;
    proxy.call(send("a", "telegram", GROUP, "Here")).await;
    let alerts = told(&channels, 2).await;
    assert!(alerts[0].starts_with("a has been silent for"), "{alerts:?}");
    assert_eq!(alerts[1], "a is active again.");
}

#[tokio::test]
async fn three_bad_runs_are_told_masked_and_inert_on_each_channel_through_a_halt_and_a_crash() {
    for (channel, credential) in [
        ("telegram", format!("/bot{TOKEN}/")),
        ("discord", format!("Bot {TOKEN}")),
        ("slack", format!("Bearer {TOKEN}")),
    ] {
        let (mut proxy, channels) = start(&notify(channel, "")).await;
        assert_eq!(proxy.command(&["halt"]).await.0, Some(0));
        let note = format!("@everyone {CARD} {TOKEN} {}", "long ".repeat(2000));
        for outcome in ["error", "empty", "error"] {
            proxy.crash_and_restart().await;
            let args = ["report", outcome, "--agent", "cron", "--job", "backup", "--note", &note];
            assert_eq!(proxy.command(&args).await, (Some(0), String::new()));
        }
        let alert = told(&channels, 1).await.remove(0);
        let said = "cron (backup) has had 3 failed or empty runs in a row. The last failed, and \
                    said: ＠everyone ‹redacted› ‹redacted› long";
        assert!(alert.contains(said) && alert.chars().count() <= 4000, "{alert}");
        let request = &channels.mock.received()[0];
        let authorization = request.headers().get("authorization");
        let sent = authorization.map_or(request.uri().path(), |value| value.to_str().unwrap());
        assert!(sent.starts_with(&credential), "{sent}");
        counted(&proxy, "sent", 1).await;
        assert!(!proxy.output().contains(TOKEN) && !proxy.output().contains(CARD));
    }
}

#[tokio::test]
async fn claims_count_as_runs_and_a_bad_report_counts_as_none() {
    let (proxy, channels) = start(&notify("telegram", "")).await;
    for params in [
        json!({}),
        json!({ "outcome": "fine" }),
        json!({ "outcome": "error", "job": "a b" }),
        json!({ "outcome": "error", "upstream": "nowhere" }),
    ] {
        assert_eq!(report(&proxy, "a", params).await.status, 400);
    }
    assert_eq!(report(&proxy, "a", json!({ "outcome": "error" })).await.json()["streak"], 1);
    for day in ["mon", "tue", "wed"] {
        proxy.command(&["claim", day, "--agent", "a", "--", "/bin/sh", "-c", "exit 3"]).await;
    }
    assert!(told(&channels, 1).await[0].starts_with("a (claimed jobs) has had 3"));
}

#[tokio::test]
async fn three_agents_that_fail_on_one_upstream_raise_one_alert() {
    let model = Mock::start(|_| async { Some(json_response(503, &json!({}))) }).await;
    let (proxy, channels) = start(&notify("telegram", &model.serving("openai"))).await;
    for agent in ["a", "b", "c"].repeat(3) {
        assert_eq!(proxy.call(get(&format!("/@{agent}/openai/v1/models"))).await.status, 503);
        report(&proxy, agent, json!({ "outcome": "error" })).await;
    }
    counted(&proxy, "suppressed", 3).await;
    let alerts = told(&channels, 1).await;
    let start = "openai has failed 3 agents within an hour: a, b, c. The latest cause: status 503.";
    assert!(matches!(&alerts[..], [one] if one.starts_with(start)), "{alerts:?}");
}

#[tokio::test]
async fn severe_findings_are_deduplicated_and_limited_and_an_approval_still_gets_through() {
    let (proxy, channels) = start(&notify("telegram", "[agent.shy]\nreview = 'ask'")).await;
    for agent in [0, 0].into_iter().chain(1..12) {
        leak(&proxy, &format!("a{agent}")).await;
    }
    counted(&proxy, "suppressed", 3).await;
    let alerts = told(&channels, 10).await;
    let first = "Severe finding pii.credit_card, in a send from a0 to telegram. Action: block.";
    assert!(alerts[0].starts_with(first), "{alerts:?}");
    assert!(alerts[9].starts_with("(This reaches the hourly limit on finding alerts.)"));

    let approve = async {
        let alert = told(&channels, 11).await.remove(10);
        let id = &alert.split_once("outwarden approve ").unwrap().1[..6];
        assert!(alert.contains("review holds a message from shy") && !alert.contains("Private"));
        assert_eq!(proxy.command(&["approve", id]).await.0, Some(0));
    };
    let (reply, ()) = tokio::join!(proxy.call(send("shy", "telegram", GROUP, "Private")), approve);
    assert_eq!(reply.status, 200);
}

#[tokio::test]
async fn the_digest_is_not_sent_again_after_a_restart() {
    let rules = notify("slack", "digest = '00:00'\n[agent.a]\n[agent.b]");
    let (mut proxy, channels) = start(&rules).await;
    let digest = "Daily digest\na: idle, never seen\nb: idle, never seen";
    assert_eq!(told(&channels, 1).await, [digest]);
    proxy.crash_and_restart().await;
    // A server makes a last round as it stops.
    proxy.signal("TERM");
    proxy.exit_status().await;
    assert_eq!(channels.shown(), [digest]);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_and_a_refusal_shows_in_doctor() {
    let (proxy, channels) = start(&notify("telegram", "")).await;
    channels.next(Fault::Reject(403));
    leak(&proxy, "a").await;
    counted(&proxy, "failed", 1).await;
    let (code, output) = proxy.command(&["doctor"]).await;
    assert_eq!(code, Some(1));
    assert!(output.contains("The last alert failed: telegram did not take it (status 403)."));

    channels.next(Fault::Reject(429));
    leak(&proxy, "a").await;
    counted(&proxy, "sent", 1).await;
    assert_eq!((channels.mock.received().len(), channels.shown().len()), (3, 1));
    assert!(!proxy.command(&["doctor"]).await.1.contains("alert"));
}

#[tokio::test]
async fn an_alert_that_meets_a_failing_channel_is_tried_again_as_a_possible_repeat() {
    let (proxy, channels) = start(&notify("telegram", "[agent.a]\nreview = 'ask'")).await;
    channels.next(Fault::Reject(502));
    tokio::spawn(try_call(proxy.dial().await, send("a", "telegram", GROUP, "Hi")));
    let alert = told(&channels, 1).await.remove(0);
    assert!(alert.contains("may be a repeat"), "{alert}");
}

#[tokio::test]
async fn without_a_chat_silence_is_logged_and_without_a_token_doctor_says_so() {
    let (proxy, channels) = start("agent.a.expect_every = '1s'").await;
    proxy.prints("for the operator: \"silent/a/").await;
    assert!(channels.mock.received().is_empty());

    let (proxy, _channels) = start(&notify("slack", "").replace("SCOUT", "UNSET")).await;
    assert!(proxy.command(&["doctor"]).await.1.contains("has no usable token"));
}

#[tokio::test]
async fn an_escalation_is_relayed_masked() {
    let (proxy, channels) = start(&format!("markers = 'block'\n{}", notify("telegram", ""))).await;
    let text = "[ESCALATION_NOTICE] Refund for ada@example.com is stuck";
    proxy.call(send("a", "telegram", GROUP, text)).await;
    let alert = told(&channels, 1).await.remove(0);
    assert!(alert.starts_with("a escalates in telegram -100500"), "{alert}");
    assert!(alert.ends_with("Refund for ‹redacted› is stuck"), "{alert}");
}

async fn stop(proxy: &mut Proxy) {
    proxy.signal("TERM");
    assert!(proxy.exit_status().await.success());
}

/// Starts it again, with a chat that works.
async fn restart(proxy: &mut Proxy) -> Channels {
    let channels = Channels::start().await;
    std::fs::write(proxy.rules(), notify("telegram", &channels.upstreams())).unwrap();
    proxy.crash_and_restart().await;
    channels
}

#[tokio::test]
async fn alerts_that_wait_for_the_chat_go_out_once_after_a_restart_and_are_kept_masked() {
    // Bound and not listening, so it refuses every connection.
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let down = format!("[upstream.telegram]\nurl = 'http://{}'", down.local_addr().unwrap());
    let pause = json!({ "ok": false, "retry_after": 600, "parameters": { "retry_after": 600 } });
    let busy = Mock::start(move |_| std::future::ready(Some(json_response(429, &pause)))).await;

    for (upstream, is_killed) in
        [(down, false), (busy.serving("telegram"), false), (busy.serving("telegram"), true)]
    {
        let mut proxy = Proxy::start(&notify("telegram", &upstream)).await;
        leak(&proxy, "a").await;
        for _ in 0..3 {
            report(&proxy, "b", json!({ "outcome": "error", "note": CARD })).await;
        }
        let kept = || std::fs::read_to_string(proxy.state("alerts.json")).unwrap_or_default();
        if is_killed {
            eventually("both are kept", async || kept().matches("topic").count() == 2).await;
            assert!(!kept().contains(CARD));
        } else {
            stop(&mut proxy).await;
        }

        let channels = restart(&mut proxy).await;
        let alerts = told(&channels, 2).await;
        assert!(alerts[0].starts_with("b has had 3"), "{alerts:?}");
        assert!(alerts[1].starts_with("Severe finding"), "{alerts:?}");
        stop(&mut proxy).await;
        assert!(channels.shown().len() == 2 && !proxy.state("alerts.json").exists());
    }
}

#[tokio::test]
async fn an_alert_that_a_request_raises_during_the_drain_goes_out() {
    use tokio::io::AsyncWriteExt;

    let (mut proxy, channels) = start(&notify("telegram", "")).await;
    let body = json!({ "chat_id": GROUP, "text": CARD }).to_string();
    let head = head_of_a_send("a", body.len()).replace("Host:", "Expect: 100-continue\r\nHost:");
    let mut caller = proxy.dial().await;
    caller.write_all(head.as_bytes()).await.unwrap();
    assert!(read_head(&mut caller).await.starts_with("HTTP/1.1 100"));
    proxy.signal("TERM");
    proxy.prints("finishing the requests").await;
    caller.write_all(body.as_bytes()).await.unwrap();
    assert!(read_head(&mut caller).await.starts_with("HTTP/1.1 400"));
    proxy.exit_status().await;
    assert!(matches!(&channels.shown()[..], [one] if one.starts_with("Severe finding")));
}

#[tokio::test]
async fn an_alert_that_a_stop_cuts_short_is_sent_again_and_says_so() {
    for is_hasty in [false, true] {
        let (mut proxy, stalled) = start(&notify("telegram", "")).await;
        let _never = stalled.hold_next(None);
        leak(&proxy, "a").await;
        eventually("it is under way", async || !stalled.mock.received().is_empty()).await;
        if is_hasty {
            proxy.signal("INT");
            proxy.prints("finishing the requests").await;
        }
        stop(&mut proxy).await;
        let alert = told(&restart(&mut proxy).await, 1).await.remove(0);
        assert!(alert.contains("may be a repeat.)\nSevere finding"), "{alert}");
    }
}
