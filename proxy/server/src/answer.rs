//! The answers that Outwarden makes itself, marked so that they can be told from an upstream's.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Finding, Outcome};
use outwarden_wire::mcp;
use serde_json::json;

use crate::body::{self, Body};
use crate::upstream::Upstream;

/// Why a request could not be served, as opposed to a rule's verdict on it.
///
/// The sentences go to the caller and the log, so none holds a path, a header or a body.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("This server needs the name and token of an agent that its rule file lists.")]
    NotSignedIn,
    #[error(
        "Give the agent's name as up to 64 letters, digits, dots, dashes and underscores, with no \
         token or personal data in it."
    )]
    BadName,
    #[error(
        "This looks like a request from a web page. Call localhost with no Origin, or list the \
         name that you use in `server.hosts`."
    )]
    FromWebPage,
    #[error("The base URL must be /[@AGENT[:TOKEN]/]UPSTREAM, with one of these upstreams: {0}.")]
    NoSuchUpstream(String),
    #[error("The agent API has no such route.")]
    NoSuchRoute,
    #[error("{0}")]
    BadApiCall(String),
    #[error("Only an agent with `reports_inbound = true` may report inbound messages.")]
    MayNotReport,
    #[error("The rule file declares no room of that name.")]
    UnknownRoom,
    #[error("Only a room's own agents may read it. List this one in the room's `agents`.")]
    NotOfThisRoom,
    #[error("{1}")]
    Deliberation(StatusCode, String),
    #[error("The operator has halted this agent, so stop and wait.")]
    Halted,
    #[error("The target must be an http or https URL, or HOST:PORT after CONNECT.")]
    BadTarget,
    #[error("This tunnel is for another host. Open a new one for this host.")]
    WrongHost,
    #[error(
        "A tunnel began with TLS or HTTP whose host cannot be read, and was closed. Use TLS 1.2 or \
         later, and a head of under {} KiB.", crate::limits::OPENING >> 10
    )]
    UnreadableOpening,
    #[error("This path spells its way into or out of an upstream's `url`. Write it plainly.")]
    RoundaboutPath,
    #[error("Outwarden does not forward to its own ports. Add its address to NO_PROXY.")]
    OwnPort,
    #[error("{0}")]
    Egress(String),
    #[error("The body is larger than the {} MiB that Outwarden inspects, so send less at once.", .0 >> 20)]
    TooLarge(u64),
    #[error("The body has too many values to inspect, so nothing was sent. Send less at once.")]
    TooCostly,
    #[error("The body did not arrive whole and in time, so nothing was sent. Send it again.")]
    BodyCut,
    #[error("Outwarden has no room for this ({0}), so nothing was sent. Try again later.")]
    NoRoom(String),
    #[error(
        "The agent {agent} has used up its share of {what}, so nothing was done. Try again later."
    )]
    PastShare { agent: String, what: &'static str },
    #[error(
        "Outwarden failed on this request, which may or may not have arrived. Please report it."
    )]
    Panicked,
    #[error("Outwarden cannot reach its shared store, so nothing was done. Try again later.")]
    StoreLost,
    #[error("The upstream could not be reached ({0}), so nothing was sent. Try again later.")]
    Unreachable(String),
    #[error("The upstream gave no whole answer, so this may or may not have arrived.")]
    NoAnswer,
    #[error(
        "One part of this message got no answer and may have arrived, and the rest were delivered."
    )]
    PartUnknown,
    #[error("The channel took too long over the first parts. Send it again for the rest.")]
    SplitTooSlow,
}

