//! Chat, model and tool protocols as Outwarden reads them. Nothing here owns a socket, a file or a
//! clock.
//!
//! [`channels`] has a module for each chat service, built from the shared parts in `chat`.
//! [`inbound`] and [`notice`] work for any of them. [`model`] and [`mcp`] read tool calls,
//! and [`shape`] tells their traffic from any other. [`placeholder`] keeps real tokens from agents.

pub mod channels;
mod chat;
pub mod compression;
pub mod inbound;
mod json;
mod limits;
pub mod mcp;
pub mod model;
pub mod notice;
mod params;
mod path;
pub mod placeholder;
mod response;
pub mod shape;
pub mod sse;
mod unreadable;

pub use self::channels::described::HttpApi;
pub use self::channels::example;
pub use self::chat::{
    Amendment, BuiltIn, ChatApi, Counted, Descriptor, Envelope, Interest, Part, RateLimits,
    Withheld,
};
pub use self::params::{Piece, Rewritten};
pub use self::path::{climbs_out, is_below};
pub use self::response::json as json_response;
pub use self::unreadable::Unreadable;
