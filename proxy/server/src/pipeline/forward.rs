//! Hands a request to its upstream, changing only what belongs to one hop.

use std::time::Duration;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use outwarden_rules::Channel;
use outwarden_wire::channels;
use outwarden_wire::inbound::{Link, LinkRewriter, Poll, Socket};
use outwarden_wire::placeholder::{SocketFiller, SocketScrubber};
use tokio::time::Instant;

use super::Exchange;
use crate::body::{self, Body, IdleTimeout, Source};
use crate::failure::Failure;
use crate::inbound::{self, Feed};
use crate::payload::Payload;
use crate::upstream::{ReplayBody, Traffic};
use crate::{answer, limits, relay};

impl Exchange {
    /// Streams a request through unread. Its response is read only for inbound messages and links.
    pub(super) async fn pass(
        &self,
        mut head: Parts,
        body: impl Source + Send + 'static,
    ) -> Response<Body> {
        let upgrade =
            head.extensions.remove::<OnUpgrade>().filter(|_| wants_websocket(&head.headers));
        strip_hop(&mut head.headers);
        let body = if self.fills_body(&head) {
            match Box::pin(self.receive_filled(&mut head, body)).await {
                Ok(payload) => ReplayBody::held(payload),
                Err(refusal) => return refusal,
            }
        } else {
            ReplayBody::streamed(IdleTimeout::new(body, limits::STREAM_IDLE).boxed_unsync())
        };

        let (channel, path) = (self.route.upstream.channel(), head.uri.path());
        let links = channel.and_then(channels::of).map_or(&[][..], |channel| channel.links);
        let passed = if let Some(caller) = upgrade {
            self.open_socket(head, body, caller).await
        } else if let Some(poll) = self.poll_at(path) {
            self.poll(head, body, poll).await
        } else if let Some(link) = links.iter().find(|link| link.is_in_answer_to(path))
            && let Some(rewriter) = self.rewriter()
        {
            self.fetch_link(head, body, link, &rewriter).await
        } else {
            self.send_streamed(head, body).await.map(streamed)
        };
        passed.unwrap_or_else(|failure| self.fail(&failure))
    }

    /// Forwards a request whose body was held, and returns once its response's head has come.
    pub(super) async fn forward(
        &self,
        mut head: Parts,
        payload: Payload,
        deadline: Duration,
    ) -> Result<Response<Body>, Failure> {
        strip_hop(&mut head.headers);
        if payload.len() > 0 {
            head.headers.insert(header::CONTENT_LENGTH, payload.len().into());
        }
        let is_channel = self.route.upstream.chat_api().is_some();
        let traffic = if is_channel { Traffic::Messages } else { Traffic::Streams };
        self.send(head, ReplayBody::held(payload), traffic, deadline).await
    }

    pub(super) fn poll_at(&self, path: &str) -> Option<Poll> {
        let channel = self.route.upstream.channel()?;
        Poll::at(path).filter(|poll| poll.channel == channel)
    }

    async fn open_socket(
        &self,
        mut head: Parts,
        body: ReplayBody,
        caller: OnUpgrade,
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
        mark_upgrade(&mut head.headers);
        let mut response = self.send_streamed(head, body).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(streamed(response));
        }

