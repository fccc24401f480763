//! `[server]`: who may call, and how this host reaches others.

use http::uri::Scheme;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::schema::OneOf;

/// `[server]`, which is read at start only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    #[schemars(with = "OneOf<Auth>")]
    pub auth: Auth,
    /// Names for this server that base URLs may use, besides `localhost` and addresses.
    pub hosts: Vec<String>,
    /// A company proxy that outbound connections go through.
    #[serde(deserialize_with = "proxy_url")]
    pub proxy: Option<String>,
    /// Hosts and networks to reach without it.
    pub no_proxy: Vec<String>,
    /// What becomes of sends and claims once a shared store has been lost for 10 seconds.
    #[schemars(with = "OneOf<OnStoreLoss>")]
    pub on_store_loss: OnStoreLoss,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnStoreLoss {
    /// They go on, under locks that hold on this host alone.
    #[default]
    Local,
    Refuse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    /// Callers' names are taken on trust.
    #[default]
    Names,
    /// Callers must be listed, and show their own token.
    Tokens,
}

fn proxy_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(input)?;
    match url.parse::<http::Uri>() {
        Ok(uri) if uri.scheme() == Some(&Scheme::HTTP) => Ok(Some(url)),
        _ => Err(D::Error::custom(
            r#"expected a plain HTTP proxy, such as "http://proxy.example.org:3128""#,
        )),
    }
}
