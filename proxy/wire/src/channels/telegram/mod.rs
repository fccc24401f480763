//! The Telegram Bot API: `/bot<token>[/test]/<method>`.

mod entities;
mod inbound;
mod methods;
mod parts;
mod rate_limit;
mod refusal;
mod rewrite;
mod shapes;
mod success;

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Act, Channel, Chat, Message, Receipt, Time};
use serde_json::{Value, json};

use self::methods::{WORDLESS, act_of, content, is_setup};
use crate::chat::{
    Amendment, BuiltIn, ChatApi, Descriptor, Envelope, Interest, Notifier, Withheld, bot_author,
    credentials, decode_json, ids, reader, shortened,
};
use crate::params::{Node, Params, Repeats, Rewritten};
use crate::path::Path;
use crate::response;
use crate::unreadable::Result;

pub(super) static DESCRIPTOR: Descriptor = Descriptor {
    upstreams: &[BuiltIn::new("telegram", Dialect::Telegram, URL, &["api.telegram.org"])],
    apis: &[(Dialect::Telegram, TELEGRAM)],
    example: |chat, text, parse_mode| {
        let send = json!({"chat_id": chat, "text": text, "parse_mode": parse_mode});
        decode_json(TELEGRAM, "/bot0:/sendMessage", &send)
    },
    address: Some(|label, account| (chat(label, ""), account.to_owned())),
    poll: Some(inbound::poll),
    notifier: Some(Notifier {
        request: |chat, token, text| {
            let (text, preview) = (shortened(text, 4000), json!({"is_disabled": true}));
            let send = json!({"chat_id": chat, "text": text, "link_preview_options": preview});
            (Request::post(format!("/bot{token}/sendMessage")), send)
        },
        is_chat: |_| true,
        was_taken: |answer| answer["ok"] == true,
    }),
    ..Descriptor::new(Channel::Telegram)
};

const URL: &str = "https://api.telegram.org";

pub static TELEGRAM: &dyn ChatApi = &Telegram;

struct Telegram;

impl ChatApi for Telegram {
    fn interest(&self, head: &Parts) -> Interest {
        match Endpoint::of(&Path::folded(head.uri.path())) {
            Some(Endpoint { method: Some(method), .. }) => match act_of(method) {
                None => Interest::None,
                Some(Act::Gesture) if !WORDLESS.contains(&method) => Interest::Message,
                Some(act) => Interest::in_act(act),
            },
            Some(Endpoint { method: None, .. }) => Interest::Message,
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let path = Path::folded(head.uri.path());
        let Some(endpoint) = Endpoint::of(&path) else { return Ok(None) };
        let params = match endpoint.method.and_then(act_of) {
            // With no parameters, some SDKs send `[]` or `null`.
            Some(Act::Gesture) => Params::of_any(head, body)?,
            _ => Params::read(head, body, Repeats::FirstWins)?,
        };
        let root = params.root();
        let method = match endpoint.method {
            Some(method) => method,
            None => &root.text_at("method")?.unwrap_or_default().to_ascii_lowercase(),
        };
        let Some(act) = act_of(method) else { return Ok(None) };
        let chat = match act {
            Act::Gesture if root.text_at("chat_id")?.is_none() => Chat::default(),
            _ => recipient(root, endpoint.realm)?,
        };

        let mut message = Message::new(Channel::Telegram, act, chat);
        message.is_setup = is_setup(method);
        message.account = endpoint.account(root.text_at("business_connection_id")?);
        let topic = id_at(root, "message_thread_id")?.filter(|topic| topic != GENERAL_TOPIC);
        message.thread = topic.or(id_at(root, "direct_messages_topic_id")?);
        message.reply_to = match root.text_at("reply_parameters")? {
            Some(_) => id_at(root, "reply_parameters.message_id")?,
            None => id_at(root, "reply_to_message_id")?,
        };
        if act != Act::Send {
            message.targets = targets(root)?;
        }
        let secret = endpoint.token.rsplit(':').next().unwrap_or_default();
        message.credentials.extend(credentials::in_path(head, secret));

        let mut envelope =
            reader::envelope(head, params, message, |reader, root| content(reader, root, method))?;
        entities::read(&mut envelope);
        parts::allow(&mut envelope, method);
        Ok(Some(envelope))
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let description = if status.is_none() { format!("Bad Request: {reason}") } else { reason };
        let status = status.unwrap_or(StatusCode::BAD_REQUEST);
        let error = json!({"ok": false, "error_code": status.as_u16(), "description": description});
        response::json(status, error)
    }

    fn refuses_markup(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> bool {
        refusal::is_of_markup(sent, status, body)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        let answer = Params::of_answer(body)?;
        if !status.is_success() {
            // This proves that the message says what the edit would make it say.
            let why = answer.root().text_at("description").ok()??;
            let is_done = sent.message.act == Act::Edit && why.contains("message is not modified");
            return is_done.then(Receipt::default);
        }
        let result = answer.root().get("result").ok()??;
        if !answer.root().is_true_at("ok").ok()? {
            return None;
        }
        if result.is_scalar() {
            return result.is_true().then(Receipt::default);
        }
        let realm = if sent.message.chat.id.starts_with(TEST_REALM) { TEST_REALM } else { "" };
        let receiver = ids::receiver_of(&sent.message.chat);
        let other_id = result.first_text(&["inline_message_id", "ephemeral_message_id"]).ok()?;
        let other_id = other_id.map(str::to_owned);
        let landed = result.text_at("chat.id").ok()?;
        // A business message is shown as its owner's, and a channel's post as the channel's.
        let from = result.at("from").ok().flatten().filter(|from| {
            from.is_true_at("is_bot").unwrap_or(false)
                && matches!(result.at("sender_chat"), Ok(None))
        });
        Some(Receipt {
            author: from.and_then(|from| bot_author(from, "id")),
            message_id: id_at(result, "message_id").ok()?.or(other_id),
            chat: landed.map(|id| ids::seen_by(chat(id, realm), receiver)),
            ..Receipt::default()
        })
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        rewrite::rewrite(sent, head, to)
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        response::json(StatusCode::OK, json!({"ok": true, "result": success::result(request)}))
    }

    fn synthetic_id(&self, _: Time, random: u64) -> String {
        success::synthetic_id(random)
    }
}

struct Endpoint<'a> {
    token: &'a str,
    /// A prefix for ids in Telegram's test environment, or empty.
    realm: &'static str,
    /// Absent where the parameter `method` names it.
    method: Option<&'a str>,
}

impl<'a> Endpoint<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let segments = path.segments();
        let bot = segments.iter().rposition(|segment| segment.starts_with("bot"))?;
        let (realm, method) = match segments[bot + 1..] {
            [] => ("", None),
            ["test"] => (TEST_REALM, None),
            ["test", method] => (TEST_REALM, Some(method)),
            [method] => ("", Some(method)),
            _ => return None,
        };
        Some(Self { token: &segments[bot]["bot".len()..], realm, method })
    }

    fn account(&self, business_connection: Option<&str>) -> String {
        let mut account = match self.token.split_once(':') {
            Some((bot_id, _secret)) => [self.realm, bot_id].concat(),
            None => ids::digest(self.token),
        };
        if let Some(connection) = business_connection {
            account.extend(["/", connection]);
        }
        account
    }
}

