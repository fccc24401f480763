//! The running proxy: listeners, interception, the request pipeline and the admin side.
//!
//! Start reading at `pipeline`, which shows the path of one request.

mod admin;
mod admission;
mod alerts;
mod answer;
mod approvals;
mod body;
mod clock;
mod config;
mod deliberations;
mod egress;
mod hints;
mod hosts;
mod identity;
mod judge;
mod labels;
mod limits;
mod listen;
mod listener;
mod metrics;
mod opening;
mod orders;
mod payload;
mod pipeline;
mod recall;
mod record;
mod rehearsal;
mod relay;
mod reload;
mod route;
mod shares;
mod state_dir;
mod steering;
mod tunnel;
mod turns;
mod upstream;
mod watch;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use outwarden_certs::Authority;
use outwarden_rules::file::{self, Auth};
use outwarden_rules::ledger::Keyer;
pub use outwarden_store::Address as StoreAddress;
use outwarden_store::Store;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::alerts::{Alerting, Alerts};
use self::approvals::Approvals;
use self::clock::now;
pub use self::config::{Config, InvalidRules, RuleSource};
use self::listen::Ears;
use self::metrics::Metrics;
use self::pipeline::Tickets;
use self::recall::Recall;
use self::record::Recorder;
pub use self::rehearsal::Rehearsal;
use self::shares::{Account, Shares};
pub use self::state_dir::{Addresses, CaFiles, Error as StateError, StateDir};
use self::upstream::Clients;

pub struct Options {
    /// With none, `rules.toml` in the state folder applies whenever it exists.
    pub rules: Option<PathBuf>,
    pub state_dir: PathBuf,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    /// With none, nothing is shared with other hosts.
    pub store: Option<StoreAddress>,
}

/// A proxy that is serving.
pub struct Server {
    proxy: Arc<Proxy>,
    alerting: Alerting,
}

impl Server {
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let state_dir = StateDir::open(options.state_dir)?;
        let source = RuleSource::given_or_default(options.rules, state_dir.path());
        let text = source.read()?;
        let config = Config::load(&source, &text)?;
        config.log_doubts();
        let settings = config.rules.server.clone();
        if !options.listen.ip().to_canonical().is_loopback() && settings.auth != Auth::Tokens {
            return Err(StartError::OpenToAll(options.listen));
        }

        let open_files =
            rlimit::increase_nofile_limit(limits::OPEN_FILES).map_err(StartError::Files)?;
        let (connections, strangers) = limits::connections(open_files.min(limits::OPEN_FILES));
        let (listener, listen) = bind(options.listen, "--listen").await?;
        let (admin_listener, admin) = bind(options.admin, "--admin").await?;
        let addresses = Addresses { pid: std::process::id(), listen, admin };
        let public_roots = upstream::public_roots();
        let metrics = Arc::new(Metrics::new());
        let alerts = Arc::new(Alerts::new(metrics.clone(), state_dir.outbox()?));
        let store = Store::open(state_dir.journal(), limits::RECORDS, now())?;
        let own_keyer = state_dir.keyer(&store, options.store.is_some())?;
        let store = hosts::join(store, options.store, &settings).await?;
        let proxy = Arc::new(Proxy {
            config: ArcSwap::from_pointee(config),
            authority: state_dir.authority(&public_roots)?,
            clients: Clients::new(public_roots, [listen, admin], &settings),
            keyer: store.shared().map_or_else(|| own_keyer.clone(), |shared| shared.keyer()),
            own_keyer,
            store,
            admin_token: state_dir.admin_token()?,
            recorder: Recorder::new(state_dir.audit_log()?, metrics.clone(), alerts.clone()),
            alerts,
            metrics,
            settings,
            addresses,
            tickets: Tickets::default(),
            state_dir,
            ears: Ears::default(),
            sessions: judge::Memory::default(),
            recall: Recall::default(),
            shares: Shares::new(connections),
            approvals: Approvals::default(),
            started: jiff::Timestamp::now(),
            reload: Notify::new(),
            reload_error: Mutex::default(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
        });
        turns::recover(&proxy).await;
        if let Err(error) = proxy.state_dir.announce(&addresses) {
            tracing::warn!("other commands may not find this server yet: {error}");
            proxy.spawn_until_drain(announce_when_possible(proxy.clone()));
        }

        let alerting = Alerting::start(&proxy);
        proxy.tasks.spawn(listener::accept(proxy.clone(), listener, strangers));
        proxy.tasks.spawn(deliberations::tend(proxy.clone()));
        proxy.spawn_until_drain(admin::serve(proxy.clone(), admin_listener));
        proxy.spawn_until_drain(hosts::watch(proxy.clone()));
        proxy.spawn_until_drain(reload::watch(proxy.clone(), source, text));
        proxy.spawn_until_drain(tend(proxy.clone(), limits::SWEEP, |store| store.sweep(now())));
        proxy.spawn_until_drain(tend(proxy.clone(), limits::JOURNAL_SYNC, Store::sync));
        Ok(Self { proxy, alerting })
    }

