//! Holds a command, so that it reaches other hosts only through the proxy and cannot touch the server.
//!
//! `outwarden run` makes a [`Plan`] and gives it to [`Contained::start`]. That starts a second
//! process, which calls [`supervise`]. Read on at `linux/supervisor.rs`. `docs/architecture.md` says
//! why it is built this way.

mod error;
#[cfg(target_os = "linux")]
mod linux;
mod plan;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use self::error::Error;
#[cfg(target_os = "linux")]
pub use self::linux::{Address, Contained, Names, is_inside, supervise};
pub use self::plan::{Certificate, Plan, Protected, Proxy, Sandbox};
#[cfg(not(target_os = "linux"))]
pub use self::unsupported::{Contained, is_inside, supervise};