        if let (Some(channel), None) = (channel, &socket) {
            self.pipeline.observer.metrics.inbound_stream(channel, false);
        }
        let feed = |channel| self.feed(channel).dated(response.headers());
        let reading = channel.zip(socket).map(|(channel, socket)| (feed(channel), socket));
        let (connection, upstream) = (self.connection.clone(), hyper::upgrade::on(&mut response));
        let shutdown = self.pipeline.shutdown.clone();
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
                    relay::tapped(
                        &shutdown,
                        shutdown.work(),
                        limits::STREAM_IDLE,
                        caller,
                        upstream,
                    )
                    .await;
                }
            }
        });
        mark_upgrade(response.headers_mut());
        Ok(streamed(response))
    }

    async fn poll(
        &self,
        mut head: Parts,
        body: ReplayBody,
        poll: Poll,
    ) -> Result<Response<Body>, Failure> {
        let feed = self.feed(poll.channel);
        decline_compression(&mut head.headers);
        let response = streamed(self.send_streamed(head, body).await?);
        let feed = feed.dated(response.headers());
        Ok(match response.status() {
            StatusCode::OK => response.map(|answer| inbound::poll::observe(feed, poll, answer)),
            _ => response,
        })
    }

    async fn fetch_link(
        &self,
        mut head: Parts,
        body: ReplayBody,
        link: &Link,
        rewriter: &LinkRewriter,
    ) -> Result<Response<Body>, Failure> {
        decline_compression(&mut head.headers);
        let (mut head, body) = self.send_streamed(head, body).await?.into_parts();
        let answer = Payload::receive(body, limits::LINKED_ANSWER, &self.account).await;
        let answer = answer.map_err(|_| Failure::NoAnswer)?;
        let json = self.readable(&answer, &head.headers).await;
        let Some(json) = json.and_then(|json| link.replace_in(&json, rewriter)) else {
            return Ok(Response::from_parts(head, answer.into_body()));
        };
        drop_body_headers(&mut head.headers);
        head.headers.insert(header::CONTENT_LENGTH, json.len().into());
        Ok(answer::marked(Response::from_parts(head, body::full(json.into())), "route", "rewrite"))
    }

    fn feed(&self, channel: Channel) -> Feed {
        Feed::open(self.pipeline.observer.clone(), &self.agent, channel)
    }

    fn rewriter(&self) -> Option<Box<LinkRewriter>> {
        let (base, links) = (self.base.clone()?, self.pipeline.links.clone());
        let source = self.route.upstream.clone();
        Some(Box::new(move |link, url| links.rewrite(&base, &source, link, url)))
    }

    async fn send_streamed(
        &self,
        head: Parts,
        body: ReplayBody,
    ) -> Result<Response<Body>, Failure> {
        let is_upgrade = head.headers.contains_key(header::UPGRADE);
        let traffic = if is_upgrade { Traffic::Sockets } else { Traffic::Streams };
        self.send(head, body, traffic, limits::STREAM_IDLE).await
    }

    async fn send(
        &self,
        mut head: Parts,
        body: ReplayBody,
        traffic: Traffic,
        deadline: Duration,
    ) -> Result<Response<Body>, Failure> {
        head.uri = self.route.uri(&head.uri)?;
        // The client picks the version, and writes the host in that version's way.
        head.version = Version::HTTP_11;
        head.headers.remove(header::HOST);

        let (request, deadline) = (Request::from_parts(head, body), Instant::now() + deadline);
        let (clients, upstream) = (&self.pipeline.clients, &self.route.upstream);
        let answer = clients.send(upstream, &self.pinned, traffic, request, deadline).await;
        let status = answer.as_ref().map(Response::status);
        self.pipeline.alerts.answered(&self.agent, upstream, status);
        match status {
            Ok(status) => {
                tracing::debug!("{:016x} got status {} from upstream", self.id, status.as_u16())
            }
            Err(failure) => tracing::debug!("{:016x} failed upstream: {failure}", self.id),
        }
        let mut response = answer?;
        let listeners = &self.pipeline.observer.listeners;
        listeners.note_date(&self.config, &self.agent, upstream, response.headers());
        *response.version_mut() = Version::HTTP_11;
        strip_hop(response.headers_mut());
        Ok(response)
    }
}

pub(super) fn streamed(response: Response<Body>) -> Response<Body> {
    response.map(|body| IdleTimeout::new(body, limits::STREAM_IDLE).boxed_unsync())
}

/// Whether a request is a poll, or opens a socket.
pub(super) fn only_listens(head: &Parts) -> bool {
    wants_websocket(&head.headers) || Poll::at(head.uri.path()).is_some()
}

/// No other upgrade is passed on. `h2c` would carry later requests past the checks.
pub(super) fn wants_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(super) fn accepts_events(headers: &HeaderMap) -> bool {
    let mut accepted = headers.get_all(header::ACCEPT).iter().flat_map(|value| value.to_str());
    accepted.any(|types| types.contains("text/event-stream"))
}

pub(super) fn media_type(headers: &HeaderMap) -> String {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = content_type.and_then(|value| value.split(';').next());
    essence.unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn decline_compression(headers: &mut HeaderMap) {
    if headers.contains_key(header::ACCEPT_ENCODING) {
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
}

/// Drops the headers that describe the upstream's own bytes.
pub(super) fn drop_body_headers(headers: &mut HeaderMap) {
    for name in [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ETAG] {
        headers.remove(name);
    }
}

fn mark_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

fn strip_hop(headers: &mut HeaderMap) {
    let connection = headers.get_all(header::CONNECTION);
    let listed = |name: &str| {
        let options =
            connection.iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
        options.map(<[u8]>::trim_ascii).any(|option| option.eq_ignore_ascii_case(name.as_bytes()))
    };
    let for_this_hop = |name: &HeaderName, value: &HeaderValue| match name.as_str() {
        "connection" | "keep-alive" | "transfer-encoding" | "upgrade" => true,
        "proxy-authenticate" | "proxy-authorization" | "proxy-connection" => true,
        // gRPC needs this one end to end.
        "te" => value != "trailers",
        // The upstream must read the body as we did, whatever `Connection` says.
        "content-type" | "content-encoding" => false,
        name => name.starts_with("outwarden-") || listed(name),
    };
    let names = headers.iter().filter(|(name, value)| for_this_hop(name, value));
    for name in names.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}
