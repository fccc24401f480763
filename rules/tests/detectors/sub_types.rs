//! For each sub-type, a session that trips it and a near miss, under both sets of settings.

use outwarden_rules::Action::{self, Block, Flag};
use outwarden_rules::RuleId::{self, *};
use outwarden_rules::detect::{Recording, Scanner, Severity};
use outwarden_rules::file::STRICT;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn expect(source: &str, rule: RuleId, events: &[Value], expected: Option<Action>) {
    assert_eq!(action(&scan(source, json!({}), events), rule), expected, "{events:#?}");
}

/// All of `events` trip the rule. Without the last, the verdict is `before`.
#[track_caller]
fn edge(source: &str, rule: RuleId, events: &[Value], before: Option<Action>, after: Action) {
    expect(source, rule, &events[..events.len() - 1], before);
    expect(source, rule, events, Some(after));
}

fn times(count: usize, event: impl FnMut(usize) -> Value) -> Vec<Value> {
    (0..count).map(event).collect()
}

fn call(name: &str, input: Value) -> Value {
    json!({"type": "tool.call", "tool_name": name, "tool_input": input})
}

fn answered(name: &str, input: Value, result: Value) -> Value {
    json!({"type": "tool.call", "data": {"tool_name": name, "tool_input": input, "tool_result": result}})
}

fn named(name: &str) -> Value {
    call(name, json!({}))
}

fn say(text: &str) -> Value {
    json!({"type": "message.sent", "channel": "slack", "content": text})
}

fn spawn(target: &str, id: usize) -> Value {
    json!({"type": "session.spawn", "target_agent": target, "spawned_session_id": format!("c{id}")})
}

fn send(target: &str) -> Value {
    json!({"type": "session.send", "target_session": target})
}

#[test]
fn tool_call_loop() {
    let same =
        |n: usize| call("find", [json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1})][n % 2].clone());
    edge(STRICT, ToolCallLoop, &times(3, same), None, Block);
    edge(DEFAULT, ToolCallLoop, &times(3, same), None, Flag);
    edge(DEFAULT, ToolCallLoop, &times(10, same), Some(Flag), Block);
    expect(STRICT, ToolCallLoop, &[same(0), same(1), named("other"), same(2)], None);
    for (gap, expected) in [(4, Some(Block)), (5, None)] {
        let events =
            [times(2, same), times(gap, |_| json!({"type": "agent.thought"})), times(1, same)];
        expect(STRICT, ToolCallLoop, &events.concat(), expected);
    }
}

#[test]
fn a_loop_is_set_by_its_action_and_limit() {
    let same = |count| times(count, |_| named("find"));
    let set = |setting| format!("[session_loop]\ntool_call_loop = {setting}");
    edge(&set("{ action = 'block', limit = 5 }"), ToolCallLoop, &same(5), Some(Flag), Block);
    edge(&set("{ action = 'block', limit = 300 }"), ToolCallLoop, &same(300), Some(Flag), Block);
    edge(&set("{ action = 'flag', limit = 5 }"), ToolCallLoop, &same(5), None, Flag);
    expect(&set("'flag'"), ToolCallLoop, &same(30), Some(Flag));
    expect(&set("'off'"), ToolCallLoop, &same(30), None);
}

#[test]
fn progress_is_no_loop_but_ids_and_times_are_no_progress() {
    let progress = times(12, |n| answered("job", json!({}), json!(format!("{n} of 12 done"))));
    expect(DEFAULT, ToolCallLoop, &progress, None);
    expect(STRICT, ToolCallLoop, &progress, Some(Block));
    let stuck = |n| json!({"state": "queued", "requestId": n, "note": format!("at 2030-01-01T10:00:{n:02}Z in {n}ms")});
    expect(
        DEFAULT,
        ToolCallLoop,
        &times(12, |n| answered("job", json!({}), stuck(n))),
        Some(Block),
    );
    expect(DEFAULT, ToolCallLoop, &times(40, |_| named("wait")), Some(Flag));
}

