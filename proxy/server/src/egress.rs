//! Judges where an agent connects to, before anything is dialled.

use std::sync::Arc;

use outwarden_rules::Outcome;
use outwarden_rules::checks::egress::{EgressRequest, judge_egress};

use crate::config::Config;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::record::{Caller, Recorder, Subject};
use crate::upstream::{Clients, Pinned, Upstream};

pub(crate) struct Egress {
    pub(crate) clients: Arc<Clients>,
    pub(crate) recorder: Arc<Recorder>,
}

impl Egress {
    pub(crate) async fn admit(
        &self,
        connection: &Connection,
        config: &Config,
        agent: &str,
        upstream: &Upstream,
        (host, port): (&str, u16),
    ) -> Result<Pinned, Failure> {
        let policy = config.policy(agent);
        let reach = EgressRequest {
            host,
            port,
            addresses: None,
            is_known_upstream: !upstream.is_unknown(),
            is_sandboxed: config.rules.agent(agent).sandboxed,
            is_from_another_host: connection.is_from_another_host,
        };
        let (mut verdict, mut pinned) = (judge_egress(reach, policy), None);
        if verdict.refusal().is_none() && upstream.is_unknown() {
            pinned = self.clients.resolve(host, port).await?;
            verdict = judge_egress(
                EgressRequest { addresses: Some(pinned.as_deref().unwrap_or_default()), ..reach },
                policy,
            );
        }

        let refusal = verdict.refusal();
        if !verdict.findings.is_empty() {
            let caller = Caller { id: fastrand::u64(..), agent, upstream: &upstream.name, config };
            let outcome = if refusal.is_some() { Outcome::NotSent } else { Outcome::Unknown };
            self.recorder.decision(caller, Subject::Connection(host, port), &verdict, &outcome);
        }
        refusal.map_or(Ok(pinned), |refusal| Err(Failure::Egress(refusal.reason.clone())))
    }
}
