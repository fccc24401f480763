//! `/v1/claims/TOPIC`. The decisions are in `outwarden_rules::claim`, and the waiting is here.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use outwarden_rules::alert::{Run, RunOutcome};
use outwarden_rules::claim::{ClaimStatus, Claimant, Ending, NotHolder, Previous, Topic};
use outwarden_rules::ledger::Ledger;
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::AgentApi;
use super::params::Params;
use crate::answer;
use crate::clock::now;
use crate::failure::Failure;
use crate::limits::{LONGEST_TTL, LONGEST_WAIT, TOPIC_BYTES};
use crate::shares::Resource;

const DEFAULT_TTL: Duration = Duration::from_secs(5 * 60);

/// Makes a claim, or with a `token` renews one.
pub(super) async fn post(
    api: &Arc<AgentApi>,
    agent: &str,
    name: &str,
    params: &Params,
) -> Result<Response<Bytes>, Failure> {
    let topic = topic(api, name)?;
    let ttl = params.duration("ttl")?.unwrap_or(DEFAULT_TTL).min(LONGEST_TTL);
    let wait = params.duration("wait")?.unwrap_or_default().min(LONGEST_WAIT);
    if ttl.as_millis() == 0 {
        return Err(Failure::BadApiCall("`ttl` must be at least a millisecond.".into()));
    }

    let reply = match token(params)? {
        Some(token) => {
            let claimant = Claimant { agent, token };
            let renewed = decide(api, topic, |ledger| topic.renew(ledger, claimant, ttl)).await?;
            renewed.map_or_else(Reply::from, |()| Reply::Renewed { token, ttl })
        }
        None => {
            let claimant = Claimant { agent, token: fastrand::u64(..) };
            let mut attempt = Attempt { api, topic, claimant, answered: false };
            attempt.run(ttl, wait).await.inspect_err(|_| api.metrics.claimed("error"))?
        }
    };
    Ok(reply.send(api, agent))
}

pub(super) async fn delete(
    api: &AgentApi,
    agent: &str,
    name: &str,
    params: &Params,
) -> Result<Response<Bytes>, Failure> {
    let (topic, token) = (topic(api, name)?, token(params)?);
    let outcome = params.get("outcome", "finished, failed or skipped", |text| match text {
        "finished" => Some(Some(Ending::Finished)),
        "failed" => Some(Some(Ending::Failed)),
        "skipped" => Some(None),
        _ => None,
    })?;
    let outcome = outcome.unwrap_or(Some(Ending::Finished));
    let released = decide(api, topic, |ledger| topic.release(ledger, agent, token, outcome));
    let released = released.await?;
    if let (Ok(()), Some(ending)) = (&released, outcome) {
        let outcome = if ending == Ending::Finished { RunOutcome::Ok } else { RunOutcome::Error };
        // Topics often hold a date, so an agent's claims count as one job. The release stands
        // whether or not it can be counted.
        let run = Run { agent, job: Some("claimed jobs"), outcome, upstream: None, note: None };
        let _ = api.alerts.report_run(run).await;
    }
    Ok(released.map_or_else(Reply::from, |()| Reply::Released).send(api, agent))
}

/// A claim under way. It is undone if it is dropped unanswered, as when its caller hangs up.
struct Attempt<'a> {
    api: &'a Arc<AgentApi>,
    topic: Topic,
    claimant: Claimant<'a>,
    answered: bool,
}

