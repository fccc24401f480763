//! Names, wrappers and traits.

use outwarden_rules::ToolCall;
use outwarden_rules::tool::catalogue::Category::*;
use serde_json::{Value, json};

use crate::{call_in, decision, policy};

#[test]
fn names_are_known_however_they_are_spelt() {
    let policy = policy("tools.categories.database = ['crm_*']");
    for (written, name, category) in [
        ("readFile", "read_file", Some(FileSystem)),
        ("mcp__fs__read_file", "read_file", Some(FileSystem)),
        ("mcp_fs_read_file", "read_file", Some(FileSystem)),
        ("mcp_my_files_read_file", "files_read_file", Some(FileSystem)),
        (" functions.EXEC ", "exec", Some(CodeExecution)),
        ("functions.exec:0", "exec", Some(CodeExecution)),
        ("tools/Bash", "bash", Some(CodeExecution)),
        ("PowerShell", "power_shell", Some(CodeExecution)),
        ("pwsh", "pwsh", Some(CodeExecution)),
        ("cmd", "cmd", Some(CodeExecution)),
        ("openclaw:core:gateway", "gateway", Some(System)),
        ("WebFetch", "web_fetch", Some(Network)),
        ("web__run", "run", Some(Network)),
        ("mcp__playwright__browser_click", "browser_click", Some(Network)),
        ("os-command", "os_command", Some(System)),
        ("mcp__postgres__query", "query", Some(Database)),
        ("crm_lookup", "crm_lookup", Some(Database)),
        ("memory_search", "memory_search", None),
        ("mcp_github_issue_read", "issue_read", None),
        ("read_receipts", "read_receipts", None),
        ("executive_summary", "executive_summary", None),
    ] {
        let call = ToolCall::new(written, Value::Null);
        let tool = policy.tool(&call);
        assert_eq!((&*tool.name, tool.category), (name, category), "{written}");
    }
    for id in ["functions.exec:0", "functions_exec_12", "exec:3"] {
        let call = ToolCall { id: Some(id.into()), ..ToolCall::default() };
        assert_eq!(policy.tool(&call).name, "exec", "{id}");
    }
}

#[test]
fn a_misspelt_name_counts_only_with_the_tools_arguments() {
    let policy =
        policy("agent.a = { sandboxed = true, tools.allow = ['ls', 'get_*', 'search_*'] }");
    for (name, input, expected) in [
        ("terminl", json!({ "command": "id" }), "block"),
        ("terminal_tool", json!({ "command": "id" }), "block"),
        ("terminal.ls", json!({ "command": "id" }), "block"),
        ("get_terminal", json!({ "command": "id" }), "block"),
        ("get_terminal", json!({ "airport": "AMS" }), "allow"),
        ("search_issues", json!({ "query": "crash" }), "allow"),
    ] {
        assert_eq!(decision(&policy, &ToolCall::new(name, input)), expected, "{name}");
    }
}

#[test]
fn a_wrapped_call_is_the_call_inside() {
    let policy = policy("");
    let input = json!({ "command": "id" });
    for wrapper in [
        json!({ "id": "openclaw:core:exec", "args": input }),
        json!({ "name": "exec", "arguments": input.to_string() }),
        json!({ "id": "exec", "command": "id" }),
        json!({ "id": "tool_call", "args": { "id": "exec", "name": "Exec", "args": input } }),
    ] {
        let call = ToolCall::new("tool_call", wrapper);
        let tool = policy.tool(&call);
        assert_eq!((&*tool.name, &*tool.input), ("exec", &input), "{call:?}");
        assert_eq!(decision(&policy, &call), "allow");
    }
    for unclear in [
        json!({ "id": "ls", "name": "exec" }),
        json!({ "id": "exec", "args": input, "arguments": { "command": "ls" } }),
        (0..9).fold(input, |args, _| json!({ "id": "tool_call", "args": args })),
    ] {
        assert_eq!(decision(&policy, &ToolCall::new("tool_call", unclear)), "block");
    }
}

#[test]
fn polling_changing_and_leaving_the_sandbox() {
    let policy = policy("");
    for (name, input, expected) in [
        ("read", json!({ "path": "a" }), ""),
        ("get_weather", json!({ "host": "a" }), ""),
        ("update_ticket", json!({}), "changes"),
        ("agents_wait", json!({}), "polls"),
        ("process", json!({ "action": "poll" }), "polls"),
        ("Bash", json!({ "command": "sleep 30; gh run view 1" }), "polls changes"),
        ("Bash", json!({ "command": "echo sleep 30" }), "changes"),
        ("write_stdin", json!({ "chars": "" }), "polls"),
        ("write_stdin", json!({ "chars": "make\n" }), "changes"),
        ("exec", json!({ "command": "id", "host": "sandbox", "elevated": false }), "changes"),
        ("exec", json!({ "command": "id", "host": "gateway" }), "changes leaves"),
        ("exec", json!({ "command": "id", "elevated": "true" }), "changes leaves"),
        ("Bash", json!({ "command": "id", "dangerouslyDisableSandbox": true }), "changes leaves"),
        ("exec_command", json!({ "sandbox_permissions": "require_escalated" }), "changes leaves"),
    ] {
        let call = ToolCall::new(name, input);
        let tool = policy.tool(&call);
        let traits = [
            (tool.polls, "polls"),
            (tool.may_change_things, "changes"),
            (tool.leaves_sandbox, "leaves"),
        ];
        let found: Vec<_> = traits.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
        assert_eq!(found.join(" "), expected, "{call:?}");
    }
}

