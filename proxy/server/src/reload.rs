//! Keeps the rules in force in step with the rule file, and with the files of agents' secrets.
//!
//! The file is polled by its path. That sees a save in place, a rename and a swapped symlink alike,
//! on any file system, which change notifications do not.

use std::sync::Arc;

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::alerts::Alerts;
use crate::config::{InvalidRules, LiveConfig, Readings, RuleSource};
use crate::dry_run::load_rules;
use crate::limits;
use crate::metrics::Metrics;

pub(crate) struct Reloader {
    pub(crate) source: RuleSource,
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Reloader {
    pub(crate) async fn watch(self: Arc<Self>) {
        let mut tried = Ok(self.config.load().text.clone());
        let (mut last_poll, mut same_for) = (tried.clone(), 0_u32);
        let mut rotation = Rotation::default();
        loop {
            let asked = timeout(limits::RULES_POLL, self.config.reload.notified()).await.is_ok();
            let reader = self.source.clone();
            let Ok(text) = spawn_blocking(move || reader.read()).await else { return };
            same_for = if text == last_poll { same_for.saturating_add(1) } else { 0 };
            // `generate > rules.toml` leaves the file empty for a while, which would lift every rule.
            let needed = if text.as_deref() == Ok("") { limits::EMPTY_RULES_POLLS } else { 1 };
            if asked || text != tried && same_for >= needed {
                tried = text.clone();
                let (reloader, text) = (self.clone(), text.clone());
                let _ = spawn_blocking(move || reloader.apply(text)).await;
            }
            last_poll = text;

            if !self.config.load().vault.is_empty() {
                let reloader = self.clone();
                let polled = spawn_blocking(move || reloader.poll_secrets(rotation)).await;
                rotation = polled.unwrap_or_default();
            }
        }
    }

    fn poll_secrets(&self, last: Rotation) -> Rotation {
        let config = self.config.snapshot();
        let (changed, mut has_failed) = (config.vault.changed_files(self.source.folder()), false);
        let mut settled = changed.clone();
        settled.retain(|path, reading| last.changed.get(path) == Some(reading));
        if !settled.is_empty() {
            match load_rules(&self.source, &config.text) {
                Ok(again) => self.config.rotate(again, &settled),
                Err(report) => {
                    has_failed = true;
                    if !last.has_failed {
                        tracing::error!("a secret's new value must wait for this\n{report}");
                    }
                }
            }
        }
        Rotation { changed, has_failed }
    }

    fn apply(&self, text: Result<String, InvalidRules>) {
        match text.and_then(|text| load_rules(&self.source, &text)) {
            Ok(config) => {
                config.log_warnings();
                if config.rules.server != self.config.settings {
                    tracing::warn!("[server] is read at start only. Restart to apply its changes");
                }
                self.config.replace(config);
                self.alerts.follow_config();
                self.metrics.reloaded(true);
                tracing::info!("reloaded {}", self.source.path.display());
            }
            Err(report) => {
                *self.config.error.lock() = Some(report.to_string());
                self.metrics.reloaded(false);
                tracing::error!("the last good rules stay in force\n{report}");
            }
        }
    }
}

/// What the last poll of the secrets' files found. A change applies once two polls agree.
#[derive(Default)]
struct Rotation {
    changed: Readings,
    has_failed: bool,
}
