//! The authorization server's side: its metadata (RFC 8414), and the endpoints that name a resource.

use http::{Response, StatusCode, header};
use outwarden_wire::mcp::oauth::{self, Form};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ticket::{CALLBACK, Step};
use super::{Answer, Document, Front, rewritten, web_url};
use crate::answer;
use crate::body::Body;
use crate::failure::Failure;

/// An authorization server, as it is used for one MCP server.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Issuer {
    pub(super) url: String,
    /// What tokens must be asked for. `None` for a server that has no metadata.
    pub(super) resource: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Endpoint {
    issuer: Issuer,
    url: String,
    /// Whether the server names itself when it sends the browser back (RFC 9207). The client expects
    /// our name there, so the browser must then come back through us.
    names_itself: bool,
}

/// A browser's visit to the authorization server.
#[derive(Deserialize, Serialize)]
pub(super) struct Visit {
    issuer: Issuer,
    redirect_uri: String,
    state: Option<String>,
}

impl Issuer {
    /// It differs for each real one, since clients bind their credentials to it.
    pub(super) fn ours(&self, front: &Front<'_>) -> String {
        front.url(&front.seal(Step::Issuer(self.clone())))
    }

    pub(super) async fn describe(&self, front: &Front<'_>) -> Answer {
        let mut document = match front.find(oauth::issuer_metadata_urls(&web_url(&self.url)?)).await
        {
            Ok(Some(document)) => document,
            Ok(None) if self.resource.is_none() => self.default_metadata(),
            Ok(None) => return Err(Failure::NoSuchRoute),
            Err(refusal) => return refusal,
        };
        // A client signs the name that it reads here, and the server takes only its own.
        let keeps_name = takes_only_assertions(&document);
        let names_itself = !keeps_name && document.get(NAMES_ITSELF) == Some(&Value::Bool(true));
        // Another name stays, for the client to refuse.
        let name = document.get("issuer").and_then(Value::as_str);
        if !keeps_name && name.is_some_and(|it| self.is_called(it)) {
            document.insert("issuer".into(), self.ours(front).into());
        }
        for (key, step) in [
            ("registration_endpoint", Step::Register as fn(_) -> _),
            ("authorization_endpoint", Step::Authorize),
            ("token_endpoint", Step::Token),
        ] {
            if let Some(Value::String(url)) = document.get_mut(key) {
                let endpoint = Endpoint { issuer: self.clone(), url: url.clone(), names_itself };
                *url = front.url(&front.seal(step(endpoint)));
            }
        }
        // By these, a client's request would go round us.
        for key in ["pushed_authorization_request_endpoint", "signed_metadata"] {
            document.remove(key);
        }
        // A client's published document cannot list our callback, and a registration can.
        if names_itself && document.contains_key("registration_endpoint") {
            document.remove("client_id_metadata_document_supported");
        }
        rewritten(StatusCode::OK, document)
    }

    fn is_called(&self, name: &str) -> bool {
        name.trim_end_matches('/') == self.url.trim_end_matches('/')
    }

    fn default_metadata(&self) -> Document {
        let at = |path| format!("{}/{path}", self.url);
        let document = json!({
            "issuer": self.url,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        });
        document.as_object().cloned().unwrap_or_default()
    }
}

const NAMES_ITSELF: &str = "authorization_response_iss_parameter_supported";

/// Whether every client must prove itself with a signed JWT (RFC 7523).
fn takes_only_assertions(metadata: &Document) -> bool {
    let methods = metadata.get("token_endpoint_auth_methods_supported").and_then(Value::as_array);
    let is_signed = |method: &Value| method.as_str().is_some_and(|it| it.ends_with("_jwt"));
    methods.is_some_and(|methods| !methods.is_empty() && methods.iter().all(is_signed))
}

impl Endpoint {
    pub(super) async fn register(&self, front: &Front<'_>, body: &[u8]) -> Answer {
        let mut client: Document = serde_json::from_slice(body)
            .map_err(|_| Failure::BadApiCall("A registration must be a JSON object.".into()))?;
        let uris = client.get_mut("redirect_uris").and_then(Value::as_array_mut);
        let is_led_back = |uri: &Value| self.leads_back(uri.as_str());
        if let Some(uris) = uris.filter(|uris| uris.iter().any(is_led_back)) {
            uris.push(front.url(CALLBACK).into());
        }
        front.send(&self.url, Value::from(client).to_string().into()).await
    }

    pub(super) fn authorize(&self, front: &Front<'_>, mut query: Form) -> Answer {
        web_url(&self.url)?;
        if let Some(uri) = query.get("redirect_uri").filter(|uri| self.leads_back(Some(uri))) {
            let (redirect_uri, state) = (uri.to_owned(), query.get("state").map(Into::into));
            let visit = Visit { issuer: self.issuer.clone(), redirect_uri, state };
            query.set("state", Some(&front.seal(Step::Return(visit))));
        }
        self.translate(front, &mut query);
        redirect(query.added_to(&self.url))
    }

    pub(super) async fn token(&self, front: &Front<'_>, body: &[u8]) -> Answer {
        let mut form = Form::parse(body);
        self.translate(front, &mut form);
        front.send(&self.url, form.encode().into()).await
    }

    fn translate(&self, front: &Front<'_>, form: &mut Form) {
        if form.get("resource").is_some() {
            form.set("resource", self.issuer.resource.as_deref());
        }
        if self.leads_back(form.get("redirect_uri")) {
            form.set("redirect_uri", Some(&front.url(CALLBACK)));
        }
    }

    /// The server then checks our address and not the client's, so we hand a code to loopback alone.
    fn leads_back(&self, redirect_uri: Option<&str>) -> bool {
        self.names_itself && redirect_uri.is_some_and(oauth::is_local)
    }
}

impl Visit {
    pub(super) fn finish(&self, front: &Front<'_>, mut query: Form) -> Answer {
        query.set("state", self.state.as_deref());
        if query.get("iss").is_some_and(|name| self.issuer.is_called(name)) {
            query.set("iss", Some(&self.issuer.ours(front)));
        }
        redirect(query.added_to(&self.redirect_uri))
    }
}

fn redirect(url: String) -> Answer {
    let response = Response::builder().status(StatusCode::FOUND).header(header::LOCATION, url);
    let response = response.header(header::CACHE_CONTROL, "no-store").body(Body::default());
    Ok(answer::marked(response.map_err(|_| Failure::BadTarget)?, "route", "rewrite"))
}
