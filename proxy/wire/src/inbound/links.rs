//! The URLs that a channel hands out for the client to call next.

use outwarden_rules::Channel;
use serde_json::Value;

use crate::json::{Grammar, Raw};
use crate::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    DiscordGateway,
    SlackSocket,
    SlackUpload,
    SlackResponse,
}

/// Gives the URL to hand out in place of the channel's, if any.
pub type Relink = dyn Fn(Link, &str) -> Option<String> + Send + Sync;

impl Link {
    /// What the answer to a request for `path` holds.
    pub fn in_answer_to(channel: Channel, path: &str) -> Option<Self> {
        match (channel, &Path::folded(path).segments()[..]) {
            (Channel::Discord, [.., "gateway"] | [.., "gateway", "bot"]) => {
                Some(Self::DiscordGateway)
            }
            (Channel::Slack, [.., "apps.connections.open"]) => Some(Self::SlackSocket),
            (Channel::Slack, [.., "files.getuploadurlexternal"]) => Some(Self::SlackUpload),
            _ => None,
        }
    }

    /// `json` with its links of this kind replaced and every other byte kept, if it has any.
    pub fn replace_in(self, json: &[u8], relink: &Relink) -> Option<Vec<u8>> {
        let root = Raw::parse(json, Grammar::Standard).ok()?;
        let mut found: Vec<&str> = self.places().iter().flat_map(|keys| find(root, keys)).collect();
        found.sort_unstable_by_key(|old| old.as_ptr());

        let (mut replaced, mut copied) = (Vec::new(), 0);
        for old in found {
            let Some(new) = Raw(old).string().and_then(|url| relink(self, &url)) else { continue };
            let start = old.as_ptr().addr() - json.as_ptr().addr();
            replaced.extend_from_slice(&json[copied..start]);
            replaced.extend(Value::String(new).to_string().bytes());
            copied = start + old.len();
        }
        (copied > 0).then(|| [&replaced, &json[copied..]].concat())
    }

    /// Only where the channel itself writes, never inside what a chat's members can.
    fn places(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::DiscordGateway => &[&["url"], &["d", "resume_gateway_url"]],
            Self::SlackSocket => &[&["url"]],
            Self::SlackUpload => &[&["upload_url"]],
            Self::SlackResponse => {
                &[&["payload", "response_url"], &["payload", "response_urls", EACH, "response_url"]]
            }
        }
    }
}

/// The values at `keys`, as slices of the document.
fn find<'a>(value: Raw<'a>, keys: &[&str]) -> Vec<&'a str> {
    let children = match keys {
        [] => return vec![value.0],
        [EACH, ..] => value.items().unwrap_or_default(),
        [key, ..] => Vec::from_iter(value.get(key)),
    };
    children.into_iter().flat_map(|child| find(child, &keys[1..])).collect()
}

const EACH: &str = "*";
