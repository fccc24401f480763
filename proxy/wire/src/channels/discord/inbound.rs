//! The payloads of Discord's gateway.

use bytes::Bytes;
use outwarden_rules::{Addressing, Channel, Chat, Inbound, Markup, Press, Time};
use serde_json::Value;

use super::GATEWAY;
use super::inflate::Inflater;
use crate::chat::{Link, SocketProtocol, ids, incoming};
use crate::compression::Undecodable;
use crate::json::{Grammar, Parser, Raw};
use crate::unreadable::{Result, Unreadable};

pub(super) fn gateway(query: &str) -> Option<Box<dyn SocketProtocol>> {
    let option = |name| query.split('&').find_map(|it| it.strip_prefix(name));
    if option("encoding=").is_some_and(|encoding| encoding != "json") {
        return None;
    }
    let inflater = Inflater::named(option("compress="))?;
    Some(Box::new(Gateway { inflater, account: String::new(), is_ready: false }))
}

struct Gateway {
    inflater: Inflater,
    account: String,
    is_ready: bool,
}

impl SocketProtocol for Gateway {
    fn read(&mut self, json: &[u8]) -> Result<Option<Inbound>> {
        let (event, data) = event_and_data(json)?;
        self.is_ready |= matches!(&*event, "READY" | "RESUMED");
        // Parsed only on demand, since most payloads are large and of no interest.
        let data = || serde_json::from_str::<Value>(data).unwrap_or_default();
        let inbound = match &*event {
            "MESSAGE_CREATE" => message(&data()),
            "INTERACTION_CREATE" => press(&data()),
            _ => None,
        };
        Ok(inbound.map(|inbound| Inbound { account: self.account.clone(), ..inbound }))
    }

    /// In a compressed stream, later messages refer back to the very bytes of earlier ones.
    fn awaited_link(&self) -> Option<&'static Link> {
        (!self.is_ready && matches!(self.inflater, Inflater::Alone)).then_some(&GATEWAY)
    }

    /// An Identify or a Resume tells the account.
    fn client_sent(&mut self, message: &[u8]) -> bool {
        let token = event_and_data(message).ok().and_then(|(_, it)| Raw(it).get("token")?.string());
        let secret = token.as_deref().and_then(|token| token.split_whitespace().next_back());
        self.account = secret.map(ids::digest).unwrap_or_default();
        secret.is_none()
    }

    fn inflate(&mut self, message: Bytes) -> Result<Option<Bytes>, Undecodable> {
        self.inflater.inflate(message)
    }

    fn deflate(&mut self, payload: Vec<u8>) -> Vec<u8> {
        self.inflater.deflate(&payload)
    }

    fn token_in<'a>(&self, message: &'a [u8]) -> Option<Raw<'a>> {
        let payload = Raw::parse(message, Grammar::Standard).ok()?;
        payload.get("op").filter(|op| [IDENTIFY, RESUME].contains(&op.0))?;
        payload.get("d")?.get("token")
    }
}

fn event_and_data(payload: &[u8]) -> Result<(String, &str)> {
    let text = str::from_utf8(payload).map_err(|_| Unreadable::Encoding)?;
    let members = Parser::whole(text, Grammar::RawControls, Raw::members_from)?;
    let get = |key| members.iter().find(|(own, _)| own == key).map_or(Raw("null"), |it| it.1);
    Ok((get("t").string().unwrap_or_default(), get("d").0))
}

fn message(message: &Value) -> Option<Inbound> {
    let author = &message["author"];
    let is_automatic =
        author["bot"] == true || author["system"] == true || !message["webhook_id"].is_null();
    let inbound = Inbound {
        id: incoming::id(&message["id"]).unwrap_or_default(),
        author: incoming::id(&author["id"]).unwrap_or_default(),
        by_person: !is_automatic,
        written: message["timestamp"].as_str().and_then(time),
        text: incoming::text(message["content"].as_str(), Markup::Discord),
        addressing: addressing(message),
        // A thread is a channel of its own.
        ..incoming::blank(Channel::Discord, Chat::shared(incoming::id(&message["channel_id"])?))
    };
    match message["type"].as_u64().filter(|kind| !USER_MESSAGES.contains(kind)) {
        None => Some(inbound),
        Some(kind) if incoming::is_service_message(Channel::Discord, &kind.to_string()) => None,
        Some(_) => incoming::of_unknown_kind(inbound),
    }
}

fn press(interaction: &Value) -> Option<Inbound> {
    if interaction["type"] == AUTOCOMPLETE {
        return None;
    }
    let first =
        |paths: [&str; 2]| paths.iter().find_map(|at| incoming::id(interaction.pointer(at)?));
    let chat = Chat::shared(first(["/channel_id", "/channel/id"])?);
    let author = first(["/member/user/id", "/user/id"]).unwrap_or_default();
    let press = incoming::press(Channel::Discord, chat, incoming::id(&interaction["id"]), author);
    // An ephemeral answer goes to the interaction's token, not to a chat that names the person.
    Some(Inbound { press: Some(Press::default()), ..press })
}

fn addressing(message: &Value) -> Addressing {
    let mentioned = message["mentions"].as_array().into_iter().flatten();
    let users = [&message["referenced_message"]["author"]].into_iter().chain(mentioned);
    Addressing {
        author_name: incoming::id(&message["author"]["username"]),
        listener_id: None,
        reply_to: incoming::id(&message["message_reference"]["message_id"]),
        addressees: users.filter_map(|user| incoming::user(user, "bot")).collect(),
    }
}

fn time(written: &str) -> Option<Time> {
    written.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok().map(Time)
}

const IDENTIFY: &str = "2";
const RESUME: &str = "6";
/// A plain message, a reply, and the answers to the two kinds of command.
const USER_MESSAGES: [u64; 4] = [0, 19, 20, 23];
/// The interaction that comes while a person is still typing.
const AUTOCOMPLETE: u64 = 4;
