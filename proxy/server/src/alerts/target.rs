//! The operator's chat: its token, and one attempt to post there.

use std::path::Path;
use std::time::Duration;

use http::Uri;
use http_body_util::{BodyExt, Limited};
use outwarden_rules::Credential;
use outwarden_rules::file::{Notify, NotifyChannel, Problem};
use outwarden_wire::{Pause, notice};
use tokio::time::{Instant, timeout_at};

use crate::answer::Failure;
use crate::config::read_file;
use crate::limits;
use crate::payload::Payload;
use crate::upstream::{Clients, ReplayBody, Traffic, Upstreams};

pub(crate) struct Target {
    channel: NotifyChannel,
    chat: String,
    pub(crate) token: Credential,
}

/// An alert that is not known to have arrived.
pub(super) struct Undelivered {
    pub(super) cause: String,
    /// The least wait before another try, where one may help.
    pub(super) retry_after: Option<Duration>,
    pub(super) may_have_arrived: bool,
}

impl Target {
    pub(crate) fn new(notify: &Notify, folder: &Path) -> Result<Self, Problem> {
        let at = |key| ["operator", "notify", key];
        if !notice::is_chat(notify.channel, &notify.chat) {
            return Err(Problem::error(&at("chat"), "this is no chat's id")
                .help("on Discord, give the channel's number"));
        }
        let (key, token) = match (&notify.token_env, &notify.token_file) {
            (Some(variable), None) => ("token_env", std::env::var(variable).unwrap_or_default()),
            (None, Some(path)) => ("token_file", read_file(folder, path, &at("token_file"))?),
            _ => {
                return Err(Problem::error(&["operator", "notify"], "alerts need one bot token")
                    .help("give either `token_env` or `token_file`"));
            }
        };
        // Warnings only, as `check` often runs without the service's variables.
        let unusable = |why| {
            Problem::warning(&at(key), format!("{why}, so no alert can be sent"))
                .help("put the bot's token there, with nothing before or after it")
        };
        match token.trim_start_matches('\u{feff}').trim() {
            "" => Err(unusable("this is empty or unset")),
            token if !notice::is_token(token) => Err(unusable("this holds no token")),
            token => Ok(Self {
                channel: notify.channel,
                chat: notify.chat.clone(),
                token: Credential(token.to_owned()),
            }),
        }
    }

    pub(super) async fn post(
        &self,
        clients: &Clients,
        upstreams: &Upstreams,
        text: &str,
    ) -> Result<(), Undelivered> {
        let name = self.channel.upstream();
        let build = || {
            let upstream = upstreams.named(name)?;
            let url = upstream.url.as_ref()?;
            let mut request = notice::request(self.channel, &self.chat, &self.token.0, text)?;
            let uri = Uri::builder().scheme(url.scheme.clone()).authority(url.authority.clone());
            let path = format!("{}{}", url.prefix(), request.uri());
            *request.uri_mut() = uri.path_and_query(path).build().ok()?;
            Some((upstream, request.map(|body| ReplayBody::held(Payload::Memory(body)))))
        };
        let (upstream, request) =
            build().ok_or_else(|| Undelivered::for_good(format!("{name} has no usable `url`")))?;

        let deadline = Instant::now() + limits::ALERT_SEND;
        let exchange = async {
            let sending = clients.send(upstream, &None, Traffic::Messages, request, deadline);
            let (head, body) = sending.await?.into_parts();
            match timeout_at(deadline, Limited::new(body, limits::ALERT_ANSWER).collect()).await {
                Ok(Ok(body)) => Ok((head, body.to_bytes())),
                _ => Err(Failure::NoAnswer),
            }
        };
        let (head, body) = exchange.await.map_err(|why| match why {
            Failure::Unreachable(cause) => Undelivered {
                cause: format!("{name} could not be reached ({cause})"),
                retry_after: Some(Duration::ZERO),
                may_have_arrived: false,
            },
            _ => Undelivered::for_good(format!("{name} gave no whole answer")),
        })?;
        if notice::was_taken(self.channel, head.status, &body) {
            return Ok(());
        }
        let pause =
            upstream.chat_api().and_then(|api| api.pause(head.status, &head.headers, &body));
        Err(Undelivered {
            cause: format!("{name} did not take it (status {})", head.status.as_u16()),
            retry_after: match pause {
                Some(Pause::Retry(wait)) => Some(wait),
                _ => head.status.is_server_error().then_some(Duration::ZERO),
            },
            may_have_arrived: !head.status.is_client_error(),
        })
    }
}

impl Undelivered {
    pub(super) fn for_good(cause: String) -> Self {
        Self { cause, retry_after: None, may_have_arrived: true }
    }
}
