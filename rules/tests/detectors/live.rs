//! Sessions as the proxy sees them: results that come later, several doors, and time.

use std::time::Duration;

use outwarden_rules::detect::{Files, Sessions, Severity, Writes};
use outwarden_rules::{
    Act, Action, Channel, Chat, Door, Message, RuleFile, RuleId, Time, ToolCall, Verdict,
};
use serde_json::json;

use crate::support::*;

const THIRD_BLOCKS: &str = "session_loop.tool_call_loop.limit = 3";

#[test]
fn a_normal_session_has_nothing_blocked_and_nothing_severe() {
    let mut agent = Agent::new(DEFAULT);
    let round = |n: usize| {
        let path = format!("src/part{n}.rs");
        [
            ("Grep", json!({"pattern": format!("fn part{n}")}), "2 matches"),
            ("Read", json!({"file_path": path}), "fn main() {}"),
            ("Edit", json!({"file_path": path, "old_string": "a", "new_string": "b"}), "Done"),
            ("Bash", json!({"command": "rm -rf target/tmp && cargo test"}), "Exit code 101"),
            ("web_fetch", json!({"url": format!("https://example.com/{n}")}), "A page"),
            ("Agent", json!({"subagent_type": "reviewer", "prompt": path}), "Fine"),
        ]
    };
    let polls =
        (0..12).map(|_| ("process", json!({"action": "poll", "sessionId": "x"}), "Running"));
    let calls: Vec<_> = (0..4).flat_map(round).chain(polls).chain((4..8).flat_map(round)).collect();
    assert_eq!(calls.len(), 60);
    for (n, (name, input, result)) in calls.into_iter().enumerate() {
        let id = format!("call_{n}");
        for finding in agent.call(Some(&id), name, input).verdict.findings {
            assert_eq!(finding.action, Action::Flag, "{finding:?}");
            assert!(finding.detection.unwrap().severity < Severity::Severe, "{}", finding.rule);
        }
        assert!(agent.result(Some(&id), result));
    }
}

#[test]
fn a_refusal_is_no_progress_but_a_person_speaking_is() {
    let mut agent = Agent::new(THIRD_BLOCKS);
    agent.session.turn = Some(1);
    for n in 0..6 {
        let id = format!("c{n}");
        assert_eq!(agent.is_refused(Some(&id)), n >= 2);
        agent.result(Some(&id), if n >= 2 { "Blocked" } else { "Queued" });
    }
    agent.session.turn = Some(2);
    assert!(!agent.is_refused(None));
}

#[test]
fn a_result_finds_its_call_and_counts_once() {
    let mut agent = Agent::new(DEFAULT);
    agent.is_refused(Some("call_17_1"));
    assert!(!agent.result(Some("call172"), "Queued"));
    assert_eq!([(); 2].map(|()| agent.result(Some("call171"), "Queued")), [true, false]);

    // With no ids, each request brings the whole history, of which only the last is new.
    let (mut agent, history) =
        (Agent::new(DEFAULT), ["Error: no", "Error: no", "Queued", "Error: no"]);
    for known in 1..=history.len() {
        agent.is_refused(None);
        for (n, content) in history[..known].iter().enumerate() {
            assert_eq!(agent.result(None, content), n + 1 == known);
        }
    }
}

#[test]
fn a_call_at_several_doors_counts_once_and_real_repeats_count() {
    let mut agent = Agent::new(THIRD_BLOCKS);
    for n in 0..3 {
        for (door, session) in [(Door::Model, "m"), (Door::Check, "h"), (Door::Mcp, "")] {
            let name = if door == Door::Mcp { "get_status" } else { "mcp__ci__getStatus" };
            let ruling =
                agent.at(door, session).call(Some(&format!("{session}{n}")), name, json!({}));
            assert_eq!(
                (ruling.is_repeat, ruling.verdict.refusal().is_some()),
                (door != Door::Model, n == 2)
            );
        }
    }
    agent.now = agent.now + Duration::from_secs(1);
    agent.at(Door::Model, "m").is_refused(None);
    agent.now = agent.now + Duration::from_secs(121);
    assert!(!agent.at(Door::Mcp, "").call(None, "get_status", json!({"job": 7})).is_repeat);
}

