//! The admin side. `/healthz` and `/metrics` are open, and everything else needs the admin token.

mod api;
mod console;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::FutureExt;
use http::{StatusCode, header};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::approvals::Approvals;
use crate::config::LiveConfig;
use crate::inbound::Listeners;
use crate::limits;
use crate::listener::next_caller;
use crate::metrics::Metrics;
use crate::record::Recorder;
use crate::steering::Steering;
use crate::storage::Storage;

/// What the operator can see and steer.
pub(crate) struct Admin {
    /// The admin token's hash, which compares in constant time.
    pub(crate) token: blake3::Hash,
    pub(crate) address: SocketAddr,
    pub(crate) started: jiff::Timestamp,
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) metrics: Arc<Metrics>,
}

pub(crate) async fn serve(admin: Arc<Admin>, listener: TcpListener) {
    let guarded = console::serve(api::routes(), &admin);
    let router = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .merge(guarded)
        .with_state(admin);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::REQUEST_HEAD);
    let places = Arc::new(Semaphore::new(limits::ADMIN_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, _) = next_caller(&listener).await;
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service).map(|_| drop(place)));
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> Result<impl IntoResponse, StatusCode> {
    admin.metrics.records.set(admin.storage.store.records() as i64);
    admin.metrics.journal_failing.set(admin.storage.store.journal_is_failing().into());
    admin.metrics.audit_failures.inc_by(admin.recorder.audit.take_lost_lines());
    admin.metrics.store_lost.set(admin.storage.is_lost().into());
    admin.metrics.pending_approvals.set(admin.approvals.pending().len() as i64);
    admin.metrics.halts.set(admin.steering.halts().in_force.len() as i64);
    let text = admin.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
