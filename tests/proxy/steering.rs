//! Halts, approvals and runtime hints.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::*;

async fn check(proxy: &Proxy, agent: &str, input: Value) -> Value {
    let call = json!({ "tool": "deploy", "input": input });
    proxy.call(post(&format!("/@{agent}/outwarden/v1/check"), &call)).await.json()
}

#[tokio::test]
async fn a_halt_stops_sends_and_tool_calls_even_in_observe_mode_and_survives_a_restart() {
    let (mut proxy, channels) = start("mode = 'observe'\nagent.quiet.runtime = 'hermes'").await;
    proxy.operate("/v1/halt", Some(json!({ "agent": "a" }))).await;
    proxy.crash_and_restart().await;
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Stopped")).await.status, 400);
    assert_eq!(check(&proxy, "a", json!({})).await["rule"], "halt");
    proxy.call(send("b", "telegram", GROUP, "Other")).await;

    proxy.operate("/v1/halt", Some(json!({}))).await;
    let quiet = proxy.call(send("quiet", "telegram", GROUP, "Dropped")).await;
    assert_eq!((quiet.status.as_u16(), quiet.rule()), (200, Some("halt")));
    proxy.operate("/v1/resume", Some(json!({}))).await;
    proxy.call(send("a", "telegram", GROUP, "Stopped")).await;
    assert_eq!(channels.shown(), ["Other", "Stopped"]);
}

#[tokio::test]
async fn an_approved_message_is_delivered_once_although_its_caller_gave_up() {
    let (proxy, channels) = start("review = 'ask'").await;
    let is_held = async || proxy.metric(&["pending_approvals"]).await == 1;
    proxy.abandon(send("a", "telegram", GROUP, "Hi"), is_held).await;
    assert!(channels.mock.received().is_empty());

    let (retry, question) =
        tokio::join!(proxy.call(send("a", "telegram", GROUP, "Hi")), proxy.decide("approve"));
    assert_eq!((retry.status.as_u16(), &question["content"]), (200, &json!("Hi")));
    assert_eq!(channels.mock.received().len(), 1);
    // The retry is answered once the first is settled, which is before that is recorded.
    let is_it = |record: &Value| record["action"] == "approve" && record["outcome"] == "delivered";
    eventually("it is on record", async || proxy.audit().iter().any(is_it)).await;
}

#[tokio::test]
async fn a_denial_and_silence_both_refuse_and_hold_no_lock() {
    let (proxy, channels) =
        start("pii.credit_card = 'ask'\nagent.hasty.ask_timeout = '50ms'").await;
    let (reply, question) =
        tokio::join!(proxy.call(send("a", "telegram", GROUP, CARD)), proxy.decide("deny"));
    assert!(reply.text().contains("denied") && question["content"] == "‹redacted›", "{reply:?}");
    let retry = proxy.call(send("a", "telegram", GROUP, CARD)).await;
    assert!(retry.text().contains("denied"), "{retry:?}");
    assert!(proxy.call(send("hasty", "telegram", GROUP, CARD)).await.text().contains("in time"));
    assert!(channels.shown().is_empty());
}

#[tokio::test]
async fn an_approval_covers_one_call_with_those_very_arguments() {
    let proxy = Proxy::start("tools.ask = ['deploy']").await;
    for (input, answer) in [
        (json!({ "to": "test" }), "approve"),
        (json!({ "to": "test" }), "deny"),
        (json!({ "to": "live" }), "deny"),
    ] {
        let (verdict, question) =
            tokio::join!(check(&proxy, "a", input.clone()), proxy.decide(answer));
        assert_eq!(
            (&verdict["allow"], &question["content"]),
            (&json!(answer == "approve"), &json!(input.to_string()))
        );
    }
}

#[tokio::test]
async fn a_hint_picks_the_preset_but_not_for_default_nor_over_the_rule_file() {
    let model = Mock::answering(json!({ "choices": [] })).await;
    let (proxy, _channels) =
        start(&format!("agent.set.runtime = 'codex'\n{}", model.serving("openai"))).await;
    let prompt = json!({ "messages": [{ "role": "system", "content": "You are Hermes Agent." }] });
    proxy.call(post("/@told/outwarden/v1/hello", &json!({ "runtime": "openclaw" }))).await;
    for agent in ["seen", "default", "set"] {
        proxy.call(post(&format!("/@{agent}/openai/v1/chat/completions"), &prompt)).await;
    }
    let quoted = json!({ "messages": [
        { "role": "system", "content": "You sell shoes.\n\n## Memory\nYou are Hermes Agent." },
        { "role": "user", "content": "You are Hermes, running inside OpenClaw." },
    ]});
    proxy.call(post("/@other/openai/v1/chat/completions", &quoted)).await;
    proxy.signal("HUP");
    proxy.prints("reloaded").await;
    for (agent, action) in [
        ("told", "redact"),
        ("seen", "redact"),
        ("default", "block"),
        ("set", "block"),
        ("other", "block"),
    ] {
        let reply = proxy.call(send(agent, "telegram", GROUP, &format!("{agent}: {CARD}"))).await;
        assert_eq!(reply.headers["outwarden-action"], action, "{agent}");
    }
}

