//! CONNECT: decides where a tunnel leads, and answers.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use http::request::Parts;
use http::uri::{Authority, Scheme};
use http::{Response, header};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;

use super::Listener;
use super::tunnel::TunnelClient;
use crate::answer;
use crate::body::Body;
use crate::connection::{Connection, SignedIn};
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::upstream::{host_and_port, is_loopback};

/// Where the client speaks first, and names the host as it does.
const WEB_PORTS: [u16; 2] = [80, 443];

pub(super) async fn open(
    listener: &Arc<Listener>,
    connection: Arc<Connection>,
    mut head: Parts,
) -> Result<Response<Body>, Failure> {
    if connection.tunnel.is_some() {
        return Err(Failure::WrongHost);
    }
    let pipeline = &listener.pipeline;
    let (config, settings) = (pipeline.config.snapshot(), &pipeline.config.settings);
    let credentials = connection.credentials(Credentials::of_proxy_user(&head.headers));
    let agent = credentials.verify(settings.auth, &config)?;
    connection.admit(&pipeline.agents, &agent)?;
    let authority = head.uri.authority().ok_or(Failure::BadTarget)?.clone();
    let upgrade = head.extensions.remove::<OnUpgrade>().ok_or(Failure::BadTarget)?;
    let supervised = connection.supervised(&head.headers);
    let containment = supervised.unwrap_or(connection.containment());
    pipeline.agents.connected(&agent, containment);

    if connection.leads_here(&authority, settings) {
        // Two deep is enough for a contained client that tunnels everything.
        let outer = connection.signed_in.as_ref();
        if outer.is_some_and(|outer| outer.is_nested) {
            return Err(Failure::OwnPort);
        }
        let host = head.headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
        let signed_in = SignedIn {
            credentials: Some(credentials).filter(Credentials::is_named),
            containment,
            authority: host.and_then(Result::ok),
            is_nested: outer.is_some(),
        };
        let inner = Connection { signed_in: Some(signed_in.into()), ..(*connection).clone() };
        let server = listener.clone();
        return Ok(accept(listener, upgrade, move |caller| server.serve(inner, caller)));
    }

    let is_captured = supervised.is_some();
    let client = TunnelClient {
        listener: listener.clone(),
        connection,
        agent,
        credentials,
        captured: supervised,
    };
    let (mut host, port) = host_and_port(&Scheme::HTTPS, &authority);
    // A captured client has looked the name up itself, and dialled an address.
    if let Some(ip) = host.parse::<IpAddr>().ok().filter(|_| is_captured) {
        let (address, is_web) = (SocketAddr::new(ip, port), WEB_PORTS.contains(&port));
        if is_web && !is_loopback(&host) || client.known_at(address).is_some() {
            let capture = async move |caller| Box::pin(client.capture(caller, address)).await;
            return Ok(accept(listener, upgrade, capture));
        }
        host = client.listed_name_of(address).await.unwrap_or(host);
    }

    let server = match client.dial(&host, port, &host).await {
        Err(refusal @ Failure::Egress(_)) => return Ok(answer::failed(&refusal, None)),
        dialled => dialled?,
    };
    // Two tasks, since `authority` would make a blind tunnel keep the buffer that it was read into.
    Ok(match server {
        Some((server, to)) => {
            accept(listener, upgrade, async move |caller| client.relay(caller, server, to).await)
        }
        None => accept(listener, upgrade, async move |caller| {
            client.intercept(caller, authority, None).await
        }),
    })
}

fn accept<F: Future<Output = ()> + Send>(
    listener: &Listener,
    upgrade: OnUpgrade,
    serve: impl FnOnce(TokioIo<Upgraded>) -> F + Send + 'static,
) -> Response<Body> {
    listener.pipeline.shutdown.spawn(async move {
        let Ok(caller) = upgrade.await else { return };
        Box::pin(serve(TokioIo::new(caller))).await
    });
    Response::default()
}
