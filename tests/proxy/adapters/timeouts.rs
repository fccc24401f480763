//! The hook answers before its runtime gives up on it.

use super::*;

/// A file that gives the hook two seconds, and an event from the runtime that reads the file.
fn short_timeouts() -> [(&'static str, String, Value); 5] {
    let hook = json!({"type": "command", "command": "outwarden hook || exit 2", "timeout": 2});
    let other = json!({"type": "command", "command": "lint", "timeout": 0.001});
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [other, hook]}]}}).to_string();
    let yaml = "hooks:\n  pre_tool_call:\n    - command: outwarden hook\n      timeout: 2\n";
    let (claude, mut codex) = (event("PreToolUse", "Bash"), event("PreToolUse", "Bash"));
    codex["turn_id"] = json!("t1");
    [
        ("home/.claude/settings.json", hooks.clone(), claude.clone()),
        (".claude/settings.local.json", hooks.clone(), claude),
        ("home/.codex/hooks.json", hooks.clone(), codex.clone()),
        (".codex/hooks.json", hooks, codex),
        ("home/.hermes/config.yaml", yaml.into(), event("pre_tool_call", "terminal")),
    ]
}

/// The event comes after `delay`, if the hook is still there.
async fn hook_under(file: &str, settings: &str, server: &str, event: &Value, delay: u64) -> Value {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join(file);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, settings).unwrap();
    let mut command = Command::from(outwarden(dir.path()));
    command.args(["hook", "--agent=scout", "--server", server]).kill_on_drop(true);
    command.env("HOME", dir.path().join("home")).env("CLAUDE_PROJECT_DIR", dir.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, event) = (child.stdin.take().unwrap(), event.to_string());
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(delay)).await;
        input.write_all(event.as_bytes()).await
    });
    let output = timeout(DEADLINE, child.wait_with_output()).await.unwrap().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn denial(answer: &Value) -> &str {
    let reason = answer.pointer("/hookSpecificOutput/permissionDecisionReason");
    reason.unwrap_or(&answer["reason"]).as_str().unwrap_or_else(|| panic!("allowed: {answer}"))
}

#[tokio::test]
async fn the_hook_denies_before_its_runtime_gives_up_on_a_hung_server_or_a_late_event() {
    let hung = Mock::start(|_| std::future::pending()).await;
    let server = hung.address.to_string();
    let tries = short_timeouts().map(async |(file, settings, event)| {
        let answer = hook_under(file, &settings, &server, &event, 0).await;
        assert!(denial(&answer).contains("gave no answer"), "{file}: {answer}");
        let answer = hook_under(file, &settings, &server, &event, 8).await;
        assert!(denial(&answer).contains("no event came"), "{file}: {answer}");
    });
    futures_util::future::join_all(tries).await;
}

#[tokio::test]
async fn the_hook_lets_the_server_wait_for_less_than_its_runtime_does() {
    let api = Mock::answering(json!({"allow": true})).await;
    let hermes =
        |timeout| format!("hooks: {{pre_tool_call: [{{command: outwarden hook{timeout}}}]}}");
    let claude = |timeout: u32| {
        let hook = json!({"command": "outwarden hook", "timeout": timeout});
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string()
    };
    for (file, settings, name, seconds) in [
        ("home/.hermes/config.yaml", hermes(""), "pre_tool_call", 60),
        ("home/.hermes/config.yaml", hermes(", timeout: 900"), "pre_tool_call", 300),
        ("home/.hermes/config.yaml", hermes(", timeout: .nan"), "pre_tool_call", 60),
        ("home/.claude/settings.json", claude(900), "PreToolUse", 900),
        ("home/.claude/settings.json", "{".into(), "PreToolUse", 60),
        (".claude/settings.json", claude(900), "PreToolUse", 60),
    ] {
        api.forget();
        hook_under(file, &settings, &api.address.to_string(), &event(name, "Bash"), 0).await;
        let wait = bodies(&api)[0]["wait"].as_u64().unwrap();
        assert!((seconds / 3..seconds - 5).contains(&wait), "{settings}: {wait}");
    }
}

#[tokio::test]
async fn an_approval_that_comes_after_the_hooks_time_lets_the_next_try_run() {
    let proxy = Proxy::start("ask_timeout = '1h'\nagent.scout.tools.ask = ['terminal']").await;
    let ([.., (file, settings, event)], server) = (short_timeouts(), proxy.listen.to_string());
    let settings = settings.replace('2', "4");
    let answer = hook_under(file, &settings, &server, &event, 0).await;
    assert!(denial(&answer).starts_with("Blocked"), "{answer}");
    proxy.decide("approve").await;
    assert_eq!(hook_under(file, &settings, &server, &event, 0).await, json!({}));
}
