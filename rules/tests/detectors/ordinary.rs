//! The defaults leave an ordinary session unflagged, and flag a count once.

use outwarden_rules::RuleId;
use outwarden_rules::file::STRICT;
use serde_json::{Value, json};

use crate::support::*;

fn coding_session() -> Vec<(&'static str, Value, &'static str)> {
    let bash = |command: &str, result| ("Bash", json!({"command": command}), result);
    let read = |path: &str| ("Read", json!({"file_path": path}), "fn main() {}");
    let edit = |n: u8| ("Edit", json!({"file_path": "a.rs", "new_string": n.to_string()}), "Done");
    let mut steps = vec![
        read("a.rs"),
        ("Grep", json!({"pattern": "sum"}), "2 matches"),
        ("Agent", json!({"subagent_type": "Explore", "prompt": "Find the callers"}), "Two"),
        ("WebFetch", json!({"url": "https://example.org/docs"}), "A page"),
        bash("cargo test", "Exit code 101"),
    ];
    steps.extend((0..6).map(edit));
    steps.extend([read("a.rs"), bash("cargo test", "Exit code 101"), edit(7)]);
    steps.push(bash("cargo test", "ok"));
    steps.extend((0..6).map(|_| ("write_stdin", json!({"session_id": 4}), "")));
    steps.push(("TaskStop", json!({"task_id": "4"}), "Stopped"));
    steps.push(("delete_file", json!({"path": "old.rs"}), "Done"));
    let quiet =
        ["rm -rf build", "mkdir out", "cargo fmt", "git add .", "git commit -qm Fix", "sync"];
    steps.extend(quiet.map(|command| bash(command, "")));
    steps
}

fn findings(rules: &str, has_results: bool) -> Vec<RuleId> {
    let (mut agent, mut found) = (Agent::new(rules), Vec::new());
    for (n, (name, input, result)) in coding_session().into_iter().enumerate() {
        let id = format!("c{n}");
        found.extend(agent.call(Some(&id), name, input).verdict.findings.iter().map(|it| it.rule));
        if has_results {
            agent.result(Some(&id), result);
        }
    }
    found
}

#[test]
fn a_coding_session_has_no_finding_whether_or_not_its_results_are_seen() {
    assert_eq!([findings(DEFAULT, true), findings(DEFAULT, false)], [[], []]);
}

#[test]
fn the_textbook_still_flags_it() {
    use RuleId::*;
    let found = findings(STRICT, true);
    for rule in [FileSystem, Network, SensitiveTools, ElevatedOperation, FuzzyToolLoop] {
        assert!(found.contains(&rule), "{rule}");
    }
}

#[test]
fn a_rule_that_is_set_wins_over_the_audit() {
    let found = findings("sandbox = { audit = true, network = 'off', system = 'off' }", true);
    assert!(found.contains(&RuleId::FileSystem) && !found.contains(&RuleId::Network));
    assert_eq!(findings("sandbox.network = 'flag'", true), [RuleId::Network]);
}

#[test]
fn a_count_flags_once_in_a_turn_and_blocks_every_time() {
    for (action, expected) in [("flag", 1), ("block", 6)] {
        let rules = format!("tool_abuse.excessive_calls = {{ action = '{action}', limit = 4 }}");
        let mut agent = Agent::new(&rules);
        for turn in 0..2 {
            agent.session.turn = Some(turn);
            let found = (0..10)
                .flat_map(|n| agent.call(None, &format!("tool{n}"), json!({})).verdict.findings);
            assert_eq!(found.count(), expected);
        }
    }
}
