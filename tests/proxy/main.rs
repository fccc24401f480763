//! The real binary against mock upstreams on loopback.

mod support;

mod adapters;
mod alerts;
mod check_api;
mod checks;
mod claims;
mod console;
mod deliberation;
mod detectors;
mod duplicates;
mod egress;
mod faults;
mod fleet;
mod hosts;
mod http_dialect;
mod identity;
mod invariant;
mod journal;
mod limits;
mod listening;
mod load;
mod mcp_door;
mod model_door;
mod operator;
mod outcomes;
mod oversight;
mod reload;
mod repairs;
mod scenarios;
mod setup;
mod stand_ins;
mod steering;
mod tool_rules;
mod tools;
mod transport;
