//! Why a request could not be served, as opposed to a rule's verdict on it.

use http::StatusCode;
use outwarden_rules::Outcome;
use outwarden_wire::placeholder::Refusal;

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
         later, and a head of under {} KiB.", crate::limits::TUNNEL_PREFACE >> 10
    )]
    UnreadablePreface,
    #[error("This path spells its way into or out of an upstream's `url`. Write it plainly.")]
    AmbiguousPath,
    #[error("Outwarden does not forward to its own ports.")]
    OwnPort,
    #[error("{0}")]
    Egress(String),
    #[error("{0}")]
    Placeholder(#[from] Refusal),
    #[error(
        "The upstream's answer is compressed in a way that cannot be checked for secrets, so it is \
         withheld. The request may have arrived."
    )]
    Unscrubbed,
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
    #[error("Outwarden is stopping or restarting, so nothing was sent. Try again.")]
    Stopping,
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
        self.class().0
    }

    pub(crate) fn action(&self) -> &'static str {
        if self.status().is_server_error() { "error" } else { "block" }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        if matches!(self, Self::NoAnswer | Self::PartUnknown | Self::Panicked | Self::Unscrubbed) {
            Outcome::Unknown
        } else {
            Outcome::NotSent
        }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.class().1
    }

    fn class(&self) -> (&'static str, StatusCode) {
        use Failure::*;
        match self {
            NotSignedIn => ("server.auth", StatusCode::UNAUTHORIZED),
            BadName => ("server.auth", StatusCode::BAD_REQUEST),
            FromWebPage => ("server.hosts", StatusCode::FORBIDDEN),
            NoSuchUpstream(_) | NoSuchRoute => ("route", StatusCode::NOT_FOUND),
            BadTarget | BadApiCall(_) | UnreadablePreface | AmbiguousPath => {
                ("route", StatusCode::BAD_REQUEST)
            }
            WrongHost => ("route", StatusCode::MISDIRECTED_REQUEST),
            OwnPort => ("route", StatusCode::FORBIDDEN),
            MayNotReport => ("reports_inbound", StatusCode::FORBIDDEN),
            UnknownRoom => ("room", StatusCode::NOT_FOUND),
            NotOfThisRoom => ("room", StatusCode::FORBIDDEN),
            Deliberation(status, _) => ("deliberation", *status),
            Halted => ("halt", StatusCode::FORBIDDEN),
            Egress(_) => ("egress", StatusCode::FORBIDDEN),
            Placeholder(Refusal::Unset(_)) => ("secrets", StatusCode::SERVICE_UNAVAILABLE),
            Placeholder(_) => ("secrets", StatusCode::FORBIDDEN),
            Unscrubbed => ("secrets", StatusCode::BAD_GATEWAY),
            StoreLost => ("server.on_store_loss", StatusCode::SERVICE_UNAVAILABLE),
            TooLarge(_) | TooCostly => ("limit", StatusCode::PAYLOAD_TOO_LARGE),
            BodyCut => ("limit", StatusCode::BAD_REQUEST),
            NoRoom(_) | PastShare { .. } | Stopping => ("limit", StatusCode::SERVICE_UNAVAILABLE),
            Panicked => ("panic", StatusCode::INTERNAL_SERVER_ERROR),
            Unreachable(_) | NoAnswer | PartUnknown | SplitTooSlow => {
                ("upstream", StatusCode::BAD_GATEWAY)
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
