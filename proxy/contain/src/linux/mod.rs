//! Containment with namespaces, seccomp and Landlock.

mod address;
mod calls;
mod channel;
mod contained;
mod dns;
mod filter;
mod gate;
mod ids;
mod localhost;
mod mounts;
mod network;
mod notify;
mod relay;
mod remedy;
mod supervisor;
mod sys;
mod system_files;
mod tcp;
mod tunnel;
mod unix;
mod watch;

pub use self::address::Address;
pub use self::contained::Contained;
pub use self::dns::Names;
pub use self::mounts::is_inside;
pub use self::supervisor::supervise;
