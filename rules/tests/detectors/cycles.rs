//! Several calls that go round with the same results.

use outwarden_rules::{Action, Door, RuleId, Time};
use serde_json::json;

use crate::support::*;

struct Shell {
    agent: Agent,
    calls: usize,
}

impl Shell {
    fn new(rules: &str) -> Self {
        Self { agent: Agent::new(rules), calls: 0 }
    }

    /// What the loop rule makes of a command. A refusal is worded differently each time.
    fn run(&mut self, command: &str, output: &str) -> Option<Action> {
        self.calls += 1;
        let id = format!("c{}", self.calls);
        let verdict = self.agent.call(Some(&id), "Bash", json!({"command": command})).verdict;
        let refusal = verdict.refusal().map(|_| format!("No, for time {}", self.calls));
        self.agent.result(Some(&id), refusal.as_deref().unwrap_or(output));
        action(&verdict.findings, RuleId::ToolCallLoop)
    }

    fn round(&mut self, period: usize) -> Vec<Option<Action>> {
        (0..period).map(|n| self.run(&format!("step {n}"), &format!("output {n}"))).collect()
    }
}

fn count(actions: &[Option<Action>], action: Action) -> usize {
    actions.iter().filter(|it| **it == Some(action)).count()
}

#[test]
fn a_cycle_runs_four_times_and_then_stays_stopped() {
    for (period, door) in [(3, Door::Model), (7, Door::Mcp), (30, Door::Model), (50, Door::Check)] {
        let mut shell = Shell::new(DEFAULT);
        shell.agent.door = door;
        shell.run("git status", "clean");
        let rounds: Vec<_> = (0..44).map(|_| shell.round(period)).collect();
        let counts = |action| rounds.iter().map(|it| count(it, action)).collect::<Vec<_>>();
        assert_eq!(counts(Action::Flag)[..5], [0, 0, 1, 1, 0], "{period}");
        assert_eq!(counts(Action::Block), [vec![0; 4], vec![period; 40]].concat(), "{period}");
    }
}

#[test]
fn a_short_cycle_gets_as_many_calls_as_a_single_call_does() {
    for (rules, first) in [(DEFAULT, 10), ("session_loop.tool_call_loop.limit = 40", 40)] {
        let mut shell = Shell::new(rules);
        let actions: Vec<_> = (0..30).flat_map(|_| shell.round(2)).collect();
        assert_eq!(actions.iter().position(|it| *it == Some(Action::Block)), Some(first - 1));
    }
}

#[test]
fn a_call_may_come_twice_in_a_round() {
    let mut shell = Shell::new(DEFAULT);
    let commands = ["apply", "test", "revert", "test"].into_iter().cycle().take(17);
    let outputs = ["", "2 failed", "", "1 failed"].into_iter().cycle();
    let actions: Vec<_> = commands.zip(outputs).map(|(it, output)| shell.run(it, output)).collect();
    assert_eq!((count(&actions, Action::Block), actions[16]), (1, Some(Action::Block)));
}

#[test]
fn only_something_new_or_a_person_lets_a_stopped_cycle_go_on() {
    let stopped = || {
        let mut shell = Shell::new(DEFAULT);
        (0..4).for_each(|_| drop(shell.round(5)));
        shell.run("step 0", "");
        shell
    };
    let mut shell = stopped();
    shell.agent.call(None, "Read", json!({"file_path": "notes.md"}));
    for command in ["step 0", "step 0", "step 3", "step 1"] {
        assert_eq!(shell.run(command, ""), Some(Action::Block));
    }
    assert_eq!([shell.run("apply a-fix", ""), shell.run("step 1", "")], [None, None]);

    let mut shell = stopped();
    shell.agent.session.turn = Some(2);
    assert_eq!(shell.round(5), [None; 5]);
}

#[test]
fn progress_at_any_step_is_no_loop() {
    for step in [0, 14, 29] {
        let mut shell = Shell::new(DEFAULT);
        for call in 0..30 * 12 {
            let output = if call % 30 == step { format!("{call} done") } else { String::new() };
            assert_eq!(shell.run(&format!("step {}", call % 30), &output), None);
        }
    }
}

#[test]
fn polling_is_flagged_once_and_never_blocked() {
    let mut shell = Shell::new(DEFAULT);
    let commands = ["gh run view 1", "gh pr checks", "sleep 30"].into_iter().cycle().take(600);
    let actions: Vec<_> = commands.map(|command| shell.run(command, "queued")).collect();
    assert_eq!((count(&actions, Action::Flag), count(&actions, Action::Block)), (1, 0));
}

#[test]
fn the_rules_action_and_rounds_apply() {
    for (setting, blocked) in [("'off'", 0), ("'flag'", 0), ("{ rounds = 8 }", 3 * 30)] {
        let mut shell = Shell::new(&format!("session_loop.tool_call_loop = {setting}"));
        let actions: Vec<_> = (0..10).flat_map(|_| shell.round(30)).collect();
        assert_eq!(count(&actions, Action::Block), blocked);
        assert_eq!(count(&actions, Action::Flag) > 0, setting != "'off'");
    }
}

#[test]
fn times_and_ids_in_a_result_are_no_progress() {
    for output in [
        "1 failed in 0.#s",
        "real 0m1.#s",
        "finished in #µs",
        "duration_ms 1.#",
        "<Job object at 0x7f3a9c10#>",
        "thread 'main' (4#) panicked",
        "(node:4#) Warning",
        "No such file: /tmp/tmpq3x_#/a",
        "/tmp/pytest-of-ann/pytest-#/a",
        "-rw-r--r-- 5 Dec 31 05:# out",
        "Exited # minutes ago",
    ] {
        let mut shell = Shell::new(DEFAULT);
        let mut run =
            |n| shell.run(&format!("step {}", n % 3), &output.replace('#', &format!("{n}")));
        let first = (12..40).position(|n| run(n) == Some(Action::Block));
        assert_eq!(first, Some(12), "{output}");
    }
}

#[test]
fn a_tool_that_is_named_for_waiting_makes_a_cycle_polling() {
    let mut agent = Agent::new(DEFAULT);
    for name in ["mcp__ci__get_status", "mcp__clock__wait_seconds"].repeat(30) {
        assert!(agent.call(None, name, json!({})).verdict.refusal().is_none());
    }
}

#[test]
fn where_no_turns_show_a_pause_starts_the_count_again() {
    for (turn, is_blocked) in [(None, false), (Some(1), true)] {
        let mut shell = Shell::new(DEFAULT);
        (shell.agent.door, shell.agent.session.turn) = (Door::Mcp, turn);
        let every_minute = (1..20).flat_map(|minute| {
            shell.agent.now = Time(minute * 60_000);
            shell.round(3)
        });
        assert_eq!(count(&every_minute.collect::<Vec<_>>(), Action::Block) > 0, is_blocked);
    }
}
