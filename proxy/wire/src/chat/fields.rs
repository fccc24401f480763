//! What a field's name and value together say of it. The names are in `fields.txt`.
//!
//! A name alone exempts nothing that could be a sentence, or that starts like a key. So a new
//! field that happens to end in `_id` is still read.

use std::sync::LazyLock;

use outwarden_rules::Channel;
use outwarden_rules::pii::key_prefix;

use crate::params::Node;

/// Where a value stands. The items of a list stand where the list does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place<'a> {
    pub(crate) key: &'a str,
    /// The object that has the key, and the key of that object in turn.
    pub(crate) owner: Option<(Node<'a>, &'a str)>,
    /// Whether it is one of the method's own parameters, and so not named by the caller.
    pub(crate) is_parameter: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Id,
    Name,
    Time,
    Keyword,
    Recipient,
    Account,
    Credential,
    Data,
    Label,
}

/// What the string at `node` is known to be. Every kind but a label is left unread.
pub(crate) fn kind(channel: Channel, place: Place<'_>, node: Node<'_>) -> Option<Kind> {
    let entries = ENTRIES.iter().filter(|entry| entry.channel.is_none_or(|own| own == channel));
    let mut kinds = entries.filter(|entry| entry.names(place)).map(|entry| entry.kind);
    kinds.find(|kind| kind.fits(place, node))
}

impl Kind {
    fn fits(self, place: Place<'_>, node: Node<'_>) -> bool {
        let (value, holds_json) = (node.lossy_text(), node.structure().is_some());
        let is_word = || !holds_json && !value.trim().contains(char::is_whitespace);
        let digits = || value.bytes().filter(u8::is_ascii_digit).count();
        let is_phone = || digits() <= 15 && value.bytes().all(|b| b"0123456789+-() ".contains(&b));
        let is_name = || is_word() && value.contains(char::is_alphabetic);
        let is_key = || value.len() >= SHORTEST_KEY && !key_prefix(value).is_empty();
        match self {
            Self::Id | Self::Name | Self::Recipient | Self::Account if is_key() => false,
            Self::Id => is_word() && !value.contains("://"),
            Self::Name => is_name() && !value.contains("://"),
            Self::Time => digits() == value.len() && digits() <= 13,
            Self::Keyword => {
                digits() <= 2 && value.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
            }
            Self::Recipient => is_name() || is_phone(),
            Self::Account => place.is_parameter && (is_name() || is_phone()),
            Self::Credential => {
                place.is_parameter && (is_word() || holds_json || value.starts_with("-----BEGIN"))
            }
            Self::Data => true,
            Self::Label => !holds_json,
        }
    }
}

struct Entry {
    kind: Kind,
    channel: Option<Channel>,
    owner: Option<&'static str>,
    name: &'static str,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let lines = include_str!("fields.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(Entry::of_line).flatten().collect()
});

impl Entry {
    fn of_line(line: &'static str) -> Option<impl Iterator<Item = Self>> {
        let mut words = line.split(' ');
        let kind = match words.next()? {
            "id" => Kind::Id,
            "name" => Kind::Name,
            "time" => Kind::Time,
            "keyword" => Kind::Keyword,
            "recipient" => Kind::Recipient,
            "account" => Kind::Account,
            "credential" => Kind::Credential,
            "data" => Kind::Data,
            "label" => Kind::Label,
            _ => return None,
        };
        let channel = match words.next()? {
            "any" => None,
            name => Some(Channel::ALL.into_iter().find(|channel| channel.name() == name)?),
        };
        Some(words.map(move |word| match word.split_once('.') {
            Some((owner, name)) => Self { kind, channel, owner: Some(owner), name },
            None => Self { kind, channel, owner: None, name: word },
        }))
    }

    fn names(&self, place: Place<'_>) -> bool {
        let is_owned_by = |wanted| {
            place.owner.is_some_and(|(object, key)| {
                let kind = object.repeats("type").next().map_or("", Node::lossy_text);
                is_called(key, wanted) || is_called(kind, wanted)
            })
        };
        is_called(place.key, self.name) && self.owner.is_none_or(is_owned_by)
    }
}

/// Compares from the end, so that `chat_id`, `chatId` and `Chat.Id` all fit `*id`, and `paid` not.
fn is_called(key: &str, pattern: &str) -> bool {
    let mut letters = key.bytes().enumerate().rev().filter(|(_, b)| !b"_-.[]".contains(b));
    let mut start = key.len();
    for wanted in pattern.bytes().rev().filter(|&b| b != b'_') {
        if wanted == b'*' {
            let [.., before, first] = key.as_bytes()[..=start] else { return true };
            return !before.is_ascii_alphanumeric()
                || first.is_ascii_uppercase() && !before.is_ascii_uppercase();
        }
        match letters.next() {
            Some((at, letter)) if letter.to_ascii_lowercase() == wanted => start = at,
            _ => return false,
        }
    }
    letters.next().is_none()
}

/// Most ids are shorter, and so are never compared with the keys' formats.
const SHORTEST_KEY: usize = 20;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::Params;

    #[test]
    fn a_name_is_matched_by_whole_words() {
        for key in ["id", "chat_id", "chatId", "Config.AppId", "chatID", "user[id]", "ID"] {
            assert!(is_called(key, "*id"), "{key}");
        }
        for key in ["paid", "PAID", "id_card", "d", "", "é"] {
            assert!(!is_called(key, "*id"), "{key}");
        }
        assert!(is_called("CustomCode", "custom_code") && !is_called("coupon_code", "code"));
    }

    #[test]
    fn every_line_is_read_and_every_name_takes_effect() {
        let mut lines = include_str!("fields.txt").lines();
        assert!(
            lines.all(|it| it.is_empty() || it.starts_with('#') || Entry::of_line(it).is_some())
        );

        let params =
            Params::of_answer(br#"{"word":"word","time":1790000000,"words":"two words"}"#).unwrap();
        let value = |key| params.root().get(key).unwrap().unwrap();
        for entry in &*ENTRIES {
            let owner = entry.owner.map(|owner| (params.root(), owner.trim_start_matches('*')));
            let (key, is_label) = (entry.name.trim_start_matches('*'), entry.kind == Kind::Label);
            let place = Place { key, owner, is_parameter: !is_label };
            let found = |key| kind(entry.channel.unwrap_or(Channel::Slack), place, value(key));
            let fitting = if entry.kind == Kind::Time { "time" } else { "word" };
            assert!(found(fitting).is_some_and(|it| (it == Kind::Label) == is_label), "{key}");
            let skips_a_sentence = found("words").is_some_and(|it| it != Kind::Label);
            assert_eq!(skips_a_sentence, entry.kind == Kind::Data, "{key}");
        }
    }
}
