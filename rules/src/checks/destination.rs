//! `destination`: which channels and chats an agent may write to.

use serde::Deserialize;

use crate::file::slips::plain_id;
use crate::{Action, Channel, Chat, RuleId, Verdict};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub action: Action,
    pub allow: Vec<Address>,
    /// Wins over `allow`.
    pub deny: Vec<Address>,
}

/// `CHANNEL`, `CHANNEL:CHAT` or `*`. A `*` in the chat stands for any run of characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    channel: Option<Channel>,
    chat: Option<String>,
}

impl Address {
    fn covers(&self, channel: Channel, chat: &Chat) -> bool {
        self.channel.is_none_or(|own| own == channel)
            && self.chat.as_ref().is_none_or(|name| chat.is_called(name))
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (name, chat) = match text.split_once(':') {
            Some((name, chat)) => (name.trim(), Some(plain_id(chat)?)),
            None => (text.trim(), None),
        };
        match Channel::ALL.into_iter().find(|channel| channel.name().eq_ignore_ascii_case(name)) {
            None if name != "*" => {
                Err(r#"expected a channel or a chat on one, such as "slack" or "telegram:-100500""#)
            }
            channel => Ok(Self { channel, chat }),
        }
    }
}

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
