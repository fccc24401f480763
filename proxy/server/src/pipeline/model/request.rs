//! What is taken from a request before it goes on.

use http::HeaderMap;
use outwarden_rules::file::Runtime;
use outwarden_rules::{SessionInfo, ToolResult};
use outwarden_wire::model::request::Request;
use tokio::task::spawn_blocking;

use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::pipeline::Exchange;

#[derive(Default)]
pub(super) struct Parsed {
    pub(super) session: SessionInfo,
    pub(super) results: Vec<ToolResult>,
    /// Looked for only where one could be refused, since that takes a pass over the history.
    pub(super) provider_tools: Vec<&'static str>,
    pub(super) is_history_held: bool,
    pub(super) asks_for_stream: bool,
    pub(super) is_unreadable: bool,
    /// The runtime that it seems to come from, where none was known.
    pub(super) hint: Option<Runtime>,
}

impl Parsed {
    pub(super) async fn of(
        exchange: &Exchange,
        headers: &HeaderMap,
        payload: &Payload,
    ) -> Result<Self, Failure> {
        let is_restricted = exchange.config.policy(&exchange.agent).restricts_tools()
            || exchange.pipeline.tool_guard.steering.halts().cover(&exchange.agent);
        let (body, memory) = exchange.document(payload, headers).await?.unzip();
        let Exchange { config, agent, .. } = exchange;
        let is_known = config.rules.agent(agent).runtime.or(config.hints.of(agent)).is_some();

        let parsed = match body {
            Some(body) if body.len() > limits::PARSED_IN_PLACE => {
                let (headers, permit) =
                    (headers.clone(), exchange.account.cpu_permit(body.len() as u64).await);
                let parsing = spawn_blocking(move || {
                    let _held = (memory, permit);
                    Self::parse(&headers, &body, is_restricted, is_known)
                });
                parsing.await.ok().flatten()
            }
            Some(body) => Self::parse(headers, &body, is_restricted, is_known),
            None => None,
        };
        let unreadable = || Self {
            session: Request::default().session(headers),
            is_unreadable: true,
            ..Self::default()
        };
        let parsed = parsed.unwrap_or_else(unreadable);
        if let Some(runtime) = parsed.hint {
            config.hints.remember(agent, runtime, config.rules.lists_agent(agent));
        }
        Ok(parsed)
    }

    fn parse(
        headers: &HeaderMap,
        body: &[u8],
        is_restricted: bool,
        is_known: bool,
    ) -> Option<Self> {
        let request = Request::parse(body)?;
        Some(Self {
            session: request.session(headers),
            results: request.new_results(),
            provider_tools: if is_restricted { request.provider_tools() } else { Vec::new() },
            is_history_held: request.is_history_held(),
            asks_for_stream: request.asks_for_stream(),
            is_unreadable: false,
            hint: if is_known { None } else { request.runtime(headers) },
        })
    }
}
