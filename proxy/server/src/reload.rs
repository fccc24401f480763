//! Keeps the rules in force in step with the rule file.
//!
//! The file is polled by its path. That sees a save in place, a rename and a swapped symlink alike,
//! on any file system, which change notifications do not.

use std::sync::Arc;

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::config::{Config, InvalidRules, RuleSource};
use crate::{Proxy, limits};

pub(crate) async fn watch(proxy: Arc<Proxy>, source: RuleSource, loaded: String) {
    let mut tried = Ok(loaded);
    let (mut last_poll, mut same_for) = (tried.clone(), 0_u32);
    loop {
        let asked = timeout(limits::RULES_POLL, proxy.reload.notified()).await.is_ok();
        let reader = source.clone();
        let Ok(text) = spawn_blocking(move || reader.read()).await else { return };
        same_for = if text == last_poll { same_for.saturating_add(1) } else { 0 };
        // `generate > rules.toml` leaves the file empty for a while, which would lift every rule.
        let needed = if text.as_deref() == Ok("") { limits::EMPTY_RULES_POLLS } else { 1 };
        if asked || text != tried && same_for >= needed {
            tried = text.clone();
            let (proxy, source, text) = (proxy.clone(), source.clone(), text.clone());
            let _ = spawn_blocking(move || apply(&proxy, &source, text)).await;
        }
        last_poll = text;
    }
}

fn apply(proxy: &Proxy, source: &RuleSource, text: Result<String, InvalidRules>) {
    match text.and_then(|text| Config::load(source, &text)) {
        Ok(mut config) => {
            config.hints = proxy.config.load().hints.clone();
            *proxy.reload_error.lock() = None;
            config.log_doubts();
            if config.rules.server != proxy.settings {
                tracing::warn!("[server] is read at start only. Restart to apply its changes");
            }
            proxy.config.store(Arc::new(config));
            proxy.follow_notify();
            proxy.metrics.reloaded(true);
            tracing::info!("reloaded {}", source.path.display());
        }
        Err(report) => {
            *proxy.reload_error.lock() = Some(report.to_string());
            proxy.metrics.reloaded(false);
            tracing::error!("the last good rules stay in force\n{report}");
        }
    }
}
