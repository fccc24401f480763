//! The upstreams that need no line in the rule file: each channel's own, and the model providers.

use outwarden_rules::file::Dialect::Model;
use outwarden_wire::{BuiltIn, channels};

use super::{HostPattern, Upstream};

pub(super) fn all() -> impl Iterator<Item = &'static BuiltIn> {
    channels::ALL.iter().flat_map(|channel| channel.upstreams).chain(PROVIDERS)
}

pub(super) fn find(name: &str) -> Option<&'static BuiltIn> {
    all().find(|built_in| built_in.name == name)
}

pub(super) fn upstream(built_in: &BuiltIn) -> Upstream {
    Upstream {
        dialect: built_in.dialect,
        url: built_in.url.to_owned().try_into().ok(),
        hosts: built_in.hosts.iter().filter_map(|host| HostPattern::parse(host)).collect(),
        socket_only: channels::speaking(built_in.dialect)
            .filter(|_| built_in.url.starts_with("wss:"))
            .map(|(descriptor, _)| descriptor.channel),
        follows: built_in.follows,
        ..Upstream::new(built_in.name)
    }
}

const NO_URL: &str = "";

#[rustfmt::skip]
const PROVIDERS: &[BuiltIn] = &[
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
        for built_in in all() {
            let upstream = upstream(built_in);
            assert_eq!(upstream.url.is_none(), built_in.url == NO_URL, "{}", built_in.name);
            assert_eq!(upstream.hosts.len(), built_in.hosts.len(), "{}", built_in.name);
        }
    }
}
