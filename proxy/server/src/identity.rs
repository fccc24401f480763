//! Who is calling.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use http::{HeaderMap, header};
use outwarden_rules::file::{Auth, DEFAULT_AGENT, is_valid_name};
use percent_encoding::percent_decode_str;

use crate::config::Config;
use crate::failure::Failure;

/// What a caller says of itself.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    name: String,
    token: Option<blake3::Hash>,
}

impl Credentials {
    /// From the proxy user name and password.
    pub(crate) fn of_proxy_user(headers: &HeaderMap) -> Self {
        let Some(value) = headers.get(header::PROXY_AUTHORIZATION) else {
            return Self::default();
        };
        let basic = || {
            let (scheme, encoded) = value.to_str().ok()?.split_once(' ')?;
            let pair = STANDARD_PAD_INDIFFERENT.decode(encoded.trim()).ok()?;
            String::from_utf8(pair).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
        };
        Self::parse(basic().as_deref().unwrap_or(UNREADABLE))
    }

    /// From the `@AGENT[:TOKEN]` of a base URL, or else the `Outwarden-Agent` header.
    pub(crate) fn of_base_url(prefix: Option<&str>, headers: &HeaderMap) -> Self {
        match (prefix, headers.get("outwarden-agent")) {
            (Some(pair), _) => Self::parse(&percent_decode_str(pair).decode_utf8_lossy()),
            (None, Some(pair)) => Self::parse(pair.to_str().unwrap_or(UNREADABLE)),
            (None, None) => Self::default(),
        }
    }

    pub(crate) fn is_named(&self) -> bool {
        !self.name.is_empty()
    }

    /// The agent's name as the rule file spells it, if the caller may use it.
    pub(crate) fn verify(&self, auth: Auth, config: &Config) -> Result<String, Failure> {
        let listed = config.rules.listed_as(&self.name);
        let own_token = || {
            let token = listed.and_then(|name| config.tokens.get(name));
            token.is_some() && self.token.as_ref() == token
        };
        match self.name.as_str() {
            _ if auth == Auth::Tokens && !own_token() => Err(Failure::NotSignedIn),
            "" => Ok(DEFAULT_AGENT.to_owned()),
            _ if let Some(name) = listed => Ok(name.to_owned()),
            // It stands in logs and metrics, and a token is easily put in its place.
            name if is_valid_name(name) && !config.is_sensitive(name, name) => Ok(name.to_owned()),
            _ => Err(Failure::BadName),
        }
    }

    fn parse(pair: &str) -> Self {
        match pair.split_once(':') {
            Some((name, token)) => {
                Self { name: name.into(), token: Some(blake3::hash(token.as_bytes())) }
            }
            None => Self { name: pair.into(), token: None },
        }
    }
}

/// No valid name. Taking such a caller as nameless could lift it out of its sandbox.
const UNREADABLE: &str = "?";
