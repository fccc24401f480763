use std::collections::HashMap;

use super::RunOutcome::{Empty, Error, Ok};
use super::*;
use crate::halt::{Halt, Halts};
use crate::ledger::{Entry, Key, Keyer, Ledger, transact};
use crate::{RuleFile, Time};

const MINUTE: Duration = Duration::from_secs(60);
const NOTIFY: &str = "operator.notify = { channel = 'slack', chat = 'C1', digest = '08:00' }\n";

/// One ledger, as any number of hosts would share it. Its clock starts at a midnight.
struct World {
    records: HashMap<Key, Entry>,
    now: Time,
    rules: RuleFile,
}

impl World {
    fn new(rules: &str) -> Self {
        let (rules, now) = (RuleFile::parse(rules).unwrap(), Time::default() + 20_000 * DAY);
        Self { records: HashMap::new(), now, rules }
    }

    fn decide<T>(&mut self, decision: impl Fn(Monitor<'_>, &mut Ledger<'_>) -> T) -> T {
        let monitor = Monitor { keyer: &Keyer::new([7; 32]), rules: &self.rules };
        transact(&mut self.records, self.now, |ledger| decision(monitor, ledger))
    }

    /// Lets time pass, with a round each minute on a host that sees nobody.
    fn watch(&mut self, minutes: u32) -> Vec<String> {
        let minute = |_| {
            self.now = self.now + MINUTE;
            texts(self.decide(|monitor, ledger| monitor.check(ledger, &[])))
        };
        (0..minutes).flat_map(minute).collect()
    }

    fn see(&mut self, agent: &str, failed_on: Option<&str>) -> Vec<String> {
        let failures = failed_on.map(|name| (name.into(), "status 503".into())).into_iter();
        let tally = Tally { messages: 2, ..Tally::default() };
        let seen = [Activity {
            agent: agent.into(),
            is_active: true,
            tally,
            failures: failures.collect(),
        }];
        texts(self.decide(|monitor, ledger| monitor.check(ledger, &seen)))
    }

    fn run(&mut self, agent: &str, job: Option<&str>, outcomes: &[RunOutcome]) -> Vec<String> {
        let report = |&outcome| {
            let run = Run { agent, job, outcome, upstream: None, note: None };
            texts(self.decide(|monitor, ledger| monitor.report(ledger, run)).alerts)
        };
        outcomes.iter().flat_map(report).collect()
    }

    fn admit(&mut self, lane: Lane, topic: &str) -> Admission {
        let alert = Alert { lane, topic: topic.into(), text: String::new() };
        self.decide(|monitor, ledger| RateLimiter::new(monitor.keyer, &alert).admit(ledger))
    }

    fn digest(&mut self) -> Vec<String> {
        let halts = Halts {
            in_force: vec![Halt { agent: Some("held".into()), since: self.now }],
            lifted: Vec::new(),
        };
        texts(self.decide(|monitor, ledger| monitor.digest(ledger, &halts)))
    }
}

fn texts(alerts: Vec<Alert>) -> Vec<String> {
    alerts.into_iter().map(|alert| alert.text).collect()
}

#[track_caller]
fn assert_one(alerts: &[String], start: &str) {
    assert!(matches!(alerts, [one] if one.starts_with(start)), "{alerts:?}");
}

#[test]
fn silence_is_told_once_a_day_and_so_is_the_return() {
    let mut world = World::new("agent.a.expect_every = '3h'\nagent.b = {}");
    world.see("a", None);
    assert!(world.watch(180).is_empty());
    assert_one(&world.watch(1), "a has been silent for 3h 1m, and is expected every 3h.");
    assert!(world.watch(24 * 60 - 1).is_empty());
    assert_one(&world.watch(1), "a has been silent for 1d 3h");
    assert_eq!(world.see("a", None), ["a is active again."]);
    assert!(world.see("a", None).is_empty());
}

#[test]
fn an_agent_that_one_host_sees_is_silent_on_none() {
    let mut world = World::new("agent.a.expect_every = '10m'");
    for _ in 0..10 {
        assert!(world.watch(10).is_empty());
        assert!(world.see("a", None).is_empty());
    }
}

#[test]
fn silence_counts_only_while_some_host_watches() {
    let mut world = World::new("agent.a.expect_every = '1h'");
    assert!(world.watch(40).is_empty());
    world.now = world.now + DAY;
    assert!(world.watch(20).is_empty());
    assert_one(&world.watch(5), "a has been silent for 1h 1m");
}

