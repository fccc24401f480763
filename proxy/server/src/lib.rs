//! The running proxy: listeners, interception, the request pipeline and the admin side.
//!
//! Start reading at `pipeline`, which shows the path of one request, and go on to `guard` for that
//! of a chat message. `server` builds the parts, and hands each the others that it needs.

mod activity;
mod admin;
mod agent_api;
mod agents;
mod alerts;
mod answer;
mod approvals;
mod body;
mod clock;
mod config;
mod connection;
mod deliberations;
mod detectors;
mod dry_run;
mod failure;
mod guard;
mod identity;
mod inbound;
mod limits;
mod links;
mod listener;
mod metrics;
mod payload;
mod pipeline;
mod placeholders;
mod rate_limit;
mod record;
mod recovery;
mod relay;
mod reload;
mod route;
mod server;
mod shares;
mod shutdown;
mod state_dir;
mod steering;
mod storage;
mod tool_guard;
mod upstream;

pub use outwarden_store::Address as StoreAddress;

pub use self::activity::Containment;
pub use self::agent_api::{OnThisHost, Setup};
pub use self::config::{Config, InvalidRules, RuleSource};
pub use self::connection::USUAL_PORT;
pub use self::dry_run::{DryRun, load_rules};
pub use self::server::{Options, Server, StartError};
pub use self::state_dir::{Addresses, CaFiles, Error as StateError, StateDir};
