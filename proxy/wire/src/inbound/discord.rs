//! The payloads of Discord's gateway.

use outwarden_rules::{Addressing, Channel, Chat, Inbound, Markup, Time};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{fields, service};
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

    pub(super) fn inbound(&self, account: &str) -> Option<Inbound> {
        let inbound = match self.event.as_deref()? {
            "MESSAGE_CREATE" => message(&self.data()?)?,
            "INTERACTION_CREATE" => press(&self.data()?)?,
            _ => return None,
        };
        Some(Inbound { account: account.to_owned(), ..inbound })
    }

    fn data(&self) -> Option<Value> {
        serde_json::from_str(self.data?.get()).ok()
    }
}

fn message(message: &Value) -> Option<Inbound> {
    let author = &message["author"];
    let is_automatic =
        author["bot"] == true || author["system"] == true || !message["webhook_id"].is_null();
    let inbound = Inbound {
        id: fields::id(&message["id"]).unwrap_or_default(),
        author: fields::id(&author["id"]).unwrap_or_default(),
        by_person: !is_automatic,
        written: message["timestamp"].as_str().and_then(time),
        text: fields::text(message["content"].as_str(), Markup::Discord),
        addressing: addressing(message),
        // A thread is a channel of its own.
        ..fields::blank(Channel::Discord, Chat::shared(fields::id(&message["channel_id"])?))
    };
    match message["type"].as_u64().filter(|kind| !SPEECH.contains(kind)) {
        None => Some(inbound),
        Some(kind) if service::is_known(Channel::Discord, &kind.to_string()) => None,
        Some(_) => fields::of_unknown_kind(inbound),
    }
}

fn press(interaction: &Value) -> Option<Inbound> {
    if interaction["type"] == AUTOCOMPLETE {
        return None;
    }
    let first = |paths: [&str; 2]| paths.iter().find_map(|at| fields::id(interaction.pointer(at)?));
    let chat = Chat::shared(first(["/channel_id", "/channel/id"])?);
    let author = first(["/member/user/id", "/user/id"]).unwrap_or_default();
    Some(fields::press(Channel::Discord, chat, fields::id(&interaction["id"]), author))
}

fn addressing(message: &Value) -> Addressing {
    let mentioned = message["mentions"].as_array().into_iter().flatten();
    let users = [&message["referenced_message"]["author"]].into_iter().chain(mentioned);
    Addressing {
        author_name: fields::id(&message["author"]["username"]),
        listener_id: None,
        reply_to: fields::id(&message["message_reference"]["message_id"]),
        addressees: users.filter_map(|user| fields::user(user, "bot")).collect(),
    }
}

fn time(written: &str) -> Option<Time> {
    written.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok().map(Time)
}

/// A plain message, a reply, and the answers to the two kinds of command.
const SPEECH: [u64; 4] = [0, 19, 20, 23];
/// The interaction that comes while a person is still typing.
const AUTOCOMPLETE: u64 = 4;
