//! What is remembered of MCP sessions between requests.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use dashmap::DashMap;
use http::HeaderMap;
use outwarden_rules::{Door, SessionInfo, ToolCall};
use outwarden_wire::mcp::{Call, Tracker};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::legacy::{Address, PostRoute};
use super::{Exchange, SESSIONS};
use crate::shares::Account;
use crate::tool_guard::Judge;

pub(super) static STATE: LazyLock<State> =
    LazyLock::new(|| State { trackers: Cache::new(SESSIONS), routes: DashMap::new() });

pub(super) struct State {
    /// By agent, upstream and session.
    trackers: Cache<blake3::Hash, Arc<Mutex<Tracker>>>,
    /// One for each legacy stream that is open.
    pub(super) routes: DashMap<Address, PostRoute>,
}

/// One request's view of its session.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) judge: Judge,
    pub(super) account: Arc<Account>,
    /// With no session, a result can only come in the response to its own request.
    scope: u64,
}

impl Session {
    pub(super) fn new(exchange: &Exchange, id: &str) -> Self {
        let info = SessionInfo { id: id.to_owned(), ..SessionInfo::default() };
        let scope = if id.is_empty() { exchange.id } else { 0 };
        Self { judge: exchange.judge(Door::Mcp, info), account: exchange.account.clone(), scope }
    }

    pub(super) fn named_in(exchange: &Exchange, headers: &HeaderMap) -> Self {
        let id = headers.get("mcp-session-id").and_then(|id| id.to_str().ok());
        Self::new(exchange, id.unwrap_or_default())
    }

    pub(super) fn open(&self, call: &Call) -> ToolCall {
        let fresh = || Ok::<_, Infallible>(Arc::new(Mutex::new(Tracker::new(fastrand::u64(..)))));
        let Ok(tracker) = STATE.trackers.get_or_insert_with(&self.key(), fresh);
        tracker.lock().open(self.scope, call)
    }

    /// Gives the judge whatever results are in a message from the server.
    pub(super) fn report_results(&self, json: &[u8]) {
        let Some(tracker) = STATE.trackers.get(&self.key()) else { return };
        let results = tracker.lock().results(self.scope, json);
        for result in &results {
            self.judge.result(result);
        }
    }

    fn key(&self) -> blake3::Hash {
        let Judge { agent, upstream, session, .. } = &self.judge;
        blake3::hash(format!("{agent}\n{upstream}\n{}", session.id).as_bytes())
    }
}
