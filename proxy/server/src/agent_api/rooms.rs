//! `GET /v1/rooms/NAME/messages`: what was said in a room, for an agent that has to catch up.

use outwarden_rules::conversation::{HistoryReader, Said};
use serde_json::{Value, json};

use super::Call;
use crate::failure::Failure;

pub(super) fn name_in(path: &str) -> Option<&str> {
    path.strip_prefix("/v1/rooms/")?.strip_suffix("/messages")
}

pub(super) async fn messages(call: &Call, name: &str) -> Result<Value, Failure> {
    let Call { api, config, agent } = call;
    let room = config.rules.room(name).ok_or(Failure::UnknownRoom)?;
    let to_room = outwarden_wire::example(room.channel, &room.chat, "text", None);
    let to_room = to_room.ok_or(Failure::UnknownRoom)?;
    let chat = api.storage.real_chat(to_room.channel, &to_room.chat, &to_room.account).await;

    let reader = HistoryReader::new(agent, (room, &chat), config.book(), &api.storage.keyer);
    let history = api.storage.transact(reader.scope(), |ledger| reader.read(ledger)).await?;
    let history = history.ok_or(Failure::NotOfThisRoom)?;
    let messages: Vec<Value> = history.messages.into_iter().map(message).collect();
    Ok(json!({ "room": name, "behind": history.behind, "messages": messages }))
}

fn message(Said { time, voice, author, id, thread, text }: Said) -> Value {
    let time = time.timestamp();
    json!({ "time": time, "from": voice, "author": author, "id": id, "thread": thread, "text": text })
}
