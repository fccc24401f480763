//! The payloads of Discord's gateway.

use outwarden_rules::{Channel, Chat, Inbound, Markup, Ties, Time};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields;
use crate::spelling;

/// Its data is parsed only on demand, since most payloads are large and of no interest.
#[derive(Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(rename = "t")]
    event: Option<String>,
    #[serde(rename = "d", borrow)]
    data: Option<&'a RawValue>,
}

impl Payload<'_> {
    pub(super) fn is_ready(&self) -> bool {
        self.event.as_deref() == Some("READY")
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.event.as_deref() == Some("RESUMED")
    }

    /// The account that a client's Identify or Resume signs in to.
    pub(super) fn account(&self) -> Option<String> {
        self.data()?["token"].as_str()?.split_whitespace().next_back().map(spelling::digest)
    }

    pub(super) fn message(&self, account: &str) -> Option<Inbound> {
        if self.event.as_deref() != Some("MESSAGE_CREATE") {
            return None;
        }
        let message = self.data()?;
        if message["type"].as_u64().is_some_and(|kind| !SPEECH.contains(&kind)) {
            return None;
        }
        let author = &message["author"];
        let is_automatic =
            author["bot"] == true || author["system"] == true || !message["webhook_id"].is_null();
        Some(Inbound {
            account: account.to_owned(),
            id: fields::id(&message["id"]).unwrap_or_default(),
            author: fields::id(&author["id"]).unwrap_or_default(),
            by_person: !is_automatic,
            written: message["timestamp"].as_str().and_then(time),
            text: fields::text(message["content"].as_str(), Markup::Discord),
            ties: ties(&message),
            // A thread is a channel of its own.
            ..fields::blank(Channel::Discord, Chat::shared(fields::id(&message["channel_id"])?))
        })
    }

    fn data(&self) -> Option<Value> {
        serde_json::from_str(self.data?.get()).ok()
    }
}

fn ties(message: &Value) -> Ties {
    let mentioned = message["mentions"].as_array().into_iter().flatten();
    let users = [&message["referenced_message"]["author"]].into_iter().chain(mentioned);
    Ties {
        author_name: fields::id(&message["author"]["username"]),
        listener_id: None,
        reply_to: fields::id(&message["message_reference"]["message_id"]),
        addressees: users.filter_map(|user| fields::user(user, "bot")).collect(),
    }
}

fn time(written: &str) -> Option<Time> {
    written.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok().map(Time)
}

/// A plain message, a reply, and the answers to the two kinds of command. The rest are notices.
const SPEECH: [u64; 4] = [0, 19, 20, 23];
