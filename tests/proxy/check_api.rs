//! The agent API's door, for tool calls and for messages that the wire does not show.

use serde_json::{Value, json};

use crate::support::*;

async fn api(proxy: &Proxy, agent: &str, route: &str, body: Value) -> Reply {
    proxy.call(post(&format!("/@{agent}/outwarden/v1/{route}"), &body)).await
}

async fn check_text(proxy: &Proxy, text: &str) -> Value {
    api(
        proxy,
        "a",
        "check",
        json!({ "channel": "whatsapp", "chat": 15555550123_u64, "text": text }),
    )
    .await
    .json()
}

#[tokio::test]
async fn a_tool_call_gets_its_verdict() {
    let proxy = Proxy::start(
        "agent.scout.sandboxed = true\nagent.watched = { sandboxed = true, mode = 'observe' }",
    )
    .await;
    for (agent, tool, expected) in [
        ("scout", "Bash", json!([false, "block", "sandbox.code_execution"])),
        ("free", "Bash", json!([true, "allow", null])),
        ("watched", "Bash", json!([true, "flag", "sandbox.code_execution"])),
    ] {
        let answer =
            api(&proxy, agent, "check", json!({ "tool": tool, "input": { "command": "ls" } }))
                .await
                .json();
        assert_eq!(json!([answer["allow"], answer["action"], answer["rule"]]), expected);
    }
}

#[tokio::test]
async fn a_message_is_repaired_locked_and_settled_by_its_report() {
    let proxy = Proxy::start("agent.a.runtime = 'openclaw'").await;
    let text = format!("Paid by {CARD}");
    for outcome in ["rejected", "delivered"] {
        let answer = check_text(&proxy, &text).await;
        assert_eq!(
            (&answer["allow"], &answer["texts"]),
            (&json!(true), &json!(["Paid by ‹redacted›"]))
        );
        let report = json!({ "ticket": answer["ticket"], "outcome": outcome });
        for (agent, status) in [("b", 400), ("a", 200), ("a", 400)] {
            assert_eq!(api(&proxy, agent, "outcome", report.clone()).await.status, status);
        }
    }
    assert_eq!(check_text(&proxy, &text).await["action"], "drop");
    assert_eq!(check_text(&proxy, "NO_REPLY").await["allow"], false);
    let outcomes: Vec<_> = proxy.audit().iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["rejected", "delivered", "not_sent", "not_sent"]);
}

#[tokio::test]
async fn a_message_whose_outcome_is_not_reported_holds_its_lock_until_the_operator_approves() {
    let proxy = Proxy::start("").await;
    assert_eq!(check_text(&proxy, "Hello").await["allow"], true);
    assert!(
        check_text(&proxy, "Hello").await["reason"].as_str().unwrap().contains("may have arrived")
    );
    proxy.decide("approve").await;
    assert_eq!(check_text(&proxy, "Hello").await["allow"], true);
}

#[tokio::test]
async fn a_bad_check_is_explained_without_being_quoted() {
    let proxy = Proxy::start("").await;
    for (body, remedy) in [
        (json!({}), "Give a `tool`"),
        (json!({ "tool": "x", "args": {} }), "`input`"),
        (json!({ "tool": "x", "depth": CARD }), "expected u32"),
        (json!({ "text": "x", "channel": CARD, "chat": 1 }), "`whatsapp`"),
    ] {
        let reply = api(&proxy, "a", "check", body).await;
        assert!(
            reply.status == 400 && reply.text().contains(remedy) && !reply.text().contains("4242"),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_loop_is_stopped_at_the_same_send_on_the_wire_and_by_a_check() {
    let (proxy, _channels) =
        start("session_loop.message_sent_loop = 'block'\nduplicate.action = 'off'").await;
    // A message counts towards the session that its agent is working in.
    for agent in ["a", "b"] {
        api(&proxy, agent, "check", json!({ "tool": "get_weather", "input": {} })).await;
    }
    let (mut on_the_wire, mut checked) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        on_the_wire
            .push(proxy.call(send("b", "telegram", GROUP, "Still here")).await.status == 200);
        let answer = check_text(&proxy, "Still here").await;
        checked.push(answer["allow"] == true);
        api(&proxy, "a", "outcome", json!({ "ticket": answer["ticket"], "outcome": "delivered" }))
            .await;
    }
    assert_eq!([on_the_wire, checked], [[true, true, false]; 2]);
}
