//! `[[test]]`: an example in the rule file, with the verdict that it should get.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use strum::IntoStaticStr;

use super::DEFAULT_AGENT;
use super::chat_id;
use super::schema::{OneOf, string_or_integer};
use crate::{Channel, RuleId};

#[derive(Debug)]
pub struct Test {
    pub case: Case,
    pub name: Option<String>,
    pub expect: Expect,
    pub rule: Option<RuleId>,
    /// The text as it should go out. The parts of a split are joined by line ends.
    pub repaired: Option<String>,
}

/// A message or a tool call that is made up.
#[derive(Debug)]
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

/// As it is written. serde cannot flatten a table and still name its unknown keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "An example, with the verdict that it should get.")]
pub(super) struct WrittenTest {
    name: Option<String>,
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
    expect: Expect,
    #[schemars(with = "Option<OneOf<RuleId>>")]
    rule: Option<RuleId>,
    repaired: Option<String>,
}

impl<'de> Deserialize<'de> for Test {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let table = WrittenTest::deserialize(input)?;
        let case = Case {
            agent: table.agent.unwrap_or_else(|| DEFAULT_AGENT.to_owned()),
            channel: table.channel.unwrap_or(Channel::Telegram),
            chat: if table.chat.is_empty() { Case::ANY_CHAT.to_owned() } else { table.chat },
            text: table.text,
            parse_mode: table.parse_mode,
            tool: table.tool,
            input: table.input,
            cwd: table.cwd,
        };
        let WrittenTest { name, expect, rule, repaired, .. } = table;
        Ok(Self { case, name, expect, rule, repaired })
    }
}
