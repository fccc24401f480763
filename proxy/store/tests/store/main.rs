//! The store, through its public interface.

mod contract;
mod journal;
#[path = "../../../../tests/proxy/support/redis_server.rs"]
mod redis_server;
mod shared;
mod support;
