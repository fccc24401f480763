//! A runtime's own errors and retry lines: who is shown what, and how often.

use serde_json::json;

use crate::support::*;

const RULES: &str = "agent.default.runtime = 'hermes'\n";
const LINE: &str = "Sorry, I am having technical trouble at the moment.";
const OWNER: &str = "7001";

fn retry(attempt: u32) -> String {
    format!("⏳ Retrying in {}s (attempt {attempt}/8)...", 1 << attempt)
}

fn error(request: u32) -> String {
    format!("LLM error api_error: The server failed (request_id: req_0{request}Pq4vNd)")
}

async fn say(proxy: &Proxy, chat: &str, text: &str) -> String {
    let reply = proxy.call(send("a", "telegram", chat, text)).await;
    assert_eq!(reply.status, 200, "{}", reply.text());
    reply.message_id()
}

fn shown(channels: &Channels, chat: &str) -> Vec<String> {
    channels.chat(chat).into_iter().map(|shown| shown.text).collect()
}

#[tokio::test]
async fn a_group_gets_one_line_and_the_log_and_the_operator_get_the_masked_detail() {
    let notify =
        "operator.notify = { channel = 'telegram', chat = 7001, token_env = 'SCOUT_TOKEN' }";
    let (mut proxy, channels) = start(&format!("{RULES}{notify}")).await;
    for request in 1..4 {
        say(&proxy, GROUP, &format!("{} for ann@example.com, {CARD}", error(request))).await;
    }
    eventually("the repeats are throttled", async || {
        proxy.metric(&["alerts_total", "notice", "suppressed"]).await == 2
            && !channels.chat(OWNER).is_empty()
    })
    .await;
    let (log, alerts) = (proxy.audit(), shown(&channels, OWNER));
    let actions = Vec::from_iter(log.iter().map(|line| &line["action"]));
    assert_eq!(actions, ["redact", "drop", "drop"]);
    assert_eq!(alerts.len(), 1);
    for detail in [log[0]["excerpt"].as_str().unwrap(), &alerts[0]] {
        assert!(detail.contains(&error(1)), "{detail}");
        assert!(!detail.contains("example.com") && !detail.contains(CARD), "{detail}");
    }

    proxy.crash_and_restart().await;
    channels.inbound(&proxy, GROUP, true, "Lunch, anyone?").await;
    proxy.call(by_second_bot(send("b", "telegram", GROUP, &retry(1)))).await;
    assert_eq!(shown(&channels, GROUP), [LINE]);
}

#[tokio::test]
async fn the_owner_sees_each_notice_once_and_again_after_asking_again() {
    let (proxy, channels) = start(&format!("{RULES}operator.ids = ['telegram:{OWNER}']")).await;
    for text in [retry(1), retry(2), error(1), retry(3), error(2)] {
        say(&proxy, OWNER, &text).await;
        say(&proxy, "7002", &text).await;
    }
    assert_eq!(shown(&channels, OWNER), [retry(1), error(1)]);
    assert_eq!(shown(&channels, "7002"), [LINE]);

    channels.inbound(&proxy, OWNER, true, "And now?").await;
    say(&proxy, OWNER, &error(3)).await;
    assert_eq!(shown(&channels, OWNER), [retry(1), error(1), error(3)]);
}

#[tokio::test]
async fn a_line_of_progress_shows_once_as_it_is_and_can_be_edited() {
    let (proxy, channels) = start(RULES).await;
    let progress = |minutes: u32| format!("⏳ Working — {minutes} min");
    let id = say(&proxy, GROUP, &progress(3)).await;
    proxy.call(change("a", "telegram", GROUP, &id, Some(&progress(6)))).await;
    say(&proxy, GROUP, &progress(9)).await;
    assert_eq!(channels.shown(), [progress(6)]);
}

#[tokio::test]
async fn a_line_that_the_chat_does_not_show_does_not_count() {
    let (proxy, channels) = start(RULES).await;
    for status in [400, 500] {
        channels.next(Fault::Reject(status));
        assert_eq!(proxy.call(send("a", "telegram", GROUP, &retry(1))).await.status, status);
    }
    for replacement in [None, Some("It rains.")] {
        let id = say(&proxy, GROUP, &retry(2)).await;
        assert_eq!(channels.shown(), [LINE]);
        proxy.call(change("a", "telegram", GROUP, &id, replacement)).await;
    }
    say(&proxy, GROUP, &error(1)).await;
    assert_eq!(channels.shown(), ["It rains.", LINE]);
}

