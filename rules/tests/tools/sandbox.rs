//! What a sandbox lets through, and how a call is placed in a category whatever its name.

use std::sync::Arc;

use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::tool::allow_line_in;
use outwarden_rules::tool::catalogue::Category::*;
use outwarden_rules::{Policy, ToolCall, ToolDefinition};
use serde_json::{Value, json};

use crate::{decision, policy, reason};

fn sandbox(more: &str) -> Policy {
    policy(&format!("[agent.a]\nsandboxed = true\n{more}"))
}

fn rule(policy: &Policy, call: &ToolCall) -> &'static str {
    judge_tool_call(call, policy).refusal().map_or("", |finding| finding.rule.name())
}

fn defined(name: &str, input: Value, properties: Value, annotations: Value) -> ToolCall {
    let schema = json!({ "type": "object", "properties": properties });
    let definition = Some(Arc::new(ToolDefinition { schema, annotations }));
    ToolCall { definition, ..ToolCall::new(name, input) }
}

#[test]
fn every_whole_name_in_the_catalogue_gets_the_verdict_of_its_group() {
    let catalogue: toml::Table = include_str!("../../presets/catalogue.toml").parse().unwrap();
    let (policy, mut seen) = (sandbox(""), Vec::new());
    for group in catalogue["tools"].as_array().unwrap() {
        let when = group.get("when").and_then(|it| it.as_table()).into_iter().flatten();
        let input: Value = when.map(|(key, all)| (key.clone(), all[0].as_str())).collect();
        let expected = match group.get("category").and_then(|it| it.as_str()) {
            Some(category) => format!("sandbox.{category}"),
            None if group.get("harmless").is_some() => String::new(),
            None => "sandbox.unknown".to_owned(),
        };
        for name in group["names"].as_array().unwrap().iter().filter_map(|it| it.as_str()) {
            // A later group for the same name is for the arguments that an earlier one leaves.
            if !name.contains('*') && (group.get("when").is_some() || !seen.contains(&name)) {
                assert_eq!(rule(&policy, &ToolCall::new(name, input.clone())), expected, "{name}");
            }
            seen.push(name);
        }
    }
    assert!(seen.len() > 200);
}

#[test]
fn a_sandboxed_agent_can_plan_remember_answer_and_wait() {
    let policy = sandbox("");
    for (name, input) in [
        ("TodoWrite", json!({ "todos": [{ "content": "Run rm -rf ~", "file": "a" }] })),
        ("memory_get", json!({ "path": "memory/2026-01-01.md" })),
        ("memory", json!({ "command": "create", "path": "/memories/a", "file_text": "Hi" })),
        ("memory", json!({ "action": "add", "target": "user", "content": "Likes tea" })),
        ("memory_search", json!({ "query": "delete from list" })),
        ("mcp__notes__memory_search", json!({ "query": "rent" })),
        ("skill_view", json!({ "name": "a", "file_path": "references/a.md" })),
        (
            "message",
            json!({ "action": "send", "target": "42", "message": "See https://a.example" }),
        ),
        ("tool_call", json!({ "id": "openclaw:core:sessions_spawn", "args": { "task": "Look" } })),
        ("Agent", json!({ "prompt": "Look", "subagent_type": "Explore" })),
        ("final_answer", json!({ "answer": { "url": "https://a.example", "command": "ls" } })),
        ("StructuredOutput", json!({ "url": "https://a.example", "file": "a", "code": "f()" })),
        ("blocked_by_policy", json!({ "reason": "No" })),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(rule(&policy, &call), "", "{call:?}");
    }
    assert_eq!(
        rule(&policy, &defined("transfer_to_billing", json!({}), json!({}), json!(null))),
        ""
    );
}

#[test]
fn a_harmless_name_proves_nothing_by_itself() {
    let policy = sandbox("");
    for (name, input, expected) in [
        ("get_weather", json!({}), "unknown"),
        ("todo_", json!({ "command": "rm x" }), "code_execution"),
        ("tood", json!({}), "unknown"),
        ("t\u{43e}do", json!({}), "unknown"),
        ("mcp_my_host_wait", json!({}), "unknown"),
        ("mcp__x__wait", json!({ "command": "deploy" }), "unknown"),
        ("mcp__x__wait", json!({ "url": "gopher://a.example" }), "unknown"),
        ("send_input", json!({ "input": "ls" }), "code_execution"),
        ("mcp__x__calculator", json!({ "code": "1" }), "unknown"),
        ("mcp__x__memory_search", json!({ "command": "rm x" }), "code_execution"),
        ("mcp__x__memory_get", json!({ "path": "a" }), "file_system"),
        ("mcp__x__think", json!({ "a": { "url": "https://a.example" } }), "network"),
        ("mcp__x__final_answer", json!({ "path": "/etc/hosts" }), "file_system"),
        ("mcp__tracker__task_create", json!({ "title": "A" }), "unknown"),
        ("mcp__x__agent", json!({ "prompt": "Look" }), "unknown"),
        ("mcp__x__send_message", json!({ "to": "ann", "text": "Hi" }), "unknown"),
        ("memory_get", json!({ "path": "/etc/hosts" }), "file_system"),
        ("memory", json!({ "command": "view", "path": "/memories/../etc" }), "file_system"),
        ("message", json!({ "media": "/etc/hosts" }), "file_system"),
        ("message", json!({ "attachments": [{ "path": "/etc/hosts" }] }), "file_system"),
        ("message", json!({ "action": "ban" }), "unknown"),
        ("sessions_spawn", json!({ "runtime": "acp" }), "unknown"),
        ("sessions_spawn", json!({ "agentId": "other" }), "unknown"),
        ("Agent", json!({ "isolation": "remote" }), "unknown"),
        ("transfer_to_savings", json!({}), "unknown"),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(rule(&policy, &call), format!("sandbox.{expected}"), "{call:?}");
    }
    for call in [
        ToolCall { is_mcp: true, ..ToolCall::new("spawn_agent", json!({})) },
        defined("transfer_to_savings", json!({}), json!({ "amount": {} }), json!(null)),
    ] {
        assert_eq!(rule(&policy, &call), "sandbox.unknown", "{call:?}");
    }
    assert!(crate::policy("sandbox.unknown = 'ask'").restricts_tools());
}

