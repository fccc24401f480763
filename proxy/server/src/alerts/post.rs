//! One attempt to post an alert in the operator's chat.

use std::time::Duration;

use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_wire::notice;
use tokio::time::{Instant, timeout_at};

use crate::clock::now;
use crate::config::{Config, Target};
use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::rate_limit::Gate;
use crate::storage::Storage;
use crate::upstream::{Clients, ReplayBody, Traffic};

pub(super) async fn post(
    target: &Target,
    clients: &Clients,
    (config, storage): (&Config, &Storage),
    text: &str,
) -> Result<(), Undelivered> {
    let name = target.channel.upstream();
    let build = || {
        let upstream = config.upstreams.named(name)?;
        let url = upstream.url.as_ref()?;
        let mut request = notice::request(target.channel, &target.chat, &target.token.0, text)?;
        let uri = Uri::builder().scheme(url.scheme.clone()).authority(url.authority.clone());
        let path = format!("{}{}", url.prefix(), request.uri());
        *request.uri_mut() = uri.path_and_query(path).build().ok()?;
        Some((upstream, upstream.chat_api()?, request.into_parts()))
    };
    let (upstream, api, (sent, body)) =
        build().ok_or_else(|| Undelivered::for_good(format!("{name} has no usable `url`")))?;

    // Agents may share the bot, and so its rate limits.
    let envelope = api.decode(&sent, &mut &body[..]).ok().flatten();
    let policy = config.policy(DEFAULT_AGENT);
    let mut gate =
        Gate::new(storage, (upstream, api), policy, envelope.as_ref(), now()).without_waiting();
    if let Err(refusal) = gate.enter(&sent).await {
        let pause = api.pause(refusal.status(), refusal.headers(), refusal.body());
        let (cause, retry_after) =
            (format!("{name} has asked the bot to wait"), pause.map(|pause| pause.wait));
        return Err(Undelivered { cause, retry_after, may_have_arrived: false });
    }

    let request = Request::from_parts(sent.clone(), ReplayBody::held(Payload::Memory(body)));
    let deadline = Instant::now() + limits::ALERT_SEND;
    let no_answer = || Undelivered::for_good(format!("{name} gave no whole answer"));
    let (head, body) =
        match clients.send(upstream, &None, Traffic::Messages, request, deadline).await {
            Ok(response) => response.into_parts(),
            Err(Failure::Unreachable(cause)) => {
                let (cause, retry_after) =
                    (format!("{name} could not be reached ({cause})"), Some(Duration::ZERO));
                return Err(Undelivered { cause, retry_after, may_have_arrived: false });
            }
            Err(_) => return Err(no_answer()),
        };
    let body = timeout_at(deadline, Limited::new(body, limits::ALERT_ANSWER).collect()).await;
    let body = body.ok().and_then(Result::ok).ok_or_else(no_answer)?.to_bytes();
    let pause = api.pause(head.status, &head.headers, &body);
    if let Some(pause) = pause {
        gate.note(&sent, pause).await;
    }
    if notice::was_taken(target.channel, head.status, &body) {
        return Ok(());
    }
    Err(Undelivered {
        cause: format!("{name} did not take it (status {})", head.status.as_u16()),
        retry_after: match pause {
            Some(pause) => Some(pause.wait),
            None => head.status.is_server_error().then_some(Duration::ZERO),
        },
        may_have_arrived: !head.status.is_client_error(),
    })
}

/// An alert that is not known to have arrived.
pub(super) struct Undelivered {
    pub(super) cause: String,
    /// The least wait before another try, where one may help.
    pub(super) retry_after: Option<Duration>,
    pub(super) may_have_arrived: bool,
}

impl Undelivered {
    pub(super) fn for_good(cause: String) -> Self {
        Self { cause, retry_after: None, may_have_arrived: true }
    }
}
