//! The admin side. `/healthz` and `/metrics` are open, and everything else needs the admin token.

mod api;
mod console;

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

use crate::listener::next_caller;
use crate::{Proxy, limits};

pub(crate) async fn serve(proxy: Arc<Proxy>, listener: TcpListener) {
    let guarded = console::serve(api::routes(), &proxy);
    let router = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .merge(guarded)
        .with_state(proxy);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::REQUEST_HEAD);
    let places = Arc::new(Semaphore::new(limits::ADMIN_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, _) = next_caller(&listener).await;
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service).map(|_| drop(place)));
    }
}

async fn metrics(State(proxy): State<Arc<Proxy>>) -> Result<impl IntoResponse, StatusCode> {
    proxy.metrics.records.set(proxy.store.records() as i64);
    proxy.metrics.journal_failing.set(proxy.store.journal_is_failing().into());
    proxy.metrics.store_lost.set(proxy.store_is_lost().into());
    proxy.metrics.pending_approvals.set(proxy.approvals.pending().len() as i64);
    proxy.metrics.halts.set(proxy.halts().0.len() as i64);
    let text = proxy.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
