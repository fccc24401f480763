//! Hands a request to its upstream, changing only what belongs to one hop.

use std::time::Duration;

use http::header::{self, HeaderMap, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use hyper::upgrade::OnUpgrade;
use outwarden_rules::Channel;
use outwarden_wire::channels;
use outwarden_wire::inbound::{LinkRewriter, Poll};
use tokio::time::Instant;

use super::{Exchange, Way, hop, signature};
use crate::body::{self, Body, IdleTimeout, Source};
use crate::failure::Failure;
use crate::inbound::{self, Feed};
use crate::payload::Payload;
use crate::upstream::{ReplayBody, Traffic};
use crate::{answer, limits};

impl Exchange {
    /// Streams a request through unread. Its response is read only for inbound messages and links.
    pub(super) async fn pass(
        &self,
        mut head: Parts,
        body: impl Source + Send + 'static,
    ) -> Response<Body> {
        let upgrade = head.extensions.remove::<OnUpgrade>().zip(self.upgrade_to(&head.headers));
        hop::strip(&mut head.headers);
        let body = if self.fills_body(&head) {
            match Box::pin(self.receive_filled(&mut head, body)).await {
                Ok(payload) => ReplayBody::held(payload),
                Err(refusal) => return refusal,
            }
        } else {
            ReplayBody::streamed(IdleTimeout::new(body, limits::STREAM_IDLE).boxed_unsync())
        };

        let passed = if let Some((caller, protocol)) = upgrade {
            self.open_socket(head, body, caller, protocol).await
        } else if let Some(poll) = self.poll_at(head.uri.path()) {
            self.poll(head, body, poll).await
        } else if self.route.upstream.chat_api().is_some() {
            let send = self.with_links_rewritten(head.clone(), |it| self.send_streamed(it, body));
            Box::pin(self.within_limits(&head, None, send)).await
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
        hop::strip(&mut head.headers);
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

    /// Sends a request by `send`. A URL in its response that would lead around us is replaced.
    pub(super) async fn with_links_rewritten<
        F: Future<Output = Result<Response<Body>, Failure>>,
    >(
        &self,
        mut head: Parts,
        send: impl FnOnce(Parts) -> F,
    ) -> Result<Response<Body>, Failure> {
        let channel = self.route.upstream.channel().and_then(channels::of);
        let links = channel.map_or(&[][..], |channel| channel.links);
        let link = links.iter().find(|link| link.is_in_answer_to(head.uri.path()));
        let Some((link, rewriter)) = link.and_then(|link| Some((link, self.rewriter()?))) else {
            return send(head).await.map(streamed);
        };
        decline_compression(&mut head.headers);
        let (mut head, body) = send(head).await?.into_parts();
        let answer = Payload::receive(body, limits::LINKED_ANSWER, &self.account).await;
        let answer = answer.map_err(|_| Failure::NoAnswer)?;
        let json = self.readable(&answer, &head.headers).await;
        let Some(json) = json.and_then(|json| link.replace_in(&json, &*rewriter)) else {
            return Ok(Response::from_parts(head, answer.into_body()));
        };
        drop_body_headers(&mut head.headers);
        head.headers.insert(header::CONTENT_LENGTH, json.len().into());
        Ok(answer::marked(Response::from_parts(head, body::full(json.into())), "route", "rewrite"))
    }

    pub(super) fn feed(&self, channel: Channel) -> Feed {
        Feed::open(self.pipeline.observer.clone(), &self.agent, channel)
    }

    pub(super) fn rewriter(&self) -> Option<Box<LinkRewriter>> {
        let (base, links) = (self.base.clone()?, self.pipeline.links.clone());
        let source = self.route.upstream.clone();
        Some(Box::new(move |link, url| links.rewrite(&base, &source, link, url)))
    }

    pub(super) async fn send_streamed(
        &self,
        head: Parts,
        body: ReplayBody,
    ) -> Result<Response<Body>, Failure> {
        let is_upgrade = head.headers.contains_key(header::UPGRADE);
        let traffic = if is_upgrade { Traffic::Sockets } else { Traffic::Streams };
        // No answer is due until the upload has ended.
        let upload = limits::send_deadline(body.size_hint().lower().min(u32::MAX.into()));
        self.send(head, body, traffic, limits::STREAM_IDLE + upload).await
    }

    async fn send(
        &self,
        mut head: Parts,
        body: ReplayBody,
        traffic: Traffic,
        deadline: Duration,
    ) -> Result<Response<Body>, Failure> {
        head.uri = self.route.uri(&head.uri)?;
        let is_plain_http2 = self.route.detour.is_some()
            && head.version == Version::HTTP_2
            && head.uri.scheme_str() == Some("http");
        let traffic = if is_plain_http2 { Traffic::PlainHttp2 } else { traffic };
        if let Some(detour) = &self.route.detour {
            head.extensions.insert(detour.clone());
        }
        // A vendor gets what its SDK sent, and a tunnel's client knows of no proxy.
        let shows_itself = self.way == Way::Proxy && self.route.upstream.is_unknown();
        if shows_itself {
            hop::add_via(&mut head.headers, head.version);
        }
        let signed_our_address = self.way == Way::BaseUrl && signature::is_in(&head);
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
        let version = std::mem::replace(response.version_mut(), Version::HTTP_11);
        hop::strip(response.headers_mut());
        if shows_itself {
            hop::add_via(response.headers_mut(), version);
        }
        if signed_our_address && matches!(response.status().as_u16(), 401 | 403) {
            return Box::pin(signature::explained(self, response)).await;
        }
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

/// Whether a request of this method can hand its server something to act on.
pub(super) fn has_upload(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS | Method::DELETE)
}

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
    if headers.contains_key(header::ACCEPT_ENCODING)
        && !signature::covers(headers, "accept-encoding")
    {
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
}

/// Drops the headers that describe the upstream's own bytes.
pub(super) fn drop_body_headers(headers: &mut HeaderMap) {
    for name in [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ETAG] {
        headers.remove(name);
    }
}
