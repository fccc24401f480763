//! What the operator is shown of recent traffic. It is kept in memory, and starts empty.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use outwarden_rules::Channel;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::EnumString;

use crate::limits;

#[derive(Default)]
pub(crate) struct Activity(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// Keyed by metric label, so the same cap on names applies.
    agents: BTreeMap<String, Health>,
    /// Recent lines of the audit log.
    decisions: VecDeque<String>,
    /// How many decisions there have been.
    count: u64,
    minutes: VecDeque<Minute>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Health {
    pub(crate) uid: Option<u32>,
    /// As of its latest connection.
    containment: Option<Containment>,
    last_seen: Option<Timestamp>,
    messages: u64,
    tool_calls: u64,
    unknown: u64,
    unreadable: u64,
    #[serde(flatten)]
    tally: Tally,
    last_stop: Option<Stop>,
    #[serde(skip)]
    pub(crate) sends: BTreeMap<Channel, u64>,
    rejects_ca_for: BTreeSet<String>,
    blind_tunnels: BTreeMap<String, u64>,
    /// For the latest tools that its sandbox refused, the line that would allow each, and when.
    #[serde(skip)]
    refused_tools: VecDeque<(String, Timestamp)>,
}

impl Health {
    /// Leaves out what older rules refused, since the operator may have added those lines.
    pub(crate) fn allow_lines(&self, rules_loaded: Timestamp) -> Vec<&str> {
        let current = self.refused_tools.iter().filter(|(_, at)| *at >= rules_loaded);
        current.map(|(line, _)| line.as_str()).collect()
    }
}

/// How `outwarden run` holds an agent.
#[derive(Clone, Copy, Debug, Deserialize, EnumString, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Containment {
    None,
    Contained,
    /// Contained, and in a network of its own.
    Isolated,
}

#[derive(Clone, Default, Serialize)]
struct Tally {
    allowed: u64,
    flagged: u64,
    repaired: u64,
    stopped: u64,
    would_stop: u64,
}

#[derive(Clone, Serialize)]
struct Stop {
    time: Timestamp,
    rule: &'static str,
    action: &'static str,
}

#[derive(Clone, Serialize)]
pub(crate) struct Minute {
    minute: Timestamp,
    #[serde(flatten)]
    tally: Tally,
}

/// The fields of an audit record that are counted.
pub(crate) struct Decision {
    pub(crate) time: Timestamp,
    pub(crate) kind: &'static str,
    pub(crate) channel: Option<Channel>,
    pub(crate) rule: Option<&'static str>,
    pub(crate) action: &'static str,
    pub(crate) outcome: &'static str,
}

impl Activity {
    pub(crate) fn saw(&self, agent: &str) {
        self.0.lock().agent(agent, Timestamp::now());
    }

    pub(crate) fn decided(&self, agent: &str, decision: &Decision, record: String) {
        let Decision { time, kind, channel, rule, action, outcome } = *decision;
        let seen = &mut *self.0.lock();
        seen.count += 1;
        push(&mut seen.decisions, record, limits::RECENT_DECISIONS);
        let minute = Timestamp::from_second(time.as_second() / 60 * 60).unwrap_or(time);
        if seen.minutes.back().is_none_or(|last| last.minute < minute) {
            let next = Minute { minute, tally: Tally::default() };
            push(&mut seen.minutes, next, limits::RECENT_MINUTES);
        }
        seen.minutes.back_mut().into_iter().for_each(|last| last.tally.count(action));

        let health = seen.agent(agent, time);
        health.tally.count(action);
        if let (Some(rule), "block" | "drop") = (rule, action) {
            health.last_stop = Some(Stop { time, rule, action });
        }
        match (kind, channel) {
            ("tool_call", _) => health.tool_calls += 1,
            ("unreadable", _) => health.unreadable += 1,
            (_, Some(channel)) => {
                health.messages += 1;
                health.unknown += u64::from(outcome == "unknown");
                *health.sends.entry(channel).or_default() += u64::from(kind == "send");
            }
            _ => {}
        }
    }

    pub(crate) fn has_sent(&self, agent: &str, channel: Channel) -> bool {
        self.0.lock().agents.get(agent).is_some_and(|health| health.sends.contains_key(&channel))
    }

    pub(crate) fn note_refused_tool(&self, agent: &str, allow_line: &str) {
        let (seen, now) = (&mut *self.0.lock(), Timestamp::now());
        let refused = &mut seen.agent(agent, now).refused_tools;
        refused.retain(|(line, _)| line != allow_line);
        push(refused, (allow_line.to_owned(), now), REFUSED_TOOLS);
    }

    pub(crate) fn note_hello(&self, agent: &str, uid: Option<u32>) {
        self.0.lock().agent(agent, Timestamp::now()).uid = uid;
    }

    pub(crate) fn note_containment(&self, agent: &str, containment: Containment) {
        self.0.lock().agent(agent, Timestamp::now()).containment = Some(containment);
    }

    pub(crate) fn note_handshake(&self, agent: &str, host: &str, succeeded: bool) {
        let seen = &mut *self.0.lock();
        let hosts = &mut seen.agent(agent, Timestamp::now()).rejects_ca_for;
        if succeeded {
            hosts.remove(host);
        } else if hosts.len() < limits::HOSTS_PER_AGENT {
            hosts.insert(host.to_owned());
        }
    }

    pub(crate) fn tunnelled(&self, agent: &str, host: &str) {
        let seen = &mut *self.0.lock();
        let hosts = &mut seen.agent(agent, Timestamp::now()).blind_tunnels;
        let has_room = hosts.len() < limits::HOSTS_PER_AGENT || hosts.contains_key(host);
        *hosts.entry(if has_room { host } else { "other hosts" }.to_owned()).or_default() += 1;
    }

    pub(crate) fn agents(&self) -> BTreeMap<String, Health> {
        self.0.lock().agents.clone()
    }

    /// The decisions since the cursor `after`, and the next cursor.
    pub(crate) fn decisions(&self, after: u64) -> (Vec<Box<RawValue>>, u64) {
        let seen = self.0.lock();
        // A cursor past the count is from before a restart, so return everything.
        let new = seen.count.checked_sub(after).unwrap_or(seen.count) as usize;
        let lines = seen.decisions.iter().skip(seen.decisions.len().saturating_sub(new));
        (lines.filter_map(|line| RawValue::from_string(line.clone()).ok()).collect(), seen.count)
    }

    pub(crate) fn minutes(&self) -> Vec<Minute> {
        let oldest = Timestamp::now().as_second() - 60 * limits::RECENT_MINUTES as i64;
        let minutes = &self.0.lock().minutes;
        minutes.iter().filter(|counted| counted.minute.as_second() > oldest).cloned().collect()
    }
}

impl Seen {
    fn agent(&mut self, name: &str, now: Timestamp) -> &mut Health {
        if !self.agents.contains_key(name) {
            self.agents.insert(name.to_owned(), Health::default());
        }
        let health = self.agents.get_mut(name).expect("it was just inserted");
        health.last_seen = Some(now);
        health
    }
}

impl Tally {
    fn count(&mut self, action: &str) {
        *match action {
            "allow" | "approve" | "redirect" => &mut self.allowed,
            "block" | "drop" => &mut self.stopped,
            "would_block" | "would_drop" | "would_ask" => &mut self.would_stop,
            "reformat" | "split" | "strip" | "redact" => &mut self.repaired,
            _ => &mut self.flagged,
        } += 1;
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T, capacity: usize) {
    if queue.len() >= capacity {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// For each agent.
const REFUSED_TOOLS: usize = 16;
