//! `GET /v1/rooms/NAME/messages`: what was said in a room, for an agent that has to catch up.

use outwarden_rules::conversation::{HistoryReader, Said};
use outwarden_rules::file::Room;
use outwarden_rules::ledger::Ledger;
use outwarden_store::Purpose;
use serde_json::{Value, json};

use super::Call;
use crate::failure::Failure;

pub(super) fn name_in(path: &str) -> Option<&str> {
    path.strip_prefix("/v1/rooms/")?.strip_suffix("/messages")
}

pub(super) async fn messages(call: &Call, name: &str) -> Result<Value, Failure> {
    let room = call.config.rules.room(name).ok_or(Failure::UnknownRoom)?;
    let history = read(call, room, |reader, ledger| reader.read(ledger)).await?;
    let history = history.ok_or(Failure::UnknownRoom)?.ok_or(Failure::NotOfThisRoom)?;
    let messages: Vec<Value> = history.messages.into_iter().map(message).collect();
    Ok(json!({ "room": name, "behind": history.behind, "messages": messages }))
}

/// Runs `decide` on the room's chat. `None` if its channel has no such chat.
pub(super) async fn read<T>(
    call: &Call,
    room: &Room,
    decide: fn(&HistoryReader<'_>, &mut Ledger<'_>) -> T,
) -> Result<Option<T>, Failure> {
    let Call { api, config, agent, .. } = call;
    let Some(send) = outwarden_wire::example(room.channel, &room.chat, "text", None) else {
        return Ok(None);
    };
    let chat =
        api.storage.real_chat(Purpose::Observation, send.channel, &send.chat, &send.account).await;
    let reader = HistoryReader::new(agent, (room, &chat), config.book(), &api.storage.keyer);
    Ok(Some(api.storage.transact(reader.scope(), |ledger| decide(&reader, ledger)).await?))
}

fn message(Said { time, voice, author, id, thread, text }: Said) -> Value {
    let time = time.timestamp();
    json!({ "time": time, "from": voice, "author": author, "id": id, "thread": thread, "text": text })
}
