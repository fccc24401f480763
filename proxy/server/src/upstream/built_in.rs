//! The upstreams that need no line in the rule file.

use outwarden_rules::file::Dialect::{self, *};

use super::{HostPattern, Upstream};

pub(super) struct BuiltIn {
    pub(super) name: &'static str,
    dialect: Dialect,
    url: &'static str,
    hosts: &'static [&'static str],
    /// A side host of this upstream, whose `url` and `ca_file` it takes unless it has its own table.
    pub(super) follows: Option<&'static str>,
}

impl BuiltIn {
    pub(super) fn upstream(&self) -> Upstream {
        Upstream {
            dialect: self.dialect,
            url: self.url.to_owned().try_into().ok(),
            hosts: self.hosts.iter().filter_map(|host| HostPattern::parse(host)).collect(),
            ..Upstream::new(self.name)
        }
    }

    const fn new(
        name: &'static str,
        dialect: Dialect,
        url: &'static str,
        hosts: &'static [&'static str],
    ) -> Self {
        Self { name, dialect, url, hosts, follows: None }
    }

    const fn following(self, parent: &'static str) -> Self {
        Self { follows: Some(parent), ..self }
    }
}

pub(super) fn find(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|built_in| built_in.name == name)
}

const NO_URL: &str = "";

#[rustfmt::skip]
pub(super) const BUILT_IN: &[BuiltIn] = &[
    BuiltIn::new("telegram", Telegram, "https://api.telegram.org", &["api.telegram.org"]),
    BuiltIn::new("discord", Discord, "https://discord.com",
        &["discord.com", "*.discord.com", "discordapp.com", "ptb.discordapp.com", "canary.discordapp.com"]),
    // A socket host has its parent's dialect, since it may follow that parent to a server that
    // takes sends too.
    BuiltIn::new("discord-gateway", Discord, "wss://gateway.discord.gg", &["*.discord.gg"])
        .following("discord"),
    BuiltIn::new("slack", Slack, "https://slack.com",
        &["slack.com", "*.slack.com", "slack-gov.com", "*.slack-gov.com"]),
    BuiltIn::new("slack-hooks", SlackHooks, "https://hooks.slack.com",
        &["hooks.slack.com", "hooks.slack-gov.com"]),
    BuiltIn::new("slack-files", Slack, "https://files.slack.com", &["files.slack.com"])
        .following("slack"),
    BuiltIn::new("slack-socket", Slack, "wss://wss-primary.slack.com",
        &["wss*.slack.com", "wss*.slack-gov.com"])
        .following("slack"),
    BuiltIn::new("whatsapp", Whatsapp, "https://graph.facebook.com", &["graph.facebook.com"]),
    BuiltIn::new("twilio", Twilio, "https://api.twilio.com",
        &["api.twilio.com", "api.*.twilio.com", "conversations.twilio.com", "conversations.*.twilio.com"]),
    BuiltIn::new("anthropic", Model, "https://api.anthropic.com", &["api.anthropic.com"]),
    BuiltIn::new("openai", Model, "https://api.openai.com", &["api.openai.com"]),
    BuiltIn::new("openrouter", Model, "https://openrouter.ai", &["openrouter.ai"]),
    BuiltIn::new("gemini", Model, "https://generativelanguage.googleapis.com",
        &["generativelanguage.googleapis.com"]),
    BuiltIn::new("bedrock", Model, "https://bedrock-runtime.us-east-1.amazonaws.com",
        &["bedrock-runtime.*.amazonaws.com"]),
    BuiltIn::new("bedrock-mantle", Model, "https://bedrock-mantle.us-east-1.api.aws",
        &["bedrock-mantle.*.api.aws"]),
    BuiltIn::new("anthropic-aws", Model, "https://aws-external-anthropic.us-east-1.api.aws",
        &["aws-external-anthropic.*.api.aws"]),
    BuiltIn::new("chatgpt", Model, "https://chatgpt.com", &["chatgpt.com"]),
    BuiltIn::new("vertex", Model, "https://aiplatform.googleapis.com",
        &["aiplatform.googleapis.com", "*-aiplatform.googleapis.com"]),
    BuiltIn::new("cloudcode", Model, "https://cloudcode-pa.googleapis.com",
        &["cloudcode-pa.googleapis.com"]),
    // Each Azure resource has a host of its own, so a base URL needs the operator's `url`.
    BuiltIn::new("azure", Model, NO_URL,
        &["*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"]),
    BuiltIn::new("xai", Model, "https://api.x.ai", &["api.x.ai"]),
    BuiltIn::new("deepseek", Model, "https://api.deepseek.com", &["api.deepseek.com"]),
    BuiltIn::new("groq", Model, "https://api.groq.com", &["api.groq.com"]),
    BuiltIn::new("mistral", Model, "https://api.mistral.ai", &["api.mistral.ai"]),
    BuiltIn::new("together", Model, "https://api.together.xyz", &["api.together.xyz", "api.together.ai"]),
    BuiltIn::new("fireworks", Model, "https://api.fireworks.ai", &["api.fireworks.ai"]),
    BuiltIn::new("ollama", Model, "http://127.0.0.1:11434", &["localhost:11434", "127.0.0.1:11434"]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_url_and_host_parses() {
        for built_in in BUILT_IN {
            let upstream = built_in.upstream();
            assert_eq!(upstream.url.is_none(), built_in.url == NO_URL, "{}", built_in.name);
            assert_eq!(upstream.hosts.len(), built_in.hosts.len(), "{}", built_in.name);
        }
    }
}
