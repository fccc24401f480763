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
    /// Its name says that it posts a new message, and it has a text. Any other call, such as an
    /// edit or a request to a device, may well be meant twice.
    pub is_new_message: bool,
    pub channel: Option<String>,
    pub target: String,
    pub text: String,
}

impl Sending {
    pub(super) fn of(name: &ToolName, arguments: &Arguments, traits: &Traits) -> Option<Self> {
        let common = &CATALOGUE.arguments;
        let listed = traits.sends.as_ref().or(traits.sends_to_session.as_ref());
        let is_unlisted = traits.category.is_none() && !traits.harmless && traits.spawns.is_none();
        let signs = Signs::of(name, arguments);
        if listed.is_none() && !(is_unlisted && signs.may_send) {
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
        let text = arguments.first(&common.text).unwrap_or_default();
        let action = arguments.first(&["action".to_owned().into()]).unwrap_or_default();
        let is_edit = name.own().split('_').chain([&*action]).any(|it| EDITS.contains(&it));
        Some(Self {
            to_session: traits.sends_to_session.is_some() && is_native,
            is_relayed: traits.relayed && is_native,
            is_new_message: (listed.is_some() || signs.says_so) && !is_edit && !text.is_empty(),
            channel: channel_in(name).map(|it| it.name().to_owned()).or(channel),
            target,
            text,
        })
    }
}

/// What an unlisted tool's name and arguments suggest.
struct Signs {
    may_send: bool,
    says_so: bool,
}

impl Signs {
    fn of(name: &ToolName, arguments: &Arguments) -> Self {
        let (common, words) = (&CATALOGUE.arguments, &CATALOGUE.words);
        let has = |keys| arguments.values(keys).next().is_some();
        let is_address = |text: &str| text.contains('@') || text.starts_with(['+', '#']);
        let names_chat = has(&common.chats)
            || has(&common.channel)
            || arguments.strings(&["to".to_owned().into()]).any(is_address);
        let (has_text, has_target) = (has(&common.text), names_chat || has(&common.addressees));
        let of_messages = name.has_word(&words.messages);
        let of_chats = has_text && (names_chat || channel_in(name).is_some());

        let posts = name.has_word(&words.posting) && (of_messages || of_chats);
        let sends = name.has_word(&words.sending) && (has_text || has_target || of_messages);
        let is_bare_noun = of_messages && !name.own().contains('_');
        let by_shape = has_text && (names_chat || of_messages && has_target || is_bare_noun);
        // `send` alone fits a request or a command as well.
        let has_own_verb =
            name.own().split('_').any(|it| it != "send" && is_in(&words.sending, it));
        Self {
            may_send: (posts || sends || by_shape) && !only_reads(name),
            says_so: posts || sends && (of_messages || of_chats || has_own_verb),
        }
    }
}

pub(super) fn only_reads(name: &ToolName) -> bool {
    let words = &CATALOGUE.words;
    let is_verb = |word: &&str| {
        [&words.reading, &words.sending, &words.posting].iter().any(|list| is_in(list, word))
    };
    let mut own = name.own().split('_');
    own.find(is_verb).is_some_and(|verb| is_in(&words.reading, verb)) && !own.any(|it| it == "send")
}

fn channel_in(name: &ToolName) -> Option<Channel> {
    name.words().filter_map(|word| word.parse().ok()).find(|it| *it != Channel::Http)
}

fn is_in(list: &[String], word: &str) -> bool {
    list.iter().any(|it| it == word)
}

const EDITS: [&str; 2] = ["edit", "update"];
