//! Recognises the tools that send a message, by the catalogue or by their name and arguments.

use super::Arguments;
use super::catalogue::{CATALOGUE, ToolName, Traits};
use crate::Channel;

/// A message that a tool sends, to a chat or to another session.
#[derive(Clone, Debug, Default)]
pub struct Sending {
    pub to_session: bool,
    /// A chat runtime sends it over its own connection to the channel, where it is seen again.
    pub is_relayed: bool,
    pub channel: Option<String>,
    pub target: String,
    pub text: String,
}

impl Sending {
    pub(super) fn of(name: &ToolName, arguments: &Arguments, traits: &Traits) -> Option<Self> {
        let common = &CATALOGUE.arguments;
        let listed = traits.sends.as_ref().or(traits.sends_to_session.as_ref());
        let is_unlisted = traits.category.is_none() && !traits.harmless && traits.spawns.is_none();
        if listed.is_none() && !(is_unlisted && looks_like_one(name, arguments)) {
            return None;
        }
        let targets = [listed.map_or(&[][..], |it| it), &common.chats, &common.addressees].concat();
        let (target, channel) = match (arguments.first(&targets), arguments.first(&common.channel))
        {
            // With no other target, `channel` is a chat, as it is in Slack's tools.
            (None, Some(chat)) if chat.parse::<Channel>().is_err() => (chat, None),
            (target, channel) => (target.unwrap_or_default(), channel),
        };
        let is_native = name.is_native(traits);
        let in_name =
            name.words().filter_map(|word| word.parse().ok()).find(|it| *it != Channel::Http);
        Some(Self {
            to_session: traits.sends_to_session.is_some() && is_native,
            is_relayed: traits.relayed && is_native,
            channel: in_name.map(|it: Channel| it.name().to_owned()).or(channel),
            target,
            text: arguments.first(&common.text).unwrap_or_default(),
        })
    }
}

fn looks_like_one(name: &ToolName, arguments: &Arguments) -> bool {
    let (common, words) = (&CATALOGUE.arguments, &CATALOGUE.words);
    let has = |keys| arguments.values(keys).next().is_some();
    let is_address = |text: &str| text.contains('@') || text.starts_with(['+', '#']);
    let names_chat = has(&common.chats)
        || has(&common.channel)
        || arguments.strings(&common.addressees).any(is_address);
    let of_messages = name.has_word(&words.messages);
    let has_target = names_chat || has(&common.addressees);
    let by_name = name.has_word(&words.sending)
        || name.has_word(&words.posting) && (of_messages || names_chat && has(&common.text));
    let by_shape = has(&common.text) && (names_chat || of_messages && has_target);
    let first = name.own().split('_').find(|word| word.parse::<Channel>().is_err());
    let only_reads = first.is_some_and(|first| words.reading.iter().any(|word| word == first));
    (by_name && (has(&common.text) || has_target || of_messages) || by_shape) && !only_reads
}