impl Failure {
    /// What `Outwarden-Rule` and the metrics call it.
    pub(crate) fn rule(&self) -> &'static str {
        match self {
            Self::NotSignedIn | Self::BadName => "server.auth",
            Self::FromWebPage => "server.hosts",
            Self::NoSuchUpstream(_) | Self::NoSuchRoute | Self::BadTarget => "route",
            Self::WrongHost | Self::OwnPort | Self::BadApiCall(_) => "route",
            Self::UnreadableOpening | Self::RoundaboutPath => "route",
            Self::MayNotReport => "reports_inbound",
            Self::UnknownRoom | Self::NotOfThisRoom => "room",
            Self::Deliberation(..) => "deliberation",
            Self::Halted => "halt",
            Self::Egress(_) => "egress",
            Self::StoreLost => "server.on_store_loss",
            Self::TooLarge(_) | Self::TooCostly | Self::BodyCut => "limit",
            Self::NoRoom(_) | Self::PastShare { .. } => "limit",
            Self::Panicked => "panic",
            Self::Unreachable(_) | Self::NoAnswer | Self::PartUnknown | Self::SplitTooSlow => {
                "upstream"
            }
        }
    }

    pub(crate) fn action(&self) -> &'static str {
        if self.status().is_server_error() { "error" } else { "block" }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        if matches!(self, Self::NoAnswer | Self::PartUnknown | Self::Panicked) {
            Outcome::Unknown
        } else {
            Outcome::NotSent
        }
    }

    pub(crate) fn response(&self, upstream: Option<&Upstream>) -> Response<Body> {
        self.answer(upstream).map(body::full)
    }

    /// In the shape that the upstream's clients understand, where the upstream is known.
    pub(crate) fn answer(&self, upstream: Option<&Upstream>) -> Response<Bytes> {
        // A runtime takes a 403 from its model or its tools for a bad key, and stops using it.
        let spoils_key = self.status() == StatusCode::FORBIDDEN
            && upstream.is_some_and(|known| !known.is_unknown());
        let (status, sentence) =
            (if spoils_key { StatusCode::BAD_REQUEST } else { self.status() }, self.to_string());
        let response =
            match (upstream.and_then(Upstream::chat_api), upstream.map(|known| known.dialect)) {
                // Sending it again cannot help, and only a refusal's shape stops every SDK from trying.
                (Some(api), _)
                    if matches!(
                        self,
                        Self::TooLarge(_) | Self::TooCostly | Self::PartUnknown | Self::Egress(_)
                    ) =>
                {
                    api.error(None, self.rule(), &sentence)
                }
                (Some(api), _) => api.error(Some(status), self.rule(), &sentence),
                (None, Some(Dialect::Mcp)) => mcp::error(status, &sentence),
                (None, _) => {
                    json(status, &json!({ "error": { "type": self.rule(), "message": sentence } }))
                }
            };
        marked(response, self.rule(), self.action())
    }

    /// For a caller that uses us as its proxy, which expects to be asked for credentials that way.
    pub(crate) fn response_as_proxy(&self) -> Response<Body> {
        let mut response = self.response(None);
        if matches!(self, Self::NotSignedIn) {
            *response.status_mut() = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
            let challenge = HeaderValue::from_static("Basic realm=\"outwarden\"");
            response.headers_mut().insert(header::PROXY_AUTHENTICATE, challenge);
        }
        response
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::NotSignedIn => StatusCode::UNAUTHORIZED,
            Self::UnknownRoom => StatusCode::NOT_FOUND,
            Self::NotOfThisRoom => StatusCode::FORBIDDEN,
            Self::FromWebPage | Self::OwnPort | Self::MayNotReport | Self::Egress(_) => {
                StatusCode::FORBIDDEN
            }
            Self::NoSuchUpstream(_) | Self::NoSuchRoute => StatusCode::NOT_FOUND,
            Self::BadName | Self::BadTarget | Self::BadApiCall(_) | Self::BodyCut => {
                StatusCode::BAD_REQUEST
            }
            Self::UnreadableOpening | Self::RoundaboutPath => StatusCode::BAD_REQUEST,
            Self::Deliberation(status, _) => *status,
            Self::Halted => StatusCode::FORBIDDEN,
            Self::WrongHost => StatusCode::MISDIRECTED_REQUEST,
            Self::TooLarge(_) | Self::TooCostly => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Panicked => StatusCode::INTERNAL_SERVER_ERROR,
            Self::NoRoom(_) | Self::PastShare { .. } | Self::StoreLost => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::Unreachable(_) | Self::NoAnswer | Self::PartUnknown | Self::SplitTooSlow => {
                StatusCode::BAD_GATEWAY
            }
        }
    }
}

impl From<http::uri::InvalidUri> for Failure {
    fn from(_: http::uri::InvalidUri) -> Self {
        Self::BadTarget
    }
}

impl From<outwarden_store::Error> for Failure {
    fn from(error: outwarden_store::Error) -> Self {
        match error {
            outwarden_store::Error::Lost => Self::StoreLost,
            _ => Self::NoRoom(error.to_string()),
        }
    }
}

/// An answer that a rule made or changed.
pub(crate) fn by_rule<B>(response: Response<B>, finding: &Finding) -> Response<B> {
    marked(response, finding.rule.name(), finding.action.name())
}

pub(crate) fn json(status: StatusCode, value: &serde_json::Value) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(value.to_string()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn marked<B>(mut response: Response<B>, rule: &'static str, action: &'static str) -> Response<B> {
    response.headers_mut().insert(RULE, HeaderValue::from_static(rule));
    response.headers_mut().insert("outwarden-action", HeaderValue::from_static(action));
    response
}

pub(crate) const RULE: &str = "outwarden-rule";