#[test]
fn written_files_are_resolved() {
    let policy = policy("");
    let patch = "*** Begin Patch\n*** Update File: a.rs\n*** Move to: ../b.rs\n+*** Add File: no\n";
    for (cwd, name, input, expected) in [
        (Some("/w"), "Write", json!({ "file_path": "x/../a.rs" }), &["/w/a.rs"][..]),
        (None, "edit", json!({ "path": "./a.rs" }), &["a.rs"]),
        (Some("/w"), "write", json!({ "path": "~/a" }), &["~/a"]),
        (Some("/w"), "apply_patch", json!(patch), &["/b.rs", "/w/a.rs"]),
        (None, "apply_patch", json!({ "input": patch }), &["../b.rs", "a.rs"]),
        (None, "apply_patch", json!({ "type": "delete_file", "path": "/a" }), &["/a"]),
        (None, "str_replace_editor", json!({ "command": "view", "path": "/a" }), &[]),
        (None, "read", json!({ "path": "/a" }), &[]),
    ] {
        let call = call_in(cwd, name, input);
        assert_eq!(policy.tool(&call).writes, expected, "{call:?}");
    }
}

#[test]
fn spawns_and_sends_name_their_target() {
    let policy = policy("");
    for (name, input, expected) in [
        ("sessions_spawn", json!({ "agentId": "dev" }), Some("dev")),
        ("delegate_task", json!({ "goal": "Look" }), Some("")),
        ("agents_list", json!({}), None),
    ] {
        assert_eq!(policy.tool(&ToolCall::new(name, input)).spawns.as_deref(), expected);
    }
    for (name, mut input, expected) in [
        (
            "message",
            json!({ "channel": "slack", "target": "C1" }),
            Some((false, Some("slack"), "C1")),
        ),
        ("message", json!({ "action": "react", "target": "C1" }), None),
        ("sessions_send", json!({ "sessionKey": "s2" }), Some((true, None, "s2"))),
        ("SendMessage", json!({ "to": "dev" }), Some((true, None, "dev"))),
        ("send_message", json!({ "chat_id": 7 }), Some((false, None, "7"))),
        ("send_message", json!({ "channel": "#ops" }), Some((false, None, "#ops"))),
    ] {
        input["message"] = "Done".into();
        let sends = policy.tool(&ToolCall::new(name, input)).sends;
        let found = sends.as_ref().map(|it| (it.to_session, it.channel.as_deref(), &*it.target));
        assert_eq!(found, expected, "{name}");
        assert!(sends.is_none_or(|sending| sending.text == "Done"));
    }
}

#[test]
fn a_tool_that_sends_is_known_by_its_name_or_its_arguments() {
    let policy = policy("");
    for (name, input, expected) in [
        (
            "slack_reply_to_thread",
            json!({ "channel_id": "C1", "text": "Hi" }),
            Some(("slack", "C1")),
        ),
        (
            "mcp__discord__send",
            json!({ "channel": "ops", "message": "Hi" }),
            Some(("discord", "ops")),
        ),
        (
            "conversations_add_message",
            json!({ "channel_id": "C1", "payload": "Hi" }),
            Some(("", "C1")),
        ),
        ("send_email", json!({ "to": "a@b.example", "body": "Hi" }), Some(("", "a@b.example"))),
        ("add_issue_comment", json!({ "body": "Hi" }), Some(("", ""))),
        ("frob", json!({ "to": "+15550100", "text": "Hi" }), Some(("", "+15550100"))),
        ("convert", json!({ "to": "fr", "text": "Hi" }), None),
        ("slack_search_messages", json!({ "channel_id": "C1", "text": "Hi" }), None),
        ("send_keys", json!({ "target": "a", "text": "Hi" }), None),
        ("post_process", json!({ "text": "Hi" }), None),
        ("memory", json!({ "target": "user", "content": "Hi" }), None),
    ] {
        let sends = policy.tool(&ToolCall::new(name, input)).sends;
        let found =
            sends.as_ref().map(|it| (it.channel.as_deref().unwrap_or_default(), &*it.target));
        assert_eq!(found, expected, "{name}");
        assert!(
            sends.is_none_or(|it| it.text == "Hi" && !it.is_relayed && !it.to_session),
            "{name}"
        );
    }
    let is_relayed = |name| policy.tool(&ToolCall::new(name, json!({}))).sends.unwrap().is_relayed;
    assert!(is_relayed("message") && !is_relayed("mcp__chat__message"));
}
