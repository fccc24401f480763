//! An upstream that fails several agents: one alert on the cause, in place of one on each agent.

use serde::{Deserialize, Serialize};

use super::monitor::Health;
use super::{Alert, DAY, HOUR, Lane, Monitor};
use crate::Time;
use crate::capped::push_capped;
use crate::ledger::{Kind, Ledger, Record};

const AGENTS: usize = 3;
const AGENTS_KEPT: usize = 256;
const AGENTS_NAMED: usize = 10;
const UPSTREAMS_KEPT: usize = 8;

/// The failures of one upstream within the last hour.
#[derive(Default, Deserialize, Serialize)]
struct Outage {
    /// Each agent's latest failure, oldest first.
    failures: Vec<(String, Time)>,
    told: Option<Time>,
}

impl Record for Outage {
    const KIND: Kind = Kind::Outage;
}

impl Monitor<'_> {
    pub(super) fn fail(
        self,
        ledger: &mut Ledger<'_>,
        (agent, health): (&str, &mut Health),
        upstream: &str,
        cause: &str,
    ) -> Option<Alert> {
        health.failed_on.retain(|known| known != upstream);
        push_capped(&mut health.failed_on, upstream.to_owned(), UPSTREAMS_KEPT);

        let (now, mut outage) = (ledger.now(), self.outage(ledger, upstream));
        outage.failures.retain(|(known, _)| known != agent);
        push_capped(&mut outage.failures, (agent.to_owned(), now), AGENTS_KEPT);
        let count = outage.failures.len();
        let is_due = count >= AGENTS && outage.told.is_none_or(|told| now.since(told) >= DAY);
        if is_due {
            outage.told = Some(now);
        }
        ledger.put(self.slot(upstream), &outage, now + HOUR);

        let named = outage.failures.iter().take(AGENTS_NAMED).map(|(agent, _)| agent.as_str());
        is_due.then(|| Alert {
            lane: Lane::Health,
            topic: format!("upstream/{upstream}"),
            text: format!(
                "{upstream} has failed {count} agents within an hour: {}. The latest cause: \
                 {cause}. Their bad runs raise no alerts of their own meanwhile.",
                named.collect::<Vec<_>>().join(", ")
            ),
        })
    }

    /// Whether this agent is affected by an outage that has already raised an alert.
    pub(super) fn is_in_outage(self, ledger: &Ledger<'_>, agent: &str, health: &Health) -> bool {
        health.failed_on.iter().any(|upstream| {
            let Outage { failures, .. } = self.outage(ledger, upstream);
            failures.len() >= AGENTS && failures.iter().any(|(known, _)| known == agent)
        })
    }

    fn outage(self, ledger: &Ledger<'_>, upstream: &str) -> Outage {
        let mut outage: Outage = ledger.get(self.slot(upstream)).unwrap_or_default();
        outage.failures.retain(|(_, at)| ledger.now().since(*at) < HOUR);
        // Below the threshold the outage is over, so the next one raises a new alert.
        outage.told = outage.told.filter(|_| outage.failures.len() >= AGENTS);
        outage
    }
}
