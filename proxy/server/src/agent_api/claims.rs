//! `/v1/claims/TOPIC`. The decisions are in `outwarden_rules::claim`, and the waiting is here.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use outwarden_rules::alert::{Run, RunOutcome};
use outwarden_rules::claim::{ClaimStatus, Claimant, Ending, NotHolder, Previous, Topic};
use outwarden_rules::ledger::Ledger;
use outwarden_wire::json_response;
use percent_encoding::percent_decode_str;
use scopeguard::ScopeGuard;
use serde_json::{Value, json};

use super::Call;
use super::params::Params;
use super::wait::Wait;
use crate::clock::now;
use crate::failure::Failure;
use crate::limits::{LONGEST_TTL, TOPIC_BYTES};

const DEFAULT_TTL: Duration = Duration::from_secs(5 * 60);

type Reply = Result<Response<Bytes>, Failure>;

/// Makes a claim, or with a `token` renews one.
pub(super) async fn post(call: &Call, name: &str, params: &Params) -> Reply {
    let (Call { api, agent, .. }, topic) = (call, topic(call, name)?);
    let ttl = params.duration("ttl")?.unwrap_or(DEFAULT_TTL).min(LONGEST_TTL);
    let wait = Wait::new(params)?;
    if ttl.as_millis() == 0 {
        return Err(Failure::BadApiCall("`ttl` must be at least a millisecond.".into()));
    }

    let held = token(params)?;
    let claimant = Claimant { agent, token: held.unwrap_or_else(|| fastrand::u64(..)) };
    let lease = |previous: Option<Previous>| {
        let (token, ttl) = (format!("{:016x}", claimant.token), ttl.as_secs_f64());
        json!({ "holder": agent, "token": token, "ttl": ttl, "previous": previous })
    };
    if held.is_some() {
        let renew = |ledger: &mut Ledger<'_>| topic.renew(ledger, claimant, ttl);
        let renewed = api.storage.transact(topic.scope(), renew).await?;
        return reply(call, "renewed", renewed.map(|()| lease(None)));
    }
    // Undoes a claim that goes unanswered, as when its caller hangs up.
    let undo = scopeguard::guard(api.clone(), |own| {
        let token = claimant.token;
        // If this fails, the claim or its place in the queue expires by itself.
        api.shutdown.spawn(async move {
            let _ = own.storage.transact(topic.scope(), |it| topic.abandon(it, token)).await;
        });
    });
    let granted = acquire(call, topic, claimant, ttl, wait).await;
    let granted = granted.inspect_err(|_| api.metrics.claimed("error"))?;
    ScopeGuard::into_inner(undo);
    reply(call, "granted", granted.map(lease))
}

pub(super) async fn delete(call: &Call, name: &str, params: &Params) -> Reply {
    let (Call { api, agent, .. }, topic, token) = (call, topic(call, name)?, token(params)?);
    let outcome = params.get("outcome", "finished, failed or skipped", |text| match text {
        "finished" => Some(Some(Ending::Finished)),
        "failed" => Some(Some(Ending::Failed)),
        "skipped" => Some(None),
        _ => None,
    })?;
    let outcome = outcome.unwrap_or(Some(Ending::Finished));
    let release = |ledger: &mut Ledger<'_>| topic.release(ledger, agent, token, outcome);
    let released = api.storage.transact(topic.scope(), release).await?;
    if let (Ok(()), Some(ending)) = (&released, outcome) {
        let outcome = if ending == Ending::Finished { RunOutcome::Ok } else { RunOutcome::Error };
        // Topics often hold a date, so all of an agent's claims count as one job for alerts.
        // The release has succeeded even if this fails.
        let run = Run { agent, job: Some("claimed jobs"), outcome, upstream: None, note: None };
        let _ = api.alerts.report_run(run).await;
    }
    reply(call, "released", released.map(|()| json!({ "released": true })))
}

async fn acquire(
    call: &Call,
    topic: Topic,
    claimant: Claimant<'_>,
    ttl: Duration,
    mut wait: Wait,
) -> Result<Result<Option<Previous>, NotHolder>, Failure> {
    let storage = &call.api.storage;
    call.account.may_store(storage.store.records())?;
    loop {
        let (changed, waits) = (storage.store.changed(topic.scope()), !wait.is_over());
        let claim = |ledger: &mut Ledger<'_>| topic.claim(ledger, claimant, ttl, waits);
        match storage.transact(topic.scope(), claim).await? {
            ClaimStatus::Granted { previous } => return Ok(Ok(previous)),
            ClaimStatus::Refused { holder } => return Ok(Err(NotHolder(Some(holder)))),
            ClaimStatus::QueueFull => {
                return Err(Failure::NoRoom("too many are waiting for claims".into()));
            }
            ClaimStatus::Queued { ask_by } => {
                wait.pause(call, changed, ask_by.since(now())).await?
            }
        }
    }
}

/// `success` is the metric's label for a result that is `Ok`.
fn reply(call: &Call, success: &'static str, result: Result<Value, NotHolder>) -> Reply {
    let refusal = |holder: Option<&str>, message: &str| json!({ "holder": holder, "error": { "type": "claim", "message": message } });
    let (label, status, body) = match result {
        Ok(body) => (success, StatusCode::OK, body),
        Err(NotHolder(Some(holder))) => {
            let message = format!("A claim by {holder} holds this topic.");
            ("refused", StatusCode::CONFLICT, refusal(Some(&holder), &message))
        }
        Err(_) => ("vacant", StatusCode::NOT_FOUND, refusal(None, "Nobody holds this topic.")),
    };
    call.api.metrics.claimed(label);
    Ok(json_response(status, &body))
}

fn topic(call: &Call, encoded: &str) -> Result<Topic, Failure> {
    let name = percent_decode_str(encoded).decode_utf8().ok();
    let name = name.filter(|name| (1..=TOPIC_BYTES).contains(&name.len()));
    let wrong = || Failure::BadApiCall(format!("A topic is 1 to {TOPIC_BYTES} bytes of UTF-8."));
    Ok(Topic::new(&call.api.storage.keyer, &name.ok_or_else(wrong)?))
}

fn token(params: &Params) -> Result<Option<u64>, Failure> {
    let parse = |hex: &str| u64::from_str_radix(hex, 16).ok();
    params.get("token", "the token that came with the claim", parse)
}
