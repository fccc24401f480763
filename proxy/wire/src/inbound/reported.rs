//! A message that an agent got by webhook, and tells the agent API of.

use outwarden_rules::{Addressing, Inbound};
use serde_json::Value;

use crate::channels;
use crate::chat::{Descriptor, incoming};

const KEYS: [&str; 10] =
    ["channel", "chat", "from", "author", "id", "thread", "reply_to", "text", "account", "time"];

/// Reads a report, or says in a sentence what is wrong with it.
pub fn reported(body: &[u8]) -> Result<Inbound, String> {
    let report: Value = serde_json::from_slice(body).unwrap_or_default();
    let given =
        report.as_object().ok_or("The body must be a JSON object with `channel` and `chat`.")?;
    if given.keys().any(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("A key is unknown. Those of a report are {}.", KEYS.join(", ")));
    }
    let id = |key| optional(&report, key, "a string or a whole number", incoming::id);

    let named = report["channel"].as_str().and_then(channels::named);
    let Some(&Descriptor { channel, markup, address: Some(address), .. }) = named else {
        let known = channels::ALL.iter().filter(|it| it.address.is_some());
        let names: Vec<_> = known.map(|it| it.channel.name()).collect();
        return Err(format!("`channel` must be one of {}.", names.join(", ")));
    };
    let label = id("chat")?.ok_or("`chat` must name the chat, as a send to it would.")?;
    let (chat, account) = address(&label, &id("account")?.unwrap_or_default());
    if chat.id.is_empty() {
        return Err("`chat` is nothing that this channel could send to.".into());
    }
    let by_person =
        optional(&report, "from", r#""human" or "bot""#, |from| match from.as_str()? {
            "human" => Some(true),
            "bot" => Some(false),
            _ => None,
        })?;
    let written = optional(&report, "time", "a time in Unix seconds", |time| {
        incoming::unix_time(time.as_f64().filter(|seconds| *seconds < SURELY_MILLISECONDS)?)
    })?;
    Ok(Inbound {
        account,
        thread: id("thread")?,
        id: id("id")?.unwrap_or_default(),
        id_is_local: (channel.quirks().has_ids_per_account)(&label),
        by_person: by_person.unwrap_or(true),
        written,
        text: incoming::text(optional(&report, "text", "a string", Value::as_str)?, markup),
        reported: true,
        author: id("author")?.unwrap_or_default(),
        addressing: Addressing { reply_to: id("reply_to")?, ..Addressing::default() },
        ..incoming::blank(channel, chat)
    })
}

fn optional<'a, T>(
    report: &'a Value,
    key: &str,
    expected: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    match &report[key] {
        value if value.is_null() || value == "" => Ok(None),
        value => read(value).map(Some).ok_or_else(|| format!("`{key}` must be {expected}.")),
    }
}

/// As seconds, this is some three thousand years away.
const SURELY_MILLISECONDS: f64 = 1e11;
