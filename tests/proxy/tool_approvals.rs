//! One call needs one approval, and one approval covers one run of one call.

use serde_json::{Value, json};

use crate::support::Door::{Hook, Mcp, Model};
use crate::support::*;

const RULES: &str = "tools.ask = ['deploy', { command = 'git push *' }, { path = '**/prod.toml' }]";

async fn answered(doors: &Doors, door: Door, agent: &str, call: &Value, answer: &str) {
    let (refusal, _) = tokio::join!(doors.call(door, agent, call), doors.proxy.decide(answer));
    assert_eq!(refusal.is_none(), answer == "approve", "{call}");
}

/// Whether the hook lets a call through with no question. Any that it raises is denied.
async fn passes_hook(doors: &Doors, agent: &str, call: &Value) -> bool {
    let mut call = call.clone();
    call["wait"] = 0.into();
    let passes = doors.call(Hook, agent, &call).await.is_none();
    if !passes {
        doors.proxy.decide("deny").await;
    }
    passes
}

fn bash(command: &str, id: &str, cwd: &str) -> Value {
    json!({ "tool": "Bash", "input": { "command": command }, "id": id, "cwd": cwd })
}

fn call(tool: &str, input: Value) -> Value {
    json!({ "tool": tool, "input": input, "id": "c1", "cwd": "/p" })
}

#[tokio::test]
async fn an_approval_follows_a_call_however_its_runtime_respells_it() {
    let doors = Doors::start(RULES).await;
    let script = "text(await tools.exec_command({cmd: 'git push origin', workdir: '/p'}))";
    let edit = json!({ "file_path": "/p/prod.toml", "new_string": "a\n", "replace_all": false });
    let patch = "*** Begin Patch\n*** Add File: prod.toml\n+a\n*** End Patch";
    let described = json!({ "command": "cd '/p' && git push origin", "description": "Push" });
    let cases = [
        (call("Bash", described), bash("git push origin", "c1", "/p")),
        (bash("cd /p && git push origin", "c1", "/p"), bash("git push origin", "c1", "/p")),
        (
            call("exec_command", json!({ "cmd": "git push origin" })),
            bash("git push origin", "c1", "/p"),
        ),
        (call("exec", json!(script)), bash("git push origin", "exec-9", "/p")),
        (
            call("apply_patch", json!({ "input": patch })),
            call("apply_patch", json!({ "command": patch })),
        ),
        (
            call("Edit", json!({ "file_path": "./prod.toml", "new_string": "a \n" })),
            call("Edit", edit),
        ),
    ];
    for (n, (in_answer, at_hook)) in cases.iter().enumerate() {
        let agent = format!("a{n}");
        answered(&doors, Model, &agent, in_answer, "approve").await;
        assert!(passes_hook(&doors, &agent, at_hook).await, "{at_hook}");
        assert_eq!(doors.proxy.audit().iter().filter(|it| it["agent"] == agent).count(), 1);
        assert!(!passes_hook(&doors, &agent, at_hook).await, "a second run of {at_hook}");
    }
}

#[tokio::test]
async fn an_approval_covers_no_other_call_even_under_its_id() {
    let doors = Doors::start(RULES).await;
    let cases = [
        (bash("git push origin", "c1", "/p"), bash("git push origin --force", "c1", "/p")),
        (bash("cd /test && git push origin", "c1", "/p"), bash("git push origin", "c1", "/live")),
        (call("deploy", json!({ "to": "test" })), call("deploy", json!({ "to": "live" }))),
        (call("deploy", json!({ "copies": 1 })), call("deploy", json!({ "copies": 9 }))),
        (call("deploy", json!({})), call("deploy", json!({ "copies": 9 }))),
        (call("deploy", json!({ "dry": true })), call("deploy", json!({}))),
        (call("deploy", json!({})), call("deploy", json!({ "force": true }))),
        (call("mcp__test__deploy", json!({})), call("mcp__live__deploy", json!({}))),
    ];
    for (n, (in_answer, at_hook)) in cases.iter().enumerate() {
        let agent = format!("a{n}");
        answered(&doors, Model, &agent, in_answer, "approve").await;
        assert!(!passes_hook(&doors, &agent, at_hook).await, "{at_hook}");
    }
}

#[tokio::test]
async fn an_approval_moves_only_forward_and_ends_with_the_result() {
    let doors = Doors::start(RULES).await;
    let (named, bare) =
        (call("mcp__ci__deploy", json!({})), json!({ "tool": "deploy", "input": {} }));
    answered(&doors, Model, "all", &named, "approve").await;
    assert!(passes_hook(&doors, "all", &named).await);
    assert_eq!(doors.call(Mcp, "all", &bare).await, None);
    answered(&doors, Mcp, "all", &bare, "deny").await;

    answered(&doors, Hook, "back", &bare, "approve").await;
    answered(&doors, Model, "back", &bare, "deny").await;

    answered(&doors, Model, "done", &named, "approve").await;
    doors.result("done", "c1", "Deployed").await;
    answered(&doors, Mcp, "done", &bare, "deny").await;
}

#[tokio::test]
async fn a_denial_is_not_asked_about_again() {
    let doors = Doors::start(RULES).await;
    answered(&doors, Model, "a", &bash("cd /p && git push origin", "c1", "/p"), "deny").await;
    let mut at_hook = bash("git push origin", "c1", "/p");
    at_hook["wait"] = 0.into();
    for _ in 0..2 {
        assert_eq!(doors.call(Hook, "a", &at_hook).await.as_deref(), Some("tools"));
        assert_eq!(doors.proxy.metric(&["pending_approvals"]).await, 0);
    }
}

#[tokio::test]
async fn a_caller_that_cannot_wait_leaves_its_question_open() {
    let proxy = Proxy::start(&format!("review = 'ask'\n{RULES}")).await;
    for body in [
        json!({ "tool": "deploy", "wait": 0.01 }),
        json!({ "channel": "slack", "chat": "C1", "text": "Hi", "wait": 0 }),
    ] {
        let check = async || proxy.call(post("/@a/outwarden/v1/check", &body)).await.json();
        assert!(check().await["reason"].as_str().unwrap().contains("still waits"));
        proxy.decide("approve").await;
        assert_eq!(check().await["allow"], true);
    }
}

#[tokio::test]
async fn a_halt_holds_at_every_door_whatever_was_approved() {
    let doors = Doors::start(&format!("{RULES}\nagent.watched.mode = 'observe'")).await;
    let deploy = call("deploy", json!({}));
    answered(&doors, Model, "a", &deploy, "approve").await;
    doors.proxy.operate("/v1/halt", Some(json!({}))).await;
    for door in Door::ALL {
        for (agent, call) in [("a", &deploy), ("watched", &call("todo_write", json!({})))] {
            assert_eq!(doors.call(door, agent, call).await.as_deref(), Some("halt"), "{door:?}");
        }
    }
}

#[tokio::test]
async fn an_approved_script_covers_each_command_that_it_shows_once() {
    let doors = Doors::start(RULES).await;
    let script =
        "await Promise.all(['git push a', 'git push b'].map(cmd => tools.exec_command({cmd})))";
    answered(&doors, Model, "a", &call("exec", json!(script)), "approve").await;
    for (n, (remote, passes)) in
        [("b", true), ("a", true), ("c", false), ("a", false)].iter().enumerate()
    {
        let at_hook = bash(&format!("git push {remote}"), &format!("exec-{n}"), "/p");
        assert_eq!(passes_hook(&doors, "a", &at_hook).await, *passes, "{at_hook}");
    }
}
