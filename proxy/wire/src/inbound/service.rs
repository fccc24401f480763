//! The service messages that are known, such as "Ada joined".

use std::collections::HashSet;
use std::sync::LazyLock;

use outwarden_rules::Channel;

pub(super) fn is_known(channel: Channel, kind: &str) -> bool {
    static KNOWN: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| listed().collect());
    KNOWN.contains(&(channel.name(), kind))
}

/// Each channel's name, with each of its kinds.
pub(super) fn listed() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("service_messages.txt").lines().filter(|line| !line.starts_with('#'));
    let lines = lines.filter_map(|line| line.split_once(' '));
    lines.flat_map(|(channel, kinds)| kinds.split(' ').map(move |kind| (channel, kind)))
}
