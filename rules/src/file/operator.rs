//! `[operator]`: the operator's accounts, the phrases that stop and resume agents, and alerts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Notify;
use crate::parse::phrases;
use crate::{Channel, Chat};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Operator {
    /// The operator's own accounts, each as `CHANNEL:USER_ID`.
    #[schemars(with = "Vec<String>")]
    pub ids: Vec<OperatorId>,
    /// What silences the agents in a chat.
    #[serde(deserialize_with = "phrases")]
    pub stop: Vec<String>,
    /// What lets them speak again.
    #[serde(deserialize_with = "phrases")]
    pub resume: Vec<String>,
    /// Where alerts go.
    pub notify: Option<Notify>,
}

impl Default for Operator {
    fn default() -> Self {
        Self {
            ids: Vec::new(),
            stop: vec!["FULL STOP".into()],
            resume: vec!["RESUME".into()],
            notify: None,
        }
    }
}

impl Operator {
    pub fn is(&self, channel: Channel, user: &str) -> bool {
        self.ids.iter().any(|id| id.channel == channel && id.user == user)
    }

    /// Whether this is the operator's own chat. If the file names no operator, any direct chat is,
    /// but for one by phone number, which is how customers write.
    pub(crate) fn owns(&self, channel: Channel, chat: &Chat) -> bool {
        let quirks = channel.quirks();
        if self.ids.is_empty() && self.notify.is_none() {
            return (quirks.is_direct)(&chat.id) && !quirks.chats_are_phone_numbers;
        }
        let is_notified =
            |to: &Notify| to.channel.upstream() == channel.name() && chat.is_called(&to.chat);
        self.ids.iter().any(|id| id.channel == channel && chat.is_called(&id.user))
            || self.notify.as_ref().is_some_and(is_notified)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct OperatorId {
    channel: Channel,
    user: String,
}

impl TryFrom<toml::Value> for OperatorId {
    type Error = &'static str;

    fn try_from(written: toml::Value) -> Result<Self, Self::Error> {
        let expected = r#"expected a channel and a user's id, such as "telegram:7001""#;
        let (channel, user) = written.as_str().and_then(|id| id.split_once(':')).ok_or(expected)?;
        let channel = channel.trim().parse().map_err(|_| expected)?;
        match user.trim() {
            "" => Err(expected),
            user if user.starts_with('@') => {
                Err("a user name can pass to someone else, so give the account's id")
            }
            user => Ok(Self { channel, user: crate::parse::plain_id(user)? }),
        }
    }
}