/// In lower case.
fn method_of(sent: &Envelope, head: &Parts) -> Option<String> {
    let path = Path::folded(head.uri.path());
    Endpoint::of(&path)?.method.or(sent.param("method")).map(str::to_ascii_lowercase)
}

fn recipient(root: Node<'_>, realm: &str) -> Result<Chat> {
    if let Some(label) = root.first_text(&["chat_id", "user_id"])? {
        let receiver = root
            .first_text(&["ephemeral_message_parameters.receiver_user_id", "receiver_user_id"])?;
        return Ok(ids::seen_by(chat(label, realm), receiver));
    }
    let query = root.first_text(&[
        "guest_query_id",
        "inline_query_id",
        "web_app_query_id",
        "inline_message_id",
    ])?;
    let id = format!("{realm}query/{}", query.unwrap_or_default());
    Ok(Chat { id, private: true, ..Chat::default() })
}

fn chat(label: &str, realm: &str) -> Chat {
    let number = integer(label);
    let id = match number {
        Some(number) => format!("{realm}{number}"),
        None => format!("{realm}{}", label.trim().to_lowercase()),
    };
    let private = number.is_some_and(i64::is_positive);
    Chat { label: label.to_owned(), id, private, alias: number.is_none() }
}

fn targets(root: Node<'_>) -> Result<Vec<String>> {
    if let Some(ids) = root.get("message_ids")? {
        return ids.items()?.map(|id| id.text().map(str::to_owned)).collect();
    }
    let other = root.first_text(&["inline_message_id", "ephemeral_message_id", "story_id"])?;
    Ok(Vec::from_iter(id_at(root, "message_id")?.or(other.map(str::to_owned))))
}

/// A message's or a thread's id. Zero means that there is none.
fn id_at(node: Node<'_>, path: &str) -> Result<Option<String>> {
    Ok(node.text_at(path)?.and_then(integer).filter(|&id| id != 0).map(|id| id.to_string()))
}

/// An id as JSON: a number, unless it is a name.
fn id_value(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

/// The integer that `text` starts with, so that `1001.0` and `01001` are `1001`.
fn integer(text: &str) -> Option<i64> {
    let text = text.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let tail = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    text[..text.len() - tail.len()].parse().ok()
}

const TEST_REALM: &str = "test/";
/// Where a forum's messages go when they name no topic.
const GENERAL_TOPIC: &str = "1";