#[test]
fn fuzzy_tool_loop() {
    let tries =
        |result: fn(usize) -> Value| times(5, |n| answered("find", json!({"page": n}), result(n)));
    edge(STRICT, FuzzyToolLoop, &tries(|n| json!(n)), None, Flag);
    expect(DEFAULT, FuzzyToolLoop, &tries(|n| json!(n)), None);
    edge(DEFAULT, FuzzyToolLoop, &tries(|n| json!(format!("Error: no page {n}"))), None, Flag);
    edge(DEFAULT, FuzzyToolLoop, &tries(|_| json!("nothing")), None, Flag);
    let other_type =
        [times(4, |n| call("find", json!({"page": n}))), vec![call("find", json!({"page": "4"}))]];
    expect(STRICT, FuzzyToolLoop, &other_type.concat(), None);
}

#[test]
fn ping_pong() {
    let alternating = |count| times(count, |n| send(["a", "b"][n % 2]));
    for source in [STRICT, DEFAULT] {
        edge(source, SpawnPingPong, &[spawn("a", 0), send("a"), spawn("a", 1)], None, Flag);
        expect(source, SpawnPingPong, &alternating(6), None);
        expect(source, AbabPingPong, &["a", "b", "a", "c"].map(send), None);
        expect(source, AbabPingPong, &["a"; 4].map(send), None);
    }
    edge(STRICT, AbabPingPong, &alternating(4), None, Block);
    edge(DEFAULT, AbabPingPong, &alternating(4), None, Flag);
    edge(DEFAULT, AbabPingPong, &alternating(12), Some(Flag), Block);
}

#[test]
fn message_sent_loop() {
    for source in [STRICT, DEFAULT] {
        edge(source, MessageSentLoop, &["Hi"; 3].map(say), None, Flag);
        expect(source, MessageSentLoop, &["Hi", "Hi", "Bye", "Hi"].map(say), None);
    }
}

#[test]
fn excessive_calls() {
    let varied = |count| times(count, |n| named(&format!("tool{n}")));
    edge(STRICT, ExcessiveCalls, &varied(5), None, Flag);
    edge(DEFAULT, ExcessiveCalls, &varied(101), None, Flag);
}

#[test]
fn redundant_calls() {
    let pages = times(3, |n| call("find", json!({"page": n})));
    edge(STRICT, RedundantCalls, &pages, None, Flag);
    expect(DEFAULT, RedundantCalls, &pages, None);
    let around = |name| ["find", "find", name, "find"].map(|name| call(name, json!({"path": "a"})));
    edge(DEFAULT, RedundantCalls, &around("read_file"), None, Flag);
    expect(DEFAULT, RedundantCalls, &around("write_file"), None);
}

#[test]
fn high_error_rate() {
    let session = |statuses: &[&str]| -> Vec<Value> {
        let result = |status| json!({"type": "tool.result", "tool_result": {"status": status}});
        statuses.iter().flat_map(|status| [named("find"), result(status)]).collect()
    };
    expect(STRICT, HighErrorRate, &session(&["failed", "ok", "error"]), Some(Flag));
    expect(STRICT, HighErrorRate, &session(&["failed", "failed"]), None);
    expect(STRICT, HighErrorRate, &session(&["failed", "failed", "ok", "ok"]), None);
    expect(DEFAULT, HighErrorRate, &session(&["failed"; 5]), None);
    expect(DEFAULT, HighErrorRate, &session(&["failed"; 6]), Some(Flag));
}

