//! An HTTP/1 connection. It has no PING, so it is reused only straight after a response.

use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Request, Uri, header};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

use super::default_port;
use super::replay::{Attempt, ReplayBody};
use crate::{body, limits};

pub(super) struct Connection {
    sender: SendRequest<ReplayBody>,
    idle_since: Instant,
    idle_life: Duration,
}

impl Connection {
    pub(super) async fn open(
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Option<Self> {
        let mut builder = Builder::new();
        builder
            .preserve_header_case(true)
            .title_case_headers(true)
            .max_buf_size(limits::HEAD_BYTES);
        let (sender, connection) = builder.handshake(TokioIo::new(io)).await.ok()?;
        tokio::spawn(connection.with_upgrades());
        Some(Self { sender, idle_since: Instant::now(), idle_life: limits::HTTP1_IDLE })
    }

    pub(super) fn is_ready(&self) -> bool {
        self.sender.is_ready() && !self.is_expired()
    }

    pub(super) fn is_expired(&self) -> bool {
        self.sender.is_closed() || self.idle_since.elapsed() >= self.idle_life
    }

    /// `release` gets the connection back when the response's body is dropped.
    pub(super) async fn send(
        mut self,
        mut request: Request<ReplayBody>,
        release: impl FnOnce(Self) + Send + 'static,
    ) -> Attempt {
        let origin_form = request.uri().path_and_query().cloned().map(Uri::from);
        let absolute = std::mem::replace(request.uri_mut(), origin_form.unwrap_or_default());
        if let Some(host) = host_header(&absolute) {
            request.headers_mut().insert(header::HOST, host);
        }
        match self.sender.try_send_request(request).await {
            Ok(response) => {
                self.idle_life = idle_life(response.headers());
                // hyper closes one whose response was left unread, so that never becomes ready.
                let lease = scopeguard::guard(self, |idle| {
                    release(Self { idle_since: Instant::now(), ..idle })
                });
                Attempt::Answered(response.map(|response| body::holding(response, lease)))
            }
            // hyper hands back only a request of which it wrote nothing.
            Err(mut error) => error.take_message().map_or(Attempt::Unanswered, |mut request| {
                *request.uri_mut() = absolute;
                request.headers_mut().remove(header::HOST);
                Attempt::Unprocessed(request)
            }),
        }
    }
}

fn host_header(uri: &Uri) -> Option<HeaderValue> {
    let host_and_port = uri.authority()?.as_str().rsplit('@').next()?;
    let is_other_port =
        uri.port_u16().is_some_and(|port| Some(port) != uri.scheme().map(default_port));
    HeaderValue::from_str(if is_other_port { host_and_port } else { uri.host()? }).ok()
}

/// At most half of a `Keep-Alive: timeout=`, since the server's clock started before ours.
fn idle_life(headers: &HeaderMap) -> Duration {
    let values = headers.get_all("keep-alive").iter().filter_map(|value| value.to_str().ok());
    let timeouts = values.flat_map(|value| value.split(',')).filter_map(|parameter| {
        let (name, seconds) = parameter.split_once('=')?;
        let seconds = seconds.trim().trim_matches('"').parse().ok()?;
        name.trim().eq_ignore_ascii_case("timeout").then(|| Duration::from_secs(seconds) / 2)
    });
    timeouts.fold(limits::HTTP1_IDLE, Duration::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_timeout_only_shortens_the_idle_life() {
        for (value, expected) in [
            ("timeout=0", Duration::ZERO),
            ("max=100, Timeout = \"1\"", Duration::from_millis(500)),
            ("timeout=18446744073709551615", limits::HTTP1_IDLE),
            ("timeout=soon, max=1", limits::HTTP1_IDLE),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("keep-alive", HeaderValue::from_static(value));
            assert_eq!(idle_life(&headers), expected, "{value}");
        }
    }

    #[test]
    fn the_host_header_leaves_out_a_default_port() {
        for (uri, host) in [
            ("https://example.org:443/a", "example.org"),
            ("http://example.org:443/", "example.org:443"),
            ("http://user:secret@[::1]:8080/", "[::1]:8080"),
        ] {
            assert_eq!(host_header(&Uri::from_static(uri)).unwrap(), host);
        }
    }
}
