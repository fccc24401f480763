//! What is taken from a request before it goes on, and the changes that it may get.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, header};
use outwarden_rules::file::Runtime;
use outwarden_rules::{SessionInfo, ToolResult};
use outwarden_wire::model::Format;
use outwarden_wire::model::request::{CallContext, Request};
use tokio::task::spawn_blocking;

use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::pipeline::{Exchange, signature};
use crate::shares::{Resource, SharePermit};

/// Headers that vouch for the bytes of the body.
const DIGESTS: [&str; 4] = ["content-digest", "content-md5", "digest", "x-amz-content-sha256"];

/// A request's body, and the same decompressed if it can be.
pub(super) struct Document<'a> {
    exchange: &'a Exchange,
    payload: Payload,
    plain: Option<(Bytes, SharePermit)>,
}

#[derive(Default)]
pub(super) struct Parsed {
    pub(super) session: SessionInfo,
    pub(super) results: Vec<ToolResult>,
    /// Looked for only where one could be refused, since that takes a pass over the history.
    pub(super) provider_tools: BTreeMap<String, bool>,
    pub(super) context: CallContext,
    pub(super) predecessor: Option<String>,
    pub(super) conversation: Option<String>,
    pub(super) is_history_held: bool,
    pub(super) is_answer_stored: bool,
    pub(super) replays_rewrite: bool,
    pub(super) acts_on_text: bool,
    pub(super) asks_for_stream: bool,
    /// The runtime that this request seems to come from.
    pub(super) runtime: Option<Runtime>,
}

impl<'a> Document<'a> {
    pub(super) async fn of(
        exchange: &'a Exchange,
        headers: &HeaderMap,
        payload: Payload,
    ) -> Result<Self, Failure> {
        Ok(Self { exchange, plain: exchange.document(&payload, headers).await?, payload })
    }

    /// None if the request is unreadable.
    pub(super) async fn parse(
        &self,
        headers: &HeaderMap,
        format: Format,
        is_restricted: bool,
    ) -> Option<Parsed> {
        let Exchange { config, agent, .. } = self.exchange;
        let (headers, configured) = (headers.clone(), config.rules.agent(agent).runtime);
        let parsing = self.read(move |request| {
            let runtime = request.runtime(&headers).or(configured);
            Some(Parsed {
                session: request.session(&headers),
                results: request.new_results(),
                provider_tools: if is_restricted {
                    request.provider_tools()
                } else {
                    BTreeMap::new()
                },
                context: request.call_context(runtime),
                predecessor: request.predecessor(),
                conversation: request.conversation(),
                is_history_held: request.is_history_held(),
                is_answer_stored: request.is_answer_stored(format),
                replays_rewrite: format == Format::OpenAiResponses && request.replays_rewrite(),
                acts_on_text: is_restricted && request.acts_on_text(),
                asks_for_stream: request.asks_for_stream(),
                runtime,
            })
        });
        let parsed = parsing.await?;
        if let (Some(runtime), None) = (parsed.runtime, configured.or(config.hints.of(agent))) {
            config.hints.remember(agent, runtime, config.rules.lists_agent(agent));
        }
        Some(parsed)
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Request<'_>) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let body = self.plain.as_ref()?.0.clone();
        if body.len() <= limits::PARSED_IN_PLACE {
            return read(&Request::parse(&body)?);
        }
        let permit = self.exchange.account.cpu_permit(body.len() as u64).await;
        let reading = spawn_blocking(move || {
            let _held = permit;
            read(&Request::parse(&body)?)
        });
        reading.await.ok().flatten()
    }

    /// Replaces the body with what `edit` makes of it, uncompressed. Returns whether it could.
    pub(super) async fn edit(
        &mut self,
        head: &mut Parts,
        edit: impl FnOnce(&Request<'_>) -> Option<String> + Send + 'static,
    ) -> Result<bool, Failure> {
        if signature::is_in(head) || DIGESTS.iter().any(|it| head.headers.contains_key(*it)) {
            return Ok(false);
        }
        let Some(edited) = self.read(edit).await else { return Ok(false) };
        let memory = self.exchange.account.take(Resource::Memory, edited.len() as u64)?;
        let edited = memory.attach(edited.into_bytes());
        self.payload = Payload::Memory(edited.clone());
        self.plain = self.plain.take().map(|(_, tree)| (edited, tree));
        head.headers.remove(header::CONTENT_ENCODING);
        Ok(true)
    }

    pub(super) fn into_payload(self) -> Payload {
        self.payload
    }
}
