//! Slack's Web API: `/api/<method>`, and the upload URLs that it gives out.

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::{Act, Channel, Chat, Message, Receipt, Role, Text, Time};
use serde_json::{Value, json};

use super::methods::{EPHEMERAL, Method, OTHER};
use crate::chat::{
    Amendment, ChatApi, Conversion, Envelope, Interest, Withheld, bot_author, ids, other, reader,
    texts,
};
use crate::params::{Params, Repeats, Rewritten};
use crate::path::{self, Path};
use crate::response;
use crate::unreadable::Result;

pub(super) struct WebApi;

impl ChatApi for WebApi {
    fn interest(&self, head: &Parts) -> Interest {
        match Method::of(head) {
            Some(method) if is_upload_url(method, head) => Interest::BestEffort,
            Some(method) => method.interest(),
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let Some(mut method) = Method::of(head) else { return Ok(None) };
        if is_upload_url(method, head) {
            let upload = other::decode(Channel::Slack, head, Params::of_upload(head, body)?)?;
            return Ok(Some(Envelope { is_upload: true, ..upload }));
        }
        let params = match method.act {
            Act::Gesture => Params::of_any(head, body)?,
            _ => Params::read(head, body, Repeats::MustAgree)?,
        };
        let root = params.root();
        let label = root.first_text(method.recipient_keys())?;
        // A file that is shared nowhere is only an upload.
        if label.is_none() && method.name.starts_with("files.") {
            method = &OTHER;
        }
        let receiver = if method.name == EPHEMERAL { root.text_at("user")? } else { None };
        let chat = ids::seen_by(chat(label.unwrap_or_default()), receiver);

        let mut message = Message::new(Channel::Slack, method.act, chat);
        let token = ids::credential(head).or(root.text_at("token")?);
        message.account = token.map(ids::digest).unwrap_or_default();
        message.thread = root.text_at("thread_ts")?.map(str::to_owned);
        if !matches!(method.act, Act::Send | Act::Open) {
            let target = root.first_text(&TARGET_KEYS)?;
            message.targets.extend(target.map(str::to_owned));
        }
        let can_split = matches!(method.name, "chat.postMessage" | "chat.meMessage" | EPHEMERAL)
            && super::can_split(root);
        let envelope = reader::envelope(head, params, message, |reader, root| {
            let Some(shape) = method.shape else { return Ok(()) };
            super::note_replaced(reader, root);
            reader.message.pings_by_name = super::links_names(root)?;
            reader.object(root, shape)
        })?;
        Ok(Some(envelope.splittable_if(can_split)))
    }

    /// A refusal has status 200, because the Node SDK retries any other for half an hour.
    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let error = json!({
            "ok": false,
            "error": super::error_code(status, rule, sentence),
            "response_metadata": {"messages": [format!("[ERROR] {reason}")]},
        });
        response::json(status.unwrap_or(StatusCode::OK), error)
    }

    /// The SDKs take any 200 from an upload URL for success.
    fn refusal(&self, sent: &Envelope, rule: &str, sentence: &str) -> Response<Bytes> {
        self.error(sent.is_upload.then_some(StatusCode::BAD_REQUEST), rule, sentence)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        let answer = Params::of_answer(body).filter(|_| status.is_success())?;
        let root = answer.root();
        if !root.is_true_at("ok").ok()? {
            return None;
        }
        let id = root.first_text(&["ts", "message_ts", "scheduled_message_id"]).ok()?;
        let landed = root.text_at("channel").ok()?;
        let receiver = ids::receiver_of(&sent.message.chat);
        // With a user's token, the author is that person.
        let as_person = sent.message.credentials.iter().any(|token| token.0.contains("xoxp-"));
        let message = root.at("message").ok().flatten().filter(|_| !as_person);
        Some(Receipt {
            author: message.and_then(|message| bot_author(message, "user")),
            message_id: id.map(str::to_owned),
            chat: landed.map(|id| ids::seen_by(chat(id), receiver)),
            ..Receipt::default()
        })
    }

