//! The rules in force, which a reload replaces.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use outwarden_rules::file;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Config, Readings};

pub(crate) struct LiveConfig {
    current: ArcSwap<Config>,
    /// The `[server]` table, which is read at start only.
    pub(crate) settings: file::Server,
    /// Asks for a reload, whether or not the file has changed.
    pub(crate) reload: Notify,
    /// The report on the rule file, while it is broken.
    pub(crate) error: Mutex<Option<String>>,
}

impl LiveConfig {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            settings: config.rules.server.clone(),
            current: ArcSwap::from_pointee(config),
            reload: Notify::new(),
            error: Mutex::default(),
        }
    }

    /// A cheap borrow. Use `snapshot` for anything that is held across an `await`.
    pub(crate) fn load(&self) -> Guard<Arc<Config>> {
        self.current.load()
    }

    /// Each request takes one snapshot, so a reload never changes the rules under it.
    pub(crate) fn snapshot(&self) -> Arc<Config> {
        self.current.load_full()
    }

    pub(crate) fn replace(&self, mut config: Config) {
        config.succeed(&self.load(), &Readings::new());
        *self.error.lock() = None;
        self.current.store(Arc::new(config));
    }

    /// `config` is the rules in force, read again.
    pub(crate) fn rotate(&self, mut config: Config, changed: &Readings) {
        let old = self.load();
        config.succeed(&old, changed);
        config.loaded = old.loaded;
        self.current.store(Arc::new(config));
    }
}
