//! What Outwarden remembers: the ledger that locks live in, and the audit log.

mod audit;
mod embedded;
mod error;
mod journal;
mod private;
mod records;
mod row;
mod shared;
mod store;
mod writer;

pub use self::audit::{AuditLog, Rotation};
pub use self::error::Error;
pub use self::journal::OpenError;
pub use self::row::Index;
pub use self::shared::{Address, Clock, Host, JoinError, Purpose, Shared, Sharing, Timing};
pub use self::store::Store;