#[test]
fn the_same_id_at_another_door_is_the_same_call_however_it_is_spelt() {
    let mut agent = Agent::new("tools.deny = [{ command = 'curl *' }]");
    let bash = |command| json!({"command": command});
    for (id, name, input, hook_name, hook_input) in [
        ("c1", "exec_command", json!({"cmd": "ls"}), "Bash", bash("ls")),
        ("c2", "shell", json!({"command": ["sh", "-c", "id"]}), "Bash", bash("id")),
        ("c3", "Read", json!({"file_path": "a"}), "Read", json!({"file_path": "/w/a"})),
    ] {
        assert!(!agent.at(Door::Model, "m").call(Some(id), name, input).is_repeat);
        for _ in 0..2 {
            assert!(
                agent.at(Door::Check, "h").call(Some(id), hook_name, hook_input.clone()).is_repeat
            );
        }
    }
    agent.at(Door::Model, "m").call(Some("4"), "Bash", bash("pwd"));
    assert!(!agent.at(Door::Mcp, "").call(Some("4"), "get_status", json!({})).is_repeat);
    let ruling = agent.at(Door::Check, "h").call(Some("4"), "Bash", bash("curl x"));
    assert!(ruling.verdict.refusal().is_some());
}

#[test]
fn a_command_that_sleeps_is_not_blocked_as_a_loop() {
    for (command, is_blocked) in [("sleep 30; gh run view 1", false), ("gh run view 1", true)] {
        let mut agent = Agent::new(DEFAULT);
        let mut calls = (0..20).map(|_| agent.call(None, "Bash", json!({"command": command})));
        assert_eq!(calls.any(|ruling| ruling.verdict.refusal().is_some()), is_blocked);
    }
}

#[test]
fn an_id_given_again_is_a_retry_until_its_result_has_come() {
    let mut agent = Agent::new(THIRD_BLOCKS);
    agent.door = Door::Check;
    for _ in 0..2 {
        assert_eq!([(); 4].map(|()| agent.is_refused(Some("1"))), [false; 4]);
        agent.result(Some("1"), "Queued");
    }
    assert!(agent.is_refused(Some("1")));
    assert!(!agent.call(Some("1"), "get_status", json!({"job": 8})).is_repeat);
}

#[test]
fn a_result_at_a_later_door_shows_progress() {
    let mut agent = Agent::new(THIRD_BLOCKS);
    for n in 0..6 {
        assert!(!agent.at(Door::Check, "h").is_refused(None));
        assert!(!agent.at(Door::Mcp, "").is_refused(Some(&n.to_string())));
        assert!(agent.result(Some(&n.to_string()), &format!("{n} of 6")));
    }
}

#[test]
fn sessions_are_apart_and_bounded_and_expire() {
    let twice = || {
        let mut agent = Agent::new(THIRD_BLOCKS);
        assert_eq!([(); 2].map(|()| agent.is_refused(None)), [false; 2]);
        agent
    };
    let mut agent = twice();
    assert!(!agent.at(Door::Model, "s2").is_refused(None));
    assert!(agent.at(Door::Model, "s1").is_refused(None));

    let mut agent = twice();
    agent.now = agent.now + Sessions::IDLE;
    assert!(!agent.is_refused(None));

    let mut agent = twice();
    for n in 0..Sessions::MOST {
        agent.now = agent.now + Duration::from_millis(1);
        agent.at(Door::Model, &n.to_string()).is_refused(None);
    }
    assert!(!agent.at(Door::Model, "s1").is_refused(None));
}

