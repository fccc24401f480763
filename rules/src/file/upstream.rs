//! `[upstream.NAME]`: where a service is, and what it speaks.

use std::path::PathBuf;

use http::Method;
use http::uri::{Authority, Scheme};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::schema::{OneOf, string_or_list};

/// `[upstream.NAME]`: a new upstream, or changes to a built-in one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Upstream {
    #[schemars(with = "String")]
    pub url: Option<UpstreamUrl>,
    #[schemars(with = "OneOf<Dialect>")]
    pub dialect: Option<Dialect>,
    /// Further hosts to intercept, each `name`, `*.name` or `name:port`.
    pub hosts: Vec<String>,
    /// Further roots to trust.
    pub ca_file: Option<PathBuf>,
    /// The requests that post a message, for the `http` dialect.
    pub sends: Vec<SendRoute>,
}

/// One entry of `sends`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendRoute {
    #[serde(default = "post", deserialize_with = "method")]
    #[schemars(with = "String")]
    pub method: Method,
    #[serde(deserialize_with = "path_pattern")]
    pub path: String,
    /// JSON pointers to the recipient in the request. `text` has the same form.
    #[serde(default, deserialize_with = "pointers")]
    #[schemars(schema_with = "string_or_list")]
    pub recipient: Vec<String>,
    #[serde(default, deserialize_with = "pointers")]
    #[schemars(schema_with = "string_or_list")]
    pub text: Vec<String>,
    /// A JSON pointer into the answer.
    #[serde(default, deserialize_with = "one_pointer")]
    pub id: Option<String>,
}

fn post() -> Method {
    Method::POST
}

/// HTTP allows any word as a method, so a typo would otherwise silently match nothing.
fn method<'de, D: Deserializer<'de>>(input: D) -> Result<Method, D::Error> {
    let written = String::deserialize(input)?;
    let known = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let found = known.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(&written));
    found.ok_or_else(|| D::Error::custom("expected GET, POST, PUT, PATCH or DELETE"))
}

fn path_pattern<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let path = String::deserialize(input)?;
    if !path.starts_with('/') || path.contains('?') {
        let expected = r#"a path starts with a slash and has no query, as in "/issues/*/comments""#;
        return Err(D::Error::custom(expected));
    }
    if path.split('/').any(|segment| segment.matches('*').count() > 1) {
        return Err(D::Error::custom("a segment may hold one `*`, which never crosses a slash"));
    }
    Ok(path)
}

fn pointers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::Array(list) => list.into_iter().map(pointer).collect(),
        one => Ok(vec![pointer(one)?]),
    }
}

fn one_pointer<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    pointer(toml::Value::deserialize(input)?).map(Some)
}

fn pointer<E: serde::de::Error>(value: toml::Value) -> Result<String, E> {
    match value {
        toml::Value::String(pointer) if pointer.starts_with('/') => Ok(pointer),
        toml::Value::String(keys) if !keys.is_empty() => {
            let meant = keys.trim_start_matches("$.").replace('.', "/");
            Err(E::custom(format!(r#"a JSON pointer starts with a slash: write "/{meant}""#)))
        }
        _ => Err(E::custom(r#"expected a JSON pointer, such as "/body""#)),
    }
}

/// Where an upstream's traffic really goes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct UpstreamUrl {
    pub scheme: Scheme,
    pub authority: Authority,
    /// As written, but empty for the root.
    pub path: String,
}

impl UpstreamUrl {
    /// What goes in front of each request's path.
    pub fn prefix(&self) -> &str {
        self.path.trim_end_matches('/')
    }
}

impl TryFrom<String> for UpstreamUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let expected =
            r#"expected a URL with no user name or query, such as "http://127.0.0.1:8081""#;
        let uri: http::Uri = text.trim().parse().map_err(|_| expected)?;
        let scheme = match uri.scheme_str() {
            Some("http" | "ws") => Scheme::HTTP,
            Some("https" | "wss") => Scheme::HTTPS,
            _ => return Err(expected),
        };
        let plain = |authority: &&Authority| {
            authority.as_str() == authority.host() || authority.port_u16().is_some()
        };
        let authority = uri.authority().filter(plain).ok_or(expected)?.clone();
        if authority.host().is_empty() || authority.as_str().contains('@') || uri.query().is_some()
        {
            return Err(expected);
        }
        let path = if uri.path() == "/" { "" } else { uri.path() };
        Ok(Self { scheme, authority, path: path.to_owned() })
    }
}

/// The protocol that an upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    Telegram,
    Discord,
    Slack,
    SlackHooks,
    Whatsapp,
    Twilio,
    /// Any API whose `sends` the rule file lists.
    Http,
    Mcp,
    /// Any model API. A request's path says which.
    #[serde(
        alias = "anthropic",
        alias = "openai",
        alias = "openrouter",
        alias = "gemini",
        alias = "bedrock",
        alias = "ollama"
    )]
    Model,
    /// Relayed without being read.
    Opaque,
}