#[test]
fn three_bad_runs_in_a_row_are_told_once_and_each_job_counts_alone() {
    let mut world = World::new("");
    assert!(world.run("a", None, &[Error, Error, Ok, Empty, Error]).is_empty());
    assert!(world.run("a", Some("backup"), &[Ok, Error]).is_empty());
    assert!(world.run("b", None, &[Error]).is_empty());
    let told = world.run("a", None, &[Empty, Error, Error]);
    assert_eq!(told, ["a has had 3 failed or empty runs in a row. The last was empty."]);
    world.now = world.now + DAY;
    assert_one(&world.run("a", None, &[Error]), "a has had 6");
    assert_eq!(world.run("a", None, &[Ok, Ok]), ["a ran well again, after 6 bad runs."]);
}

#[test]
fn one_alert_on_an_upstream_stands_in_for_those_on_its_agents() {
    let mut world = World::new("");
    for agent in ["a", "a", "a", "b"] {
        assert!(world.see(agent, Some("openai")).is_empty());
    }
    assert!(world.see("d", Some("slack")).is_empty());
    world.watch(59);
    assert_one(
        &world.see("c", Some("openai")),
        "openai has failed 3 agents within an hour: a, b, c.",
    );
    for agent in ["a", "b", "c"] {
        assert!(world.see(agent, Some("openai")).is_empty());
        assert!(world.run(agent, None, &[Error; 3]).is_empty());
    }
    assert_one(&world.run("d", None, &[Error; 3]), "d has had 3");

    // One that still fails once the upstream is well has a trouble of its own.
    world.watch(60);
    assert_one(&world.run("a", None, &[Error]), "a has had 4");
}

#[test]
fn failures_more_than_an_hour_apart_are_no_outage() {
    let mut world = World::new("");
    for agent in ["a", "b", "c", "d"] {
        assert!(world.see(agent, Some("openai")).is_empty());
        world.watch(30);
    }
}

#[test]
fn a_topic_goes_once_an_hour_and_a_full_lane_blocks_no_other() {
    let (mut world, plain) = (World::new(""), Admission::Send { dropped: 0, is_last: false });
    for topic in 0..9 {
        assert_eq!(world.admit(Lane::Finding, &topic.to_string()), plain);
    }
    assert_eq!(world.admit(Lane::Finding, "0"), Admission::Duplicate);
    assert_eq!(world.admit(Lane::Finding, "9"), Admission::Send { dropped: 0, is_last: true });
    world.watch(59);
    assert_eq!(world.admit(Lane::Finding, "10"), Admission::OverAllowance);
    assert_eq!(world.admit(Lane::Relay, "10"), plain);
    world.watch(1);
    assert_eq!(world.admit(Lane::Finding, "0"), Admission::Send { dropped: 1, is_last: false });
}

#[test]
fn the_digest_goes_once_a_day_with_a_line_on_each_agent() {
    let agents = "agent = { a = {}, held = {}, default = {}, lost.expect_every = '1h' }";
    let mut world = World::new(&format!("{NOTIFY}{agents}"));
    world.see("a", None);
    world.see("stray", None);
    world.run("stray", None, &[Ok, Error]);
    world.watch(8 * 60 - 1);
    assert!(world.digest().is_empty());
    world.watch(1);
    assert_eq!(
        world.digest(),
        ["Daily digest\na: ok, seen 8h ago, messages 2\nheld: HALTED, never seen\n\
          lost: SILENT, never seen\n\
          stray: FAILING, seen 8h ago, messages 2, good runs 1, bad runs 1"]
    );
    world.watch(24 * 60 - 1);
    assert!(world.digest().is_empty());
    world.watch(1);
    assert_one(&world.digest(), "Daily digest\na: idle, seen 1d 8h ago\n");
}

#[test]
fn a_long_digest_is_split_between_lines() {
    let agents: String = (0..200).map(|number| format!("agent.a{number} = {{}}\n")).collect();
    let mut world = World::new(&format!("{NOTIFY}{agents}"));
    world.now = world.now + 9 * HOUR;
    let parts = world.digest();
    assert!(parts.len() > 1 && parts.iter().all(|part| part.len() < 1900));
    assert_eq!(parts.concat().matches(": idle, never seen").count(), 200);
}

#[test]
fn settings_that_cannot_work_are_errors() {
    for rules in [
        &NOTIFY.replace("08:00", "24:00"),
        &NOTIFY.replace("slack", "whatsapp"),
        "agent.a.expect_every = '0s'",
        "agent.a.expect_every = 3",
    ] {
        assert!(RuleFile::parse(rules).is_err(), "{rules}");
    }
}