#[test]
fn depth_follows_parent_links() {
    let mut agent = Agent::new(DEFAULT);
    let spawn = |agent: &mut Agent, target| {
        agent.call(None, "sessions_spawn", json!({"agentId": target})).verdict.findings
    };
    let actions = [0, 1, 2, 3, 4, 5].map(|n: u32| {
        (agent.session.id, agent.session.parent) =
            (format!("s{n}"), n.checked_sub(1).map(|n| format!("s{n}")));
        action(&spawn(&mut agent, "helper"), RuleId::ExcessiveDepth)
    });
    assert_eq!(
        actions,
        [None, None, None, Some(Action::Flag), Some(Action::Flag), Some(Action::Block)]
    );
    assert_eq!(action(&spawn(&mut agent, "s1"), RuleId::CircularReference), Some(Action::Block));

    let mut agent = Agent::new(DEFAULT);
    agent.session.depth = Some(5);
    assert_eq!(action(&spawn(&mut agent, "helper"), RuleId::ExcessiveDepth), Some(Action::Block));
}

#[test]
fn a_send_has_a_session_only_where_there_is_just_one() {
    let message = Message::new(Channel::Slack, Act::Send, Chat::shared("C1"));
    let mut agent = Agent::new(DEFAULT);
    assert_eq!(agent.send(&message), []);
    agent.session.channel = Some("telegram".into());
    agent.is_refused(None);
    let found = [(); 3].map(|()| agent.send(&message));
    assert_eq!(action(&found[0], RuleId::CrossChannelRouting), Some(Action::Flag));
    assert_eq!(action(&found[1], RuleId::MessageSentLoop), None);
    assert_eq!(detection(&found[2], RuleId::MessageSentLoop).events, [1, 2, 3]);
    agent.at(Door::Model, "s2").is_refused(None);
    assert_eq!(agent.send(&message), []);
}

#[test]
fn two_agents_conflict_over_a_file_that_they_share() {
    let (file, mut writes) = (rules("write_conflict = 'block'"), Writes::default());
    for (second, agent, workspace, path, rival) in [
        (0, "lead", Some("team"), "notes.md", None),
        (1, "lead", Some("team"), "notes.md", None),
        (2, "dev", Some("other"), "notes.md", None),
        (3, "dev", Some("team"), "./notes.md", Some("lead")),
        (4, "lead", Some("team"), "notes.md", None),
        (64, "dev", Some("team"), "notes.md", None),
        (70, "lead", None, "plan.md", None),
        (71, "dev", None, "plan.md", None),
        (72, "dev", None, "/srv/plan.md", None),
        (73, "lead", None, "/srv/x/../plan.md", Some("dev")),
        (80, "lead", Some("/srv/team"), "/srv/team/a.md", None),
        (81, "dev", Some("/srv/team"), "a.md", Some("lead")),
        (90, "lead", Some("/w"), "a.txt", None),
        (91, "dev", Some("/w/"), "../w/a.txt", Some("lead")),
        (92, "dev", Some("/w"), "../a.txt", None),
        (93, "lead", Some("/w"), "/a.txt", Some("dev")),
    ] {
        let (call, policy) = (ToolCall::new("write", json!({"path": path})), file.policy(agent));
        let mut verdict = Verdict::new(policy.mode);
        if let Some(files) = Files::of(&policy.tool(&call), workspace) {
            writes.check(agent, &files, policy, Time(second * 1000), &mut verdict);
        }
        let named = verdict.refusal().and_then(|refusal| refusal.reason.split(' ').nth(2));
        assert_eq!(named, rival, "at {second}");
    }
}

#[test]
fn only_channel_mismatch_is_a_message_rule() {
    rules("channel.slack.channel_mismatch.cross_channel_routing = 'block'");
    for rule in [
        RuleId::ToolCallLoop,
        RuleId::ExcessiveCalls,
        RuleId::RiskyInput,
        RuleId::FanOut,
        RuleId::WriteConflict,
    ] {
        assert!(RuleFile::parse(&format!("channel.slack.{rule} = 'off'")).is_err());
    }
}