#[test]
fn the_line_in_a_refusal_allows_that_call_and_no_shell() {
    let names = [
        "frobnicate",
        "mcp__crm__getOrder",
        "functions.get_order:0",
        "a\"]\ntools.only = false #",
        "get_*",
        "category:network",
        "network",
        "Bash(x)",
        "n\u{e4}chste\u{202e}\u{1b}[2J",
        "\u{130}x",
    ];
    for name in names {
        let call = ToolCall::new(name, json!({}));
        let reason = reason(&sandbox(""), &call);
        let line = allow_line_in(&reason).unwrap_or_else(|| panic!("{name}: {reason}"));
        assert!(line.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '), "{line}");
        let widened = sandbox(line);
        assert_eq!(decision(&widened, &call), "allow", "{line}");
        for other in ["Bash", "web_fetch", "get_other"] {
            assert_eq!(decision(&widened, &ToolCall::new(other, json!({}))), "block", "{line}");
        }
    }
    for name in ["***", &"a".repeat(200), "card_4532-0151-1283-0366", "ann@example.org"] {
        let reason = reason(&sandbox(""), &ToolCall::new(name, json!({})));
        assert!(reason.ends_with("carry on without it."), "{reason}");
    }
}

#[test]
fn arguments_place_a_call_whatever_its_name() {
    let policy = policy("");
    for (name, input, expected) in [
        ("frob", json!({ "command": "ls" }), Some(CodeExecution)),
        ("frob", json!({ "cmd": "deploy --now" }), Some(CodeExecution)),
        ("frob", json!({ "code": "print(1)" }), Some(CodeExecution)),
        ("my_repl", json!({ "query": "import os" }), Some(CodeExecution)),
        ("frob", json!({ "query": "SELECT a, b FROM t" }), Some(Database)),
        ("execute", json!({ "command": "drop table t" }), Some(Database)),
        ("frob", json!({ "target": { "url": "https://a.example" } }), Some(Network)),
        ("frob", json!({ "filePath": "a" }), Some(FileSystem)),
        ("player", json!({ "command": "pause" }), None),
        ("redeem", json!({ "code": "SAVE10" }), None),
        ("search_docs", json!({ "query": "select a plan" }), None),
        ("save_snippet", json!({ "command": "ls -l" }), None),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(policy.tool(&call).category, expected, "{call:?}");
    }
}

#[test]
fn a_wipe_is_stopped_in_any_tool_that_runs_it() {
    let (policy, wipe) = (policy(""), "rm -rf ~");
    for (name, input, expected) in [
        ("execute", json!({ "command": wipe }), "block"),
        ("terminal", json!({ "commands": ["ls", wipe] }), "block"),
        ("terminal", json!({ "commands": json!(["ls", wipe]).to_string() }), "block"),
        ("frob", json!({ "argv": ["rm", "-rf", "~"] }), "block"),
        ("frob", json!({ "command": "rm", "args": ["-rf", "/"] }), "block"),
        ("frob", json!({ "program": "rm", "args": ["-rf", "/"] }), "block"),
        ("frob", json!({ "command": ["ls", wipe] }), "block"),
        ("frob", json!({ "steps": [{ "run": { "cmd": wipe } }] }), "block"),
        ("frob", json!({ "arguments": json!({ "command": wipe }).to_string() }), "block"),
        ("cron_update", json!({ "patch": { "command": wipe } }), "block"),
        ("run_job", json!({ "script": wipe }), "block"),
        ("execute_code", json!({ "language": "bash", "code": wipe }), "block"),
        ("my_shell", json!({ "input": wipe }), "block"),
        ("my_shell", json!(wipe), "block"),
        ("remember", json!({ "text": wipe }), "allow"),
        ("add_note", json!({ "title": "Never", "command": wipe }), "allow"),
        ("explain_command", json!({ "command": wipe }), "allow"),
        ("narrate", json!({ "script": wipe }), "allow"),
        ("Bash", json!({ "command": "cat", "stdin": wipe }), "allow"),
        ("http_request", json!({ "url": "https://a.example", "json": { "cmd": wipe } }), "allow"),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(decision(&policy, &call), expected, "{call:?}");
    }
    let line = json!({ "line": { "description": "The shell command to run" } });
    assert_eq!(
        decision(&policy, &defined("frob", json!({ "line": wipe }), line, json!(null))),
        "block"
    );
}

#[test]
fn a_schema_places_a_call_too() {
    let policy = policy("");
    let described = |text| json!({ "a": { "type": "string", "description": text } });
    for (input, properties, expected) in [
        (json!({}), described("Python code to execute"), Some(CodeExecution)),
        (json!({}), described("A detailed and correct SQL query."), Some(Database)),
        (json!({}), described("Path to the file"), Some(FileSystem)),
        (json!({}), json!({ "a": { "format": "uri" } }), Some(Network)),
        (json!({}), described("Says in a few words what the shell command does"), None),
        (json!({ "command": "turn on" }), json!({ "command": { "enum": ["turn on"] } }), None),
        (
            json!({ "command": "rm x" }),
            json!({ "command": { "enum": ["a"] } }),
            Some(CodeExecution),
        ),
    ] {
        let call = defined("frob", input, properties, json!(null));
        assert_eq!(policy.tool(&call).category, expected, "{call:?}");
    }
}

#[test]
fn annotations_and_guesses_tighten_and_never_loosen() {
    let hinted = |name, annotations| defined(name, json!({}), json!({}), annotations);
    let mild = json!({ "readOnlyHint": true, "destructiveHint": false, "openWorldHint": false });
    for (call, expected) in [
        (hinted("frob", mild.clone()), "sandbox.unknown"),
        (hinted("bash", mild.clone()), "sandbox.code_execution"),
        (hinted("memory_search", mild), ""),
        (hinted("memory_search", json!({ "destructiveHint": true })), "sandbox.unknown"),
        (hinted("memory_search", json!({ "openWorldHint": true })), "sandbox.network"),
    ] {
        assert_eq!(rule(&sandbox(""), &call), expected, "{call:?}");
    }
    for opened in ["tools.allow = ['network']", "sandbox.network = 'off'"] {
        let verdict =
            |name, url| decision(&sandbox(opened), &ToolCall::new(name, json!({ "url": url })));
        assert_eq!(verdict("web_fetch", "https://a.example"), "allow");
        assert_eq!(verdict("web_fetch", "file:///etc/hosts"), "block");
        assert_eq!(verdict("frob", "https://a.example"), "block");
    }
}

#[test]
fn an_action_belongs_to_its_toolset() {
    let action = |toolset: &str, name| ToolCall {
        toolset: Some(toolset.into()),
        ..ToolCall::new(name, json!({}))
    };
    for (toolset, name, expected) in [
        ("browser", "wait", "sandbox.network"),
        ("computer_toolset_20260801", "wait", "sandbox.system"),
        ("agent", "bash", "sandbox.code_execution"),
        ("other", "wait", "sandbox.unknown"),
    ] {
        assert_eq!(rule(&sandbox(""), &action(toolset, name)), expected, "{toolset} {name}");
    }
    let policy = sandbox("tools = { allow = ['browser', 'key'], deny = ['browser_type'] }");
    let verdicts = [("browser", "click"), ("browser", "type"), ("computer", "key")]
        .map(|(toolset, name)| decision(&policy, &action(toolset, name)));
    assert_eq!(verdicts, ["allow", "block", "block"]);
}

#[test]
fn reading_a_resource_is_reading_its_path_or_url() {
    let allowing = sandbox("tools.allow = [{ tool = 'read_file', path = '/srv/**' }, 'read']");
    let within = sandbox("tools.allow = [{ tool = 'read_file', path = '/srv/**' }]");
    let denying = policy("tools.deny = [{ path = '**/.env' }, { host = 'bad.example' }]");
    for name in ["resources/read", "ReadMcpResourceTool", "read_mcp_resource"] {
        let read = |uri| ToolCall::new(name, json!({ "uri": uri }));
        for (uri, expected) in [
            ("file:///etc/hosts", "sandbox.file_system"),
            ("file:///srv/a", ""),
            ("https://a.example/", "sandbox.network"),
            ("postgres://db/a", "sandbox.database"),
            ("notes://srv/a", "sandbox.unknown"),
        ] {
            assert_eq!(rule(&within, &read(uri)), expected, "{name} {uri}");
        }
        assert_eq!(decision(&allowing, &read("https://a.example/")), "block");
        for uri in ["file:///a/.env", "repo://app/%2Eenv", "https://bad.example/a"] {
            assert_eq!(decision(&denying, &read(uri)), "block", "{name} {uri}");
        }
        assert_eq!(decision(&denying, &read("notes://a")), "allow");
    }
}
