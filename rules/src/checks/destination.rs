//! `destination`: which channels and chats an agent may write to.

use crate::policy::{Address, Destination};
use crate::{Action, Channel, Chat, RuleId, Verdict};

pub(super) fn check(channel: Channel, chat: &Chat, rule: &Destination, verdict: &mut Verdict) {
    if rule.action == Action::Off {
        return;
    }
    // The answer to a button press names no chat, and reaches only whoever pressed it.
    let is_open = |address: &Address| {
        address.covers(channel, chat) || chat.label.is_empty() && address.channel == Some(channel)
    };
    if rule.deny.iter().any(|address| address.covers(channel, chat))
        || !rule.allow.iter().any(is_open)
    {
        let reason =
            "The operator does not let this agent write to this chat, so do not try again.";
        verdict.add(RuleId::Destination, rule.action, reason);
    }
}

/// A tool may not say which channel it writes to. An entry for that chat on any then applies.
pub(super) fn check_tool(
    channel: Option<Channel>,
    chat: &Chat,
    rule: &Destination,
    verdict: &mut Verdict,
) {
    let names_it = |channel: &Channel| {
        let mut entries = rule.deny.iter().chain(rule.allow.iter());
        entries.any(|it| it.covers(*channel, chat) && !it.covers(*channel, &Chat::default()))
    };
    let mut channels: Vec<_> = channel.into_iter().collect();
    if channels.is_empty() {
        channels.extend(Channel::ALL.into_iter().filter(names_it));
    }
    channels.extend(channels.is_empty().then_some(Channel::Http));
    channels.into_iter().for_each(|channel| check(channel, chat, rule, verdict));
}
