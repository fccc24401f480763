//! The chat services, and all that the rules know of each. Their protocols are in `outwarden-wire`.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// A chat service, as the rule file's `[channel.X]` names it.
///
/// Stored records hold a variant's position, so a new one goes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[derive(EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Channel {
    Telegram,
    Discord,
    /// The Web API and incoming webhooks.
    Slack,
    /// The Cloud API and Twilio.
    WhatsApp,
    /// Any API that the rule file describes.
    Http,
}

impl Channel {
    pub const ALL: [Self; 5] =
        [Self::Telegram, Self::Discord, Self::Slack, Self::WhatsApp, Self::Http];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn quirks(self) -> Quirks {
        match self {
            Self::Telegram => Quirks {
                buttons_need_text: true,
                bot_name_suffix: Some("bot"),
                // Basic groups, as against supergroups.
                has_ids_per_account: |chat| chat.starts_with('-') && !chat.starts_with("-100"),
                is_chat_id: |chat| chat.parse::<i64>().is_ok(),
                is_direct: |chat| chat.parse::<i64>().is_ok_and(i64::is_positive),
                chat_id_example: "-1001234567890",
                ..NONE
            },
            Self::Discord => Quirks {
                mass_mentions: &["everyone", "here"],
                is_chat_id: |chat| chat.parse::<u64>().is_ok(),
                chat_id_example: "1234567890123456789",
                ..NONE
            },
            Self::Slack => Quirks {
                replies_by_thread: true,
                mass_mentions: &["channel", "everyone", "group", "here"],
                is_direct: |chat| chat.starts_with(['D', 'U', 'W', '@']),
                is_chat_id: |chat| {
                    let is_plain = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
                    chat.starts_with(['C', 'D', 'G']) && chat.bytes().all(is_plain)
                },
                chat_id_example: "C0123456789",
                ..NONE
            },
            Self::WhatsApp => Quirks {
                buttons_need_text: true,
                chats_are_phone_numbers: true,
                is_direct: |chat| chat.bytes().all(|byte| byte.is_ascii_digit()),
                ..NONE
            },
            Self::Http => NONE,
        }
    }
}

/// The ways in which one channel differs from the others, as far as a rule cares.
pub struct Quirks {
    /// A message cannot be buttons alone.
    pub buttons_need_text: bool,
    /// A private chat is a phone number: personal data, which can be written in several ways.
    pub chats_are_phone_numbers: bool,
    /// A thread is the only way to reply.
    pub replies_by_thread: bool,
    /// What every bot's name ends with.
    pub bot_name_suffix: Option<&'static str>,
    /// The names that notify everyone in a chat.
    pub mass_mentions: &'static [&'static str],
    /// Whether this id shows that the chat is with one person. Discord's ids do not tell.
    pub is_direct: fn(&str) -> bool,
    /// Whether each account in this shared chat is given its own ids for the same messages.
    pub has_ids_per_account: fn(&str) -> bool,
    /// Whether an operator wrote a chat's id, and not one of its names.
    pub is_chat_id: fn(&str) -> bool,
    pub chat_id_example: &'static str,
}

const NONE: Quirks = Quirks {
    buttons_need_text: false,
    chats_are_phone_numbers: false,
    replies_by_thread: false,
    bot_name_suffix: None,
    mass_mentions: &[],
    is_direct: |_| false,
    has_ids_per_account: |_| false,
    is_chat_id: |_| true,
    chat_id_example: "",
};
