//! Runs that fail or come up empty, several in a row.

use serde::{Deserialize, Serialize};

use super::{Alert, DAY, Lane, Monitor};
use crate::Time;
use crate::capped::push_capped;
use crate::ledger::Ledger;

const IN_A_ROW: u32 = 3;
const STREAKS_KEPT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RunOutcome {
    Ok,
    Error,
    /// It ended well, but produced nothing.
    Empty,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub agent: &'a str,
    /// Failures are counted for each job, so that a healthy job does not hide a broken one.
    pub job: Option<&'a str>,
    pub outcome: RunOutcome,
    /// The upstream that the agent blames for the failure.
    pub upstream: Option<&'a str>,
    /// Quoted in an alert, and never stored.
    pub note: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Reported {
    /// How many runs in a row were bad, including this one.
    pub streak: u32,
    pub alerts: Vec<Alert>,
    /// The streak raised no alert, because one on an upstream's outage explains it.
    pub is_covered: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Streak {
    job: Option<String>,
    length: u32,
    told: Option<Time>,
}

impl Monitor<'_> {
    pub fn report(self, ledger: &mut Ledger<'_>, run: Run<'_>) -> Reported {
        let Run { agent, job, outcome, upstream, note } = run;
        let (now, mut health) = (ledger.now(), self.health(ledger, agent));
        let place = health.streaks.iter().position(|streak| streak.job.as_deref() == job);
        let fresh = || Streak { job: job.map(str::to_owned), ..Streak::default() };
        let mut streak = place.map_or_else(fresh, |place| health.streaks.remove(place));
        let who = job.map_or_else(|| agent.to_owned(), |job| format!("{agent} ({job})"));
        let alert = |what: &str, text| Alert {
            lane: Lane::Health,
            topic: format!("{what}/{who}/{}", now.0),
            text,
        };

        let mut reported = Reported::default();
        if outcome == RunOutcome::Ok {
            health.good_runs += 1;
            let text = format!("{who} ran well again, after {} bad runs.", streak.length);
            reported.alerts.extend(streak.told.map(|_| alert("recovered", text)));
        } else {
            health.bad_runs += 1;
            streak.length = streak.length.saturating_add(1);
            if let Some(upstream) = upstream {
                let cause = "a job reported it";
                reported.alerts.extend(self.fail(ledger, (agent, &mut health), upstream, cause));
            }
            let is_due =
                streak.length >= IN_A_ROW && streak.told.is_none_or(|told| now.since(told) >= DAY);
            reported.is_covered = is_due && self.is_in_outage(ledger, agent, &health);
            if is_due && !reported.is_covered {
                streak.told = Some(now);
                let text = format!(
                    "{who} has had {} failed or empty runs in a row. The last {}{}",
                    streak.length,
                    if outcome == RunOutcome::Empty { "was empty" } else { "failed" },
                    note.map_or_else(|| ".".to_owned(), |note| format!(", and said: {note}")),
                );
                reported.alerts.push(alert("runs", text));
            }
            reported.streak = streak.length;
            push_capped(&mut health.streaks, streak, STREAKS_KEPT);
        }
        self.keep(ledger, agent, &health);
        reported
    }
}
