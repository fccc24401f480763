//! Builds the parts of a server from the bottom up, starts their tasks, and stops them.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use outwarden_rules::file::Auth;
use outwarden_store::{Address as StoreAddress, Store};
use tokio::net::TcpListener;
use tokio::time::Instant;

use crate::admin::{self, Admin};
use crate::agent_api::{AgentApi, Site};
use crate::agents::Agents;
use crate::alerts::{AlertTasks, Alerts, Outbox};
use crate::approvals::Approvals;
use crate::clock::now;
use crate::config::{InvalidRules, LiveConfig, RuleSource};
use crate::deliberations::Deliberations;
use crate::detectors::Detectors;
use crate::dry_run::load_rules;
use crate::guard::Guard;
use crate::inbound::{Listeners, Observer};
use crate::links::Links;
use crate::listener::Listener;
use crate::metrics::Metrics;
use crate::pipeline::Pipeline;
use crate::placeholders::Placeholders;
use crate::record::Recorder;
use crate::reload::Reloader;
use crate::shares::Shares;
use crate::shutdown::Shutdown;
use crate::state_dir::{Addresses, Error as StateError, StateDir};
use crate::steering::Steering;
use crate::storage::Storage;
use crate::tool_guard::ToolGuard;
use crate::upstream::{self, Clients};
use crate::{limits, recovery};

pub struct Options {
    /// With none, `rules.toml` in the state folder applies whenever it exists.
    pub rules: Option<PathBuf>,
    pub state_dir: PathBuf,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    /// Sockets that are listening already, in place of `listen` and `admin`.
    pub sockets: [Option<std::net::TcpListener>; 2],
    /// With none, nothing is shared with other hosts.
    pub store: Option<StoreAddress>,
}

/// A proxy that is serving.
pub struct Server {
    addresses: Addresses,
    state_dir: Arc<StateDir>,
    config: Arc<LiveConfig>,
    storage: Arc<Storage>,
    alert_tasks: AlertTasks,
    shutdown: Shutdown,
}

/// Builds a part in an `Arc`, with a clone of each part that it needs.
macro_rules! part {
    ($kind:ident { $($needs:ident),* $(; $($field:ident: $value:expr),*)? }) => {
        Arc::new($kind { $($needs: $needs.clone(),)* $($($field: $value,)*)? })
    };
}

impl Server {
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let state_dir = Arc::new(StateDir::open(options.state_dir)?);
        let source = RuleSource::given_or_default(options.rules, state_dir.path());
        let config = Arc::new(LiveConfig::new(load_rules(&source, &source.read()?)?));
        config.load().log_warnings();
        let [socket, admin_socket] = options.sockets;
        let (socket, listen) = bind(socket, options.listen, "--listen").await?;
        if !listen.ip().to_canonical().is_loopback() && config.settings.auth != Auth::Tokens {
            return Err(StartError::OpenToAll(listen));
        }
        let (admin_socket, admin) = bind(admin_socket, options.admin, "--admin").await?;

        let open_files =
            rlimit::increase_nofile_limit(limits::OPEN_FILES).map_err(StartError::Files)?;
        let (connections, max_pending) = limits::connections(open_files.min(limits::OPEN_FILES));
        let addresses = Addresses { pid: std::process::id(), listen, admin };

        // What is stored.
        let (metrics, shutdown) = (Arc::new(Metrics::new()), Shutdown::default());
        let outbox = Outbox::open(state_dir.clone(), metrics.clone())?;
        let store = Store::open(state_dir.journal(), limits::RECORDS, now())?;
        let own_keyer = state_dir.keyer(&store)?;
        let storage = Arc::new(
            Storage::open(store, own_keyer.clone(), options.store, &config.settings).await?,
        );
        let public_roots = upstream::public_roots();
        let (authority, token) = (state_dir.authority(&public_roots)?, state_dir.admin_token()?);
        let ca = state_dir.ca().pem()?;

        // What the guards draw on.
        let clients = Arc::new(Clients::new(public_roots, [listen, admin], &config.settings));
        let shares = Shares::new(connections, state_dir.path().to_owned());
        let agents = Arc::new(Agents::new(config.clone(), shares));
        let alerts = Arc::new(Alerts::new(config.clone(), storage.clone(), metrics.clone()));
        let recorder = part!(Recorder { metrics, alerts, agents; audit: state_dir.audit_log()? });
        let approvals = Arc::new(Approvals::new(alerts.clone(), agents.clone(), shutdown.clone()));
        let deliberations = part!(Deliberations { storage, alerts, state_dir });
        let steering = part!(Steering {
            storage, agents, recorder, alerts, deliberations;
            halts_changed: Default::default()
        });
        let (detectors, listeners) = (Arc::<Detectors>::default(), Arc::<Listeners>::default());
        let placeholders = part!(Placeholders { storage, own_keyer, recorder });