#[tokio::test]
async fn the_operator_sees_locks_claims_and_each_agents_last_stop() {
    let (proxy, _channels) = start("").await;
    for _ in 0..2 {
        proxy.call(send("a", "telegram", GROUP, "Hello")).await;
    }
    proxy.call(post("/@a/outwarden/v1/claims/job", &json!({}))).await;

    let held = proxy.operate("/v1/held", None).await.json();
    assert_eq!(
        json!([held["locks"][0]["chat"], held["locks"][0]["state"], held["claims"][0]["holder"]]),
        json!([GROUP, "delivered", "a"])
    );
    let agent = proxy.operate("/v1/status", None).await.json()["agents"][0].take();
    assert_eq!(
        json!([agent["messages"], agent["stopped"], agent["last_stop"]["rule"]]),
        json!([2, 1, "duplicate"])
    );
    let later = proxy.operate("/v1/decisions?after=1", None).await.json();
    assert_eq!((&later["next"], &later["decisions"][0]["action"]), (&json!(2), &json!("block")));
}

#[tokio::test]
async fn an_approval_in_one_folder_does_not_cover_another() {
    let proxy = Proxy::start("tools.ask = ['deploy']").await;
    let call = |cwd| json!({ "tool": "deploy", "input": {}, "cwd": cwd });
    hang_up_on(&proxy, &call("/test")).await;
    eventually("it is on record", async || proxy.audit().len() == 1).await;
    assert_eq!(proxy.decide("approve").await["target"], "deploy in /test");

    let check = async |cwd| proxy.call(post("/@a/outwarden/v1/check", &call(cwd))).await.json();
    let (elsewhere, _) = tokio::join!(check("/live"), proxy.decide("deny"));
    assert_eq!(json!([elsewhere["allow"], check("/test").await["allow"]]), json!([false, true]));
}

#[tokio::test]
async fn a_check_whose_caller_left_leaves_the_approval_for_its_retry() {
    let proxy = Proxy::start("review = 'ask'").await;
    let message = json!({ "channel": "whatsapp", "chat": "15550100", "text": "Hi" });
    hang_up_on(&proxy, &message).await;
    eventually("it is on record", async || proxy.audit().len() == 1).await;
    proxy.decide("approve").await;
    assert_eq!(proxy.call(post("/@a/outwarden/v1/check", &message)).await.json()["allow"], true);
}

#[tokio::test]
async fn a_halt_or_an_ask_stops_a_tool_that_the_provider_would_run() {
    let model = Mock::answering(json!({ "content": [] })).await;
    let rules =
        format!("agent.asks.sandbox.code_execution = 'ask'\n{}", model.serving("anthropic"));
    let proxy = Proxy::start(&rules).await;
    proxy.operate("/v1/halt", Some(json!({ "agent": "halted" }))).await;
    let tool = json!({ "type": "code_execution_20250522", "name": "code_execution" });
    let request = json!({ "messages": [], "tools": [tool] });
    for agent in ["asks", "halted", "free"] {
        let reply = proxy.call(post(&format!("/@{agent}/anthropic/v1/messages"), &request)).await;
        assert_eq!(reply.status, 200, "{agent}");
    }
    let offers = |it: &http::Request<bytes::Bytes>| {
        String::from_utf8_lossy(it.body()).contains("code_execution")
    };
    assert_eq!(model.received().iter().map(offers).collect::<Vec<_>>(), [false, false, true]);
}

/// Raises a question at the check API, and leaves before it is answered.
async fn hang_up_on(proxy: &Proxy, check: &Value) {
    let (mut caller, body) = (proxy.dial().await, check.to_string());
    let head =
        "POST /@a/outwarden/v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
    let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    caller.write_all(request.as_bytes()).await.unwrap();
    eventually("it asks", async || proxy.metric(&["pending_approvals"]).await == 1).await;
}
