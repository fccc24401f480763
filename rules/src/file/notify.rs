//! `[operator.notify]`: the chat that alerts go to.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use strum::IntoStaticStr;

use super::chat_id;
use super::schema::{OneOf, string_or_integer};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    #[schemars(with = "OneOf<NotifyChannel>")]
    pub channel: NotifyChannel,
    #[serde(deserialize_with = "chat_id")]
    #[schemars(schema_with = "string_or_integer")]
    pub chat: String,
    /// The variable that holds the bot's token.
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    /// When to send a line on each agent, every day, as `HH:MM` in UTC.
    #[serde(default, deserialize_with = "time_of_day")]
    #[schemars(with = "Option<String>")]
    pub digest: Option<Duration>,
}

/// The channels on which a bot can start a chat with free text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NotifyChannel {
    Telegram,
    Discord,
    Slack,
}

impl NotifyChannel {
    pub fn upstream(self) -> &'static str {
        self.into()
    }
}

/// As the time since midnight.
fn time_of_day<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let read = |text: String| {
        let (hour, minute) = text.trim().split_once(':')?;
        let (hour, minute): (u64, u64) = (hour.parse().ok()?, minute.parse().ok()?);
        (hour < 24 && minute < 60).then(|| Duration::from_secs((hour * 60 + minute) * 60))
    };
    let expected = || D::Error::custom(r#"expected a time of day in UTC, such as "08:00""#);
    String::deserialize(input).ok().and_then(read).map(Some).ok_or_else(expected)
}

pub(super) fn expect_every<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Duration>, D::Error> {
    match crate::time::duration(input)? {
        every if every < Duration::from_secs(1) => {
            Err(D::Error::custom("give a second or more, or remove this to expect nothing"))
        }
        every => Ok(Some(every)),
    }
}
