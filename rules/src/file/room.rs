//! `[room.NAME]`: a chat that agents share.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::Problem;
use super::schema::{OneOf, string_or_integer};
use crate::{Channel, Chat};

/// What `[room.NAME]` says besides rules: which chat it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Room {
    #[serde(skip)]
    pub name: String,
    /// Its position among the file's rooms.
    #[serde(skip)]
    pub(super) index: usize,
    #[schemars(with = "OneOf<Channel>")]
    pub channel: Channel,
    #[serde(deserialize_with = "chat_id")]
    #[schemars(schema_with = "string_or_integer")]
    pub chat: String,
    /// Its agents, besides those in `turn.order`.
    #[serde(default)]
    pub agents: Vec<String>,
}

impl Room {
    pub(super) fn is(&self, channel: Channel, chat: &Chat) -> bool {
        self.channel == channel && chat.is_called(&self.chat)
    }

    /// Checks that `chat` is one chat's id. A name would match no inbound message.
    pub(super) fn fault(&self) -> Option<Problem> {
        let chat = self.chat.as_str();
        if chat.is_empty() || chat.contains('*') {
            let help = "give one chat's id. Rules for a whole channel go under `[channel.NAME]`";
            return Some(Problem::error(&["chat"], "a room is exactly one chat").help(help));
        }
        let quirks = self.channel.quirks();
        let (is_id, example) = ((quirks.is_chat_id)(chat), quirks.chat_id_example);
        let doubt = "this is no chat's id, so nothing is heard in this room, and its rules hold \
                     only for sends that use this very name";
        let help = format!(r#"give the id, such as "{example}""#);
        (!is_id).then(|| Problem::warning(&["chat"], doubt).help(help))
    }
}

/// A chat's id, written as a string or as a number.
pub fn chat_id<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::String(id) => crate::parse::plain_id(&id).map_err(D::Error::custom),
        toml::Value::Integer(id) => Ok(id.to_string()),
        _ => Err(D::Error::custom(r#"expected a chat's id, such as "-100500""#)),
    }
}
