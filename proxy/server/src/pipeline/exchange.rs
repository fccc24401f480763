//! A request that has been identified and routed, on its way to a guard and its upstream.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Door, SessionInfo, Time};
use outwarden_wire::json_response;
use outwarden_wire::placeholder::Keyring;

use super::forward::{accepts_events, media_type};
use super::mcp::oauth::Resource;
use super::{Pipeline, hop, is_message, message, secrets};
use crate::body::{self, Body};
use crate::config::Config;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::links::BaseUrl;
use crate::payload::Payload;
use crate::record::Caller;
use crate::route::Route;
use crate::shares::{Account, SharePermit};
use crate::tool_guard::Judge;
use crate::upstream::PinnedIps;
use crate::{answer, limits};

/// How a request came in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    BaseUrl,
    /// With an absolute URL.
    Proxy,
    Tunnel,
}

/// A request whose caller and destination are known.
#[derive(Clone)]
pub(super) struct Exchange {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) connection: Arc<Connection>,
    pub(super) config: Arc<Config>,
    pub(super) agent: String,
    pub(super) account: Arc<Account>,
    pub(super) route: Route,
    pub(super) way: Way,
    pub(super) pinned: PinnedIps,
    /// Present where the upstream may hand out URLs that would lead this caller around us.
    pub(super) base: Option<BaseUrl>,
    /// Present for an MCP server that is called by base URL, whose OAuth must lead to us.
    pub(super) resource: Option<Arc<Resource>>,
    /// Present where the agent has a secret for this upstream.
    pub(super) keyring: Option<Arc<Keyring>>,
    /// Names it in the audit log, and owns the locks that it takes.
    pub(super) id: u64,
    /// Its place in a rate limit's queue, however long its checks take.
    pub(super) arrived: Time,
}

impl Exchange {
    /// Takes a request that has been routed to its guard. `asked` is the host that it named.
    pub(super) async fn run(
        mut self,
        asked: Option<(String, u16)>,
        mut head: Parts,
        body: Body,
    ) -> Result<Response<Body>, Failure> {
        let Self { ref pipeline, ref connection, ref config, ref agent, ref route, .. } = self;
        let upstream = &*route.upstream;
        // First, so that all that follows is as if the agent held the real token.
        self.keyring = match pipeline.placeholders.fill(config, agent, route, &mut head) {
            Ok(keyring) => keyring,
            Err(refusal) => return Ok(answer::failed(&refusal, Some(upstream))),
        };
        let (host, port) = asked.unwrap_or_else(|| route.host_and_port());
        let checked = match &route.detour {
            Some(detour) => pipeline.check_detour(connection, agent, route, detour),
            None => pipeline.check_egress(connection, config, agent, upstream, (&host, port)).await,
        };
        self.pinned = match checked {
            Err(refusal @ Failure::Egress(_)) => {
                return Ok(answer::failed(&refusal, Some(upstream)));
            }
            checked => checked?,
        };
        if self.way != Way::Tunnel
            && let Some(answer) = hop::count(&mut head)
        {
            return Ok(answer);
        }

        // Never the path, which holds the token on several channels.
        tracing::debug!("{:016x} is from {agent} to {}", self.id, upstream.name);
        let scrubber = self.keyring.as_ref().map(|keyring| secrets::scrubber(keyring, &mut head));
        let response = if is_message(upstream, &head) {
            let shutdown = pipeline.shutdown.clone();
            let _sending = shutdown.sending();
            message::handle(&shutdown, self, head, body).await
        } else {
            Box::pin(self.handle_other(head, body)).await
        };
        match scrubber {
            Some(scrubber) => secrets::scrubbed(response, scrubber),
            None => Ok(response),
        }
    }

    /// Everything but a chat message. A stop waits for the whole response, unless the request only
    /// waits for events.
    async fn handle_other(&self, head: Parts, body: Body) -> Response<Body> {
        let (shutdown, upstream) = (&self.pipeline.shutdown, &self.route.upstream);
        let is_model = upstream.dialect == Dialect::Model;
        // It could outlast the stop, so its retry is timed to reach the next process.
        let is_call = is_model || head.method != Method::GET && upstream.chat_api().is_none();
        if is_call && shutdown.is_stopping() {
            shutdown.draining().await;
            let mut refusal = self.fail(&Failure::Stopping);
            refusal.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
            return refusal;
        }
        if let Some(empty) = self.poll_at(head.uri.path()).map(|poll| poll.empty) {
            let polled = shutdown.until_closing(self.pass(head, body).boxed()).await;
            return polled.unwrap_or_else(|| json_response(StatusCode::OK, empty).map(body::full));
        }

        let may_subscribe = !is_model && head.method == Method::GET;
        let work = shutdown.work().filter(|_| !(may_subscribe && accepts_events(&head.headers)));
        let mut response = self.through_door(head, body).boxed().await;
        if let Some(resource) = &self.resource {
            resource.lead_challenge_here(&mut response, &self.pipeline.links.keyer);
        }
        if may_subscribe && media_type(response.headers()) == "text/event-stream" {
            let events = |body| BodyStream::new(body).take_until(shutdown.draining());
            return response.map(|body| StreamBody::new(events(body)).boxed_unsync());
        }
        response.map(|body| body::holding(body, work))
    }

    pub(super) fn caller(&self) -> Caller<'_> {
        Caller {
            id: self.id,
            agent: &self.agent,
            upstream: &self.route.upstream.name,
            config: &self.config,
        }
    }

    pub(super) fn judge(&self, door: Door, session: SessionInfo) -> Judge {
        let (guard, config) = (self.pipeline.tool_guard.clone(), self.config.clone());
        let (agent, upstream) = (self.agent.clone(), self.route.upstream.name.clone());
        Judge { guard, config, agent, upstream, door, session }
    }

    /// An upstream's response, decompressed.
    pub(super) async fn readable(&self, response: &Payload, headers: &HeaderMap) -> Option<Bytes> {
        response.decompress(headers, &self.account).await.ok()??.into_bytes().await.ok()
    }

    /// A request's JSON, decompressed and in memory. `None` if it is undecodable or too large.
    pub(super) async fn document(
        &self,
        request: &Payload,
        headers: &HeaderMap,
    ) -> Result<Option<(Bytes, SharePermit)>, Failure> {
        match request.decompress(headers, &self.account).await? {
            Some(plain) if plain.len() <= limits::DECOMPRESSED_BODY => {
                plain.into_document(&self.account).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Answers a request that failed outside any message or tool call.
    pub(super) fn fail(&self, failure: &Failure) -> Response<Body> {
        self.pipeline.recorder.failure(self.caller(), failure);
        answer::failed(failure, Some(&self.route.upstream))
    }
}
