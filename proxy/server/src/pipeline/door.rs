//! Chooses who reads a request that is no chat message: the model's door, MCP's, or nobody.

use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Door, Finding, SessionInfo};
use outwarden_wire::json_response;
use outwarden_wire::shape::{Host, Recogniser, Shape};
use serde_json::json;

use super::forward::{accepts_events, has_upload, wants_websocket};
use super::peek::Peeked;
use super::{Exchange, mcp, model};
use crate::answer;
use crate::body::{self, Body};
use crate::tool_guard::sentence;

const TWO_SHAPES: &str =
    "The body is both an MCP request and a request to a model, so send only the keys of one.";
const LATE_SHAPE: &str = "The body showed itself to be for a model or an MCP server only after too \
    much of it had been sent, so send it at once and with its usual keys first.";

impl Exchange {
    pub(super) async fn through_door(&self, head: Parts, body: Body) -> Response<Body> {
        let (dialect, is_read) = (self.route.upstream.dialect, self.goes_by_shape());
        let own = match dialect {
            Dialect::Model => Some(Shape::Model),
            Dialect::Mcp => Some(Shape::Mcp),
            _ => None,
        };
        if wants_websocket(&head.headers) && !has_upload(&head.method) {
            let shape = own.or_else(|| Shape::of_socket(&head).filter(|_| is_read));
            return self.enter(shape, head, body).await;
        } else if mcp::is_legacy_post(self, &head) {
            return self.enter(Some(Shape::Mcp), head, body).await;
        } else if !is_read && own.is_none() {
            return self.pass_until_watched(head, body).await;
        } else if !is_read && dialect != Dialect::Model {
            return self.enter(own, head, body).await;
        }

        let host = if dialect == Dialect::Model { Host::Model } else { Host::Other };
        let recogniser = Recogniser::new(&head, host);
        if !has_upload(&head.method) {
            // Only its first event shows whether a stream is MCP's.
            let may_be_mcp = head.method == Method::GET && accepts_events(&head.headers);
            let shape = recogniser.shape().or(own).or(may_be_mcp.then_some(Shape::Mcp));
            return self.enter(shape, head, body).await;
        }
        let peeked = match Peeked::read(&head, body, recogniser, &self.account).await {
            Ok(peeked) => peeked,
            Err(failure) => return self.fail(&failure),
        };
        let shape = peeked.shape().or(own);
        if host == Host::Model || peeked.is_settled() {
            return self.enter(shape, head, peeked.into_body()).await;
        }

        // The upstream never gets the end of such a body, and so cannot act on it.
        let (late, exchange) = (Arc::<OnceLock<Finding>>::default(), self.clone());
        let found = late.clone();
        let body = peeked.cut_if(move |actual| {
            let refusal = (actual != shape).then(|| exchange.refuse_unread(LATE_SHAPE)).flatten();
            refusal.is_some_and(|refusal| found.set(refusal).is_ok())
        });
        let response = self.enter(shape, head, body).await;
        late.get().map_or(response, refusal)
    }

    /// An answer that could be a model's is broken off if a halt comes first, as it is in a tunnel.
    async fn pass_until_watched(&self, head: Parts, body: Body) -> Response<Body> {
        let may_hold_calls = self.route.upstream.chat_api().is_none()
            && Recogniser::new(&head, Host::Other).may_ask_a_model();
        let response = self.pass(head, body).boxed().await;
        if !may_hold_calls {
            return response;
        }
        let exchange = self.clone();
        response.map(|it| body::until(it, move || exchange.goes_by_shape()))
    }

    /// Whether this request is read for what it looks like, and not only for where it goes.
    pub(super) fn goes_by_shape(&self) -> bool {
        let Self { pipeline, config, agent, route, .. } = self;
        // A tunnel that is marked never comes here, whatever its requests call their host.
        let is_marked = || {
            let (host, port) = route.host_and_port();
            let egress = &config.policy(agent).egress;
            route.detour.is_none() && egress.tunnels(&host, port, !route.upstream.is_unknown())
        };
        pipeline.tool_guard.steering.watches(config, agent) && !is_marked()
    }

    pub(super) fn is_halted(&self) -> bool {
        self.pipeline.tool_guard.steering.is_halted(&self.agent)
    }

    /// Judges and records a request that could run something unseen.
    pub(super) fn refuse_unread(&self, reason: &str) -> Option<Finding> {
        self.judge(Door::Mcp, SessionInfo::default()).unreadable(reason).refusal().cloned()
    }

    async fn enter(&self, shape: Option<Shape>, head: Parts, body: Body) -> Response<Body> {
        let response = match shape {
            Some(Shape::Both) if let Some(finding) = self.refuse_unread(TWO_SHAPES) => {
                return refusal(&finding);
            }
            Some(Shape::Model | Shape::Both) => model::handle(self, head, body).boxed(),
            Some(Shape::Mcp) => mcp::handle(self, head, body).boxed(),
            None => self.pass(head, body).boxed(),
        };
        response.await
    }
}

fn refusal(finding: &Finding) -> Response<Body> {
    let error = json!({ "error": { "type": finding.rule, "message": sentence(finding) } });
    answer::by_rule(json_response(StatusCode::BAD_REQUEST, error), finding).map(body::full)
}
