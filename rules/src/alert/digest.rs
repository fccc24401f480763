//! The daily digest: one line on each agent.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::monitor::{Health, REMEMBERED};
use super::{Alert, DAY, Lane, Monitor, Tally, roughly};
use crate::Time;
use crate::file::DEFAULT_AGENT;
use crate::halt::Halts;
use crate::ledger::{Kind, Ledger, Record, Slot};

const UNLISTED_KEPT: usize = 100;
/// The longest message of a digest. It is within every channel's limit.
const PART_BYTES: usize = 1800;

#[derive(Default, Deserialize, Serialize)]
struct Digest {
    /// The day of the last digest, counted from the Unix epoch.
    day: Option<u64>,
    /// Agents that the rule file does not list, and that were active since then.
    unlisted: BTreeSet<String>,
}

impl Record for Digest {
    const KIND: Kind = Kind::Digest;
}

impl Monitor<'_> {
    /// Today's digest, split into messages, if it is due and no other host has sent it.
    pub fn digest(self, ledger: &mut Ledger<'_>, halts: &Halts) -> Vec<Alert> {
        let Some(at) = self.rules.operator.notify.as_ref().and_then(|notify| notify.digest) else {
            return Vec::new();
        };
        let (now, last) = (ledger.now(), ledger.get(self.digest_slot()).unwrap_or_default());
        let seconds = now.since(Time::default()).as_secs();
        let (today, since_midnight) = (seconds / DAY.as_secs(), seconds % DAY.as_secs());
        if since_midnight < at.as_secs() || last.day >= Some(today) {
            return Vec::new();
        }
        let next = Digest { day: Some(today), ..Digest::default() };
        ledger.put(self.digest_slot(), &next, now + REMEMBERED);

        let listed = self.rules.agents().map(|(name, _)| name).filter(|name| self.has_line(name));
        let agents: BTreeSet<_> = listed.chain(last.unlisted.iter().map(String::as_str)).collect();
        let none = if agents.is_empty() { ": no agent was active." } else { "" };
        let (mut parts, mut part) = (Vec::new(), format!("Daily digest{none}"));
        for agent in agents {
            let health = self.health(ledger, agent);
            let line = format!("\n{agent}: {}", status(&health, halts.cover(agent), now));
            if part.len() + line.len() > PART_BYTES {
                parts.push(std::mem::replace(&mut part, "Daily digest, continued".to_owned()));
            }
            part += &line;
            let mut cleared = health;
            (cleared.tally, cleared.good_runs, cleared.bad_runs) = (Tally::default(), 0, 0);
            self.keep(ledger, agent, &cleared);
        }
        let alert = |(index, text)| Alert {
            lane: Lane::Digest,
            topic: format!("digest/{today}/{index}"),
            text,
        };
        parts.into_iter().chain([part]).enumerate().map(alert).collect()
    }

    /// Gives an active agent a line in the next digest.
    pub(super) fn add_to_digest(self, ledger: &mut Ledger<'_>, agent: &str) {
        if self.has_line(agent) {
            return;
        }
        let mut digest = ledger.get(self.digest_slot()).unwrap_or_default();
        if digest.unlisted.len() < UNLISTED_KEPT && digest.unlisted.insert(agent.to_owned()) {
            ledger.put(self.digest_slot(), &digest, ledger.now() + REMEMBERED);
        }
    }

    /// `[agent.default]` usually just sets rules for unnamed callers, so it is left out.
    fn has_line(self, agent: &str) -> bool {
        self.rules.lists_agent(agent)
            && (agent != DEFAULT_AGENT || self.rules.agent(agent).expect_every.is_some())
    }

    fn digest_slot(self) -> Slot<Digest> {
        self.slot("digest")
    }
}

fn status(health: &Health, is_halted: bool, now: Time) -> String {
    let state = match () {
        () if is_halted => "HALTED",
        () if health.called_silent.is_some() => "SILENT",
        () if !health.streaks.is_empty() => "FAILING",
        () if health.last_seen.is_none_or(|seen| now.since(seen) > DAY) => "idle",
        () => "ok",
    };
    let ago = |at| format!("seen {} ago", roughly(now.since(at)));
    let seen = health.last_seen.map_or_else(|| "never seen".into(), ago);
    let Tally { messages, tool_calls, stopped } = health.tally;
    let counts = [
        ("messages", messages),
        ("tool calls", tool_calls),
        ("stopped", stopped),
        ("good runs", health.good_runs),
        ("bad runs", health.bad_runs),
    ];
    let counts = counts.iter().filter(|(_, count)| *count > 0);
    counts.fold(format!("{state}, {seen}"), |line, (what, count)| format!("{line}, {what} {count}"))
}
