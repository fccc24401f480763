//! The MCP server's side: its challenge, and its metadata (RFC 9728).

use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, Uri, header};
use outwarden_rules::file::Dialect;
use outwarden_rules::ledger::Keyer;
use outwarden_wire::is_below;
use outwarden_wire::mcp::oauth::{self, Challenge};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::issuer::Issuer;
use super::ticket::{PREFIX, Step, Ticket};
use super::{Answer, Document, Front, rewritten, web_url};
use crate::body::Body;
use crate::failure::Failure;
use crate::pipeline::Exchange;
use crate::route::{self, is_same_server};
use crate::upstream::host_and_port;

/// An MCP server that is called by base URL.
#[derive(Clone, Deserialize, Serialize)]
pub(in crate::pipeline) struct Resource {
    url: String,
    /// The base URL.
    known_as: String,
    /// Where its challenge says that its metadata is.
    metadata: Option<String>,
    has_challenged: bool,
    #[serde(skip)]
    caller: (String, String),
}

impl Resource {
    /// `called` is the request's URL as it came.
    pub(in crate::pipeline) fn of(exchange: &Exchange, called: &Uri, head: &Parts) -> Option<Self> {
        let Exchange { agent, route, base, .. } = exchange;
        let origin = base.as_ref().filter(|_| route.upstream.dialect == Dialect::Mcp)?.origin();
        // It goes through a browser, so it must not have the agent's token. Clients take an origin too.
        let has_token =
            route::agent_prefix(called.path()).0.is_some_and(|it| it.contains([':', '%']));
        let url = route.uri(&head.uri).ok()?;
        Some(Self {
            url: oauth::origin(&url) + url.path(),
            known_as: origin + if has_token { "/" } else { called.path() },
            metadata: None,
            has_challenged: false,
            caller: (agent.clone(), route.upstream.name.clone()),
        })
    }

    pub(super) async fn describe(&self, exchange: &Exchange, head: &Parts) -> Answer {
        let (front, url) = (Front::of(exchange, head)?, web_url(&self.url)?);
        let urls = self.metadata.iter().cloned().chain(oauth::resource_metadata_urls(&url));
        let mut document = match front.find(urls.collect()).await {
            Ok(Some(document)) => document,
            Ok(None) if self.has_challenged => return self.describe_without_metadata(&front, &url),
            Ok(None) => return Err(Failure::NoSuchRoute),
            Err(refusal) => return refusal,
        };
        // The client's own check falls to us, or a server could ask for another's tokens.
        let claimed = document.get("resource").and_then(Value::as_str).map(str::to_owned);
        if !claimed.as_deref().is_some_and(|claimed| covers(exchange, claimed, &url)) {
            return rewritten(StatusCode::OK, document);
        }
        document.insert("resource".into(), json!(self.known_as));
        document.remove("signed_metadata");
        let issuers = document.get_mut("authorization_servers").and_then(Value::as_array_mut);
        for issuer in issuers.into_iter().flatten() {
            let url = issuer.as_str().unwrap_or_default().to_owned();
            *issuer = Issuer { url, resource: claimed.clone() }.ours(&front).into();
        }
        rewritten(StatusCode::OK, document)
    }

    pub(in crate::pipeline) fn lead_challenge_here(
        &self,
        response: &mut Response<Body>,
        keyer: &Keyer,
    ) {
        let (status, headers) = (response.status(), response.headers_mut());
        if status == StatusCode::UNAUTHORIZED {
            headers.entry(header::WWW_AUTHENTICATE).or_insert(HeaderValue::from_static("Bearer"));
        } else if status != StatusCode::FORBIDDEN {
            return;
        }
        for (_, value) in headers.iter_mut().filter(|(name, _)| *name == header::WWW_AUTHENTICATE) {
            if let Some(ours) = self.challenge(value, keyer) {
                *value = ours;
            }
        }
    }

    /// A server of March 2025 is its own authorization server.
    fn describe_without_metadata(&self, front: &Front<'_>, url: &Uri) -> Answer {
        let issuer = Issuer { url: oauth::origin(url), resource: None }.ours(front);
        let mut document = Document::new();
        document.insert("resource".into(), json!(self.known_as));
        document.insert("authorization_servers".into(), json!([issuer]));
        rewritten(StatusCode::OK, document)
    }

    fn challenge(&self, header: &HeaderValue, keyer: &Keyer) -> Option<HeaderValue> {
        let challenge = Challenge::parse(header.to_str().ok()?)?;
        let (metadata, (agent, upstream)) =
            (challenge.metadata.map(Into::into), self.caller.clone());
        let step = Step::Resource(Self { metadata, has_challenged: true, ..self.clone() });
        let (origin, sealed) = (
            oauth::origin(&self.known_as.parse().ok()?),
            Ticket { agent, upstream, step }.seal(keyer),
        );
        challenge.naming(&format!("{origin}{PREFIX}{sealed}")).try_into().ok()
    }
}

/// Whether `claimed` is the server at `url` or a parent of it, under any name that the rule file has
/// for that upstream.
fn covers(exchange: &Exchange, claimed: &str, url: &Uri) -> bool {
    let (upstream, Ok(claimed)) = (&exchange.route.upstream, web_url(claimed)) else {
        return false;
    };
    let owner = claimed.scheme().zip(claimed.authority()).and_then(|(scheme, authority)| {
        let (host, port) = host_and_port(scheme, authority);
        exchange.config.upstreams.owning(&host, port)
    });
    let is_its_host = upstream.url.as_ref().is_some_and(|own| is_same_server(own, &claimed))
        || owner.is_some_and(|owner| owner.name == upstream.name);
    is_its_host && is_below(url.path(), claimed.path())
}