    pub fn addresses(&self) -> Addresses {
        self.proxy.addresses
    }

    pub fn state_dir(&self) -> &StateDir {
        &self.proxy.state_dir
    }

    pub fn auth(&self) -> Auth {
        self.proxy.settings.auth
    }

    /// Reads the rule file again, and the files that it names, whether or not it has changed.
    pub fn reload(&self) {
        self.proxy.reload.notify_one();
    }

    /// Stops accepting, and waits for requests under way. False if some outlast the deadline.
    pub async fn drain(self) -> bool {
        self.proxy.draining.cancel();
        self.proxy.tasks.close();
        self.proxy.state_dir.withdraw();
        let deadline = Instant::now() + limits::DRAIN;
        let finished = timeout_at(deadline, self.proxy.tasks.wait()).await.is_ok();
        // Only now, since each of those requests could still raise an alert.
        self.alerting.finish(deadline.min(Instant::now() + limits::ALERT_DRAIN)).await;
        self.proxy.save_store().await;
        finished
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Rules(#[from] InvalidRules),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Journal(#[from] outwarden_store::OpenError),
    #[error(transparent)]
    Store(#[from] outwarden_store::JoinError),
    #[error("cannot raise the limit on open files: {0}. Raise it with `ulimit -n`")]
    Files(io::Error),
    #[error("cannot listen on {address}: {cause}. Choose another address with {flag}")]
    Bind { address: SocketAddr, flag: &'static str, cause: io::Error },
    #[error(
        "listening on {0} would let other hosts in without a token. Set `auth = \"tokens\"` \
         under [server] and give each agent one, or listen on 127.0.0.1"
    )]
    OpenToAll(SocketAddr),
}

/// What every task shares.
struct Proxy {
    /// Each request takes one snapshot, so a reload never changes the rules under it.
    config: ArcSwap<Config>,
    settings: file::Server,
    addresses: Addresses,
    state_dir: StateDir,
    authority: Authority,
    admin_token: blake3::Hash,
    clients: Clients,
    store: Store,
    keyer: Keyer,
    /// Seals links. Its secret never leaves this host.
    own_keyer: Keyer,
    recorder: Recorder,
    alerts: Arc<Alerts>,
    metrics: Arc<Metrics>,
    ears: Ears,
    sessions: judge::Memory,
    recall: Recall,
    tickets: Tickets,
    shares: Shares,
    approvals: Approvals,
    started: jiff::Timestamp,
    reload: Notify,
    /// The report on the rule file, while it is broken.
    reload_error: Mutex<Option<String>>,
    /// What a drain waits for.
    tasks: TaskTracker,
    draining: CancellationToken,
}

impl Proxy {
    /// The agent's name, or `other` once too many have been made up.
    fn agent_label<'a>(&self, agent: &'a str) -> &'a str {
        self.metrics.agent_label(agent, self.config.load().rules.lists_agent(agent))
    }

    fn account(&self, agent: &str) -> Arc<Account> {
        self.shares.of(self.agent_label(agent))
    }

    fn spawn_until_drain(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.draining.clone().run_until_cancelled_owned(task));
    }
}

async fn bind(
    address: SocketAddr,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), StartError> {
    let failed = |cause| StartError::Bind { address, flag, cause };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}

/// A full disk is no reason to turn traffic away, so the server starts unannounced.
async fn announce_when_possible(proxy: Arc<Proxy>) {
    while proxy.state_dir.announce(&proxy.addresses).is_err() {
        tokio::time::sleep(limits::SWEEP).await;
    }
}

async fn tend(proxy: Arc<Proxy>, pause: Duration, chore: fn(&Store)) {
    loop {
        tokio::time::sleep(pause).await;
        off_the_request_path(proxy.clone(), chore).await;
    }
}

async fn off_the_request_path(proxy: Arc<Proxy>, chore: fn(&Store)) {
    let _ = tokio::task::spawn_blocking(move || chore(&proxy.store)).await;
}
