//! What the audit log, `log` and `doctor` say of tool calls.

use serde_json::{Value, json};

use crate::support::*;

async fn check(proxy: &Proxy, agent: &str, tool: &str, input: Value) -> Value {
    let call = json!({ "tool": tool, "input": input, "cwd": "/work" });
    proxy.call(post(&format!("/@{agent}/outwarden/v1/check"), &call)).await.json()
}

fn printed(proxy: &Proxy, command: &str) -> String {
    let mut outwarden = outwarden(proxy.dir.path());
    let output = outwarden.args([command, "--state-dir"]).arg(proxy.state("")).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn a_record_shows_what_ran_or_was_stopped_and_no_secret() {
    let proxy = Proxy::start("pii.secret = 'off'\ntools.deny = [{ command = 'curl *' }]").await;
    for (tool, input) in [
        ("Bash", json!({ "command": "DB=hunter2 make test" })),
        ("shell", json!({ "command": ["mysql", "--password", "one hunter2"] })),
        ("Read", json!({ "file_path": "src/a.rs" })),
        ("WebFetch", json!({ "url": "https://me:hunter2@example.org/a?key=hunter2" })),
        ("Bash", json!({ "command": "curl -H 'Authorization: hunter2' example.org" })),
        ("write_stdin", json!({ "session_id": 1, "chars": "hunter2\n" })),
        ("write_stdin", json!({ "session_id": 1, "chars": "yes\n" })),
    ] {
        check(&proxy, "dev", tool, input).await;
    }

    let fields = ["action", "category", "command", "path", "host"];
    let shown = |record: &Value| json!(fields.map(|field| &record[field]));
    let expected = json!([
        ["allow", "code_execution", "DB=‹redacted› make test", null, null],
        ["allow", "code_execution", "mysql --password ‹redacted›", null, null],
        ["allow", "file_system", null, "/work/src/a.rs", null],
        ["allow", "network", null, null, "example.org"],
        ["block", "code_execution", "curl -H 'Authorization: ‹redacted›' example.org", null, null],
        ["allow", "code_execution", "‹redacted›", null, null],
        ["allow", "code_execution", "yes", null, null],
    ]);
    assert_eq!(proxy.audit().iter().map(shown).collect::<Value>(), expected);

    let log = printed(&proxy, "log");
    for part in
        ["`DB=‹redacted› make test`", "Read file_system /work/src/a.rs", "network example.org"]
    {
        assert!(log.contains(part), "{log}");
    }
    let metrics = proxy.call_admin(get("/metrics")).await.text();
    assert!(!metrics.contains("Bash") && !metrics.contains("example.org"));
    assert!(!(log + &proxy.output()).contains("hunter2"));
}

#[tokio::test]
async fn doctor_gives_the_line_that_allows_a_refused_tool_until_it_is_added() {
    const LINE: &str = r#"tools.allow = ["frobnicate"]"#;
    let proxy = Proxy::start("agent.scout.sandboxed = true").await;
    for _ in 0..2 {
        assert_eq!(check(&proxy, "scout", "frobnicate", json!({})).await["allow"], false);
    }
    check(&proxy, "scout", "Bash", json!({ "command": "ls" })).await;
    let remedies: Value = proxy.audit().iter().map(|record| record["remedy"].clone()).collect();
    assert_eq!(remedies, json!([LINE, LINE, r#"tools.allow = ["Bash"]"#]));
    assert_eq!(printed(&proxy, "doctor").matches(LINE).count(), 1);

    let rules = std::fs::read_to_string(proxy.rules()).unwrap();
    std::fs::write(proxy.rules(), format!("agent.scout.{LINE}\n{rules}")).unwrap();
    proxy.prints("reloaded").await;
    assert_eq!(check(&proxy, "scout", "frobnicate", json!({})).await["allow"], true);
    assert!(!printed(&proxy, "doctor").contains(LINE));
}

#[tokio::test]
async fn a_cycle_of_thirty_commands_in_a_models_answers_stops_in_its_fifth_round() {
    let doors = Doors::start("").await;
    for n in 0..30 * 6 {
        let (id, step) = (format!("c{n}"), n % 30);
        let call =
            json!({ "tool": "Bash", "input": { "command": format!("make step{step}") }, "id": id });
        let refusal = doors.call(Door::Model, "dev", &call).await;
        assert_eq!(refusal.as_deref(), (n >= 120).then_some("session_loop.tool_call_loop"), "{n}");
        doors.result("dev", &id, &refusal.unwrap_or(format!("Step {step} is up to date"))).await;
    }
    assert_eq!(doors.proxy.audit().iter().filter(|record| record["action"] == "flag").count(), 3);
}

#[tokio::test]
async fn a_cycle_stops_at_a_hook_and_at_an_mcp_server_too() {
    let doors = Doors::start("").await;
    for door in [Door::Hook, Door::Mcp] {
        for n in 0..3 * 5 {
            let call = json!({ "tool": "step", "input": { "number": n % 3 } });
            let refusal = doors.call(door, &format!("{door:?}"), &call).await;
            assert_eq!(refusal.is_some(), n >= 12, "{door:?} {n}");
        }
    }
}
