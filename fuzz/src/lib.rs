//! What must hold for any input to each of Outwarden's parsers.
//!
//! A target is a function of bytes that panics if a property is broken. libFuzzer, the seeded run in
//! `cargo test` and the count of instructions all call the same ones.

mod chance;
mod crowds;
#[allow(dead_code, unreachable_pub, reason = "the journal's reader needs a part of it")]
#[path = "../../proxy/store/src/row.rs"]
mod row;
mod seeds;
mod targets;

pub use self::chance::mutated;
pub use self::crowds::Crowd;
use self::seeds::examples;
#[cfg(target_os = "linux")]
use self::targets::contain;
use self::targets::{
    answer, chat, config, encodings, inbound, journal, mcp, model_request, orders, placeholder,
    text, tool,
};

pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Inputs to start from, most of them well formed.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: &[Target] = &[
    Target { name: "json", check: encodings::json, seeds: || examples("json") },
    Target { name: "form", check: encodings::form, seeds: || examples("form") },
    Target { name: "chat", check: chat::check, seeds: seeds::chat },
    Target { name: "socket", check: inbound::socket, seeds: seeds::socket },
    Target { name: "inbound", check: inbound::message, seeds: || examples("inbound") },
    Target { name: "answer", check: answer::check, seeds: seeds::answer },
    Target {
        name: "model_request",
        check: model_request::check,
        seeds: || examples("model_request"),
    },
    Target { name: "mcp", check: mcp::check, seeds: || examples("mcp") },
    Target { name: "fill", check: placeholder::fill, seeds: || examples("fill") },
    Target { name: "scrub", check: placeholder::scrub, seeds: || examples("scrub") },
    Target { name: "secret_socket", check: placeholder::socket, seeds: seeds::secret_socket },
    Target { name: "markup", check: text::markup, seeds: seeds::text },
    Target { name: "repairs", check: text::repairs, seeds: seeds::text },
    Target { name: "pii", check: text::pii, seeds: seeds::text },
    Target { name: "orders", check: orders::check, seeds: || examples("orders") },
    Target { name: "shell", check: tool::shell, seeds: || examples("shell") },
    Target { name: "tool", check: tool::call, seeds: || examples("tool") },
    Target { name: "rule_file", check: config::rule_file, seeds: seeds::rule_file },
    Target { name: "yaml", check: config::yaml_list, seeds: || examples("yaml") },
    Target { name: "journal", check: journal::check, seeds: seeds::journal },
    #[cfg(target_os = "linux")]
    Target { name: "sockaddr", check: contain::address, seeds: contain::addresses },
    #[cfg(target_os = "linux")]
    Target { name: "dns", check: contain::dns, seeds: contain::queries },
];

impl Target {
    pub fn named(name: &str) -> &'static Self {
        TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
            let names = Vec::from_iter(TARGETS.iter().map(|target| target.name)).join(", ");
            panic!("{name:?} is no target. The targets are {names}.")
        })
    }
}
