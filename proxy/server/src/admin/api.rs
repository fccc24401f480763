//! What the operator's commands and the console call. `docs/admin-api.md` lists the routes.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::future::join_all;
use http::StatusCode;
use outwarden_rules::claim::Topic;
use outwarden_rules::conversation::{self, Stop, StoppedChat};
use outwarden_rules::file::{BUILT_IN, DEFAULT_AGENT, is_valid_name};
use outwarden_rules::halt::Halts;
use outwarden_rules::ledger::Ledger;
use outwarden_store::Index;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Admin;
use crate::activity::Health;
use crate::limits;

type Shared = State<Arc<Admin>>;
type ApiResult = Result<Json<Value>, (StatusCode, String)>;

pub(super) fn routes() -> Router<Arc<Admin>> {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/decisions", get(decisions))
        .route(
            "/v1/traffic",
            get(async |State(admin): Shared| {
                Json(json!({ "minutes": admin.agents.activity.minutes() }))
            }),
        )
        .route("/v1/rules", get(rules))
        .route("/v1/held", get(held))
        .route(
            "/v1/approvals",
            get(async |State(admin): Shared| {
                Json(json!({ "approvals": admin.approvals.pending() }))
            }),
        )
        .route("/v1/approvals/{id}/approve", post(async |admin, id| answer(admin, id, true)))
        .route("/v1/approvals/{id}/deny", post(async |admin, id| answer(admin, id, false)))
        .route("/v1/halt", post(async |admin, body| steer(admin, body, true).await))
        .route("/v1/resume", post(async |admin, body| steer(admin, body, false).await))
        .route("/v1/reload", post(reload))
}

async fn status(State(admin): Shared) -> Json<Value> {
    let (config, halts) = (admin.config.snapshot(), admin.steering.halts());
    let rules = &config.rules;
    let mut seen = admin.agents.activity.agents();
    for (name, _) in rules.agents() {
        seen.entry(name.to_owned()).or_default();
    }
    let describe = |(name, health): (String, Health)| {
        let (agent, hint) = (rules.agent(&name), config.hints.of(&name));
        let channel = |(channel, sends): (&_, &u64)| json!({ "channel": channel, "sends": sends, "hears": admin.listeners.sees(&config, &name, *channel) });
        let mut described = json!({
            "name": name,
            "listed": rules.lists_agent(&name),
            "sandboxed": agent.sandboxed,
            "mode": config.policy(&name).mode,
            "halted": halts.cover(&name),
            "runtime": agent.runtime.or(hint).map(|runtime| runtime.name()),
            "runtime_is_hint": agent.runtime.is_none() && hint.is_some(),
            "allow_lines": health.allow_lines(config.loaded),
            "channels": health.sends.iter().map(channel).collect::<Value>(),
        });
        if let (Some(described), Value::Object(health)) = (described.as_object_mut(), json!(health))
        {
            described.extend(health);
        }
        described
    };
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "started": admin.started,
        "uid": rustix::process::geteuid().as_raw(),
        "auth": if admin.config.settings.auth == outwarden_rules::file::Auth::Tokens { "tokens" } else { "names" },
        "mode": config.policy(DEFAULT_AGENT).mode,
        "halts": listed(&halts),
        "stops": stops(&admin),
        "pending_approvals": admin.approvals.pending().len(),
        "journal_failing": admin.storage.store.journal_is_failing(),
        "store": admin.storage.status(),
        "audit_failing": admin.recorder.audit.is_failing(),
        "alerts": {
            "configured": rules.operator.notify.is_some(),
            "has_token": config.notify.is_some(),
            "expects_agents": rules.agents().any(|(_, agent)| agent.expect_every.is_some()),
            "failure": *admin.alerts.failure.lock(),
        },
        "default_sandboxed": rules.agent(DEFAULT_AGENT).sandboxed,
        "rules": {
            "path": config.path.display().to_string(),
            "loaded": config.loaded,
            "error": *admin.config.error.lock(),
            "needs_restart": rules.server != admin.config.settings,
            "warnings": ([&config.warnings[..], &config.test_failures].concat()),
        },
        "agents": seen.into_iter().map(describe).collect::<Value>(),
    }))
}

#[derive(Deserialize)]
struct After {
    after: Option<u64>,
}

async fn decisions(State(admin): Shared, Query(After { after }): Query<After>) -> Json<Value> {
    let (decisions, next) = admin.agents.activity.decisions(after.unwrap_or_default());
    Json(json!({ "next": next, "decisions": decisions }))
}