    fn declines(&self, body: &[u8]) -> bool {
        super::declines(body)
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        let (root, mut patch) = (sent.params.root(), texts::patch(sent, to)?);
        let path_to = |method| path::with_tail(head.uri.path(), 1, &[method]);
        let mut path = head.uri.path().to_owned();
        match to.conversion(&sent.message)? {
            Conversion::Keep => {}
            Conversion::Retarget(target) => {
                for key in TARGET_KEYS {
                    patch.update(root, key, target);
                }
            }
            Conversion::Repost if !is_whole_edit(sent, head) => return None,
            Conversion::Repost => {
                patch.remove(root, "ts");
                path = path_to("chat.postMessage");
            }
            Conversion::Overwrite(_) if Method::of(head)?.name != "chat.postMessage" => {
                return None;
            }
            Conversion::Overwrite(target) => {
                patch.remove(root, "thread_ts");
                patch.set(root, "ts", target);
                path = path_to("chat.update");
            }
            Conversion::Delete => {
                let [token, channel, as_user] =
                    ["token", "channel", "as_user"].map(|key| (key, sent.param(key)));
                let fields = [token, channel, as_user, ("ts", Some(to.target?))];
                return Rewritten::form(head, &path_to("chat.delete"), &fields);
            }
        }
        super::trim(&mut patch, root, to);
        super::place(&mut patch, root, sent, to);
        patch.apply(head, &path)
    }

    fn append(
        &self,
        sent: &Envelope,
        head: &Parts,
        chat: &Chat,
        id: &str,
        text: &str,
    ) -> Option<Rewritten> {
        super::stream::append(sent, head, chat, id, text)
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        let Withheld { sent, head, chat, id, .. } = request;
        let method = Method::of(head).map_or("", |method| method.name);
        let mut body = result(sent, method, ids::seen_by_all(chat), id.or(sent.target()));
        body["ok"] = true.into();
        response::json(StatusCode::OK, response::without_nulls(body))
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        super::synthetic_id(now, random)
    }
}

fn is_upload_url(method: &Method, head: &Parts) -> bool {
    let is_upload = |path: Path| matches!(path.segments()[..], [.., "upload", version, _] if path::is_version(version));
    method.name.is_empty() && is_upload(Path::folded(head.uri.path()))
}

/// Whether an edit could stand as a message. An unfurl cannot.
fn is_whole_edit(sent: &Envelope, head: &Parts) -> bool {
    let has = |key| sent.param(key).is_some_and(|text| text != "[]");
    Method::of(head).is_some_and(|method| method.name == "chat.update")
        && ["text", "markdown_text", "blocks", "attachments"].into_iter().any(has)
}

/// What `method` gives back beside `ok`.
fn result(sent: &Envelope, method: &str, channel: &str, ts: Option<&str>) -> Value {
    let text = sent.text(Role::Body).map_or("", Text::raw);
    let message = response::without_nulls(
        json!({"type": "message", "text": text, "ts": ts, "thread_ts": sent.message.thread}),
    );
    match method {
        "chat.postMessage" | "chat.stopStream" => {
            json!({"channel": channel, "ts": ts, "message": message})
        }
        "chat.update" => json!({"channel": channel, "ts": ts, "text": text, "message": message}),
        "chat.meMessage" | "chat.startStream" | "chat.appendStream" | "chat.delete" => {
            json!({"channel": channel, "ts": ts})
        }
        EPHEMERAL => json!({"message_ts": ts}),
        "chat.scheduleMessage" => {
            let post_at = sent.param("post_at").and_then(|at| at.parse::<u64>().ok());
            json!({"channel": channel, "scheduled_message_id": ts, "post_at": post_at, "message": message})
        }
        "files.completeUploadExternal" => {
            let files = sent.param("files").and_then(|files| serde_json::from_str(files).ok());
            json!({"files": files.unwrap_or(json!([]))})
        }
        "files.upload" => json!({"file": {"id": ts, "title": sent.param("title")}}),
        _ => json!({}),
    }
}

/// Ids are in capitals, and names never are. A name or a user id is relative to the token.
pub(super) fn chat(label: &str) -> Chat {
    let written = label.trim();
    let is_id = written.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b',');
    let (id, alias) = match written.bytes().next() {
        Some(b'C' | b'D' | b'G') if is_id => (written.to_owned(), false),
        Some(b'A'..=b'Z') if is_id => (written.to_owned(), true),
        Some(b'#' | b'@') => (written.to_lowercase(), true),
        _ => (format!("#{}", written.to_lowercase()), true),
    };
    Chat { label: label.to_owned(), id, private: alias, alias }
}

const TARGET_KEYS: [&str; 3] = ["ts", "timestamp", "scheduled_message_id"];
