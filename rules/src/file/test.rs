//! `[[test]]`: an example in the rule file, with the verdict that it should get.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use strum::IntoStaticStr;

use super::DEFAULT_AGENT;
use super::chat_id;
use super::schema::{OneOf, string_or_integer};
use crate::{Channel, RuleId};

/// A message or a tool call that is made up.
#[derive(Clone, Debug)]
pub struct Case {
    pub agent: String,
    pub channel: Channel,
    pub chat: String,
    pub text: Option<String>,
    pub parse_mode: Option<String>,
    pub tool: Option<String>,
    /// The tool's arguments.
    pub input: Option<Value>,
    /// What the tool's relative paths start from.
    pub cwd: Option<String>,
}

impl Case {
    /// For a case that names no chat.
    pub const ANY_CHAT: &str = "1";
}

#[derive(Clone, Copy, Debug, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Expect {
    Allow,
    Flag,
    Reformat,
    Split,
    Strip,
    Redact,
    Ask,
    Block,
}

impl Expect {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A `[[test]]` table: a [`Case`], and what should become of it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "An example, with the verdict that it should get.")]
pub struct Test {
    pub name: Option<String>,
    agent: Option<String>,
    #[schemars(with = "Option<OneOf<Channel>>")]
    channel: Option<Channel>,
    #[serde(default, deserialize_with = "chat_id")]
    #[schemars(schema_with = "string_or_integer")]
    chat: String,
    text: Option<String>,
    parse_mode: Option<String>,
    tool: Option<String>,
    input: Option<Value>,
    cwd: Option<String>,
    #[schemars(with = "OneOf<Expect>")]
    pub expect: Expect,
    #[schemars(with = "Option<OneOf<RuleId>>")]
    pub rule: Option<RuleId>,
    /// The text as it should go out. The parts of a split are joined by line ends.
    pub repaired: Option<String>,
}

impl Test {
    pub fn case(&self) -> Case {
        let Self { agent, channel, chat, text, parse_mode, tool, input, cwd, .. } = self.clone();
        let agent = agent.unwrap_or_else(|| DEFAULT_AGENT.to_owned());
        let channel = channel.unwrap_or(Channel::Telegram);
        let chat = if chat.is_empty() { Case::ANY_CHAT.to_owned() } else { chat };
        Case { agent, channel, chat, text, parse_mode, tool, input, cwd }
    }
}