        // The guards, and the ways to them.
        let guard = part!(Guard {
            storage, steering, approvals, detectors, listeners, recorder, alerts;
            memory: Default::default()
        });
        let tool_guard = part!(ToolGuard {
            detectors, steering, approvals, recorder, listeners, placeholders;
            keyer: storage.keyer.clone(), flagged: Default::default()
        });
        let observer = part!(Observer {
            listeners,
            config,
            storage,
            agents,
            steering,
            alerts,
            recorder,
            metrics,
            shutdown
        });
        let agent_api = part!(AgentApi {
            agents, guard, tool_guard, observer, deliberations, placeholders, storage, alerts,
            metrics, shutdown;
            tickets: Default::default(),
            site: Site { ca, state_dir: state_dir.path().to_owned(), admin_port: admin.port() }
        });
        let pipeline = part!(Pipeline {
            config, agents, guard, tool_guard, agent_api, observer, clients, storage, recorder,
            placeholders, alerts, shutdown;
            links: part!(Links { config; keyer: own_keyer, port: listen.port() }),
            cache: Default::default()
        });
        let listener = part!(Listener { pipeline, metrics; authority: authority });
        let admin = part!(Admin {
            config, storage, agents, steering, approvals, listeners, recorder, alerts, metrics;
            token: token, address: admin, started: jiff::Timestamp::now()
        });
        let reloader = part!(Reloader { config, alerts, metrics; source: source });

        recovery::at_start(&storage, &recorder).await;
        if let Err(error) = state_dir.announce(&addresses) {
            tracing::warn!("other commands may not find this server yet: {error}");
            shutdown.spawn_until_drain(announce_when_possible(state_dir.clone(), addresses));
        }
        let alert_tasks = AlertTasks::start(alerts, outbox, clients, agents, &shutdown);
        shutdown.spawn(listener.accept(socket, max_pending));
        shutdown.spawn(deliberations.watch(config.clone(), shutdown.clone()));
        shutdown.spawn_until_drain(admin::serve(admin, admin_socket));
        shutdown.spawn_until_drain(recovery::watch_hosts(storage.clone(), recorder));
        shutdown.spawn_until_drain(steering.follow_other_hosts());
        shutdown.spawn_until_drain(reloader.watch());
        shutdown.spawn_until_drain(storage.clone().every(limits::SWEEP, |it| it.sweep(now())));
        shutdown.spawn_until_drain(storage.clone().every(limits::JOURNAL_SYNC, Store::sync));
        Ok(Self { addresses, state_dir, config, storage, alert_tasks, shutdown })
    }

    pub fn addresses(&self) -> Addresses {
        self.addresses
    }

    pub fn state_dir(&self) -> &StateDir {
        &self.state_dir
    }

    pub fn auth(&self) -> Auth {
        self.config.settings.auth
    }

    /// Reads the rule file again, and the files that it names, whether or not it has changed.
    pub fn reload(&self) {
        self.config.reload.notify_one();
    }

    /// Waits for the requests under way, and closes the ports. False if some had to be cut.
    pub async fn drain(self) -> bool {
        let began = Instant::now();
        let deadline = began + limits::DRAIN;
        // The next process must not get the folder's lock while any thread can still write there.
        std::mem::forget(self.state_dir.clone());
        let mut finished = self.shutdown.stop(began + limits::STOP).await;
        self.state_dir.withdraw();
        finished &= self.shutdown.drain(deadline).await;
        // Only now, since each of those requests could still raise an alert.
        self.alert_tasks.finish(deadline.min(Instant::now() + limits::ALERT_DRAIN)).await;
        self.storage.save().await;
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

async fn bind(
    given: Option<std::net::TcpListener>,
    address: SocketAddr,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), StartError> {
    let failed = |cause| StartError::Bind { address, flag, cause };
    let listener = match given {
        Some(given) => given.set_nonblocking(true).and_then(|()| TcpListener::from_std(given)),
        None => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}

/// A full disk is no reason to turn traffic away, so the server starts unannounced.
async fn announce_when_possible(state_dir: Arc<StateDir>, addresses: Addresses) {
    while state_dir.announce(&addresses).is_err() {
        tokio::time::sleep(limits::SWEEP).await;
    }
}
