//! What a placeholder shows of a real value: its kind and the ids in it, and no more.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use outwarden_rules::file::Dialect;
use outwarden_rules::pii::{SHORTEST_SECRET, key_prefix};

use super::format::{ENDING, Signer};
use crate::path::is_version;

/// A real value.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// Where the value is a URL, what leads up to the credential in its path.
    pub(super) url: &'a str,
    /// What goes in a placeholder's place.
    pub(super) credential: &'a str,
    /// How much of the credential's start is no secret.
    public: usize,
}

impl<'a> Token<'a> {
    /// `dialect` is that of the upstream that it is for.
    pub fn new(value: &'a str, dialect: Dialect) -> Self {
        let (url, credential) = value.split_at(url_start(value, dialect).unwrap_or(0));
        let public = ids(credential, dialect).unwrap_or_else(|| kind(credential));
        Self { url, credential, public }
    }

    /// What the agent gets in its variable `name`.
    pub fn placeholder(self, signer: &Signer, name: &str) -> String {
        [self.url, &signer.sign(name, &self.shape())].concat()
    }

    /// The end that gives it away, however its start is spelt.
    pub fn telltale(self) -> &'a str {
        &self.credential[self.telltale_start()..]
    }

    pub(super) fn telltale_start(self) -> usize {
        if self.credential.len() - self.public < SHORTEST_SECRET { 0 } else { self.public }
    }

    /// The public start, and filler that keeps the length, and a known format's dots.
    pub(super) fn shape(self) -> String {
        let (public, secret) = self.credential.split_at(self.public);
        let keeps = |byte| byte == b'.' && !public.is_empty();
        let last_part = secret.bytes().rposition(keeps).map_or(0, |dot| dot + 1);
        let filled = secret.bytes().take(last_part.max(secret.len().saturating_sub(ENDING)));
        public.chars().chain(filled.map(|byte| if keeps(byte) { '.' } else { 'a' })).collect()
    }
}

/// The length of a URL's origin, and on a channel of the words that name the route.
fn url_start(value: &str, dialect: Dialect) -> Option<usize> {
    let address = value.strip_prefix("https://").or(value.strip_prefix("http://"))?;
    let (host, mut path) = address.split_once('/')?;
    if host.contains('@') || address.contains(['?', '#']) {
        return None;
    }
    while matches!(dialect, Dialect::Discord | Dialect::SlackHooks)
        && let Some((segment, rest)) = path.split_once('/')
        && (is_version(segment) || segment.bytes().all(|byte| byte.is_ascii_lowercase()))
        && rest.contains('/')
    {
        path = rest;
    }
    (path.len() >= SHORTEST_SECRET).then(|| value.len() - path.len())
}

/// The length of the ids that a channel's token begins with, which SDKs read.
fn ids(token: &str, dialect: Dialect) -> Option<usize> {
    let is_number = |id: &[u8]| !id.is_empty() && id.iter().all(u8::is_ascii_digit);
    let is_id = |id: &str| {
        id.len() <= 20 && id.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
    };
    let (ids, secret) = match dialect {
        Dialect::Telegram => token.split_once(':').filter(|(id, _)| is_number(id.as_bytes()))?,
        Dialect::Discord | Dialect::SlackHooks if token.contains('/') => {
            token.rsplit_once('/').filter(|(ids, _)| ids.split('/').all(is_id))?
        }
        Dialect::Discord => token.split_once('.').filter(|(id, _)| {
            let id = id.trim_start_matches("Bot ").trim_end_matches('=');
            BASE64_STANDARD_NO_PAD.decode(id).is_ok_and(|id| is_number(&id))
        })?,
        Dialect::Slack => token.rsplit_once('-').filter(|(start, _)| {
            let kind = key_prefix(token);
            !kind.is_empty() && start.strip_prefix(kind).is_some_and(|it| it.split('-').all(is_id))
        })?,
        _ => return None,
    };
    (!secret.is_empty()).then_some(ids.len() + 1)
}

/// The length of a known prefix, with a word and a version after it, as in `sk-ant-api03-`.
fn kind(token: &str) -> usize {
    let prefix = key_prefix(token);
    let mut rest = &token[prefix.len()..];
    for is_version in [false, true] {
        let Some((label, after)) = rest.split_once('-') else { break };
        let word = label.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_label = (1..=8).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_lowercase())
            && matches!((is_version, label.len() - word.len()), (false, 0) | (true, 1 | 2));
        // In a value that a person made up, the words may be all the secret that there is.
        if !(prefix.ends_with('-') && is_label && after.len() >= SHORTEST_KEY) {
            break;
        }
        rest = after;
    }
    token.len() - rest.len()
}

const SHORTEST_KEY: usize = 20;
