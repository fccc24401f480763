//! The answer to Telegram's `getUpdates`: `{"ok":true,"result":[UPDATE,…]}`.

use outwarden_rules::{Addressing, Channel, Inbound, Markup};
use serde_json::{Value, json};

use super::{Event, Lost, MAX_PAYLOAD_BYTES, fields, service};
use crate::TELEGRAM;
use crate::path::Path;

/// Cuts an answer into updates by its brackets, so each is read as soon as its last byte has come.
pub struct Poll {
    /// Where this bot would send a message. It holds the token.
    send_path: String,
    depth: usize,
    place: Place,
    update: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    BetweenStrings,
    InString,
    AfterBackslash,
    Done,
}

/// Inside the answer's object and its `result`.
const UPDATES_DEPTH: usize = 2;

impl Poll {
    /// A reader for the answer to a request for `path`, if that is a poll.
    pub fn at(path: &str) -> Option<Self> {
        let path = Path::folded(path);
        let send_path = match path.segments()[..] {
            [.., bot, "test", "getupdates"] => format!("/{bot}/test/sendMessage"),
            [.., bot, "getupdates"] => format!("/{bot}/sendMessage"),
            _ => return None,
        };
        let poll = Self { send_path, depth: 0, place: Place::BetweenStrings, update: Vec::new() };
        poll.send_path.starts_with("/bot").then_some(poll)
    }

    /// The last event of an answer is [`Event::Readable`].
    pub fn receive(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        if chunk.iter().try_for_each(|byte| self.step(*byte, &mut events)).is_err() {
            events.extend(self.end());
        }
        events
    }

    /// What it means that no more bytes will come.
    pub fn end(&mut self) -> Option<Event> {
        let place = std::mem::replace(&mut self.place, Place::Done);
        (place != Place::Done).then_some(Event::Readable(false))
    }

    fn step(&mut self, byte: u8, events: &mut Vec<Event>) -> Result<(), Lost> {
        let before = self.depth;
        match (self.place, byte) {
            (Place::Done, _) => return Ok(()),
            (Place::AfterBackslash, _) => self.place = Place::InString,
            (Place::InString, b'\\') => self.place = Place::AfterBackslash,
            (Place::InString, b'"') => self.place = Place::BetweenStrings,
            (Place::InString, _) => {}
            _ if before == 0 && byte != b'{' && !byte.is_ascii_whitespace() => return Err(Lost),
            (_, b'"') => self.place = Place::InString,
            (_, b'{' | b'[') => self.depth += 1,
            (_, b'}' | b']') => self.depth -= 1,
            _ => {}
        }

        if before.max(self.depth) > UPDATES_DEPTH {
            if self.update.len() == MAX_PAYLOAD_BYTES {
                return Err(Lost);
            }
            self.update.push(byte);
        }
        if before > UPDATES_DEPTH && self.depth == UPDATES_DEPTH {
            let update = serde_json::from_slice(&self.update).map_err(|_| Lost)?;
            self.update.clear();
            events.extend(self.read(&update).map(Box::new).map(Event::Message));
        } else if before > 0 && self.depth == 0 {
            self.place = Place::Done;
            events.push(Event::Readable(true));
        }
        Ok(())
    }

    fn read(&self, update: &Value) -> Option<Inbound> {
        if let Some(query) = update.get("callback_query") {
            return self.press(query);
        }
        let (kind, message) = NEW.iter().find_map(|kind| Some((*kind, update.get(kind)?)))?;
        let has_words = message["text"].is_string() || message["caption"].is_string();
        let is_service =
            message.as_object()?.keys().any(|key| service::is_known(Channel::Telegram, key));
        self.message(kind, message).filter(|_| has_words || !is_service)
    }

    /// It is where the message with the button is. One that was sent inline names no chat.
    fn press(&self, query: &Value) -> Option<Inbound> {
        let Inbound { chat, account, thread, loose_thread, .. } =
            self.message("message", &query["message"])?;
        let author = fields::id(&query["from"]["id"]).unwrap_or_default();
        let press = fields::press(Channel::Telegram, chat, fields::id(&query["id"]), author);
        Some(Inbound { account, thread, loose_thread, ..press })
    }

    fn message(&self, kind: &str, message: &Value) -> Option<Inbound> {
        let chat = fields::id(&message["chat"]["id"])?;
        let send = json!({
            "chat_id": chat,
            "business_connection_id": message["business_connection_id"],
        });
        let sent = fields::as_sent(TELEGRAM, &self.send_path, &send)?;

        // An anonymous admin writes as the chat, and `from` is then a placeholder marked as a bot.
        let as_chat = fields::id(&message["sender_chat"]["id"]);
        let is_automatic = kind == "channel_post"
            || message["is_automatic_forward"] == true
            || message["sender_business_bot"].is_object();
        let thread = fields::id(&message["message_thread_id"]);
        let (topic, loose_thread) = match message["is_topic_message"] == true {
            true => (thread, None),
            false => (None, thread),
        };
        let text = message["text"].as_str().or(message["caption"].as_str());
        Some(Inbound {
            addressing: addressing(message, &sent.account),
            account: sent.account,
            thread: topic.or_else(|| fields::id(&message["direct_messages_topic"]["topic_id"])),
            id: fields::id(&message["message_id"]).filter(|id| id != "0").unwrap_or_default(),
            loose_thread,
            id_is_local: match message["chat"]["type"].as_str() {
                Some(kind) => kind == "group",
                None => looks_like_basic_group(&chat),
            },
            by_person: !is_automatic && (as_chat.is_some() || message["from"]["is_bot"] != true),
            author: as_chat.or_else(|| fields::id(&message["from"]["id"])).unwrap_or_default(),
            written: message["date"].as_f64().and_then(fields::unix_time),
            text: fields::text(text, Markup::Plain),
            ..fields::blank(Channel::Telegram, sent.chat)
        })
    }
}

fn addressing(message: &Value, account: &str) -> Addressing {
    // In a forum, a message that quotes nothing is a reply to the notice that opened its topic.
    let quoted =
        Some(&message["reply_to_message"]).filter(|it| it["forum_topic_created"].is_null());
    let entities = ["entities", "caption_entities"].map(|key| message[key].as_array());
    let mentioned = entities.into_iter().flatten().flatten().map(|entity| &entity["user"]);
    let users = quoted.map(|quoted| &quoted["from"]).into_iter().chain(mentioned);
    Addressing {
        author_name: ["username", "first_name"]
            .iter()
            .find_map(|key| fields::id(&message["from"][key])),
        listener_id: Some(account.to_owned()).filter(|id| id.parse::<u64>().is_ok()),
        reply_to: quoted.and_then(|quoted| fields::id(&quoted["message_id"])),
        addressees: users.filter_map(|user| fields::user(user, "is_bot")).collect(),
    }
}

pub(super) fn looks_like_basic_group(chat: &str) -> bool {
    chat.starts_with('-') && !chat.starts_with("-100")
}

const NEW: [&str; 4] = ["message", "channel_post", "business_message", "guest_message"];