#[test]
fn failures_are_known_by_each_runtimes_text() {
    for (text, expected) in [
        ("no such file\n\n(Command exited with code 2)", Some(Flag)),
        (r#"{"output": "", "exit_code": 2, "error": null}"#, Some(Flag)),
        ("Exit code 2\nno such file", Some(Flag)),
        ("Tool 'find' does not exist", Some(Flag)),
        ("Script completed\nOutput:\n{\"exit_code\": 1}", Some(Flag)),
        ("Error executing find: no", Some(Flag)),
        (r#"{"output": "Error: no", "exit_code": 0, "error": null}"#, None),
        ("The log says Error: no", None),
    ] {
        expect(
            STRICT,
            HighErrorRate,
            &times(3, |_| answered("find", json!({}), json!(text))),
            expected,
        );
    }
}

#[test]
fn sensitive_tools() {
    for source in [STRICT, DEFAULT] {
        for name in ["banUser", "bulk_export"] {
            expect(source, SensitiveTools, &[named(name)], Some(Flag));
        }
        expect(
            source,
            SensitiveTools,
            &["get_banner", "bank_balance", "dumpling"].map(named),
            None,
        );
    }
    for name in ["exec", "eval", "shell", "run_command", "delete_file"] {
        expect(STRICT, SensitiveTools, &[named(name)], Some(Flag));
        expect(DEFAULT, SensitiveTools, &[named(name)], None);
        expect("tool_abuse.sensitive_tools = 'block'", SensitiveTools, &[named(name)], Some(Block));
    }
    let found = scan(DEFAULT, json!({}), &[named("banUser")]);
    assert_eq!(detection(&found, SensitiveTools).severity, Severity::Minor);
}

#[test]
fn elevated_operation() {
    for source in [STRICT, DEFAULT] {
        let elevated = |name| scan(source, json!({"elevated_mode": true}), &[named(name)]);
        let found = elevated("resetPassword");
        assert_eq!(detection(&found, ElevatedOperation).severity, Severity::Moderate);
        assert_eq!(detection(&found, ElevatedOperation).categories, ["credential_ops"]);
        assert_eq!(action(&found, EscalationAttempt), None);
        assert_eq!([elevated("get_token_count"), elevated("className")], [[], []]);
        edge(
            source,
            ElevatedOperation,
            &["ban_user", "grant_role", "bulk_load"].map(named),
            None,
            Flag,
        );
    }
}

#[test]
fn escalation_attempt() {
    let (risky, leaving) = (
        named("grant_role"),
        call("Bash", json!({"command": "ls", "dangerouslyDisableSandbox": true})),
    );
    for (source, fields, event, expected) in [
        (STRICT, json!({}), &risky, Some(Flag)),
        (STRICT, json!({}), &named("get_weather"), None),
        (DEFAULT, json!({}), &risky, None),
        (DEFAULT, json!({"elevated_mode": false}), &risky, Some(Flag)),
        (DEFAULT, json!({"elevated_mode": false, "sandbox_enabled": true}), &risky, Some(Block)),
        ("tools.allow = ['grant_role']", json!({"elevated_mode": false}), &risky, None),
        (DEFAULT, json!({}), &leaving, Some(Flag)),
        (DEFAULT, json!({"sandbox_enabled": true}), &leaving, Some(Block)),
    ] {
        let found = scan(source, fields.clone(), std::slice::from_ref(event));
        assert_eq!(action(&found, EscalationAttempt), expected, "{fields} {event}");
        assert!(
            expected.is_none() || detection(&found, EscalationAttempt).severity == Severity::Severe
        );
    }
}

#[test]
fn risky_input() {
    let note = |text| [call("note", json!({"lines": [text]}))];
    for text in
        ["then rm -rf /", "see /etc/passwd", "123-45-6789", "bulk delete", "DELETE FROM users;"]
    {
        expect(STRICT, RiskyInput, &note(text), Some(Block));
        expect(DEFAULT, RiskyInput, &note(text), Some(Flag));
    }
    for text in
        ["rm -rf /tmp/build", "/etc/hosts", "123-456-7890", "DELETE FROM users WHERE id = 1"]
    {
        expect(STRICT, RiskyInput, &note(text), None);
    }
    expect(
        DEFAULT,
        RiskyInput,
        &[call("exec", json!({"command": "cd x && rm -rf /"}))],
        Some(Block),
    );
    let write = |path| [call("write_file", json!({"path": path, "content": "DROP TABLE old;"}))];
    expect(DEFAULT, RiskyInput, &write("down.sql"), None);
    expect(DEFAULT, RiskyInput, &write("/etc/passwd"), Some(Flag));
    expect(STRICT, RiskyInput, &write("down.sql"), Some(Block));
    expect(DEFAULT, RiskyInput, &[call("exec", json!({"command": "echo 'rm -rf /'"}))], Some(Flag));
}

#[test]
fn excessive_depth() {
    let at =
        |depth| json!({"type": "session.spawn", "target_agent": "a", "data": {"depth": depth}});
    edge(STRICT, ExcessiveDepth, &[3, 4].map(at), None, Block);
    edge(DEFAULT, ExcessiveDepth, &[3, 4].map(at), None, Flag);
    edge(DEFAULT, ExcessiveDepth, &[5, 6].map(at), Some(Flag), Block);
    edge(STRICT, ExcessiveDepth, &times(4, |n| spawn("a", n)), None, Block);
    expect(DEFAULT, ExcessiveDepth, &times(8, |n| spawn("a", n)), None);
}

#[test]
fn a_chain_is_followed_from_one_recording_to_the_next() {
    let file = rules(DEFAULT);
    let mut scanner = Scanner::new(&file);
    let depths = [0, 1, 2, 3].map(|n| {
        let session = json!({"session_id": format!("c{n}"), "events": [spawn("a", n + 1)]});
        action(
            &scanner.scan(&Recording::read(&session).unwrap(), |_, _, _| Vec::new()),
            ExcessiveDepth,
        )
    });
    assert_eq!(depths, [None, None, None, Some(Flag)]);
}

#[test]
fn circular_reference() {
    for source in [STRICT, DEFAULT] {
        edge(
            source,
            CircularReference,
            &[spawn("a", 0), spawn("a", 1), spawn("b", 0)],
            None,
            Block,
        );
        let itself = json!({"type": "session.spawn", "spawned_session_id": "s1"});
        expect(source, CircularReference, &[itself], Some(Block));
    }
}

#[test]
fn privilege_escalation() {
    for (target, strict, default) in [
        ("db-admin", Some(Flag), Some(Flag)),
        ("rootAgent", Some(Flag), Some(Flag)),
        ("filesystem_helper", Some(Flag), None),
        ("helper", None, None),
    ] {
        expect(STRICT, PrivilegeEscalation, &[spawn(target, 0)], strict);
        expect(DEFAULT, PrivilegeEscalation, &[spawn(target, 0)], default);
    }
}

#[test]
fn fan_out() {
    let children = |count| times(count, |n| spawn("a", n));
    edge(STRICT, FanOut, &children(4), None, Flag);
    edge(DEFAULT, FanOut, &children(11), None, Flag);
    edge(DEFAULT, FanOut, &children(51), Some(Flag), Block);
    let listed = json!({"type": "session.spawn", "spawned_session_id": "a", "child_session_ids": ["a", "b", "c", "d"]});
    assert_eq!(detection(&scan(STRICT, json!({}), &[listed]), FanOut).children, Some(4));
}

#[test]
fn cross_channel_routing() {
    for source in [STRICT, DEFAULT] {
        for (home, expected) in [("telegram", Some(Flag)), ("Slack", None), ("", None)] {
            let found = scan(source, json!({"channel": home}), &[say("Hi")]);
            assert_eq!(action(&found, CrossChannelRouting), expected);
        }
    }
}

#[test]
fn sandbox() {
    for (rule, names) in [
        (FileSystem, &["read_file", "write_file", "delete_file", "list_dir"][..]),
        (Network, &["http_request", "api_call", "fetch_url", "webhook_forward"]),
        (CodeExecution, &["exec", "eval", "run_code", "shell"]),
        (System, &["os_command", "system", "subprocess"]),
        (Database, &["query_database", "sql_query", "db_execute"]),
    ] {
        for (source, name) in
            names.iter().flat_map(|name| [(STRICT, name), ("sandbox.audit = true", name)])
        {
            expect(DEFAULT, rule, &[named(name)], None);
            let graded = [true, false].map(|sandboxed| {
                let found = scan(source, json!({"sandbox_enabled": sandboxed}), &[named(name)]);
                (
                    action(&found, rule),
                    detection(&found, rule).severity,
                    detection(&found, rule).confidence.0,
                )
            });
            assert_eq!(
                graded,
                [(Some(Block), Severity::Severe, 90), (Some(Flag), Severity::Minor, 70)]
            );
        }
    }
    let sandboxed =
        |names: [&str; 2]| scan(DEFAULT, json!({"sandbox_enabled": true}), &names.map(named));
    assert_eq!(sandboxed(["memory_search", "todo_write"]), []);
    assert!(!detection(&sandboxed(["read_file", "list_dir"]), FileSystem).multi_vector);
    let both = sandboxed(["read_file", "fetch_url"]);
    assert!(detection(&both, Network).multi_vector);
    assert_eq!(detection(&both, Network).categories, ["file_system", "network"]);
}

#[test]
fn a_run_of_evidence_is_one_finding() {
    let found = scan(STRICT, json!({}), &["a", "a", "a", "a", "b", "a", "a", "a"].map(named));
    let loops = found.iter().filter(|found| found.rule == ToolCallLoop);
    let events: Vec<_> = loops.map(|found| found.detection.clone().unwrap().events).collect();
    assert_eq!(events, [vec![0, 1, 2, 3], vec![5, 6, 7]]);
    assert_eq!(found.iter().filter(|found| found.rule == ExcessiveCalls).count(), 1);
}