async fn rules(State(admin): Shared) -> Json<Value> {
    let config = admin.config.load();
    Json(
        json!({ "path": config.path.display().to_string(), "text": config.masked_text(), "built_in": BUILT_IN }),
    )
}

async fn held(State(admin): Shared) -> Json<Value> {
    let (mut locks, mut claims) = (Vec::new(), Vec::new());
    let list = |index| admin.storage.store.list(index, limits::LISTED_LOCKS);
    let (threads, topics) = tokio::join!(list(Index::Threads), list(Index::Claims));
    let read = async |(scope, key)| {
        let read = |it: &Ledger<'_>| (scope, conversation::held(key, it), Topic::standing(key, it));
        admin.storage.read(scope, read).await
    };
    for (scope, held, claim) in join_all(threads.into_iter().chain(topics).map(read)).await {
        locks.extend(held);
        claims.extend(claim.map(|(holder, until, waiters)| {
            let topic = format!("{:08x}", u128::from_le_bytes(scope.0) as u32);
            json!({ "topic": topic, "holder": holder, "until": until.timestamp(), "waiters": waiters })
        }));
    }
    locks.sort_by_key(|lock| std::cmp::Reverse(lock.since));

    // The ledger holds hashes, so who wrote where is known only while the decision is remembered.
    let records = admin
        .agents
        .activity
        .decisions(0)
        .0
        .into_iter()
        .filter_map(|raw| serde_json::from_str(raw.get()).ok());
    let records: HashMap<String, Value> = records
        .filter_map(|record: Value| Some((record["id"].as_str()?.to_owned(), record)))
        .collect();
    let describe = |lock: &conversation::Held| {
        let id = format!("{:016x}", lock.owner);
        let record = records.get(&id).unwrap_or(&Value::Null);
        json!({
            "id": id, "agent": record["agent"], "chat": record["chat"], "channel": record["channel"],
            "state": lock.state, "since": lock.since.timestamp(), "until": lock.until.timestamp(),
        })
    };
    let newest: Value = locks.iter().take(limits::LISTED_LOCKS).map(describe).collect();
    Json(json!({ "lock_count": locks.len(), "locks": newest, "claims": claims }))
}

fn answer(State(admin): Shared, Path(id): Path<String>, approved: bool) -> ApiResult {
    match admin.approvals.answer(&id, approved) {
        true => Ok(Json(json!({}))),
        false => Err((
            StatusCode::NOT_FOUND,
            "Nothing with that id is waiting. It may have run out.\n".into(),
        )),
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Whom {
    agent: Option<String>,
}

async fn steer(State(admin): Shared, body: Bytes, halts: bool) -> ApiResult {
    let whom =
        if body.is_empty() { Some(Whom::default()) } else { serde_json::from_slice(&body).ok() };
    let Whom { agent } =
        whom.filter(|whom| whom.agent.as_deref().is_none_or(is_valid_name)).ok_or_else(|| {
            (
                StatusCode::BAD_REQUEST,
                "Send no body for every agent, or {\"agent\": NAME} with a valid name.\n"
                    .to_owned(),
            )
        })?;
    let config = admin.config.snapshot();
    let agent = agent.as_deref().map(|name| config.rules.spelling_of(name));
    let changed = admin.steering.set_halt(agent, halts).await;
    let in_force =
        changed.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")))?;
    let saved = admin.steering.save_order(if halts { "halt" } else { "resume" }).await;
    saved.map_err(|warning| (StatusCode::INSUFFICIENT_STORAGE, warning + "\n"))?;
    Ok(Json(json!({ "halts": listed(&in_force), "stops": stops(&admin) })))
}

async fn reload(State(admin): Shared) -> StatusCode {
    admin.config.reload.notify_one();
    StatusCode::ACCEPTED
}

fn listed(halts: &Halts) -> Value {
    halts
        .in_force
        .iter()
        .map(|halt| json!({ "agent": halt.agent, "since": halt.since.timestamp() }))
        .collect()
}

/// Those that the operator ordered in a chat.
fn stops(admin: &Admin) -> Value {
    let config = admin.config.load();
    let describe = |(stopped, stop): (StoppedChat, Stop)| {
        json!({
            "place": config.chat_name(stopped.channel, &stopped.chat()),
            "agent": admin.steering.name_of(&config, stop.whom),
            "except": stop.except.iter().map(|whom| admin.steering.name_of(&config, *whom)).collect::<Value>(),
            "since": stop.since.timestamp(),
            "lifted_by": config.rules.operator.resume.first(),
        })
    };
    admin.steering.stops().into_iter().map(describe).collect()
}
