//! Who reads an answer. Clients differ in which events they count as activity, and in which of
//! them leave what they assemble as it is.

use http::HeaderMap;
use outwarden_rules::file::Runtime;

#[derive(Clone, Copy, Debug, Default)]
pub struct Client {
    pub(super) sdk: Sdk,
    pub(super) runtime: Option<Runtime>,
}

/// The provider's own SDK, by its language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Sdk {
    #[default]
    None,
    JavaScript,
    Other,
}

impl Client {
    pub fn of(headers: &HeaderMap, runtime: Option<Runtime>) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let googles = || {
            let mut words = header("x-goog-api-client")?.split([' ', '/']);
            words.find_map(|word| word.strip_prefix("gl-"))
        };
        let sdk = match header("x-stainless-lang").or_else(googles) {
            None => Sdk::None,
            Some("js" | "node" | "web") => Sdk::JavaScript,
            Some(_) => Sdk::Other,
        };
        Self { sdk, runtime }
    }

    /// Hermes times what its adapters yield, and not what they receive.
    pub(super) fn is_hermes(self) -> bool {
        self.runtime == Some(Runtime::Hermes)
    }
}
