//! The web console, and who may use the admin side.
//!
//! The admin token buys a one-time code, and the code buys a browser session. Its secret travels
//! in a header: a cookie would also go to every other port of the host, where agents run servers.

mod secrets;
mod shell;
mod site;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use self::secrets::Secrets;
use super::Admin;

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(5);
const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

struct Console {
    admin: Arc<Admin>,
    codes: Secrets,
    sessions: Secrets,
}

/// The whole admin side: `api` behind the operator's credentials, and the console's own routes.
pub(super) fn serve(api: Router<Arc<Admin>>, admin: &Arc<Admin>) -> Router<Arc<Admin>> {
    let console = Arc::new(Console {
        admin: admin.clone(),
        codes: Secrets::lasting(CODE_LIFETIME),
        sessions: Secrets::lasting(SESSION_LIFETIME),
    });
    let link = Router::new().route("/v1/console/link", post(make_link));
    let sign_out = Router::new().route("/v1/console/sign-out", post(sign_out));
    let sign_in = Router::new().route("/v1/console/sign-in", post(sign_in));
    let shell = shell::routes().route_layer(from_fn_with_state(console.clone(), require_own_host));

    api.merge(link.merge(sign_out).with_state(console.clone()))
        .fallback(StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(console.clone(), require_operator))
        .merge(sign_in.merge(shell).with_state(console))
        .layer(map_response(shell::confine))
}

impl Console {
    fn is_admin_token(&self, secret: &[u8]) -> bool {
        blake3::hash(secret) == self.admin.token
    }

    fn require_own_page(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if !site::is_own_host(headers, &self.admin.config.settings.hosts) {
            return Err(Refusal::ForeignHost);
        }
        if site::is_cross_site(headers) { Err(Refusal::CrossSite) } else { Ok(()) }
    }
}

async fn require_operator(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let secret = bearer(request.headers())?;
    // No page is ever given the admin token, so a script may call by any name.
    if !console.is_admin_token(secret) {
        if !console.sessions.holds(secret, Timestamp::now()) {
            return Err(Refusal::NoCredentials);
        }
        console.require_own_page(request.headers())?;
    }
    Ok(next.run(request).await)
}

async fn require_own_host(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if !site::is_own_host(request.headers(), &console.admin.config.settings.hosts) {
        return Err(Refusal::ForeignHost);
    }
    Ok(next.run(request).await)
}

async fn make_link(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    // A session that could make links would never have to end.
    if !console.is_admin_token(bearer(&headers)?) {
        return Err(Refusal::NoCredentials);
    }
    let code = console.codes.issue(Timestamp::now())?;
    // Browsers keep a fragment out of requests, and so out of logs.
    let link = format!("http://{}/#code={code}", browsable(console.admin.address));
    Ok(Json(json!({ "link": link, "minutes": CODE_LIFETIME.as_mins() })))
}

async fn sign_in(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    let (code, now) = (bearer(&headers)?, Timestamp::now());
    console.require_own_page(&headers)?;
    if !console.codes.take(code, now) {
        return Err(Refusal::NoCredentials);
    }
    Ok(Json(json!({ "session": console.sessions.issue(now)? })))
}

async fn sign_out(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    console.sessions.take(bearer(&headers)?, Timestamp::now());
    Ok(Json(json!({})))
}

fn bearer(headers: &HeaderMap) -> Result<&[u8], Refusal> {
    let given = headers.get(header::AUTHORIZATION);
    given.and_then(|value| value.as_bytes().strip_prefix(b"Bearer ")).ok_or(Refusal::NoCredentials)
}

/// Browsers refuse to open the unspecified address.
fn browsable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(
        "Send `Authorization: Bearer TOKEN`, with admin.token from the state folder. For a \
         browser, run `outwarden console`."
    )]
    NoCredentials,
    #[error("Open the console by IP address or as localhost, or list this name in `server.hosts`.")]
    ForeignHost,
    #[error("This request came from another site's page.")]
    CrossSite,
    #[error("The system gave no random bytes: {0}.")]
    NoRandomness(#[from] getrandom::Error),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let text = format!("{self}\n");
        match self {
            Self::NoCredentials => {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], text)
                    .into_response()
            }
            Self::ForeignHost | Self::CrossSite => (StatusCode::FORBIDDEN, text).into_response(),
            Self::NoRandomness(_) => (StatusCode::INTERNAL_SERVER_ERROR, text).into_response(),
        }
    }
}
