//! The variables that the processes above this one were started with. Only Linux shows them.

use std::collections::HashMap;
use std::{fs, iter};

/// Process ids are reused, so a chain of parents could in theory be a circle.
const DEEPEST: usize = 64;

/// Outwarden's variables, from the nearest ancestor that has an agent's name.
pub(super) fn variables_of_agent() -> Option<HashMap<String, String>> {
    let ancestors = iter::successors(parent_of("self"), |pid| parent_of(pid)).take(DEEPEST);
    ancestors.filter_map(|pid| variables_of(&pid)).find(|it| it.contains_key("OUTWARDEN_AGENT"))
}

fn parent_of(pid: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
}

fn variables_of(pid: &str) -> Option<HashMap<String, String>> {
    let all = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let pairs = all.split(|&byte| byte == 0).filter(|pair| pair.starts_with(b"OUTWARDEN_"));
    let pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='));
    let set = pairs.filter(|(_, value)| !value.trim().is_empty());
    Some(set.map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect())
}
