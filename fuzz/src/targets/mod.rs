//! The properties, by parser.

pub(crate) mod answer;
pub(crate) mod chat;
pub(crate) mod config;
#[cfg(target_os = "linux")]
pub(crate) mod contain;
pub(crate) mod encodings;
pub(crate) mod inbound;
pub(crate) mod journal;
pub(crate) mod mcp;
pub(crate) mod model_request;
pub(crate) mod orders;
pub(crate) mod placeholder;
pub(crate) mod text;
pub(crate) mod tool;

use outwarden_rules::RuleFile;

/// The first line, which says how to take the rest, and the rest.
fn headed(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

fn rules(source: &str) -> RuleFile {
    RuleFile::parse(source).unwrap_or_else(|problems| panic!("{}", problems[0].render("", source)))
}
