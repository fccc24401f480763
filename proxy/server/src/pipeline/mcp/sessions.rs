//! What is remembered of MCP sessions between requests.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use dashmap::DashMap;
use http::request::Parts;
use outwarden_rules::{Door, SessionInfo, ToolCall};
use outwarden_wire::mcp::{Call, Definitions, Tracker};
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::legacy::{Address, PostRoute};
use super::{DEFINITION_BYTES, Exchange, SESSIONS};
use crate::shares::Account;
use crate::tool_guard::Judge;

pub(super) static STATE: LazyLock<State> = LazyLock::new(|| State {
    trackers: Cache::new(SESSIONS),
    // So few items make one shard, which has room for the largest list.
    definitions: Cache::with_weighter(32, DEFINITION_BYTES, BySize),
    routes: DashMap::new(),
});

pub(super) struct State {
    /// By agent, upstream and session.
    trackers: Cache<blake3::Hash, Arc<Mutex<Tracker>>>,
    /// By agent and URL, since a client may keep a list for longer than a session.
    definitions: Cache<blake3::Hash, Arc<Definitions>, BySize>,
    /// One for each legacy stream that is open.
    pub(super) routes: DashMap<Address, PostRoute>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<blake3::Hash, Arc<Definitions>> for BySize {
    fn weight(&self, _: &blake3::Hash, definitions: &Arc<Definitions>) -> u64 {
        definitions.size().max(1024) as u64
    }
}

/// One request's view of its session.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) judge: Judge,
    pub(super) account: Arc<Account>,
    /// With no session, a result can only come in the response to its own request.
    scope: u64,
    /// Its key among the definitions.
    pub(super) server: blake3::Hash,
}

impl Session {
    pub(super) fn new(exchange: &Exchange, id: &str, server: blake3::Hash) -> Self {
        let info = SessionInfo { id: id.to_owned(), ..SessionInfo::default() };
        let scope = if id.is_empty() { exchange.id } else { 0 };
        Self {
            judge: exchange.judge(Door::Mcp, info),
            account: exchange.account.clone(),
            scope,
            server,
        }
    }

    pub(super) fn named_in(exchange: &Exchange, head: &Parts) -> Self {
        let id = head.headers.get("mcp-session-id").and_then(|id| id.to_str().ok());
        let Exchange { agent, route, .. } = exchange;
        let server = format!(
            "{agent}\n{}\n{:?}\n{}",
            route.upstream.name,
            route.host_and_port(),
            head.uri.path()
        );
        Self::new(exchange, id.unwrap_or_default(), blake3::hash(server.as_bytes()))
    }

    pub(super) fn open(&self, call: &Call) -> ToolCall {
        let fresh = || Tracker::without_definitions(fastrand::u64(..));
        let Ok(tracker) = STATE
            .trackers
            .get_or_insert_with(&self.key(), || Ok::<_, Infallible>(Arc::new(fresh().into())));
        let definition = STATE.definitions.get(&self.server).and_then(|it| it.of(&call.tool.name));
        ToolCall { definition, ..tracker.lock().open(self.scope, call) }
    }

    /// Gives the judge whatever results are in a message from the server, and notes its tools.
    pub(super) fn report_results(&self, json: &[u8]) {
        if Definitions::may_be_in(json) {
            let mut known = STATE.definitions.get(&self.server).unwrap_or_default();
            Arc::make_mut(&mut known).learn(json);
            if known.size() > 0 {
                STATE.definitions.insert(self.server, known);
            }
        }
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
