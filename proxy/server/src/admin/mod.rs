//! The admin side. `/healthz` and `/metrics` are open, and everything else needs the admin token.

mod api;
mod console;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::{StatusCode, header};
use tokio::net::TcpListener;

use crate::Proxy;

pub(crate) async fn serve(proxy: Arc<Proxy>, listener: TcpListener) {
    let guarded = console::serve(api::routes(), &proxy);
    let router = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .merge(guarded)
        .with_state(proxy);
    if let Err(error) = axum::serve(listener, router).await {
        tracing::error!("the admin side stopped: {error}");
    }
}

async fn metrics(State(proxy): State<Arc<Proxy>>) -> Result<impl IntoResponse, StatusCode> {
    proxy.metrics.records.set(proxy.store.records() as i64);
    proxy.metrics.journal_failing.set(proxy.store.journal_is_failing().into());
    proxy.metrics.store_lost.set(proxy.store_is_lost().into());
    proxy.metrics.pending_approvals.set(proxy.approvals.pending().len() as i64);
    proxy.metrics.halts.set(proxy.halts().await.0.len() as i64);
    let text = proxy.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}
