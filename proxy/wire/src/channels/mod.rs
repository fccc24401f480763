//! The chat services. Each has a module that starts with its [`Descriptor`].

pub(crate) mod described;
pub mod discord;
pub mod slack;
pub mod telegram;
pub mod whatsapp;

use outwarden_rules::file::Dialect;
use outwarden_rules::{Channel, Message};

use crate::chat::{ChatApi, Descriptor};

pub static ALL: &[&Descriptor] = &[
    &telegram::DESCRIPTOR,
    &discord::DESCRIPTOR,
    &slack::DESCRIPTOR,
    &whatsapp::DESCRIPTOR,
    &described::DESCRIPTOR,
];

pub fn of(channel: Channel) -> Option<&'static Descriptor> {
    ALL.iter().copied().find(|descriptor| descriptor.channel == channel)
}

pub fn named(name: &str) -> Option<&'static Descriptor> {
    ALL.iter().copied().find(|descriptor| descriptor.channel.name() == name)
}

/// The channel that has a built-in API with this dialect, and that API.
pub fn speaking(dialect: Dialect) -> Option<(&'static Descriptor, &'static dyn ChatApi)> {
    ALL.iter().find_map(|it| Some((*it, it.apis.iter().find(|(own, _)| *own == dialect)?.1)))
}

/// What a plain text message to `chat` decodes to, for trying rules out.
pub fn example(channel: Channel, chat: &str, text: &str, mode: Option<&str>) -> Option<Message> {
    (of(channel)?.example)(chat, text, mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_channel_has_a_descriptor_that_decodes_a_send() {
        for channel in Channel::ALL {
            let message = example(channel, "1", "Hi", None).unwrap();
            assert_eq!((message.channel, message.texts[0].raw()), (channel, "Hi"));
        }
    }
}