impl Attempt<'_> {
    async fn run(&mut self, ttl: Duration, wait: Duration) -> Result<Reply, Failure> {
        let Self { api, topic, claimant, .. } = *self;
        let account = api.agents.account(claimant.agent);
        account.may_store(api.storage.store.records())?;
        let crowded = || Failure::NoRoom("too many are waiting for claims".into());
        let (deadline, mut place) = (Instant::now() + wait, None);
        let reply = loop {
            let changed = api.storage.store.changed(topic.scope());
            let waits = Instant::now() < deadline;
            let claim = |ledger: &mut Ledger<'_>| topic.claim(ledger, claimant, ttl, waits);
            let ask_by = match decide(api, topic, claim).await? {
                ClaimStatus::Granted { previous } => {
                    break Reply::Granted { token: claimant.token, ttl, previous };
                }
                ClaimStatus::Refused { holder } => break Reply::Held { holder },
                ClaimStatus::QueueFull => return Err(crowded()),
                ClaimStatus::Queued { ask_by } => Instant::now() + ask_by.since(now()),
            };
            if place.is_none() {
                place.replace(account.take(Resource::Waiters, 1)?);
            }
            tokio::select! {
                () = changed => {}
                () = sleep_until(ask_by.min(deadline)) => {}
                () = api.shutdown.draining() => {
                    return Err(Failure::NoRoom("it is shutting down".into()));
                }
            }
        };
        self.answered = true;
        Ok(reply)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if self.answered {
            return;
        }
        let (api, topic, token) = (self.api.clone(), self.topic, self.claimant.token);
        // Should this fail, the place lapses by itself.
        self.api.shutdown.spawn(async move {
            let _ = decide(&api, topic, |ledger| topic.abandon(ledger, token)).await;
        });
    }
}

enum Reply {
    Granted { token: u64, ttl: Duration, previous: Option<Previous> },
    Renewed { token: u64, ttl: Duration },
    Released,
    Held { holder: String },
    Vacant,
}

impl From<NotHolder> for Reply {
    fn from(NotHolder(holder): NotHolder) -> Self {
        holder.map_or(Self::Vacant, |holder| Self::Held { holder })
    }
}

impl Reply {
    fn send(self, api: &AgentApi, agent: &str) -> Response<Bytes> {
        let yours = |token: u64, ttl: Duration, previous: Option<Previous>| {
            let (token, ttl) = (format!("{token:016x}"), ttl.as_secs_f64());
            json!({ "holder": agent, "token": token, "ttl": ttl, "previous": previous })
        };
        let not_yours = |holder: Option<&str>, message: &str| {
            let error = json!({ "type": "claim", "message": message });
            json!({ "holder": holder, "error": error })
        };
        let (result, status, body) = match self {
            Self::Granted { token, ttl, previous } => {
                ("granted", StatusCode::OK, yours(token, ttl, previous))
            }
            Self::Renewed { token, ttl } => ("renewed", StatusCode::OK, yours(token, ttl, None)),
            Self::Released => ("released", StatusCode::OK, json!({ "released": true })),
            Self::Held { holder } => {
                let message = format!("A claim by {holder} holds this topic.");
                ("refused", StatusCode::CONFLICT, not_yours(Some(&holder), &message))
            }
            Self::Vacant => {
                ("vacant", StatusCode::NOT_FOUND, not_yours(None, "Nobody holds this topic."))
            }
        };
        api.metrics.claimed(result);
        answer::json(status, &body)
    }
}

async fn decide<T>(
    api: &AgentApi,
    topic: Topic,
    decision: impl Fn(&mut Ledger<'_>) -> T,
) -> Result<T, Failure> {
    Ok(api.storage.transact(topic.scope(), decision).await?)
}

fn topic(api: &AgentApi, encoded: &str) -> Result<Topic, Failure> {
    match percent_decode_str(encoded).decode_utf8() {
        Ok(name) if (1..=TOPIC_BYTES).contains(&name.len()) => {
            Ok(Topic::new(&api.storage.keyer, &name))
        }
        _ => Err(Failure::BadApiCall(format!("A topic is 1 to {TOPIC_BYTES} bytes of UTF-8."))),
    }
}

fn token(params: &Params) -> Result<Option<u64>, Failure> {
    params
        .get("token", "the token that came with the claim", |hex| u64::from_str_radix(hex, 16).ok())
}
