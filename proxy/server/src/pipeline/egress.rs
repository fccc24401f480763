//! Judges where an agent connects to, before anything is dialled.

use outwarden_rules::checks::egress::{EgressRequest, judge_egress};
use outwarden_rules::{Outcome, Verdict};

use super::Pipeline;
use crate::config::Config;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::record::{Caller, Subject};
use crate::route::Route;
use crate::upstream::{Detour, PinnedIps, Upstream};

type Destination<'a> = (&'a str, u16);

impl Pipeline {
    pub(crate) async fn check_egress(
        &self,
        connection: &Connection,
        config: &Config,
        agent: &str,
        upstream: &Upstream,
        to: Destination<'_>,
    ) -> Result<PinnedIps, Failure> {
        let (policy, is_known_upstream) = (config.policy(agent), !upstream.is_unknown());
        let request = EgressRequest { is_known_upstream, ..request(connection, config, agent, to) };
        let (mut verdict, mut pinned) = (judge_egress(request, policy), None);
        if verdict.refusal().is_none() && upstream.is_unknown() {
            pinned = self.clients.resolve(to.0, to.1).await?;
            let addresses = Some(pinned.as_deref().unwrap_or_default());
            verdict = judge_egress(EgressRequest { addresses, ..request }, policy);
        }
        self.record_egress(config, agent, upstream, to, &verdict);
        verdict.refusal().map_or(Ok(pinned), |refusal| Err(Failure::Egress(refusal.reason.clone())))
    }

    /// A tunnel was judged when it opened, so only `deny` applies to a request inside it.
    pub(crate) fn check_detour(
        &self,
        connection: &Connection,
        agent: &str,
        route: &Route,
        detour: &Detour,
    ) -> Result<PinnedIps, Failure> {
        let hosts = [&route.host_and_port().0, &detour.host];
        match hosts.iter().any(|host| self.refuses_name(connection, agent, (host, detour.port))) {
            true => Err(Failure::Egress("This agent may not reach this host.".into())),
            false => Ok(detour.pinned.clone()),
        }
    }

    /// Whether an address passes by itself. Nothing is recorded.
    pub(crate) fn allows(&self, connection: &Connection, agent: &str, to: Destination<'_>) -> bool {
        let config = self.config.load();
        judge_egress(request(connection, &config, agent, to), config.policy(agent))
            .refusal()
            .is_none()
    }

    /// Whether `deny` has the name that a client gives inside a tunnel. A refusal is recorded.
    pub(crate) fn refuses_name(
        &self,
        connection: &Connection,
        agent: &str,
        to: Destination<'_>,
    ) -> bool {
        let config = self.config.load();
        // Only `deny` applies to a known upstream.
        let request =
            EgressRequest { is_known_upstream: true, ..request(connection, &config, agent, to) };
        let verdict = judge_egress(request, config.policy(agent));
        let is_refused = verdict.refusal().is_some();
        if is_refused {
            self.record_egress(&config, agent, &config.upstreams.unknown, to, &verdict);
        }
        is_refused
    }

    fn record_egress(
        &self,
        config: &Config,
        agent: &str,
        upstream: &Upstream,
        (host, port): Destination<'_>,
        verdict: &Verdict,
    ) {
        if !verdict.findings.is_empty() {
            let caller = Caller { id: fastrand::u64(..), agent, upstream: &upstream.name, config };
            let outcome = verdict.refusal().map_or(Outcome::Unknown, |_| Outcome::NotSent);
            self.recorder.decision(caller, Subject::Connection(host, port), verdict, &outcome);
        }
    }
}

fn request<'a>(
    connection: &Connection,
    config: &Config,
    agent: &str,
    (host, port): Destination<'a>,
) -> EgressRequest<'a> {
    EgressRequest {
        host,
        port,
        addresses: None,
        is_known_upstream: false,
        is_sandboxed: config.rules.agent(agent).sandboxed,
        is_from_another_host: connection.is_from_another_host,
    }
}
