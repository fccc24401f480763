//! The dialects, through the crate's public API.

mod addressing;
mod answers;
mod attachments;
mod credentials;
mod described;
mod encodings;
mod identity;
mod mcp;
mod parts;
mod pauses;
mod placeholders;
mod repairs;
mod repeats;
mod request;
mod rewriting;
mod robustness;
mod samples;
mod scanning;
mod successes;
mod texts;
