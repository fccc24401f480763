//! The updates in an answer to `getUpdates`.

use outwarden_rules::{Addressing, Channel, Inbound, Markup};
use serde_json::Value;

use super::{Endpoint, chat};
use crate::chat::{UpdateReader, incoming};
use crate::path::Path;

/// Telegram keeps an update until a later poll confirms it, so an empty answer loses none.
pub(super) fn poll(path: &Path) -> Option<(Box<UpdateReader>, &'static str)> {
    let endpoint = Endpoint::of(path).filter(|endpoint| endpoint.method == Some("getupdates"))?;
    let bot = Bot { account: endpoint.account(None), realm: endpoint.realm };
    Some((Box::new(move |update| bot.read(update)), r#"{"ok":true,"result":[]}"#))
}

/// The bot that polls.
struct Bot {
    account: String,
    realm: &'static str,
}

impl Bot {
    fn read(&self, update: &Value) -> Option<Inbound> {
        if let Some(query) = update.get("callback_query") {
            return self.press(query);
        }
        let (kind, message) = NEW.iter().find_map(|kind| Some((*kind, update.get(kind)?)))?;
        let has_words = message["text"].is_string() || message["caption"].is_string();
        let is_service = message
            .as_object()?
            .keys()
            .any(|key| incoming::is_service_message(Channel::Telegram, key));
        self.message(kind, message).filter(|_| has_words || !is_service)
    }

    /// A press is in the chat of the message with the button. One that was sent inline names no chat.
    fn press(&self, query: &Value) -> Option<Inbound> {
        let Inbound { chat, account, thread, loose_thread, .. } =
            self.message("message", &query["message"])?;
        let author = incoming::id(&query["from"]["id"]).unwrap_or_default();
        let press = incoming::press(Channel::Telegram, chat, incoming::id(&query["id"]), author);
        Some(Inbound { account, thread, loose_thread, ..press })
    }

    fn message(&self, kind: &str, message: &Value) -> Option<Inbound> {
        let chat_id = incoming::id(&message["chat"]["id"])?;
        let account = match incoming::id(&message["business_connection_id"]) {
            Some(connection) => format!("{}/{connection}", self.account),
            None => self.account.clone(),
        };

        // An anonymous admin writes as the chat, and `from` is then a placeholder marked as a bot.
        let as_chat = incoming::id(&message["sender_chat"]["id"]);
        let is_automatic = kind == "channel_post"
            || message["is_automatic_forward"] == true
            || message["sender_business_bot"].is_object();
        let thread = incoming::id(&message["message_thread_id"]);
        let (topic, loose_thread) = match message["is_topic_message"] == true {
            true => (thread, None),
            false => (None, thread),
        };
        let text = message["text"].as_str().or(message["caption"].as_str());
        Some(Inbound {
            addressing: addressing(message, &account),
            account,
            thread: topic.or_else(|| incoming::id(&message["direct_messages_topic"]["topic_id"])),
            id: incoming::id(&message["message_id"]).filter(|id| id != "0").unwrap_or_default(),
            loose_thread,
            id_is_local: match message["chat"]["type"].as_str() {
                Some(kind) => kind == "group",
                None => (Channel::Telegram.quirks().has_ids_per_account)(&chat_id),
            },
            by_person: !is_automatic && (as_chat.is_some() || message["from"]["is_bot"] != true),
            author: as_chat.or_else(|| incoming::id(&message["from"]["id"])).unwrap_or_default(),
            written: message["date"].as_f64().and_then(incoming::unix_time),
            text: incoming::text(text, Markup::Plain),
            ..incoming::blank(Channel::Telegram, chat(&chat_id, self.realm))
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
            .find_map(|key| incoming::id(&message["from"][key])),
        listener_id: Some(account.to_owned()).filter(|id| id.parse::<u64>().is_ok()),
        reply_to: quoted.and_then(|quoted| incoming::id(&quoted["message_id"])),
        addressees: users.filter_map(|user| incoming::user(user, "is_bot")).collect(),
    }
}

const NEW: [&str; 4] = ["message", "channel_post", "business_message", "guest_message"];
