//! Judges where an agent connects to, before anything is dialled.

use std::net::IpAddr;
use std::sync::Arc;

use outwarden_rules::Outcome;
use outwarden_rules::checks::egress::{Reach, judge_egress};

use crate::answer::Failure;
use crate::config::Config;
use crate::listener::Connection;
use crate::record::{Caller, Subject};
use crate::upstream::Upstream;

/// The addresses that were judged, and so the only ones to dial. `None` leaves the look-up to
/// whoever dials: for a known upstream, or for a name that only the company proxy can resolve.
pub(crate) type Pinned = Option<Arc<[IpAddr]>>;

pub(crate) async fn admit(
    connection: &Connection,
    config: &Config,
    agent: &str,
    upstream: &Upstream,
    (host, port): (&str, u16),
) -> Result<Pinned, Failure> {
    let (proxy, policy) = (&connection.proxy, config.policy(agent));
    let reach = Reach {
        host,
        port,
        addresses: None,
        is_known_upstream: !upstream.is_unknown(),
        is_sandboxed: config.rules.agent(agent).sandboxed,
        is_from_another_host: connection.is_from_another_host,
    };
    let (mut verdict, mut pinned) = (judge_egress(reach, policy), None);
    if verdict.refusal().is_none() && upstream.is_unknown() {
        pinned = proxy.clients.resolve(host, port).await?;
        verdict = judge_egress(
            Reach { addresses: Some(pinned.as_deref().unwrap_or_default()), ..reach },
            policy,
        );
    }

    let refusal = verdict.refusal();
    if !verdict.findings.is_empty() {
        let caller = Caller { id: fastrand::u64(..), agent, upstream: &upstream.name, config };
        let outcome = if refusal.is_some() { Outcome::NotSent } else { Outcome::Unknown };
        proxy.recorder.decision(caller, Subject::Connection(host, port), &verdict, &outcome);
    }
    refusal.map_or(Ok(pinned), |refusal| Err(Failure::Egress(refusal.reason.clone())))
}
