//! The URLs that a channel hands out for the client to call next.

use serde_json::Value;

use crate::json::{Grammar, Raw};
use crate::path::Path;

pub struct Link {
    /// The upstream that such a URL usually leads to.
    pub upstream: &'static str,
    /// `http` or `ws`.
    pub scheme: &'static str,
    /// Whether it leads to another API than the one that handed it out.
    pub changes_api: bool,
    /// The ends of the paths, in lower case, whose answers hold it.
    pub(crate) answers: &'static [&'static [&'static str]],
    /// The keys that lead to it, with `*` for each item of a list. Only where the channel itself
    /// writes, never inside what a chat's members can.
    pub(crate) places: &'static [&'static [&'static str]],
}

/// Gives the URL to hand out in place of the channel's, if any.
pub type LinkRewriter = dyn Fn(&Link, &str) -> Option<String> + Send + Sync;

impl Link {
    pub fn is_in_answer_to(&self, path: &str) -> bool {
        // Every send is asked, and folding a path allocates.
        let mentions = |word: &str| {
            let mut stretches = path.as_bytes().windows(word.len());
            path.contains('%') || stretches.any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
        };
        let mut ends = self.answers.iter().filter(|end| end.iter().copied().all(mentions));
        ends.any(|end| Path::folded(path).segments().ends_with(end))
    }

    /// `json` with its links of this kind replaced and every other byte kept, if it has any.
    pub fn replace_in(&self, json: &[u8], rewriter: &LinkRewriter) -> Option<Vec<u8>> {
        let root = Raw::parse(json, Grammar::Standard).ok()?;
        let mut found: Vec<&str> = self.places.iter().flat_map(|keys| find(root, keys)).collect();
        found.sort_unstable_by_key(|old| old.as_ptr());

        let (mut replaced, mut copied) = (Vec::new(), 0);
        for old in found {
            let Some(new) = Raw(old).string().and_then(|url| rewriter(self, &url)) else {
                continue;
            };
            let start = old.as_ptr().addr() - json.as_ptr().addr();
            replaced.extend_from_slice(&json[copied..start]);
            replaced.extend(Value::String(new).to_string().bytes());
            copied = start + old.len();
        }
        (copied > 0).then(|| [&replaced, &json[copied..]].concat())
    }
}

/// The values at `keys`, as slices of the document.
fn find<'a>(value: Raw<'a>, keys: &[&str]) -> Vec<&'a str> {
    let children = match keys {
        [] => return vec![value.0],
        ["*", ..] => value.items().unwrap_or_default(),
        [key, ..] => Vec::from_iter(value.get(key)),
    };
    children.into_iter().flat_map(|child| find(child, &keys[1..])).collect()
}
