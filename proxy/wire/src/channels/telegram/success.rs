//! What each Telegram method gives back when it succeeds.

use outwarden_rules::{Act, Chat, Role, Time};
use serde_json::{Value, json};

use super::{TEST_REALM, integer, method_of};
use crate::chat::{Envelope, Withheld, ids};
use crate::response;

pub(super) fn result(Withheld { sent, head, chat, id, now }: Withheld<'_>) -> Value {
    let method = &*method_of(sent, head).unwrap_or_default();
    let id = id.or(sent.target()).unwrap_or_default();
    let number = integer(id).unwrap_or_default();
    // A list has one message for each item that was sent. Only the first id stands for anything.
    let ids = |list| {
        let items = sent.params.root().get(list).ok().flatten().and_then(|list| list.items().ok());
        (0..items.map_or(1, Iterator::count) as i64).map(|offset| number.saturating_add(offset))
    };
    let shows_message = match sent.message.act {
        Act::Send => method.starts_with("send") || method == "forwardmessage",
        Act::Edit => sent.param("message_id").is_some(),
        _ => method == "senddice",
    };
    match method {
        "sendmediagroup" => ids("media").map(|id| message(sent, chat, id, now)).collect(),
        "copymessage" => json!({"message_id": number}),
        "copymessages" | "forwardmessages" => {
            ids("message_ids").map(|id| json!({"message_id": id})).collect()
        }
        "answerguestquery" | "answerwebappquery" => json!({"inline_message_id": id}),
        "poststory" | "editstory" => json!({"chat": described(chat), "id": number}),
        "sendgift" => true.into(),
        _ if shows_message => message(sent, chat, number, now),
        _ => true.into(),
    }
}

/// Far above any chat's count, and far enough below `i32::MAX` for a list to count on from it.
pub(super) fn synthetic_id(random: u64) -> String {
    const FIRST: u64 = 2_000_000_000;
    const LAST: u64 = 2_147_483_000;
    (FIRST + random % (LAST - FIRST + 1)).to_string()
}

fn message(sent: &Envelope, chat: &Chat, id: i64, now: Time) -> Value {
    let shown = |role| sent.text(role).map(|text| text.rendered().text());
    let (seconds, thread) = (now.0 / 1000, sent.message.thread.as_deref().and_then(integer));
    let bot = leading_id(&sent.message.account).unwrap_or_default();
    response::without_nulls(json!({
        "message_id": id,
        "ephemeral_message_id": ids::receiver_of(chat).map(|_| id),
        "message_thread_id": thread,
        "from": {"id": bot, "is_bot": true, "first_name": "Bot"},
        "chat": described(chat),
        "date": seconds,
        "edit_date": (sent.message.act == Act::Edit).then_some(seconds),
        "text": shown(Role::Body),
        "caption": shown(Role::Caption),
    }))
}

fn described(chat: &Chat) -> Value {
    match leading_id(&chat.id) {
        Some(id @ 0..) => json!({"id": id, "type": "private"}),
        Some(id @ ..SUPERGROUPS) => json!({"id": id, "type": "supergroup"}),
        Some(id) => json!({"id": id, "type": "group"}),
        // SDKs insist on a number. This one is no real chat's, so nothing can go astray by it.
        None => {
            let username = chat.label.trim().trim_start_matches('@');
            json!({"id": SUPERGROUPS, "type": "channel", "username": username})
        }
    }
}

fn leading_id(spelling: &str) -> Option<i64> {
    integer(spelling.trim_start_matches(TEST_REALM))
}

/// The ids of supergroups and channels count down from just below this.
const SUPERGROUPS: i64 = -1_000_000_000_000;
