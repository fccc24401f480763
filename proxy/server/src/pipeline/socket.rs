//! Opens a WebSocket to the upstream, and relays it.

use futures_util::future::OptionFuture;
use http::header::{self, HeaderMap, HeaderValue};
use http::request::Parts;
use http::{Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use outwarden_rules::file::Dialect;
use outwarden_wire::inbound::Socket;
use outwarden_wire::placeholder::{SocketFiller, SocketScrubber};
use outwarden_wire::shape::Shape;

use super::forward::{streamed, wants_websocket};
use super::{Exchange, hop};
use crate::body::Body;
use crate::failure::Failure;
use crate::upstream::ReplayBody;
use crate::{inbound, limits, relay};

impl Exchange {
    /// WebSockets, and in a tunnel to an unknown host whatever else does not carry HTTP. `h2c` would
    /// take later requests past the checks.
    pub(super) fn upgrade_to(&self, headers: &HeaderMap) -> Option<HeaderValue> {
        let protocol = headers.get(header::UPGRADE)?;
        let name = protocol.to_str().ok()?.to_ascii_lowercase();
        let is_foreign = !["h2", "http", "tls", "websocket"].iter().any(|it| name.contains(it));
        (wants_websocket(headers) || self.route.detour.is_some() && is_foreign)
            .then(|| protocol.clone())
    }

    pub(super) async fn open_socket(
        &self,
        mut head: Parts,
        body: ReplayBody,
        caller: OnUpgrade,
        protocol: HeaderValue,
    ) -> Result<Response<Body>, Failure> {
        let channel = self.route.upstream.socket_channel();
        let query = head.uri.query().unwrap_or_default();
        let socket = channel.and_then(|channel| Socket::new(channel, query, self.rewriter()));
        let (keyring, mask) = (self.keyring.as_ref(), fastrand::u32(1..).to_le_bytes());
        let filler = keyring.and_then(|it| SocketFiller::new(it.clone(), channel?, query, mask));
        let scrubber = keyring.map(|it| SocketScrubber::new(it.scrubber(), channel, query));
        if socket.is_some() || scrubber.is_some() {
            head.headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
        }
        let may_run_tools = matches!(self.route.upstream.dialect, Dialect::Model | Dialect::Mcp)
            || Shape::of_socket(&head).is_some();
        hop::mark_upgrade(&mut head.headers, protocol.clone());
        let mut response = self.send_streamed(head, body).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(streamed(response));
        }

        if let (Some(channel), None) = (channel, &socket) {
            self.pipeline.observer.metrics.inbound_stream(channel, false);
        }
        if let Some(detour) = &self.route.detour {
            let (agents, host) = (&self.pipeline.agents, &detour.server_name);
            let shown = self.config.host_label(&self.agent, host);
            agents.activity.tunnelled(agents.label(&self.agent), &shown);
        }
        let feed = |channel| self.feed(channel).dated(response.headers());
        let reading = channel.zip(socket).map(|(channel, socket)| (feed(channel), socket));
        let (connection, upstream) = (self.connection.clone(), hyper::upgrade::on(&mut response));
        let shutdown = self.pipeline.shutdown.clone();
        let halted = may_run_tools.then(|| Box::pin(self.clone().until_halted()));
        self.pipeline.shutdown.spawn(async move {
            let _keeps_its_slot = connection;
            let Ok((caller, upstream)) = tokio::try_join!(caller, upstream) else { return };
            let (caller, upstream) =
                ((TokioIo::new(caller), filler), (TokioIo::new(upstream), scrubber));
            match reading {
                Some((feed, socket)) => {
                    inbound::socket::observe(feed, socket, caller, upstream).await
                }
                None => {
                    let (work, idle) = (shutdown.work(), limits::STREAM_IDLE);
                    tokio::select! {
                        biased;
                        Some(()) = OptionFuture::from(halted) => {}
                        _ = relay::tapped(&shutdown, work, idle, caller, upstream) => {}
                    }
                }
            }
        });
        hop::mark_upgrade(response.headers_mut(), protocol);
        Ok(streamed(response))
    }

    async fn until_halted(self) {
        self.pipeline.tool_guard.steering.until(|| self.is_halted()).await;
    }
}