#[tokio::test]
async fn a_preview_that_turns_into_a_notice_shows_the_line_once_and_can_still_be_the_answer() {
    let (proxy, channels) = start(RULES).await;
    let edit = async |id: &str, text: &str| {
        assert_eq!(proxy.call(change("a", "telegram", GROUP, id, Some(text))).await.status, 200);
    };
    let first = say(&proxy, GROUP, "Working").await;
    edit(&first, &retry(1)).await;
    edit(&first, &error(1)).await;
    assert_eq!(proxy.audit().last().unwrap()["action"], "drop");

    let second = say(&proxy, GROUP, "Thinking").await;
    edit(&second, &retry(2)).await;
    eventually("the second preview is gone", async || channels.shown() == [LINE]).await;
    edit(&second, "It rains.").await;
    assert_eq!(channels.shown(), [LINE, "It rains."]);
}

#[tokio::test]
async fn every_part_of_a_trace_that_its_runtime_has_cut_up_is_kept_out() {
    let (proxy, channels) = start(RULES).await;
    let frames = "  File \"/srv/a.py\", line 7, in run\n    step()\n".repeat(30);
    for part in [
        format!("Traceback (most recent call last):\n{frames}"),
        format!("{frames}KeyError: 'choices'"),
    ] {
        proxy.call(send("a", "discord", "1300", &part)).await;
    }
    assert_eq!(channels.shown(), [LINE]);
    assert!(proxy.audit()[1]["excerpt"].as_str().unwrap().ends_with("KeyError: 'choices'"));
}

#[tokio::test]
async fn notices_use_up_no_budget_and_a_runtime_is_not_told_that_it_is_spent() {
    let rules = "send_budget.limit = 2\nagent.a.runtime = 'hermes'\nagent.a.send_budget.limit = 2";
    for (agent, notices, status) in [("a", 1, 200), ("plain", 3, 400)] {
        let (proxy, channels) = start(rules).await;
        let texts = (1..4).map(retry).chain(["One", "Two"].map(String::from));
        for text in texts {
            assert_eq!(proxy.call(send(agent, "telegram", GROUP, &text)).await.status, 200);
        }
        assert_eq!(proxy.call(send(agent, "telegram", GROUP, "Three")).await.status, status);
        assert_eq!(channels.shown()[notices..], ["One", "Two"]);
    }
}

#[tokio::test]
async fn the_default_and_observe_mode_change_nothing() {
    let observing = format!("mode = 'observe'\n{RULES}");
    for (rules, actions) in [("", ["flag"; 2]), (&observing, ["would_redact", "would_drop"])] {
        let (proxy, channels) = start(rules).await;
        say(&proxy, GROUP, &error(1)).await;
        say(&proxy, GROUP, &error(2)).await;
        assert_eq!(channels.shown(), [error(1), error(2)]);
        assert_eq!(Vec::from_iter(proxy.audit().iter().map(|line| &line["action"])), actions);
    }
}

#[tokio::test]
async fn the_line_can_be_translated_or_left_out() {
    let rules = "agent.a.notice = { action = 'redact', text = 'Störung (kurz).' }\n\
                 agent.b.notice = { action = 'redact', text = '' }";
    let (proxy, channels) = start(rules).await;
    for agent in ["b", "a"] {
        let mode = json!({ "parse_mode": "MarkdownV2" });
        let request = send_with(agent, "telegram", GROUP, r"HTTP 401: Bad key\.", &mode);
        assert_eq!(proxy.call(request).await.status, 200);
    }
    assert_eq!(channels.shown(), [r"Störung \(kurz\)\."]);
}

#[tokio::test]
async fn a_check_and_a_dry_run_give_the_line_too() {
    let proxy = Proxy::start(RULES).await;
    let api = async |route: &str, body| {
        proxy.call(post(&format!("/@a/outwarden/v1/{route}"), &body)).await.json()
    };
    let to_customer = |text| json!({ "channel": "whatsapp", "chat": "15550100", "text": text });
    let first = api("check", to_customer(error(1))).await;
    assert_eq!(first["texts"], json!([LINE]));
    api("outcome", json!({ "ticket": first["ticket"], "outcome": "delivered" })).await;
    let second = api("check", to_customer(error(2))).await;
    assert_eq!(json!([second["allow"], second["rule"]]), json!([false, "notice"]));

    let (rules, text) = (proxy.rules(), error(1));
    let args = ["try", "--rules", rules.to_str().unwrap(), "--chat", GROUP, &text];
    let printed = proxy.printed_by(&args).await;
    assert!(printed.contains(LINE), "{printed}");
}
